"""The state of one evaluation of a program: the graph so far, and what it has cost."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir import builder
from dfc.compiler.ir.builder import FOLDED, Word
from dfc.compiler.ir.graph import Kind, Region, Requirement, Scope
from dfc.compiler.ir.limits import MAX_OPS, MAX_STEPS, too_many_ops, too_many_steps
from dfc.dsl.limits import MAX_WORK, Meter, too_much_work
from dfc.dsl.values import Array, Plain, Stored, Tuple, Value, size_of, type_of


@dataclass(frozen=True, slots=True)
class LayerCall:
    """One finished call, with words as ints and arrays as lists."""

    name: str
    args: tuple[Plain, ...]
    result: Plain
    span: Span


class Builder(builder.Builder):
    def __init__(self, meter: Meter, scope: Scope | None = None) -> None:
        super().__init__(scope)
        self.meter = meter
        self.requirements: list[Requirement] = []
        self.calls: list[LayerCall] | None = None  # a list while tracing
        self.steps = 0  # that the calls and loops so far run
        self.is_in_loop = False  # whose turn is not known
        # These two are shared with the builders of the layers that are called.
        self.layers: dict[Hashable, Any] = {}  # what each has become, by its arguments
        self.unrolled: dict[Span, CompileError] = {}  # loops that are spelled out, and why

    def for_layer(self, scope: Scope) -> Builder:
        inner = Builder(self.meter, scope)
        inner.layers, inner.unrolled, inner._tables = self.layers, self.unrolled, self._tables
        inner.size = self.size
        return inner

    def checkpoint(self) -> Callable[[], None]:
        """Gives what takes back all that is built from now on. The work stays charged."""
        start, required, depth = len(self.ops), len(self.requirements), self.meter.depth
        rest = self.scope, self.size, self.steps, self.is_in_loop

        def undo() -> None:
            self.cut(start)
            del self.requirements[required:]
            self.meter.depth = depth
            self.scope, self.size, self.steps, self.is_in_loop = rest

        return undo

    def charge(self, steps: int, span: Span) -> None:
        meter = self.meter
        meter.work += steps
        if meter.work > MAX_WORK:
            raise too_much_work(span)
        if self.size > MAX_OPS:
            raise too_many_ops(span)

    def on_folding(self, kind: Kind, width: int, span: Span) -> None:
        if kind in (Kind.GFMUL, Kind.GFINV):
            self.charge(16 + 2 * width, span)
        else:
            self.charge(12 + (width // 2 if kind is Kind.MONTMUL else width // 64), span)

    def run(self, kind: Kind, region: Region, args: list[int], span: Span) -> list[int]:
        """A CALL or a LOOP, within the limit. Gives its results."""
        self.steps += region.steps
        if self.steps > MAX_STEPS:
            raise too_many_steps(span)
        return self.nest(kind, region, args, span)

    def soften(self, value: Value, span: Span) -> Value:
        """The same value with no word that is or may become folded, if a graph is being made."""
        if self.scope is None:
            return value
        if isinstance(value, Stored):
            copy = self.add(Kind.COPY, value.width, (value.ref,), span)
            return Stored(value.type, copy, value.length, value.offset, value.data, value.load)
        if isinstance(value, Array | Tuple):
            self.charge(size_of(type_of(value)), span)
            items = [self.soften(item, span) for item in value.items]
            return Array(items, value.type) if isinstance(value, Array) else Tuple(items)
        if not isinstance(value, Word):
            return value
        if value.ref != FOLDED and self.ops[value.ref].kind is Kind.COPY:
            return value
        copy = self.add(Kind.COPY, value.type, (self.ref(value, span),), span, None, value.known)
        return Word(value.type, value.known, copy, value.data)
