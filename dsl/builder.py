"""Turns operations on words into operations of the graph, folding those that are known."""

from collections.abc import Sequence
from dataclasses import dataclass

from dfc.compiler.abridged import Repeat
from dfc.compiler.errors import CompileError, Span
from dfc.compiler.graph import Kind, Op, Requirement, Scope
from dfc.compiler.semantics import MODULAR, broken_precondition, evaluate
from dfc.dsl.limits import MAX_OPS, MAX_WORK, Meter, too_many_ops, too_much_work
from dfc.dsl.values import FOLDED, Plain, Value, Word, map_words, size_of, type_of


@dataclass(frozen=True, slots=True)
class LayerCall:
    """One finished call, with words as ints and arrays as lists."""

    name: str
    args: tuple[Plain, ...]
    result: Plain
    span: Span


class Builder:
    """The state of one evaluation. Without a scope it makes no graph, and all words are folded."""

    def __init__(self, meter: Meter, scope: Scope | None = None) -> None:
        self.meter = meter
        self.scope = scope
        self.ops: list[Op] = []
        self.requirements: list[Requirement] = []
        self.calls: list[LayerCall] | None = None  # a list while tracing
        self.repeats: list[Repeat] | None = None  # a list where long loops may be abridged
        self.left_out = 0  # operations, by abridging
        self._constants: dict[tuple[int, int], int] = {}
        self._tables: dict[tuple[int, ...], tuple[int, ...]] = {}

    def charge(self, steps: int, span: Span) -> None:
        meter = self.meter
        meter.work += steps
        if meter.work > MAX_WORK:
            raise too_much_work(span)
        if len(self.ops) + self.left_out > MAX_OPS:
            raise too_many_ops(span)

    def source(self, kind: Kind, width: int, attr: int | tuple[int, int], span: Span) -> Word:
        """An INPUT or a STATE."""
        return Word(width, None, self._append(kind, width, (), attr, None, span), True)

    def ref(self, word: Word, span: Span) -> int:
        """The operation that gives a word: a constant if it is folded."""
        if word.ref != FOLDED:
            return word.ref
        assert word.known is not None
        key = (word.known, word.type)
        ref = self._constants.get(key)
        if ref is None:
            ref = self._append(Kind.CONST, word.type, (), None, word.known, span)
            self._constants[key] = ref
        return ref

    def table(self, entries: tuple[int, ...]) -> tuple[int, ...]:
        return self._tables.setdefault(entries, entries)

    def soften(self, value: Value, span: Span) -> Value:
        """The same value with no folded word in it, if a graph is being made."""
        if self.scope is None or (isinstance(value, Word) and value.ref != FOLDED):
            return value
        self.charge(size_of(type_of(value)), span)
        return map_words(
            value,
            lambda w: w if w.ref != FOLDED else Word(w.type, w.known, self.ref(w, span), w.data),
        )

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
        return Word(width, None, len(ops) - 1, True)

    def emit(
        self,
        kind: Kind,
        width: int,
        args: Sequence[Word],
        span: Span,
        attr: int | tuple[int, ...] | None = None,
    ) -> Word:
        data, folded = False, True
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
                self.charge(_fold_steps(kind, width), span)
                known = evaluate(kind, width, values, widths, attr)
                if folded:
                    return Word(width, known, FOLDED, data)
        refs = tuple([self.ref(arg, span) for arg in args])
        return Word(width, known, self._append(kind, width, refs, attr, known, span), data)

    def slice(self, word: Word, offset: int, width: int, span: Span) -> Word:
        return self.pair(Kind.SLICE, width, word, bit_count(offset, word), span)

    def _append(
        self,
        kind: Kind,
        width: int,
        args: tuple[int, ...],
        attr: int | tuple[int, ...] | None,
        known: int | None,
        span: Span,
    ) -> int:
        assert self.scope is not None
        self.ops.append(Op(kind, width, args, attr, known, self.scope, span))
        return len(self.ops) - 1


def _fold_steps(kind: Kind, width: int) -> int:
    if kind in (Kind.GFMUL, Kind.GFINV):
        return 16 + 2 * width
    return 12 + (width // 2 if kind is Kind.MONTMUL else width // 64)


def bit_count(count: int, word: Word, data: bool = False) -> Word:
    """An offset or a shift in `word`. Its width depends on `word` alone, so turns look alike."""
    return Word(word.type.bit_length(), count, FOLDED, data)
