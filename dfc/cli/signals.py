"""Lets a command that is told to end tidy up first, as it does after Ctrl-C."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread

_ENDING = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class _Ended(BaseException):
    """Not a SystemExit, which dfc takes for a fault where a user's code raises it."""


@contextmanager
def tidy_ending() -> Iterator[None]:
    """Unwind on those signals, so that drafts are removed, and leave with a shell's status for
    them. One that is ignored, as under nohup, or has a handler stays as it is."""
    taken = [number for number in _ENDING if signal.getsignal(number) == signal.SIG_DFL]
    if current_thread() is not main_thread():
        taken = []

    def end(received: int, _: object) -> None:
        # `timeout` sends its signal twice, and the second must not cut the tidying short.
        for number in taken:
            signal.signal(number, signal.SIG_IGN)
        raise _Ended(received)

    for number in taken:
        signal.signal(number, end)
    try:
        yield
    except _Ended as ended:
        sys.exit(128 + ended.args[0])
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
