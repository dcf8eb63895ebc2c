"""What the algorithms of this package ask of a machine.

A word is whatever stands for an unsigned number there: a value of the graph, a step of a row, a
plain `int`. Operands may have any widths and read as zero above them; each operation is told the
width that its result wraps to. The methods that have a body suit most machines.
"""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

W = TypeVar("W")

Turn = Callable[[W, W, int], W]
"""From a total, a digit and the digit's width to the next total."""


class Digits(NamedTuple, Generic[W]):
    """The low `length` bits of a word, `size` at a time. Only the highest digit may be short."""

    word: W
    length: int
    size: int
    highest_first: bool = False  # zeros then fill a short digit


class Words(Protocol[W]):
    def constant(self, number: int, width: int, /) -> W:
        """For a number that fits."""

    def bits(self, word: W, offset: int, width: int, /) -> W:
        """Those from `offset` up. A negative offset shifts left."""

    def xor(self, a: W, b: W, /) -> W: ...

    def sum(self, a: W, b: W, width: int, /) -> W: ...

    def difference(self, a: W, b: W, width: int, /) -> W: ...

    def product(self, a: W, b: W, width: int, /) -> W: ...

    def select(self, bit: W, if_set: W, if_clear: W, width: int, /) -> W:
        """The word that is chosen must fit the width. The other need not."""

    def complement(self, word: W, width: int) -> W:
        """Of a word that fits."""
        return self.xor(word, self.constant((1 << width) - 1, width))

    def gate(self, bit: W, word: W, width: int) -> W:
        return self.select(bit, word, self.constant(0, width), width)

    def difference_and_borrow(self, a: W, b: W, width: int) -> tuple[W, W]:
        """For words of `width` + 1 bits, with a - b at least -2^width and below 2^width."""
        difference = self.difference(a, b, width + 2)
        return difference, self.bits(difference, width + 1, 1)

    def accumulator(self, start: W, width: int) -> "Accumulator[W]":
        return Accumulator(self, start, width)

    def repeat(
        self,
        name: str | None,
        turns: int,
        starts: Sequence[tuple[W, int]],
        turn: Callable[..., Sequence[W]],
    ) -> Sequence[W]:
        """A counted loop, given each variable's first value and width. Gives their last values.

        `turn` maps the variables to their next values; a machine that keeps the loop calls it only
        once. Equal names mean the same code; a loop without one is too short to be worth sharing.
        """
        variables: Sequence[W] = [start for start, _ in starts]
        for _ in range(turns):
            variables = turn(*variables)
        return variables

    def fold(self, name: str, digits: Digits[W], start: W, width: int, turn: Turn[W]) -> W:
        """A loop over digits that carries a total of `width` bits. It shifts them out of the word,
        so that all turns are alike."""
        word, length, size, highest_first = digits
        if highest_first:
            length += -length % size
        place, shift = (length - size, -size) if highest_first else (0, size)

        def run(total: W, rest: W, turns: int, size: int) -> Sequence[W]:
            def step(total: W, rest: W) -> Sequence[W]:
                total = turn(total, self.bits(rest, place, size), size)
                return total, self.bits(rest, shift, length)

            title = f"{size}-bit digit of {length} in {name}"
            return self.repeat(title, turns, [(total, width), (rest, length)], step)

        total, rest = run(start, self.bits(word, 0, length), length // size, size)
        return run(total, rest, 1, length % size)[0] if length % size else total


class Accumulator(Generic[W]):
    """A sum of `width` bits, to which products of a long word and a digit are added.

    This one adds each at once. A machine may put off all that the lowest digit does not need.
    """

    def __init__(self, words: Words[W], start: W, width: int) -> None:
        self.words, self.total, self.width = words, start, width

    def add_product(self, long: W, digit: W) -> None:
        product = self.words.product(long, digit, self.width)
        self.total = self.words.sum(self.total, product, self.width)

    def low(self, size: int) -> W:
        """The lowest bits so far, at most a digit of them."""
        return self.words.bits(self.total, 0, size)

    def result(self, dropped: int = 0) -> W:
        """Without its lowest `dropped` bits, which are at most a digit."""
        return self.words.bits(self.total, dropped, self.width - dropped)
