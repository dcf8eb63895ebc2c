"""Words of any width, as lists of where each bit is.

Slicing, joining, shifting and permuting only rearrange such a list. Code appears when some bits
must stand side by side in one limb, and then one sequence moves all that go the same distance.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from dfc.backends.ga144.machine.isa import WORD_BITS
from dfc.backends.ga144.mapper.atoms import Field, Role
from dfc.backends.ga144.mapper.lower.limbs import Limbs, ones, shifted_mask

LIMB_BITS = 16  # which leaves room for the carries of four addends
_HIGH_BIT = 5  # from here up, a branch on a bit beats shifting it down to bit 0
_HIGH_BIT_IF_COMPACT = 11


class HostBit(NamedTuple):
    """A bit of an input that has not been asked for yet: its name and number in each run."""

    places: tuple[tuple[str, int], ...]

    def offset(self, by: int) -> "HostBit":
        return HostBit(tuple((name, bit + by) for name, bit in self.places))


class LimbBit(NamedTuple):
    value: int
    bit: int


Bit = int | LimbBit | HostBit
Word = tuple[Bit, ...]
"""Lowest bit first."""


def constant_word(number: int, width: int) -> Word:
    return tuple(number >> bit & 1 for bit in range(width))


def number_of(word: Word) -> int | None:
    """The word's value, if it is a constant."""
    if not all(isinstance(bit, int) for bit in word):
        return None
    return sum(1 << place for place, bit in enumerate(word) if bit == 1)


def resize(word: Word, width: int) -> Word:
    return word[:width] + (0,) * (width - len(word))


def trim(word: Word) -> Word:
    """The word without its high zeros."""
    width = len(word)
    while width and word[width - 1] == 0:
        width -= 1
    return word[:width]


def rotate_left(word: Word, amount: int) -> Word:
    cut = -amount % len(word)
    return word[cut:] + word[:cut]


def cuts(width: int, grain: int | None = None) -> Iterator[slice]:
    """The limbs of a word. The top one has no carry to make room for, so it may be full."""
    start = 0
    while width - start > (grain or WORD_BITS):
        yield slice(start, start := start + (grain or LIMB_BITS))
    yield slice(start, width)


class Words:
    def __init__(self, limbs: Limbs) -> None:
        self.limbs = limbs
        self.grain: int | None = None  # the size of limbs in bitwise operations, if not full
        self.inputs: set[int] = set()
        self._received: dict[HostBit, LimbBit] = {}

    def of(self, value: int, width: int, offset: int = 0) -> Word:
        """Bits of a limb as a word."""
        facts = self.limbs.facts[value]
        if facts.known is not None:
            return constant_word(facts.known >> offset, width)
        bits = range(offset, offset + width)
        return tuple(LimbBit(value, bit) if facts.maybe >> bit & 1 else 0 for bit in bits)

    def receive(self, word: Word) -> tuple[int | LimbBit, ...]:
        """Have the host send the word's bits, as many in one transfer as lie side by side."""
        for start, first in enumerate(word):
            if isinstance(first, HostBit) and first not in self._received:
                run = [first]
                for bit in word[start + 1 : start + WORD_BITS]:
                    if bit != first.offset(len(run)) or bit in self._received:
                        break
                    run.append(first.offset(len(run)))
                (value,) = self.limbs.emit(
                    Role.INPUT, Field(first.places, len(run)), (), ones(len(run))
                )
                self.inputs.add(value)
                self._received.update({bit: LimbBit(value, i) for i, bit in enumerate(run)})
        return tuple(self._received[bit] if isinstance(bit, HostBit) else bit for bit in word)

    def limb(self, *terms: Word, clean: bool = False) -> int:
        """The XOR of words of at most 18 bits, in the low bits of one value. Unless it is to be
        `clean`, the bits above may be junk."""
        limbs, width = self.limbs, max(map(len, terms))
        constant = 0
        moves: dict[tuple[int, int], int] = defaultdict(int)
        for term in terms:
            for place, bit in enumerate(self.receive(term)):
                if isinstance(bit, int):
                    constant ^= bit << place
                else:
                    moves[bit.value, place - bit.bit] ^= 1 << bit.bit
        moves = {move: bits for move, bits in moves.items() if bits}

        def strays(value: int, left: int, bits: int) -> int:
            """The bits that would arrive without being wanted."""
            wanted = bits << left if left >= 0 else bits >> -left
            return shifted_mask(limbs.facts[value].maybe, left) & ~wanted

        # Junk that lands above the word is cleared once, at the end.
        by_distance: dict[int, list[int]] = defaultdict(list)
        for (value, left), bits in moves.items():
            # Among many moves, a bit rides along with the others for nothing.
            alone = sum(other * left > 0 for _, other in moves) == 1
            if alone and (moved := limbs.by_branches(value, bits, left)) is not None:
                value, left = moved, 0
            elif strays(value, left, bits) & ones(width):
                value = limbs.mask(value, bits | ones(max(0, -left)))
                if strays(value, left, bits) & ones(width):  # copies of the sign
                    value = limbs.mask(limbs.shift(value, left), bits >> -left)
                    left = 0
            by_distance[left].append(value)
        parts = by_distance.pop(0, [])
        for sign in (1, -1):
            distances = sorted((d for d in by_distance if d * sign > 0), key=abs, reverse=True)
            total = limbs.constant(0)
            # Horner's rule: what has far to go picks up the rest on its way.
            for far_off, nearer in pairwise([*distances, 0]):
                total = limbs.shift(self._xor([total, *by_distance[far_off]]), far_off - nearer)
            parts.append(total)
        if clean:
            parts = self._cleaned_early(parts, width)
        total = self._xor([limbs.constant(constant), *parts])
        return limbs.mask(total, ones(width)) if clean else total

    def _cleaned_early(self, parts: list[int], width: int) -> list[int]:
        """Clear the junk of parts while the last is still on its way, if that one has none."""
        facts = self.limbs.facts
        junky = [part for part in parts if facts[part].maybe >> width]
        if not junky or max(parts, key=lambda part: facts[part].depth) in junky:
            return parts
        cleaned = self.limbs.mask(self._xor(junky), ones(width))
        return [cleaned, *(part for part in parts if part not in junky)]

    def _xor(self, values: Sequence[int]) -> int:
        """What is ready last is added last."""
        total = self.limbs.constant(0)
        for value in sorted(values, key=lambda value: self.limbs.facts[value].depth):
            total = self.limbs.xor(total, value)
        return total

    def xor(self, terms: Sequence[Word]) -> Word:
        out: list[Bit] = []
        for cut in cuts(len(terms[0]), self.grain):
            parts = [term[cut] for term in terms]
            columns = [[bit for bit in column if bit != 0] for column in zip(*parts, strict=True)]
            if all(len(column) < 2 for column in columns):
                out += [column[0] if column else 0 for column in columns]
            else:
                width = max(len(trim(part)) for part in parts)
                value = self.limb(*(part[:width] for part in parts))
                out += resize(self.of(value, width), len(columns))
        return tuple(out)

    def sealed(self, word: Word) -> Word:
        """The word in limbs of its own, with no junk."""
        parts = (word[cut] for cut in cuts(len(word)))
        return tuple(bit for p in parts for bit in self.of(self.limb(p, clean=True), len(p)))

    def invert(self, word: Word) -> Word:
        parts = (word[cut] for cut in cuts(len(word), self.grain))
        return tuple(b for p in parts for b in self.of(self.limbs.invert(self.limb(p)), len(p)))

    def logic(self, a: Word, b: Word, absorbing: int) -> Word:
        """AND, in which 0 absorbs, or OR, in which 1 does."""
        operation = self.limbs.either if absorbing else self.limbs.both
        out: list[Bit] = []
        for cut in cuts(len(a), self.grain):
            pairs = list(zip(a[cut], b[cut], strict=True))
            if all(isinstance(x, int) or isinstance(y, int) for x, y in pairs):
                out += [
                    absorbing if absorbing in (x, y) else y if isinstance(x, int) else x
                    for x, y in pairs
                ]
            else:
                out += self.of(operation(self.limb(a[cut]), self.limb(b[cut])), len(pairs))
        return tuple(out)

    def select(self, condition: Bit, if_set: Word, if_clear: Word) -> Word:
        limbs = self.limbs
        (bit,) = self.receive((condition,))
        if isinstance(bit, int):
            return if_set if bit else if_clear
        # All ones where the bit is clear.
        if len(if_set) == 1 and not limbs.masked:
            clear = limbs.invert(self.limb((bit,)))
        elif not limbs.masked and bit.bit >= (_HIGH_BIT_IF_COMPACT if limbs.compact else _HIGH_BIT):
            clear = limbs.by_bit(bit.value, bit.bit, 0, -1)
        else:
            clear = limbs.add(self.limb((bit,), clean=True), limbs.constant(-1))
        out: list[Bit] = []
        for cut in cuts(len(if_set), self.grain):
            a, b = if_set[cut], if_clear[cut]
            if a == b:
                out += a
            elif limbs.masked and number_of(b) != 0:
                out += self.of(limbs.choose(clear, self.limb(a), self.limb(b)), len(a))
            elif number_of(b) == 0:
                out += self.of(limbs.both(self.limb(a), limbs.invert(clear)), len(a))
            else:
                x, y = self.limb(a), self.limb(b)
                out += self.of(limbs.xor(x, limbs.both(limbs.xor(x, y), clear)), len(a))
        return tuple(out)

    def pick(self, index: Word, choices: Sequence[Word]) -> Word:
        for bit in index:
            pairs = zip(choices[1::2], choices[::2], strict=False)
            choices = [
                *(self.select(bit, *pair) for pair in pairs),
                *choices[len(choices) // 2 * 2 :],
            ]
        return choices[0]

    def is_zero(self, word: Word) -> Bit:
        """Subtracting one makes a limb negative only if it was zero."""
        limbs = self.limbs
        signs = limbs.constant(-1)
        for start in range(0, len(word), LIMB_BITS):
            value = self.limb(word[start : start + LIMB_BITS], clean=True)
            signs = limbs.both(signs, limbs.add(value, limbs.constant(-1)))
        return self.of(signs, 1, WORD_BITS - 1)[0]
