"""How large a graph may be. The limits lie far above any real cipher."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dfc.compiler.collector import collector_paused
from dfc.compiler.errors import CompileError, Span

MAX_OPS = 750_000  # in a graph, with the body of a loop or layer counted once
MAX_STEPS = 50_000_000  # that one block runs, since verifying it must run them all

_MOST_FRAMES = 400_000  # enough for the deepest nest that the language allows


class LimitError(CompileError):
    """The program is too large, however it is gone about."""


def too_many_ops(span: Span) -> LimitError:
    return LimitError(
        f"this unrolls to more than the limit of {MAX_OPS:,} operations",
        span=span,
        hint="check the loop bounds; take a long message a block at a time, with `state`",
    )


def too_many_steps(span: Span) -> LimitError:
    return LimitError(
        f"a block would run more than the limit of {MAX_STEPS:,} operations here",
        span=span,
        hint="check the loop bounds; take a long message a block at a time, with `state`",
    )


@contextmanager
def room_to_work() -> Iterator[None]:
    """Let Python recurse as deep as the limits allow, and pause its cycle collector."""
    depth = sys.getrecursionlimit()
    sys.setrecursionlimit(max(depth, _MOST_FRAMES))
    try:
        with collector_paused():
            yield
    finally:
        sys.setrecursionlimit(depth)
