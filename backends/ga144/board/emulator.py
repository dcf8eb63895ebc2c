"""An emulated board on a pseudo-terminal.

The chip keeps its own time. Bytes that arrive together go on its pin back to back, and it runs as
fast as it can until every node is asleep.
"""

import ctypes
import errno
import os
import select
import time
import tty
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NoReturn

from dfc.backends.ga144 import _simulator
from dfc.compiler.errors import UsageError

_SLICE_INSTRUCTIONS = 500_000
_READ_BYTES = 1 << 16
_POLL_SECONDS = 0.02
_IN_OPEN = 0x20


def serve(baud: int, announce: Callable[[str], None], log: Callable[[str], None]) -> NoReturn:
    with ExitStack() as stack:
        terminal = _Terminal(stack)
        announce(terminal.name)
        board = None
        is_busy = False
        resets = 0
        while True:
            data = terminal.read(wait=not is_busy)
            if terminal.was_reopened():
                board = None
            if data and board is None:
                # Each reset leaves other noise in the RAM, as on a chip.
                board = _simulator.Board(baud, {}, seed=resets)
                resets += 1
                log("reset")
            if board is None:
                is_busy = False
                continue
            if data:
                board.send(data)
            is_busy = board.run(_SLICE_INSTRUCTIONS)
            for fault in board.take_faults():
                log(f"{fault}; it hangs until the next reset")
            terminal.write(board.take_received())


class _Terminal:
    """The far end of a pseudo-terminal, which has to notice when its device is opened."""

    def __init__(self, stack: ExitStack) -> None:
        try:
            self.master, device = os.openpty()
        except OSError as error:
            raise UsageError(f"cannot make a pseudo-terminal: {error.strerror}") from None
        stack.callback(os.close, self.master)
        self.name = os.ttyname(device)
        tty.setraw(device)
        os.close(device)
        os.set_blocking(self.master, False)
        self.was_closed = False
        self.openings = _watch_openings(self.name, stack)

    def read(self, wait: bool) -> bytes:
        if not select.select([self.master], [], [], None if wait else 0)[0]:
            return b""
        try:
            if data := os.read(self.master, _READ_BYTES):
                return data
        except BlockingIOError:
            return b""
        except OSError as error:
            if error.errno != errno.EIO:
                raise
        # No one has the device open, and nothing tells a waiting reader when that changes.
        self.was_closed = True
        time.sleep(_POLL_SECONDS)
        return b""

    def was_reopened(self) -> bool:
        """Ask after reading: whoever sent those bytes opened the device first."""
        reopened, self.was_closed = self.was_closed, False
        with suppress(BlockingIOError):
            while self.openings is not None and os.read(self.openings, _READ_BYTES):
                reopened = True
        return reopened

    def write(self, data: bytes) -> None:
        """As on a real line, what no one reads in time is lost."""
        if data:
            with suppress(OSError):
                os.write(self.master, data)


def _watch_openings(name: str, stack: ExitStack) -> int | None:
    """A descriptor with an event for each opening, on Linux. Elsewhere a program that closes the
    device and opens it again at once may go unnoticed."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "inotify_init1"):
        return None
    descriptor: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor < 0:
        return None
    stack.callback(os.close, descriptor)
    libc.inotify_add_watch(descriptor, os.fsencode(name), _IN_OPEN)
    return descriptor
