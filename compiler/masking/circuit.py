"""Words in two shares, and the gadgets for logic on them.

One rule makes the scheme safe under rewriting. Every gadget hides its result under a fresh mask,
so all first shares together are uniform, and all second shares are made of randomness alone. Any
function of first shares only, or of second shares only, then says nothing of a secret, however a
back end orders and packs it. The two kinds meet only in gadgets, between seals.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import SEAL, Construct, Kind, Op, Scope, Value
from dfc.compiler.ir.rewrite import Rewriter, invented

PROLOGUE = -1.0
"""The place of what is done before all else in a session or a block."""


class Shares(NamedTuple):
    """The word `first ^ second`. A public word has no second share."""

    first: Value
    second: Value | None = None


class Circuit(Rewriter):
    """The operations of a masked session or block. They may be added out of order: `places` says
    before which of the source's operations each must stand."""

    def __init__(self, root: Scope, span: Span, random_port: int) -> None:
        super().__init__(root, span)
        self.root = root
        self.places: list[float] = []
        self._place = PROLOGUE
        self._random_port = random_port
        self._blinds: dict[int, Value] = {}
        self._start = Scope(root, Construct.LAYER, invented("masks"), span, 0, "masks")

    def move_to(self, place: float, scope: Scope, span: Span) -> None:
        self.places += [self._place] * (len(self.ops) - len(self.places))
        self._place, self.scope, self.span = place, scope, span

    @contextmanager
    def elsewhere(self, place: float, scope: Scope) -> Iterator[None]:
        here = self._place, self.scope, self.span
        self.move_to(place, scope, self.span)
        yield
        self.move_to(*here)

    @contextmanager
    def body(self, construct: Construct, name: str, turn: int = 0) -> Iterator[None]:
        """Code that a back end may keep as one copy."""
        here = self.scope, self.span
        self.enter(self.scope, construct, name, turn)
        yield
        self.scope, self.span = here

    def seal(self, word: Value) -> Value:
        return self.add(Kind.CONCAT, self.width(word), word, attr=SEAL)

    def sum(self, first: Value, *others: Value) -> Value:
        for other in others:
            first = self.binary(Kind.XOR, first, other)
        return first

    def source(self, kind: Kind, width: int, attr: int | tuple[int, int]) -> Value:
        """An INPUT or a STATE."""
        self.ops.append(Op(kind, width, (), attr, None, self.scope, self.span))
        return len(self.ops) - 1

    def fresh(self, width: int) -> Value:
        """Random bits that nothing else has."""
        return self.seal(self.source(Kind.INPUT, width, (self._random_port, 0)))

    @contextmanager
    def prologue(self) -> Iterator[None]:
        with self.elsewhere(PROLOGUE, self._start):
            self.span = self._start.origin
            yield

    def standing(self, width: int) -> Value:
        """Like `fresh`, but drawn as the block begins, to serve all through it."""
        with self.prologue():
            return self.fresh(width)

    def blind(self, width: int) -> Value:
        """The mask of gadgets' operands. It masks no result, so one serves for all."""
        if width not in self._blinds:
            self._blinds[width] = self.standing(width)
        return self._blinds[width]

    def blinded(self, word: Shares) -> Value:
        """The word under the mask `blind`, and so independent of all shares."""
        first, second = self.both(word)
        return self.seal(
            self.sum(first, self.seal(self.sum(second, self.blind(self.width(first)))))
        )

    def public(self, number: int, width: int) -> Shares:
        return Shares(self.constant(number, width))

    def both(self, word: Shares) -> tuple[Value, Value]:
        first, second = word
        return first, self.constant(0, self.width(first)) if second is None else second

    def linear(
        self, kind: Kind, width: int, word: Shares, *publics: Value, attr: int | None = None
    ) -> Shares:
        """An operation that is linear in its first operand."""
        first, second = (
            None if share is None else self.add(kind, width, share, *publics, attr=attr)
            for share in word
        )
        assert first is not None
        return Shares(first, second)

    def part(self, word: Shares, offset: int, width: int) -> Shares:
        return self.linear(Kind.SLICE, width, word, self.constant(offset, offset.bit_length() or 1))

    def moved(self, kind: Kind, word: Shares, amount: int) -> Shares:
        by = self.constant(amount, amount.bit_length() or 1)
        return self.linear(kind, self.width(word.first), word, by)

    def joined(self, kind: Kind, width: int, words: Sequence[Shares], *leading: Value) -> Shares:
        """An operation that is linear in all of `words` together, which follow `leading`."""
        first = self.add(kind, width, *leading, *(word.first for word in words))
        if all(word.second is None for word in words):
            return Shares(first)
        return Shares(first, self.add(kind, width, *leading, *(self.both(w)[1] for w in words)))

    def xor(self, a: Shares, b: Shares) -> Shares:
        seconds = [share for share in (a.second, b.second) if share is not None]
        return Shares(self.sum(a.first, b.first), self.sum(*seconds) if seconds else None)

    def invert(self, word: Shares) -> Shares:
        return Shares(self.add(Kind.NOT, self.width(word.first), word.first), word.second)

    def product(self, a: Shares, b: Shares, poly: int | None = None) -> Shares:
        """AND, or with `poly` the product in that field.

        This is the gadget of Ishai, Sahai and Wagner (2003). One operand gets a mask of its own
        first, since the two may have masks in common, as `x` and `x <<< 1` do.
        """
        kind, width = Kind.AND if poly is None else Kind.GFMUL, self.width(a.first)
        if a.second is None:
            a, b = b, a
        if a.second is None or b.second is None:
            return self.linear(kind, width, a, b.first, attr=poly)
        with self.body(Construct.LAYER, f"masked {kind.name.lower()} u{width} {poly or ''}"):
            mask, blind, other = self.fresh(width), self.blind(width), self.blinded(b)
            total = mask
            for pair in ((a.first, blind), (a.first, other), (a.second, other)):
                total = self.seal(self.sum(total, self.add(kind, width, *pair, attr=poly)))
            return Shares(total, self.sum(mask, self.add(kind, width, a.second, blind, attr=poly)))

    def either(self, a: Shares, b: Shares) -> Shares:
        return self.invert(self.product(self.invert(a), self.invert(b)))

    def choose(self, bit: Shares, if_set: Shares, if_clear: Shares) -> Shares:
        width = self.width(if_set.first)
        if bit.second is None:
            return self.joined(Kind.SELECT, width, [if_set, if_clear], bit.first)
        ones, zero = self.constant(-1, width), self.constant(0, width)
        spread = bit if width == 1 else self.linear(Kind.SELECT, width, bit, ones, zero)
        return self.xor(if_clear, self.product(spread, self.xor(if_set, if_clear)))

    def is_zero(self, word: Shares) -> Shares:
        word = self.invert(word)
        while (width := self.width(word.first)) > 1:
            half = (width + 1) // 2
            word = self.product(self.part(word, 0, half), self.part(word, width - half, half))
        return word

    def shifted(self, kind: Kind, word: Shares, amount: Shares, amount_bits: int) -> Shares:
        """A shift or rotation by a secret amount, whose bits from `amount_bits` up are zero."""
        width, rotates = self.width(word.first), kind in (Kind.ROL, Kind.ROR)
        reach = amount_bits if rotates else min(amount_bits, (width - 1).bit_length())
        for bit in range(reach):
            if distance := (1 << bit) % width:
                word = self.choose(
                    self.part(amount, bit, 1), self.moved(kind, word, distance), word
                )
        if reach < amount_bits:
            near = self.is_zero(self.part(amount, reach, amount_bits - reach))
            word = self.choose(near, word, self.public(0, width))
        return word
