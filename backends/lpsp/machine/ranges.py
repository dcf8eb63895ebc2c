"""What the checker knows of a value: a range, which may move with the turns of the loops around.

`turns` gives, outermost first, the count of each loop that is being judged for all its turns at
once. In turns t0, t1, ... a value lies between `low` and `high`, plus steps[0] * t0 + ...
"""

from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

from dfc.backends.lpsp.machine.isa import SIZES, WORD_BITS, Unit

Turns = Sequence[int]


class Range(NamedTuple):
    low: int
    high: int
    steps: tuple[int, ...] = ()  # never ends in 0

    @property
    def constant(self) -> int | None:
        return self.low if self.low == self.high and not self.steps else None

    def plus(self, other: "Range") -> "Range":
        steps = [a + b for a, b in zip_longest(self.steps, other.steps, fillvalue=0)]
        while steps and not steps[-1]:
            steps.pop()
        return Range(self.low + other.low, self.high + other.high, tuple(steps))

    def times(self, factor: int) -> "Range":
        low, high = sorted((self.low * factor, self.high * factor))
        return Range(low, high, tuple(step * factor for step in self.steps) if factor else ())

    def minus(self, other: "Range") -> "Range":
        return self.plus(other.times(-1))

    def step_at(self, depth: int) -> int:
        return self.steps[depth] if depth < len(self.steps) else 0

    def bounds(self, turns: Turns) -> "Range":
        """Over all turns."""
        if not self.steps:
            return self
        spans = [step * (count - 1) for step, count in zip(self.steps, turns, strict=False)]
        return Range(
            self.low + sum(span for span in spans if span < 0),
            self.high + sum(span for span in spans if span > 0),
        )

    def cut(self, size: int, turns: Turns) -> "Range":
        """Its low `size` bits."""
        low, high, _ = self.bounds(turns)
        if low >> size != high >> size:
            return anything(size)
        return self.plus(exactly(-(low >> size << size))) if low >> size else self


def exactly(value: int) -> Range:
    return Range(value, value)


def anything(size: int = WORD_BITS) -> Range:
    return Range(0, (1 << size) - 1)


def stepping(step: int, depth: int) -> Range:
    """`step` times the turn of the loop at `depth`."""
    return Range(0, 0, (*[0] * depth, step) if step else ())


def may_meet(a: Range, b: Range, turns: Turns) -> bool:
    low, high, _ = a.minus(b).bounds(turns)
    return low <= 0 <= high


def within(inner: Range, outer: Range, turns: Turns) -> bool:
    low, high, _ = inner.minus(Range(0, 0, outer.steps)).bounds(turns)
    return outer.low <= low and high <= outer.high


def hull(a: Range, b: Range, turns: Turns) -> Range:
    if a.steps != b.steps:
        a, b = a.bounds(turns), b.bounds(turns)
    return Range(min(a.low, b.low), max(a.high, b.high), a.steps)


def widened(value: Range, turns: Turns) -> Range:
    """All values of the least operand size that holds it, so that widening soon ends."""
    high = value.bounds(turns).high
    return anything(next((size for size in SIZES if not high >> size), WORD_BITS))


def result_of(unit: Unit, size: int, operands: Sequence[Range], turns: Turns) -> Range:
    """For any command but the two that read a memory."""
    if unit is Unit.EXTRACT:
        word, part = (operand.cut(WORD_BITS, turns) for operand in operands)
        return _shifted_right(word, part.times(size), turns).cut(size, turns)
    cut = [operand.cut(size, turns) for operand in operands]
    a, b = cut[0], cut[min(1, len(cut) - 1)]
    match unit:
        case Unit.PUSHIMM | Unit.REPLICATE | Unit.WRITEREG | Unit.WRITEPOLY:
            return a
        case Unit.ADD:
            return a.plus(b).cut(size, turns)
        case Unit.SUB:
            return a.minus(b).cut(size, turns)
        case Unit.MUL:
            return _product(a, b, turns)
        case Unit.COMBINE:
            return a.times(1 << size).plus(b)
        case Unit.ADDMOD if (modulus := cut[2].bounds(turns)).low > 0:
            total = a.plus(b)
            return total if total.bounds(turns).high < modulus.low else Range(0, modulus.high - 1)
        case Unit.MUX:
            return hull(a, b, turns) if cut[2].constant is None else b if cut[2].constant else a
        case Unit.SHR:
            return _shifted_right(a, b, turns)
        case Unit.SHL if b.constant is not None:
            return a.times(1 << min(b.constant, size)).cut(size, turns)
        case Unit.ROL | Unit.ROR if b.constant is not None:
            left = (b.constant if unit is Unit.ROL else -b.constant) % size
            kept = a.times(1 << left).cut(size, turns)
            return _merged(kept, _shifted_right(a, exactly(size - left), turns), turns, xor=False)
        case Unit.OR | Unit.XOR2 | Unit.XOR3:
            return reduce(lambda x, y: _merged(x, y, turns, xor=unit is not Unit.OR), cut)
        case Unit.NAND:
            return exactly((1 << size) - 1).minus(_both(a, b, turns))
    return anything(size)


def _product(a: Range, b: Range, turns: Turns) -> Range:
    for x, y in ((a, b), (b, a)):
        if y.constant is not None:
            return x.times(y.constant)
    a, b = a.bounds(turns), b.bounds(turns)
    return Range(a.low * b.low, a.high * b.high)


def _shifted_right(a: Range, amount: Range, turns: Turns) -> Range:
    if amount.constant is None:
        return Range(0, a.bounds(turns).high)
    by = min(amount.constant, WORD_BITS)
    if any(step % (1 << by) for step in a.steps):
        a = a.bounds(turns)
    return Range(a.low >> by, a.high >> by, tuple(step >> by for step in a.steps))


def _bits(a: Range, turns: Turns) -> tuple[int, int]:
    """The bits that are surely 1, and those that may be either."""
    low, high, _ = a.bounds(turns)
    free = (1 << (low ^ high).bit_length()) - 1
    return low & ~free, free


def _merged(a: Range, b: Range, turns: Turns, xor: bool) -> Range:
    """OR or XOR, which is a sum where a base has zeros under all of an offset."""
    for base, offset in ((a, b), (b, a)):
        under = (1 << offset.bounds(turns).high.bit_length()) - 1
        aligned = base.low == base.high and not any(n & under for n in (base.low, *base.steps))
        if aligned or not under:
            return base.plus(offset)
    (ones_a, free_a), (ones_b, free_b) = _bits(a, turns), _bits(b, turns)
    free = free_a | free_b
    ones = (ones_a ^ ones_b) & ~free if xor else ones_a | ones_b
    return Range(ones, ones | free)


def _both(a: Range, b: Range, turns: Turns) -> Range:
    """AND."""
    for x, mask in ((a, b.constant), (b, a.constant)):
        if mask is not None and not mask & mask + 1:
            return x.cut(mask.bit_length(), turns)
    (ones_a, free_a), (ones_b, free_b) = _bits(a, turns), _bits(b, turns)
    highest = min((ones_a | free_a) & (ones_b | free_b), a.bounds(turns).high, b.bounds(turns).high)
    return Range(ones_a & ones_b, highest)
