"""Builds a graph from operations on words, and folds those that are known.

A region is built in place, at the end of the list, where it can use whatever came before.
`Builder.enclose` then cuts it off, and turns what it used into arguments.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.graph import (
    NESTING,
    STRUCTURE,
    Graph,
    Kind,
    Op,
    Region,
    Scope,
    Value,
    number_in,
    region_graph,
)
from dfc.compiler.ir.semantics import MODULAR, broken_precondition, evaluate

FOLDED = -1
"""The `ref` of a word that no operation computes."""

KNOWN, DATA, PERHAPS = 0, 1, 2
"""Whether a word is data. In the body of a loop it is PERHAPS so if it may be known in some turns.
These are bits, which an operation gets from any operand; DATA outweighs PERHAPS."""

_T = TypeVar("_T")
_Attr = int | tuple[int, ...] | None


class Word:
    """A word, in one of three conditions.

    - Folded: `known` is its value and `ref` is FOLDED. Operations on such words leave no trace.
    - Soft: `known` is its value and `ref` an operation. A loop carries it, so operations on it
      go into the graph, and every turn has the same shape.
    - Unknown: only `ref` is set.

    `data` is the language's notion. An input given a value, to fix or to trace it, is folded and
    still data. A word that changes with the turn of a loop is unknown, and need not be data.
    """

    __slots__ = ("data", "known", "ref", "type")

    def __init__(self, width: int, known: int | None, ref: int = FOLDED, data: int = KNOWN):
        self.type = width
        self.known = known
        self.ref = ref
        self.data = data


def data_of_one(choices: Iterable[int]) -> int:
    """Whether a word is data, if it is any one of several."""
    found = {DATA if data & DATA else data for data in choices}
    return found.pop() if len(found) == 1 else PERHAPS


def bit_count(count: int, word: Word, data: int = KNOWN) -> Word:
    """An offset or a shift in `word`. Its width depends on `word` alone, so turns look alike."""
    return Word(word.type.bit_length(), count, FOLDED, data)


class Builder:
    """Without a scope it makes no graph, and all words are folded."""

    def __init__(self, scope: Scope | None) -> None:
        self.scope = scope
        self.ops: list[Op] = []
        self.regions: list[Region] = []
        self.size = 0  # operations that compute, here and in the regions
        self._tables: dict[tuple[int, ...], tuple[int, ...]] = {}
        # Each with the length of `ops` once it was made, so that it can go when they do.
        self._made: dict[Hashable, tuple[int, Any]] = {}

    def on_folding(self, kind: Kind, width: int, span: Span) -> None:
        """Told of each operation that is worked out here and now."""

    def add(
        self,
        kind: Kind,
        width: int,
        args: Iterable[Value],
        span: Span,
        attr: _Attr = None,
        known: int | None = None,
    ) -> Value:
        assert self.scope is not None
        self.ops.append(Op(kind, width, tuple(args), attr, known, self.scope, span))
        self.size += kind not in STRUCTURE
        return len(self.ops) - 1

    def source(self, kind: Kind, width: int, attr: _Attr, span: Span) -> Word:
        """Data that no operation computes: an INPUT, a STATE or a PARAM."""
        return Word(width, None, self.add(kind, width, (), span, attr), DATA)

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """What `make` gives, which is asked again only if its operations have been cut off."""
        if key not in self._made:
            made = make()
            self._made[key] = len(self.ops), made
        found: _T = self._made[key][1]
        return found

    def ref(self, word: Word, span: Span) -> Value:
        """The operation that gives a word: a constant if it is folded."""
        if word.ref != FOLDED:
            return word.ref
        return self.once(
            (word.known, word.type),
            lambda: self.add(Kind.CONST, word.type, (), span, None, word.known),
        )

    def table(self, entries: tuple[int, ...]) -> tuple[int, ...]:
        return self._tables.setdefault(entries, entries)

    def pair(self, kind: Kind, width: int, a: Word, b: Word, span: Span) -> Word:
        """`emit` for two operands. Most operations come this way, so it is kept short."""
        if a.known is not None and b.known is not None:
            return self.emit(kind, width, (a, b), span)
        args = (
            a.ref if a.ref != FOLDED else self.ref(a, span),
            b.ref if b.ref != FOLDED else self.ref(b, span),
        )
        ops = self.ops
        ops.append(tuple.__new__(Op, (kind, width, args, None, None, self.scope, span)))
        self.size += 1
        return Word(width, None, len(ops) - 1, a.data | b.data)

    def emit(
        self, kind: Kind, width: int, args: Sequence[Word], span: Span, attr: _Attr = None
    ) -> Word:
        data, folded = KNOWN, True
        values, widths = [], []
        for arg in args:
            data |= arg.data
            folded &= arg.ref == FOLDED
            if arg.known is not None:
                values.append(arg.known)
                widths.append(arg.type)
        known = None
        if len(values) == len(args):
            fault = broken_precondition(kind, values) if kind in MODULAR else None
            if fault and not data:
                raise CompileError(fault, span=span, hint="reduce the operands first")
            # A fault in fixed data stays in the graph, for the interpreter to report if it is live.
            if not fault or self.scope is None:
                self.on_folding(kind, width, span)
                known = evaluate(kind, width, values, widths, attr)
                if folded:
                    return Word(width, known, FOLDED, data)
        refs = [self.ref(arg, span) for arg in args]
        return Word(width, known, self.add(kind, width, refs, span, attr, known), data)

    def slice(self, word: Word, offset: int, width: int, span: Span) -> Word:
        return self.pair(Kind.SLICE, width, word, bit_count(offset, word), span)

    def nest(self, kind: Kind, region: Region, args: Iterable[Value], span: Span) -> list[Value]:
        """A CALL or a LOOP. Gives its results."""
        self.regions.append(region)
        whole = self.add(kind, 0, args, span, len(self.regions) - 1)
        widths = [region.body.ops[output].width for output in region.body.outputs]
        return [self.add(Kind.RESULT, width, (whole,), span, n) for n, width in enumerate(widths)]

    def cut(self, start: int) -> list[Op]:
        """Take away the operations from `start` on."""
        while self._made and next(reversed(self._made.values()))[0] > start:
            self._made.popitem()
        taken = self.ops[start:]
        del self.ops[start:]
        return taken

    def enclose(
        self, start: int, root: Scope, outputs: Sequence[Value], hoists: Callable[[Op], bool]
    ) -> tuple[Graph, list[Value]]:
        """Make a loop's body of the operations from `start` on, which have a PARAM for each output.
        Gives the further arguments too.

        An operation that is the same in every turn stays outside if `hoists` says so.
        """
        size, taken = self.size, self.cut(start)
        ops: list[Op] = []
        inside: dict[Value, Value] = {}
        hoisted: dict[Value, Value] = {}
        shared: list[Value] = []

        def op_of(value: Value) -> Op:
            return self.ops[value] if value < start else taken[value - start]

        def is_shared(value: Value) -> bool:
            return value < start or value in hoisted or op_of(value).kind is Kind.CONST

        def outer(value: Value) -> Value:
            op = op_of(value)
            if op.kind is Kind.CONST:
                return self.ref(Word(op.width, op.known), op.span)
            return hoisted.get(value, value)

        def inner(value: Value) -> Value:
            if value not in inside:
                op = op_of(value)._replace(scope=root)
                if op.kind is not Kind.CONST:
                    op = op._replace(kind=Kind.PARAM, args=(), attr=len(outputs) + len(shared))
                    shared.append(outer(value))
                inside[value] = len(ops)
                ops.append(op)
            return inside[value]

        for value, op in enumerate(taken, start):
            if op.args and hoists(op) and all(map(is_shared, op.args)):
                hoisted[value] = self.add(op.kind, op.width, map(outer, op.args), op.span, *op[3:5])
            elif op.kind is not Kind.CONST:
                args = tuple(map(inner, op.args))
                inside[value] = len(ops)
                ops.append(op._replace(args=args))
        ends = tuple(map(inner, outputs))
        self.size = size
        return self.with_regions(region_graph(root.layer, root.body, tuple(ops), ends)), shared

    def with_regions(self, graph: Graph) -> Graph:
        """A graph made here, with those of the regions that it uses."""
        numbers: dict[Region, int] = {}
        ops = tuple(
            op._replace(attr=numbers.setdefault(self.regions[number_in(op)], len(numbers)))
            if op.kind in NESTING
            else op
            for op in (graph.ops if self.regions else ())
        )
        return replace(graph, ops=ops, regions=tuple(numbers)) if numbers else graph
