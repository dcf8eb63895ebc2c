"""An image that has been booted on a device."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import cast

from dfc.compiler.errors import UsageError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import Device, Runner
from dfc.running.executable import Executable
from dfc.running.sessions import Block, Runnable, Started


class Connection(Runnable):
    """Made by `Compiled.connect`. A new session needs no reboot, and ends the one before."""

    def __init__(self, device: Device, program: Executable) -> None:
        self._device = device
        self._program = program
        self._latest: Iterator[int] | None = None  # the results of the session that is on it
        self.fixed = program.fixed

    @property
    def open_signature(self) -> Signature:
        return self._program.open_signature

    def _start(self, once: Block) -> AbstractContextManager[Started]:
        return self._program.started(once, self._open, self._device)

    def _open(self, once: Block) -> AbstractContextManager[Runner] | None:
        if not self._program.backend.has_lazy_device:
            return None
        waiting: deque[Block] = deque()
        as_they_come = cast(tuple[Block, ...], iter(waiting.popleft, None))
        results = self._latest = self._device(Session(once, as_they_come))

        def run(blocks: Sequence[Block]) -> Iterator[int]:
            if self._latest is not results:
                raise UsageError(
                    "a later session on the board has ended this one",
                    hint="a board holds one session at a time, and its own `run` is one too",
                )
            for block in blocks:
                waiting.append(block)
                yield next(results)

        return nullcontext(run)
