"""An image that has been booted on a device."""

from collections.abc import Iterable

from dfc.compiler.backend import Device, Session
from dfc.compiler.graph import Signature
from dfc.running import Runnable


class Connection(Runnable):
    """Made by `Compiled.connect`. Each `run` is a new session, and needs no reboot."""

    def __init__(self, device: Device, program: Runnable) -> None:
        self._device = device
        self._program = program
        self.fixed = program.fixed

    @property
    def open_signature(self) -> Signature:
        return self._program.open_signature

    def _results(self, session: Session) -> Iterable[int]:
        self.refuse_if_invalid(session)
        return self._device(session)

    def refuse_if_invalid(self, session: Session) -> None:
        self._program.refuse_if_invalid(session)
