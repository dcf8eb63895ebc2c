"""Lets each turn of a loop compute its constants and shifts, so that all turns have one code."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from dfc.compiler.analysis.ranges import significant_bits
from dfc.compiler.analysis.turns import even_runs, site_of
from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, in_every_region, rewrite
from dfc.compiler.ir.semantics import evaluate

_MOST_CONSTANTS = 16  # that are cheaper to store than to compute
_MOST_SHIFTS = 64  # that are stored, since a shift by data is ten times as slow
_PLACED = (Kind.SLICE, Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR)  # their constant shapes the code

_Use = tuple[Value, int]  # an operation, and which of its arguments


@in_every_region
def with_recurrences(graph: Graph, cursor_bits: int = 0) -> Graph:
    """Known values become constants, but for those that would give each turn its own.

    A variable that a loop carries is computed as written. A constant or a shift that moves evenly
    is computed from that of the turn before. Afterwards only a CONST is `known`.

    Slices that walk along one word are left to the back end, as are all of up to `cursor_bits`.
    """
    ops = graph.ops
    used = {arg for op in ops if op.known is None for arg in op.args} | {*graph.outputs}
    computed = sum(ops[v].known is not None and ops[v].kind is not Kind.CONST for v in used)

    def settled(op: Op) -> Op:
        if op.known is None or op.kind is Kind.CONST:
            return op
        if computed > _MOST_CONSTANTS:
            return op._replace(known=None)
        return op._replace(kind=Kind.CONST, args=(), attr=None)

    graph = replace(graph, ops=tuple(map(settled, ops)))
    return _with_counters(_with_steady_shifts(graph, cursor_bits))


def _emit(out: Rewriter, kind: Kind, width: int, *args: Value) -> Value:
    """Never `known`, even if its operands are."""
    out.ops.append(Op(kind, width, args, None, None, out.scope, out.span))
    return len(out.ops) - 1


def _placed(out: Rewriter, kind: Kind, width: int, word: Value, amount: int) -> Value:
    return _emit(out, kind, width, word, out.constant(amount, amount.bit_length() or 1))


def _with_steady_shifts(graph: Graph, cursor_bits: int) -> Graph:
    """What changes from turn to turn moves from the amounts to constants that are operands."""
    ops = graph.ops

    def amount(value: Value) -> int:
        return ops[ops[value].args[1]].known or 0

    sites: dict[Hashable, list[Value]] = defaultdict(list)
    for value, op in enumerate(ops):
        is_left = op.kind is Kind.SLICE and op.width <= cursor_bits
        if op.kind in _PLACED and ops[op.args[1]].kind is Kind.CONST and not is_left:
            sites[site_of(op), op.width].append(value)
    previous: dict[Value, Value | None] = {}  # for shifts of one word
    amount_bits: dict[Value, int] = {}  # for those of a new word in each turn
    for values in sites.values():
        for run in even_runs(list(map(amount, values))):
            walk = values[run.start : run.stop]
            if len(walk) <= _MOST_CONSTANTS or amount(walk[0]) == amount(walk[1]):
                continue
            if len({ops[value].args[0] for value in walk}) == 1:
                if ops[walk[0]].kind is not Kind.SLICE:
                    previous.update(zip(walk, [None, *walk], strict=False))
            elif len(walk) > _MOST_SHIFTS or _moves_one_bit(ops, ops[walk[-1]]):
                amount_bits.update(dict.fromkeys(walk, max(map(amount, walk)).bit_length()))
    rotated: dict[Value, Value] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if value in amount_bits:
            word, distance = new[op.args[0]], amount(value)
            if _moves_one_bit(ops, op):
                return _by_mask(out, op, word, distance)
            return _by_data(out, op, word, out.constant(distance, amount_bits[value]))
        if value not in previous:
            return None
        word, distance, width = new[op.args[0]], amount(value), op.width
        if (before := previous[value]) is not None:
            word, distance = rotated.pop(before), distance - amount(before)
        up = distance if op.kind in (Kind.SHL, Kind.ROL) else -distance
        word = rotated[value] = _placed(out, Kind.ROL, width, word, up % width)
        if op.kind in (Kind.ROL, Kind.ROR):
            return word
        mask = evaluate(op.kind, width, [(1 << width) - 1, amount(value)], (), None)
        return _emit(out, Kind.AND, width, word, out.constant(mask, width))

    return rewrite(graph, rule) if previous or amount_bits else graph


def _moves_one_bit(ops: Sequence[Op], op: Op) -> bool:
    if op.kind is Kind.SHL:
        return significant_bits(ops, op.args[0]) == 1
    return op.kind is Kind.SLICE and op.width == 1


def _by_mask(out: Rewriter, op: Op, word: Value, place: int) -> Value:
    width = out.width(word)
    zero, mask = out.constant(0, width), out.constant(1 << min(place, width), width)
    if op.kind is Kind.SLICE:
        return _emit(out, Kind.LT, 1, zero, _emit(out, Kind.AND, width, word, mask))
    return _emit(out, Kind.SELECT, width, _placed(out, Kind.SLICE, 1, word, 0), mask, zero)


def _by_data(out: Rewriter, op: Op, word: Value, constant: Value) -> Value:
    amount = _placed(out, Kind.SLICE, out.width(constant), constant, 0)
    if op.kind is not Kind.SLICE:
        return _emit(out, op.kind, op.width, word, amount)
    lowered = _emit(out, Kind.SHR, out.width(word), word, amount)
    return _placed(out, Kind.SLICE, op.width, lowered, 0)


class _Recurrence(NamedTuple):
    """Makes a constant from the one before: a shift, and then an ADD or an XOR with `term`."""

    width: int
    up: int
    kind: Kind
    term: int

    def after(self, number: int) -> int:
        moved = number << self.up if self.up > 0 else number >> -self.up
        return evaluate(self.kind, self.width, [moved, self.term], (), None)

    def emit(self, out: Rewriter, word: Value) -> Value:
        if self.up:
            way = Kind.SHL if self.up > 0 else Kind.SHR
            word = _placed(out, way, self.width, word, abs(self.up))
        if self.term:
            word = _emit(out, self.kind, self.width, word, out.constant(self.term, self.width))
        return word


def _guesses(first: int, second: int, width: int) -> Iterator[_Recurrence]:
    """A counter, or a pattern whose highest or lowest bit shows how far it moves."""
    yield _Recurrence(width, 0, Kind.ADD, second - first)
    for a, b in ((first, second), (first & -first, second & -second)):
        if up := b.bit_length() - a.bit_length():
            shift = _Recurrence(width, up, Kind.XOR, 0)
            yield shift._replace(term=shift.after(first) ^ second)


def _recurrences(numbers: Sequence[int], width: int) -> Iterator[tuple[range, _Recurrence]]:
    """The long runs in which each number follows from the one before."""
    start = 0
    while start + _MOST_CONSTANTS < len(numbers):
        for guess in _guesses(numbers[start], numbers[start + 1], width):
            stop = start + 2
            while stop < len(numbers) and guess.after(numbers[stop - 1]) == numbers[stop]:
                stop += 1
            if stop - start > _MOST_CONSTANTS:
                bits = width if guess.up else max(numbers[start:stop]).bit_length()
                yield range(start, stop), guess._replace(width=bits)
                start = stop
                break
        else:
            start += 1


def _with_counters(graph: Graph) -> Graph:
    ops = graph.ops

    def number(use: _Use) -> int:
        return ops[ops[use[0]].args[use[1]]].known or 0

    sites: dict[tuple[Hashable, int, int], list[_Use]] = defaultdict(list)
    for value, op in enumerate(ops):
        for place, arg in enumerate(op.args):
            if ops[arg].kind is Kind.CONST and not (place and op.kind in _PLACED):
                sites[site_of(op), place, ops[arg].width].append((value, place))
    # The use before, and how this one follows from it unless an inner loop keeps them equal.
    following: dict[_Use, tuple[_Use, _Recurrence | None]] = {}
    for (_, _, width), uses in sites.items():
        equals = [list(group) for _, group in groupby(uses, number)]
        for run, recurrence in _recurrences([number(group[0]) for group in equals], width):
            for at in run[1:]:
                first, *rest = group = equals[at]
                following[first] = equals[at - 1][-1], recurrence
                following.update(zip(rest, ((use, None) for use in group), strict=False))
    counts: dict[_Use, Value] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value:
        args = [new[arg] for arg in op.args]
        for place, arg in enumerate(args):
            if (value, place) in following:
                before, recurrence = following[value, place]
                if recurrence and before not in counts:
                    counts[before] = out.constant(number(before), recurrence.width)
                count = counts.pop(before)
                count = counts[value, place] = recurrence.emit(out, count) if recurrence else count
                is_narrower = out.width(count) < out.width(arg)
                args[place] = out.bits(count, 0, out.width(arg)) if is_narrower else count
        out.ops.append(op._replace(args=tuple(args)))
        return len(out.ops) - 1

    return rewrite(graph, rule) if following else graph
