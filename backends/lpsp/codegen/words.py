"""A word of any width, as the XOR of a constant and of bits moved out of commands' results.

Slices, joins, constant shifts, masks, NOT and XOR only edit this description. They cost nothing
until `gather` is asked for the bits in one place.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import Node, Stage, mask
from dfc.backends.lpsp.machine.isa import WORD_BITS

Terms = Mapping[tuple[Node, int], int]
"""For a node and how far left it is shifted, the bits of the word that it reaches."""


def shifted(number: int, amount: int) -> int:
    return number << amount if amount >= 0 else number >> -amount


class Word(NamedTuple):
    width: int
    flips: int
    terms: Terms

    @property
    def known(self) -> int | None:
        return None if self.terms else self.flips

    @property
    def ones(self) -> int:
        """The bits that can be set."""
        ones = self.flips
        for bits in self.terms.values():
            ones |= bits
        return ones

    @property
    def stage(self) -> Stage:
        return max((node.stage for node, _ in self.terms), default=Stage.CONSTANT)

    @property
    def is_sum(self) -> bool:
        """Whether any bit comes from more than one place."""
        seen = 0
        for bits in self.terms.values():
            if seen & bits:
                return True
            seen |= bits
        return False

    def bits(self, offset: int, width: int) -> "Word":
        """The bits from `offset` up, with zeros on both sides. It may be negative."""
        if offset == 0 and width >= self.width:
            return Word(width, self.flips, self.terms)
        if not -width < offset < self.width:
            return constant(0, width)
        whole = mask(width)
        terms = {
            (node, shift - offset): kept
            for (node, shift), bits in self.terms.items()
            if (kept := shifted(bits, -offset) & whole)
        }
        return Word(width, shifted(self.flips, -offset) & whole, terms)

    def rotated(self, left: int) -> "Word":
        left %= self.width
        return self.bits(-left, self.width) ^ self.bits(self.width - left, self.width)

    def masked(self, keep: int) -> "Word":
        terms = {key: bits & keep for key, bits in self.terms.items() if bits & keep}
        return Word(self.width, self.flips & keep, terms)

    def flipped(self, flips: int) -> "Word":
        return Word(self.width, self.flips ^ flips, self.terms)

    def limbs(self, size: int = WORD_BITS) -> list["Word"]:
        """Lowest first. The last may be narrower."""
        return [self.bits(at, min(size, self.width - at)) for at in range(0, self.width, size)]

    def __invert__(self) -> "Word":
        return self.flipped(mask(self.width))

    def __xor__(self, other: "Word") -> "Word":
        terms = dict(self.terms)
        for key, bits in other.terms.items():
            if left := terms.pop(key, 0) ^ bits:
                terms[key] = left
        return Word(self.width, self.flips ^ other.flips, terms)


def constant(number: int, width: int) -> Word:
    return Word(width, number & mask(width), {})


def result_of(node: Node, width: int) -> Word:
    """The low bits of a command's result."""
    if node.constant is not None:
        return constant(node.constant, width)
    bits = node.ones & mask(width)
    return Word(width, 0, {(node, 0): bits} if bits else {})


def joined(parts: Iterable[Word]) -> Word:
    """Lowest first."""
    width = flips = 0
    terms: dict[tuple[Node, int], int] = {}
    for part in parts:
        flips |= part.flips << width
        for (node, shift), bits in part.terms.items():
            terms[node, shift + width] = terms.get((node, shift + width), 0) | bits << width
        width += part.width
    return Word(width, flips, terms)
