"""The names in reach while one declaration is translated, and the frame that holds their values.

The front end translates each piece of syntax once into a closure over a `Frame`, with every name
already resolved to a slot. Building a graph then only calls closures.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol, TypeVar

from dfc.compiler.errors import CompileError, Span
from dfc.dsl import syntax
from dfc.dsl.builder import Builder
from dfc.dsl.limits import MAX_NESTING, Cost
from dfc.dsl.syntax import Lexeme
from dfc.dsl.values import Value

Frame = list[Any]
"""The builder, the result, then one slot for each local."""

BUILDER, RESULT = 0, 1

Code = Callable[[Frame], Value]
Action = Callable[[Frame], None]

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Local:
    name: Lexeme
    role: str  # let, var, state, for, parameter, or input (of a cipher, not `once`)
    slot: int
    loops: int  # how many `for` statements are around its declaration

    @property
    def mutable(self) -> bool:
        return self.role in ("var", "state")


class NamedConstant(Protocol):
    value: Value | None  # until it has been evaluated

    def evaluate(self, span: Span) -> Value: ...


class Translated(Protocol):
    names: Names
    cost: Cost


class Callee(Protocol):
    """A layer or a cipher, as its callers see it."""

    name: str
    declaration: syntax.Function
    is_called: bool

    @property
    def body(self) -> Translated: ...

    def call(
        self, builder: Builder, args: list[Value], arg_spans: Sequence[Span], span: Span
    ) -> Value: ...


class TopLevel(Protocol):
    """The names of a file, as its declarations see them."""

    latent_errors: list[CompileError]

    def declares(self, name: str) -> bool: ...

    def constant(self, path: Sequence[Lexeme], locals_: Iterable[str]) -> NamedConstant: ...

    def function(self, path: Sequence[Lexeme]) -> Callee: ...


class Names:
    def __init__(self, module: TopLevel) -> None:
        self.module = module
        self.locals: dict[str, Local] = {}
        self.loops: list[dict[int, None]] = []  # the outer slots that each open loop assigns
        self.callees: list[tuple[Callee, Span]] = []
        self.reads = 0  # how many times a local has been read
        self.steps = 0  # nodes translated so far: what one run of them costs
        self.cost = Cost()  # of the innermost body
        self.once_only = False  # within the first value of a `state`
        self._slots = RESULT + 1
        self._depth = 0

    def frame(self, builder: Builder) -> Frame:
        frame: Frame = [None] * self._slots
        frame[BUILDER] = builder
        return frame

    def declare(self, name: Lexeme, role: str) -> Local:
        earlier = self.locals.get(name.text)
        if earlier and name.text != "_":
            advice = "assign to it without a keyword, or " * earlier.mutable
            raise CompileError(
                f"`{name.text}` is already declared, at line {earlier.name.span.line}",
                span=name.span,
                hint=f"a local cannot hide another local: {advice}choose another name",
            )
        local = self.locals[name.text] = Local(name, role, self._slots, len(self.loops))
        self._slots += 1
        return local

    @contextmanager
    def block(self) -> Iterator[None]:
        count, blank = len(self.locals), self.locals.get("_")
        try:
            yield
        finally:
            while len(self.locals) > count:
                self.locals.popitem()
            if blank:
                self.locals["_"] = blank

    def nested(self, translate: Callable[[], _T], span: Span) -> _T:
        if self._depth == MAX_NESTING:
            raise CompileError(
                f"this nests past the limit of {MAX_NESTING} levels",
                span=span,
                hint="name the inner parts with `let`, or use a table or a loop",
            )
        self.steps += 1
        self._depth += 1
        try:
            return translate()
        finally:
            self._depth -= 1

    def measured(self, translate: Callable[[], _T], times: int = 0) -> tuple[_T, Cost]:
        """Translate a part that runs at least `times` times, and charges for itself each time."""
        before, outer = self.steps, self.cost
        self.cost = cost = Cost()
        outer.parts.append((times, lambda: cost))
        try:
            return translate(), cost
        finally:
            cost.steps = self.steps - before
            self.steps, self.cost = before, outer

    def if_taken(self, translate: Callable[[], Callable[[Frame], _T]]) -> Callable[[Frame], _T]:
        """Translate one side of a condition. A mistake in it counts only if that side is taken."""
        sure = len(self.cost.parts)
        try:
            return translate()
        except CompileError as error:
            mistake = error
        finally:
            del self.cost.parts[sure:]
        self.module.latent_errors.append(mistake)

        def fail(frame: Frame) -> NoReturn:
            raise CompileError(mistake.message, span=mistake.span, hint=mistake.hint)

        return fail
