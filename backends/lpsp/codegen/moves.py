"""Finds the fewest shifts, rotations and extractions that put a result's bits where wanted."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import IMMEDIATES, mask
from dfc.backends.lpsp.codegen.words import shifted
from dfc.backends.lpsp.machine.isa import SIZES, WORD_BITS, Unit

Group = tuple[tuple[int, int], ...]
"""Bits that one command can move together: a shift with the bits that it fills, or the two shifts
that make a rotation."""

_Bits = tuple[int | None, ...]  # which bit of the source is in each place; None is a zero


class MoveStep(NamedTuple):
    unit: Unit
    size: int
    amount: int


class Move(NamedTuple):
    steps: tuple[MoveStep, ...]
    keep: int | None  # the mask that is still needed afterwards

    @property
    def cost(self) -> float:
        """In commands. A mask is a NAND, perhaps its constant, and a share of undoing the NOT."""
        if self.keep is None:
            return len(self.steps)
        return len(self.steps) + (1.5 if self.keep < IMMEDIATES else 2.3)


def groups(shifts: Mapping[int, int]) -> Iterator[Group]:
    left = dict(shifts)
    for shift in sorted(shifts, reverse=True):
        if shift not in left:
            continue
        group: Group = ((shift, left.pop(shift)),)
        for size in SIZES:
            if shift - size in left:
                pair = (*group, (shift - size, left[shift - size]))
                if _is_rotation(pair, size):
                    group = pair
                    del left[shift - size]
                    break
        yield group


def _is_rotation(pair: Group, size: int) -> bool:
    """Of one aligned part of the source, into the lowest bits."""
    start = -(pair[0][0] // size) * size
    origins = sum(shifted(bits, -shift) for shift, bits in pair)
    within = start >= 0 and origins & mask(size) << start == origins
    return within and not any(bits >> size for _, bits in pair)


@lru_cache(maxsize=1 << 14)
def find_move(ones: int, group: Group, care: int) -> Move:
    """For a source that has only `ones` set. Outside `care`, the result may hold anything."""
    places = range(WORD_BITS)
    source = tuple(bit if ones >> bit & 1 else None for bit in places)
    wanted = {bit: bit - shift for shift, bits in group for bit in places if bits >> bit & 1}
    filled = [(bit, source[origin]) for bit, origin in wanted.items()]
    empty = [bit for bit in places if care >> bit & 1 and bit not in wanted]
    options = []
    for steps in _sequences(group, min(wanted.values()), max(wanted.values())):
        bits: _Bits = source
        for step in steps:
            bits = _apply(step, bits)
        if all(bits[bit] == origin for bit, origin in filled):
            if all(bits[bit] is None for bit in empty):
                options.append(Move(steps, None))
                break
            options.append(Move(steps, sum(1 << bit for bit in wanted)))
    return min(options, key=lambda move: move.cost)


def _sequences(group: Group, low: int, high: int) -> Iterator[tuple[MoveStep, ...]]:
    """Shortest first, every way worth trying to move the source's bits `low` to `high`."""
    shift = group[0][0]
    if shift == 0:
        yield ()
    for step in _steps(shift):
        yield (step,)
    if len(group) == 1:
        top = WORD_BITS - 1 - high
        firsts = [(MoveStep(Unit.SHR, size, low), -low) for size in SIZES if size > high]
        firsts += [
            (MoveStep(Unit.EXTRACT, n, low // n), -(low // n * n)) for n in Unit.EXTRACT.sizes
        ]
        for first, moved in (*firsts, (MoveStep(Unit.SHL, WORD_BITS, top), top)):
            for step in _steps(shift - moved):
                yield (first, step)
    else:
        size = shift - group[1][0]
        yield (
            MoveStep(Unit.SHR, WORD_BITS, -(shift // size) * size),
            MoveStep(Unit.ROL, size, shift % size),
        )


def _steps(shift: int) -> Iterator[MoveStep]:
    for size in reversed(SIZES):
        if abs(shift) < size:
            yield MoveStep(Unit.SHL if shift > 0 else Unit.SHR, size, abs(shift))
    for size in reversed(SIZES):
        if 0 < abs(shift) < size:
            yield MoveStep(Unit.ROL, size, shift % size)
        if shift < 0 and shift % size == 0 and size in Unit.EXTRACT.sizes:
            yield MoveStep(Unit.EXTRACT, size, -shift // size)


def _apply(step: MoveStep, bits: _Bits) -> _Bits:
    unit, size, amount = step
    zeros = (None,) * WORD_BITS
    if unit is Unit.EXTRACT:
        kept = bits[amount * size :]
    elif unit is Unit.SHR:
        kept = bits[amount:size]
    elif unit is Unit.SHL:
        kept = zeros[:amount] + bits
    else:
        kept = bits[size - amount : size] + bits
    return (kept[:size] + zeros)[:WORD_BITS]
