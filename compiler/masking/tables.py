"""Lookups at a secret index.

Each block first makes a copy of the table in memory, with its index under the mask `blind` and
its entries under a mask of their own (Messerges, 2000). A lookup blinds its index, reads that
copy, and puts the entry under a fresh mask.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import xor

from dfc.compiler.ir.graph import Construct, Kind, Scope, Value
from dfc.compiler.masking.circuit import PROLOGUE, Circuit, Shares

MOST_INDEX_BITS = 10

_ROW_BITS = 6  # a longer table is cut into arrays of so many rows, which are filled side by side
_LANE_BITS = 9  # its entries lie two in a row, if they are no wider
_FEWEST_ROW_BITS = 4  # back ends keep a shorter array in variables, so it is repeated
_PIECE_BITS = 4  # of the index of an affine table

Table = tuple[int, ...]


@dataclass(slots=True)
class _Copy:
    """The lowest bits of the index choose the lane and the array, and the others the row."""

    name: str
    width: int
    mask: Value  # of the entries, or of the low lane
    # Two entries under one mask would give their XOR away, so the high lane's differs by this.
    lane_difference: Value | None = None
    arrays: list[list[Value]] = field(default_factory=list)


class Tables:
    def __init__(self, out: Circuit) -> None:
        self._out = out
        self._copies: dict[object, _Copy] = {}
        self._row_masks: dict[object, Value] = {}
        self._turns: dict[int, list[Scope]] = defaultdict(list)
        self._affine: dict[Table, bool] = {}

    def look_up(self, index: Shares, table: Table, width: int) -> Shares:
        if table not in self._affine:
            self._affine[table] = all(
                table[i] == table[i & -i] ^ table[i & i - 1] ^ table[0] for i in range(len(table))
            )
        if self._affine[table]:
            return self._look_up_affine(index, table, width)
        if (table, width) not in self._copies:
            self._copies[table, width] = self._copy_table(table, width)
        return self._read(self._copies[table, width], index)

    def pick(self, index: Shares, words: Sequence[Shares], place: float, scope: Scope) -> Shares:
        """One of some secret words. The copy is made at `place`, if it is not there yet."""
        out, bits = self._out, self._out.width(index.first)
        if bits < _FEWEST_ROW_BITS:
            for bit in range(bits):
                choice, pairs = out.part(index, bit, 1), zip(words[1::2], words[::2], strict=True)
                words = [out.choose(choice, *pair) for pair in pairs]
            return words[0]
        if tuple(words) not in self._copies:
            with out.elsewhere(place, scope):
                self._copies[tuple(words)] = self._copy_array(words, bits)
        return self._read(self._copies[tuple(words)], index)

    def _look_up_affine(self, index: Shares, table: Table, width: int) -> Shares:
        out = self._out
        total, bits = out.public(table[0], width), out.width(index.first)
        for start in range(0, bits, _PIECE_BITS):
            size = min(_PIECE_BITS, bits - start)
            piece = tuple(table[i << start] ^ table[0] for i in range(1 << size))
            shares = out.both(out.part(index, start, size))
            entry = Shares(*(out.add(Kind.LOOKUP, width, share, attr=piece) for share in shares))
            total = out.xor(total, entry)
        return total

    def _name(self) -> str:
        return f"masked table {len(self._copies)}"

    def _copy_table(self, table: Table, width: int) -> _Copy:
        out, bits = self._out, len(table).bit_length() - 1
        low = max(bits - _ROW_BITS, 0)
        lanes = 2 if low and width <= _LANE_BITS else 1
        if (width, lanes) not in self._row_masks:
            self._row_masks[width, lanes] = out.standing(width * lanes)
        row_mask, blind = self._row_masks[width, lanes], out.blind(bits)
        copy = _Copy(self._name(), width, row_mask)
        with out.prologue():
            if lanes > 1:
                copy.mask = out.seal(out.bits(row_mask, 0, width))
                high = out.bits(row_mask, width, width)
                copy.lane_difference = out.seal(out.sum(copy.mask, high))
            row_blind = out.bits(blind, low, bits - low)
            ones = out.constant(-1, width * lanes)
            swaps = [out.gate(out.bits(blind, bit, 1), ones) for bit in range(low)]

        rows = [
            sum(entry << width * lane for lane, entry in enumerate(table[i : i + lanes]))
            for i in range(0, len(table), lanes)
        ]
        count = (1 << low) // lanes
        columns = _differences([tuple(rows[array::count]) for array in range(count)])
        # Tables cost more room than shifts would, but this loop is much of a block's time.
        lane_swaps = [_lane_swaps(column, width) for column in columns if lanes > 1]
        copy.arrays = [[] for _ in columns]
        for row, (place, scope) in enumerate(self._loop(bits - low)):
            with out.elsewhere(place, scope):
                out.span = scope.body
                with out.body(Construct.LAYER, f"row of {copy.name}"):
                    index = out.sum(out.constant(row, bits - low), row_blind)
                    words = [out.add(Kind.LOOKUP, width * lanes, index, attr=c) for c in columns]
                    for i, change in enumerate(lane_swaps):
                        word = out.add(Kind.LOOKUP, 2 * width, index, attr=change)
                        words[i] = out.sum(words[i], out.binary(Kind.AND, word, swaps[0]))
                    words = self._swap_arrays(words, swaps[lanes - 1 :], row_mask)
                    for array, word in zip(copy.arrays, words, strict=True):
                        array.append(word)
        return copy

    def _swap_arrays(self, words: list[Value], swaps: Sequence[Value], mask: Value) -> list[Value]:
        """From `_differences`, the words in the order that `swaps` ask for, each under `mask`."""
        out = self._out
        words = [out.sum(words[0], mask), *words[1:]]
        for level, swap in enumerate(swaps):
            for i in (i for i in range(len(words)) if not i >> level & 1):
                difference = words[i | 1 << level]
                words[i] = out.seal(out.sum(words[i], out.binary(Kind.AND, difference, swap)))
                words[i | 1 << level] = out.sum(words[i], difference)
        return words

    def _loop(self, bits: int) -> list[tuple[float, Scope]]:
        """The turns of the one loop that copies all tables of a length, each with its place."""
        out, turns = self._out, self._turns[bits]
        for turn in range(len(turns), 1 << bits):
            with (
                out.elsewhere(PROLOGUE, out.root),
                out.body(Construct.LOOP, f"masking tables of {1 << bits} rows", turn),
            ):
                turns.append(out.scope)
        # All of them lie between the prologue and the source's first operation.
        start = (1 << bits) + 1
        return [(PROLOGUE + (start + n) / (4 << _ROW_BITS), scope) for n, scope in enumerate(turns)]

    def _copy_array(self, words: Sequence[Shares], bits: int) -> _Copy:
        out, width = self._out, self._out.width(words[0].first)
        copy = _Copy(self._name(), width, out.standing(width), arrays=[[]])
        firsts, seconds = zip(*map(out.both, words), strict=True)
        for row in range(len(words)):
            with out.body(Construct.LOOP, f"row of {copy.name}", row):
                index = out.sum(out.constant(row, bits), out.blind(bits))
                mask = out.seal(out.sum(out.add(Kind.PICK, width, index, *seconds), copy.mask))
                entry = out.sum(out.add(Kind.PICK, width, index, *firsts), mask)
                copy.arrays[0].append(out.seal(entry))
        return copy

    def _read(self, copy: _Copy, index: Shares) -> Shares:
        out, bits = self._out, self._out.width(index.first)
        low = bits - (len(copy.arrays[0]).bit_length() - 1)
        with out.body(Construct.LAYER, copy.name):
            blinded, size = out.blinded(index), max(bits - low, _FEWEST_ROW_BITS)
            row = out.bits(blinded, low, size)
            words = [
                out.add(Kind.PICK, out.width(rows[0]), row, *rows * ((1 << size) // len(rows)))
                for rows in copy.arrays
            ]
            for bit in range(copy.lane_difference is not None, low):
                choice, pairs = out.bits(blinded, bit, 1), zip(words[1::2], words[::2], strict=True)
                words = [out.select(choice, *pair) for pair in pairs]
            entry = words[0]
            if copy.lane_difference is not None:
                high = out.seal(out.bits(entry, copy.width, copy.width))
                high = out.seal(out.sum(high, copy.lane_difference))
                entry = out.select(out.bits(blinded, 0, 1), high, out.bits(entry, 0, copy.width))
            mask = out.fresh(copy.width)
            return Shares(out.seal(out.sum(entry, mask)), out.sum(copy.mask, mask))


def _differences(columns: Sequence[Table]) -> list[Table]:
    """Column i becomes the XOR of those whose numbers have no bit that i lacks."""
    return [
        tuple(
            reduce(xor, (e for j, e in enumerate(row) if j | i == i))
            for row in zip(*columns, strict=True)
        )
        for i in range(len(columns))
    ]


def _lane_swaps(column: Table, width: int) -> Table:
    """For each row, what to XOR it with to exchange its two lanes."""
    return tuple((row ^ row >> width) % (1 << width) * (1 + (1 << width)) for row in column)
