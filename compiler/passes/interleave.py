"""Keeps a double word as its even bits and its odd bits, so that it rotates as two single words.

Changing to and from this *bit interleaving* is dear, so it is for long stretches of bitwise
operations and rotations.
"""

from collections.abc import Sequence
from dataclasses import replace

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, in_every_region, rewrite

_BITWISE = (Kind.XOR, Kind.AND, Kind.OR, Kind.NOT)
_MOVES = {Kind.ROL: 1, Kind.SHL: 1, Kind.ROR: -1, Kind.SHR: -1}
_MOVES_PER_CHANGE = 6  # it takes about so many to pay for one change of form
_BYTE = 8

Lanes = tuple[Value, Value]


@in_every_region
def interleave(graph: Graph, word_bits: int) -> Graph:
    """The graph itself, if its block has too few rotations of double words. Otherwise one
    without requirements, which no target computes."""
    ops, varies, live = graph.ops, varying(graph), live_values(graph)
    inside = {
        value
        for value, op in enumerate(ops)
        if live[value] and varies[value] and op.width == 2 * word_bits and _suits(ops, op)
    }
    entering = {
        a for v in inside for a in _words(ops[v]) if a not in inside and ops[a].known is None
    }
    leaving = {arg for v, op in enumerate(ops) if live[v] and v not in inside for arg in op.args}
    leaving.update(graph.outputs, (state.next for state in graph.states))
    changes = sum(varies[value] for value in entering) + len(leaving & inside)
    if sum(ops[value].kind in _MOVES for value in inside) <= _MOVES_PER_CHANGE * changes:
        return graph
    forms = _Forms(word_bits)
    lanes: dict[Value, Lanes] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if value in entering:
            word = len(out.ops)
            out.ops.append(op._replace(args=tuple(new[arg] for arg in op.args)))
            lanes[value] = forms.split(out, word)
            return word
        if value not in inside:
            return None
        args = [lanes.get(a) or forms.constant(out, ops[a].known or 0) for a in _words(op)]
        if op.kind in _MOVES:
            lanes[value] = _moved(out, op.kind, args[0], ops[op.args[1]].known or 0)
        else:
            even, odd = (out.add(op.kind, word_bits, *lane) for lane in zip(*args, strict=True))
            lanes[value] = even, odd
        return forms.join(out, lanes[value]) if value in leaving else out.constant(0, op.width)

    return rewrite(replace(graph, requirements=()), rule)


def _suits(ops: Sequence[Op], op: Op) -> bool:
    return op.kind in _BITWISE or (op.kind in _MOVES and ops[op.args[1]].known is not None)


def _words(op: Op) -> Sequence[Value]:
    return op.args[:1] if op.kind in _MOVES else op.args


def _moved(out: Rewriter, kind: Kind, lanes: Lanes, amount: int) -> Lanes:
    """An odd distance makes the lanes change places."""
    places = (divmod(lane - _MOVES[kind] * amount, 2) for lane in (0, 1))
    even, odd = (out.shift(kind, lanes[source], abs(distance)) for distance, source in places)
    return even, odd


def _every_other(number: int, count: int) -> int:
    return sum((number >> 2 * bit & 1) << bit for bit in range(count))


class _Forms:
    """Changes between the two forms, a byte at a time, by table."""

    def __init__(self, word_bits: int) -> None:
        self._bits = word_bits
        nibble, half = _BYTE // 2, word_bits // 2
        entries = range(1 << _BYTE)
        self._sorted = tuple(
            _every_other(byte, nibble) | _every_other(byte >> 1, nibble) << half for byte in entries
        )
        # Binary digits read in base 4 have a zero between each two.
        self._spread = tuple(int(f"{byte:b}", 4) for byte in entries)

    def constant(self, out: Rewriter, number: int) -> Lanes:
        even, odd = (
            out.constant(_every_other(number >> n, self._bits), self._bits) for n in (0, 1)
        )
        return even, odd

    def _sum(
        self, out: Rewriter, table: tuple[int, ...], bytes_: list[tuple[Value, int, int]]
    ) -> Value:
        """Of the entries for some bytes: each is a word, its offset there, and how far to shift."""
        total = out.constant(0, self._bits)
        for word, offset, shift in bytes_:
            entry = out.add(Kind.LOOKUP, self._bits, out.bits(word, offset, _BYTE), attr=table)
            total = out.binary(Kind.XOR, total, out.shift(Kind.SHL, entry, shift))
        return total

    def split(self, out: Rewriter, word: Value) -> Lanes:
        bits, half = self._bits, self._bits // 2
        halves = [
            self._sum(out, self._sorted, [(word, at + n, n // 2) for n in range(0, bits, _BYTE)])
            for at in (0, bits)
        ]
        even, odd = (
            out.add(Kind.CONCAT, bits, *(out.bits(part, at, half) for part in halves))
            for at in (0, half)
        )
        return even, odd

    def join(self, out: Rewriter, lanes: Lanes) -> Value:
        half = self._bits // 2
        places = [(lane, n) for lane in (0, 1) for n in range(0, half, _BYTE)]
        parts = (
            self._sum(
                out, self._spread, [(lanes[lane], at + n, 2 * n + lane) for lane, n in places]
            )
            for at in (0, half)
        )
        return out.add(Kind.CONCAT, 2 * self._bits, *parts)
