"""Builds a graph anew from an old one, for passes that replace some of its operations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Concatenate, ParamSpec

from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Scope, Value
from dfc.compiler.ir.semantics import evaluate

_P = ParamSpec("_P")


def invented(name: str) -> Span:
    """A span for code that no source line spells out. Equal names mean the same code."""
    return Span(f"<{name}>", 0, 0)


def is_invented(span: Span) -> bool:
    return span.line == 0


def source_span(op: Op) -> Span:
    """The place in the source that an operation stands for."""
    span, scope = op.span, op.scope
    while is_invented(span) and scope.parent:
        span, scope = scope.origin, scope.parent
    return span


class Rewriter:
    """The new graph's operations, and where the next one goes."""

    def __init__(self, scope: Scope, span: Span) -> None:
        self.ops: list[Op] = []
        self.scope = scope
        self.span = span
        self._constants: dict[tuple[int, int], Value] = {}

    def width(self, value: Value) -> int:
        return self.ops[value].width

    def fixed(self, value: Value) -> int | None:
        """The value of a constant."""
        op = self.ops[value]
        return op.known if op.kind is Kind.CONST else None

    def enter(self, parent: Scope, construct: Construct, name: str, turn: int = 0) -> None:
        """Put what follows in a body of its own, which a back end may keep as one copy."""
        body = invented(name)
        origin = body if is_invented(self.span) else self.span
        self.scope = Scope(parent, construct, body, origin, turn, parent.layer)
        self.span = body

    def constant(self, number: int, width: int) -> Value:
        key = (number % (1 << width), width)
        if key not in self._constants:
            self._constants[key] = len(self.ops)
            self.ops.append(Op(Kind.CONST, width, (), None, key[0], self.scope, self.span))
        return self._constants[key]

    def add(
        self, kind: Kind, width: int, *args: Value, attr: int | tuple[int, ...] | None = None
    ) -> Value:
        numbers = [known for arg in args if (known := self.ops[arg].known) is not None]
        known = None
        if len(numbers) == len(args) and kind is not Kind.OPAQUE:
            known = evaluate(kind, width, numbers, [self.width(arg) for arg in args], attr)
        self.ops.append(Op(kind, width, args, attr, known, self.scope, self.span))
        return len(self.ops) - 1

    def binary(self, kind: Kind, a: Value, b: Value) -> Value:
        return self.add(kind, self.width(a), a, b)

    def shift(self, kind: Kind, word: Value, amount: int) -> Value:
        return self.binary(kind, word, self.constant(amount, amount.bit_length() or 1))

    def bits(self, word: Value, offset: int, width: int) -> Value:
        return self.add(Kind.SLICE, width, word, self.constant(offset, offset.bit_length() or 1))

    def top(self, word: Value) -> Value:
        return self.bits(word, self.width(word) - 1, 1)

    def select(self, bit: Value, if_set: Value, if_clear: Value) -> Value:
        return self.add(Kind.SELECT, self.width(if_set), bit, if_set, if_clear)

    def gate(self, bit: Value, word: Value) -> Value:
        return self.select(bit, word, self.constant(0, self.width(word)))


Rule = Callable[[Rewriter, Value, Op, Sequence[Value]], Value | None]
"""Given an old operation, its index and the new value of each earlier one: its replacement."""


def rewrite(graph: Graph, rule: Rule) -> Graph:
    """Copy the graph, except for the operations that `rule` replaces."""
    out = Rewriter(graph.ops[0].scope, graph.span)
    new: list[Value] = []
    for value, op in enumerate(graph.ops):
        out.scope, out.span = op.scope, op.span
        replacement = rule(out, value, op, new)
        if replacement is None:
            replacement = len(out.ops)
            out.ops.append(op._replace(args=tuple(new[arg] for arg in op.args)))
        new.append(replacement)
    return renamed(graph, out.ops, new.__getitem__)


def in_every_region(
    change: Callable[Concatenate[Graph, _P], Graph],
) -> Callable[Concatenate[Graph, _P], Graph]:
    """Makes a pass work inside loops too. If it changes none, it still gives the graph itself."""

    @wraps(change)
    def everywhere(graph: Graph, /, *args: _P.args, **options: _P.kwargs) -> Graph:
        pairs = [(each, everywhere(each.body, *args, **options)) for each in graph.regions]
        if any(body is not region.body for region, body in pairs):
            graph = replace(graph, regions=tuple(replace(each, body=body) for each, body in pairs))
        return change(graph, *args, **options)

    return everywhere


class Reorderer(Rewriter):
    """Copies a graph in another order. Its scopes are then no longer contiguous, so the result
    cannot be rolled."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph.ops[0].scope, graph.span)
        self.new: dict[Value, Value] = {}
        self._graph = graph

    def copy(self, value: Value) -> None:
        op = self._graph.ops[value]
        self.scope, self.span = op.scope, op.span
        self.new[value] = len(self.ops)
        self.ops.append(op._replace(args=tuple(self.new[arg] for arg in op.args)))

    def join(self, parts: Iterable[Value]) -> Value:
        """Lowest first."""
        parts = list(parts)
        if len(parts) == 1:
            return parts[0]
        return self.add(Kind.CONCAT, sum(map(self.width, parts)), *parts)

    def finish(self) -> Graph:
        return renamed(self._graph, self.ops, self.new.__getitem__)


def renamed(graph: Graph, ops: Sequence[Op], new: Callable[[Value], Value]) -> Graph:
    """The graph with other operations, in which `new` finds each of its values."""
    return replace(
        graph,
        ops=tuple(ops),
        outputs=tuple(map(new, graph.outputs)),
        states=tuple(replace(s, initial=new(s.initial), next=new(s.next)) for s in graph.states),
        requirements=tuple(replace(r, holds=new(r.holds)) for r in graph.requirements),
    )
