"""How large a program may be, and the meter that stops one that is larger.

The limits lie far above any real cipher. They exist so that a slip such as `0..1 << 40` gets an
error in a moment instead of taking all memory.
"""

from __future__ import annotations

from collections.abc import Callable

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.limits import LimitError

MAX_FILE_BYTES = 2 << 20
MAX_TOKENS = 250_000
MAX_BRACKETS = 100
MAX_NESTING = 250  # of expressions and statements; a chain such as `a ^ b ^ c` is one level
MAX_CALL_DEPTH = 200  # layers, constants and imports that wait on one another
MAX_WIDTH = 4096
MAX_INT_BITS = 65_536
MAX_DECIMAL_DIGITS = 4000
MAX_ELEMENTS = 1 << 20
MAX_DIMENSIONS = 32
MAX_WORK = 20_000_000  # a step is about what one node of the syntax tree takes to evaluate


class Meter:
    """Counts the work and the depth of one job: loading a file, or building one cipher."""

    __slots__ = ("depth", "polynomials", "work")

    def __init__(self) -> None:
        self.work = 0
        self.depth = 0
        self.polynomials: set[int] = set()  # those whose test for factors has been charged

    def charge(self, steps: int, span: Span) -> None:
        self.work += steps
        if self.work > MAX_WORK:
            raise too_much_work(span)

    def descend(self, span: Span) -> None:
        self.depth += 1
        if self.depth > MAX_CALL_DEPTH:
            raise CompileError(
                f"layers, constants and imports nest past the limit of {MAX_CALL_DEPTH} levels",
                span=span,
                hint="write the repetition as a `for` loop",
            )


class Cost:
    """The least work that one run of a body takes, going by its text alone.

    It lets a tower of calls or loops that doubles at each level be refused before it starts.
    """

    def __init__(self) -> None:
        self.steps = 0
        self.parts: list[tuple[int, Callable[[], Cost]]] = []  # what is sure to run, and how often
        self._total: int | None = None

    def total(self) -> int:
        if self._total is None:
            self._total = 0  # recursion has an error of its own
            total = self.steps
            for times, part in self.parts:
                total += times and times * part().total()
            self._total = min(total, MAX_WORK + 1)
        return self._total


def too_much_work(span: Span) -> LimitError:
    return LimitError(
        f"this takes more than the limit of {MAX_WORK:,} steps to work out at compile time",
        span=span,
        hint="check the bounds of the loops around it and the sizes of its arrays",
    )
