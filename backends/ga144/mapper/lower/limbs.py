"""Operations on 18-bit values, folded, shared, and with a record of which bits may be set.

Bits above a word's width are left as junk until something would see them.
"""

from dataclasses import dataclass, replace

from dfc.backends.ga144.machine.isa import WORD_BITS, WORD_MASK
from dfc.backends.ga144.mapper.atoms import Atom, Field, Limb, Role, Snippet
from dfc.backends.ga144.mapper.lower import snippets
from dfc.compiler.errors import Span

SIGN = WORD_BITS - 1
_FAR_FOR_ONE_BIT = 12  # places
_FAR_FOR_TWO_BITS = 14


def ones(width: int) -> int:
    return (1 << width) - 1


def shifted_mask(mask: int, left: int) -> int:
    """Where the bits of `mask` end up; a right shift spreads the sign."""
    if left >= 0:
        return mask << left & WORD_MASK
    return (mask - (mask >> SIGN << WORD_BITS)) >> -left & WORD_MASK


@dataclass(frozen=True, slots=True)
class Facts:
    maybe: int  # the bits that can be set
    limit: int  # the largest value
    depth: float  # roughly how many nanoseconds after its block's start it is ready
    known: int | None = None


class Limbs:
    """Collects the atoms of one block after another."""

    def __init__(self, compact: bool, masked: bool, span: Span) -> None:
        self.atoms: list[Atom] = []
        self.facts: list[Facts] = []
        self.layer, self.span, self.block = "", span, 0
        self.compact = compact
        self.masked = masked  # if so, nothing may branch on data
        self._made: dict[object, tuple[int, ...]] = {}
        self._shifts: dict[int, dict[int, int]] = {}

    def start_block(self) -> None:
        self.block += 1
        self._made.clear()
        self._shifts.clear()

    def _new(self, facts: Facts) -> int:
        self.facts.append(facts)
        return len(self.facts) - 1

    def constant(self, number: int) -> int:
        number &= WORD_MASK
        if number not in self._made:
            self._made[number] = (self._new(Facts(number, number, 0, number)),)
        return self._made[number][0]

    def emit(
        self, role: Role, subject: Snippet | Limb | Field, inputs: tuple[int, ...], *limits: int
    ) -> tuple[int, ...]:
        """Add an atom whose outputs are at most `limits`. A negative one is ~(bits maybe set)."""
        # Each user gets its own literal, which is cheaper than passing one around.
        inputs = tuple(self._literal(value) for value in inputs)
        depth = max((self.facts[value].depth for value in inputs), default=0)
        depth += snippets.duration(subject.code) if isinstance(subject, Snippet) else 0
        outputs = tuple(
            self._new(Facts(~n, ~n, depth) if n < 0 else Facts(ones(n.bit_length()), n, depth))
            for n in limits
        )
        self.atoms.append(Atom(role, subject, inputs, outputs, self.layer, self.span, self.block))
        return outputs

    def read(self, limb: Limb, width: int, arrival: float) -> int:
        (value,) = self.emit(Role.READ, limb, (), ones(width))
        self.facts[value] = replace(self.facts[value], depth=arrival)
        return value

    def _literal(self, value: int) -> int:
        known = self.facts[value].known
        if known is None:
            return value
        return self.emit(Role.COMPUTE, snippets.literal(known), (), known)[0]

    def compute(self, snippet: Snippet, inputs: tuple[int, ...], *limits: int) -> tuple[int, ...]:
        key = (snippet, tuple(sorted(inputs)) if snippet.commutes else inputs)
        if key not in self._made:
            self._made[key] = self.emit(Role.COMPUTE, snippet, inputs, *limits)
        return self._made[key]

    def _binary(self, operator: str, a: int, b: int, limit: int) -> int:
        if self.facts[a].known is not None:
            a, b = b, a
        known = self.facts[b].known
        if known is None:
            return self.compute(snippets.BINARY[operator], (a, b), limit)[0]
        return self.compute(snippets.with_literal(operator, known), (a,), limit)[0]

    def xor(self, a: int, b: int) -> int:
        x, y = self.facts[a], self.facts[b]
        if a == b or (x.known is not None and y.known is not None):
            return self.constant((x.known or 0) ^ (y.known or 0))
        if not x.maybe or not y.maybe:
            return a if x.maybe else b
        return self._binary("xor", a, b, ~(x.maybe | y.maybe))

    def both(self, a: int, b: int) -> int:
        x, y = self.facts[a], self.facts[b]
        maybe = x.maybe & y.maybe
        if not maybe or (x.known is not None and y.known is not None):
            return self.constant(maybe)
        if a == b or (y.known is not None and maybe == x.maybe):
            return a
        if x.known is not None and maybe == y.maybe:
            return b
        return self._binary("and", a, b, ~maybe)

    def either(self, a: int, b: int) -> int:
        x, y = self.facts[a], self.facts[b]
        if x.known is not None:
            return self.xor(self.mask(b, ~x.known), a)
        if y.known is not None or not x.maybe & y.maybe:
            return self.xor(self.mask(a, ~(y.known or 0)), b)
        return self._binary("or", a, b, ~(x.maybe | y.maybe))

    def mask(self, value: int, bits: int) -> int:
        return self.both(value, self.constant(bits))

    def invert(self, value: int) -> int:
        known = self.facts[value].known
        if known is not None:
            return self.constant(~known)
        return self.compute(snippets.INVERT, (value,), WORD_MASK)[0]

    def add(self, a: int, b: int) -> int:
        x, y = self.facts[a], self.facts[b]
        if x.known is not None and y.known is not None:
            return self.constant(x.known + y.known)
        if not x.maybe & y.maybe:
            return self.xor(a, b)
        if a == b:
            return self.shift(a, 1)
        return self._binary("+", a, b, min(x.limit + y.limit, WORD_MASK))

    def shift(self, value: int, left: int) -> int:
        """A longer shift goes on from a shorter one of the same value."""
        facts = self.facts[value]
        maybe = shifted_mask(facts.maybe, left)
        if facts.known is not None or not maybe:
            return self.constant(maybe)
        done = self._shifts.setdefault(value, {0: value})
        if left not in done:
            start = max((n for n in done if 0 <= n * left < left * left), key=abs)
            snippet = snippets.shift(left - start, self.compact)
            done[left] = self.compute(snippet, (done[start],), ~maybe)[0]
        return done[left]

    def choose(self, clear: int, if_set: int, if_clear: int) -> int:
        """By a word of all ones or all zeros, and without ever combining the two choices."""
        x, y = self.facts[if_set], self.facts[if_clear]
        if x.known is not None and y.known is not None:
            return self.xor(if_set, self.mask(clear, x.known ^ y.known))
        return self.compute(snippets.CHOOSE, (if_set, clear, if_clear), ~(x.maybe | y.maybe))[0]

    def by_bit(self, value: int, bit: int, if_set: int, if_clear: int) -> int:
        snippet = snippets.by_bit(bit, if_set & WORD_MASK, if_clear & WORD_MASK)
        return self.compute(snippet, (value,), WORD_MASK, ~((if_set | if_clear) & WORD_MASK))[1]

    def by_branches(self, value: int, bits: int, left: int) -> int | None:
        """`bits` of a value, moved far by branching on them, if that beats shifting."""
        if self.masked:
            return None
        top = bits.bit_length() - 1
        if bits == 1 << top and abs(left) >= _FAR_FOR_ONE_BIT:
            return self.by_bit(value, top, 1 << top + left, 0)
        if 2 * bits == 3 << top and left <= -_FAR_FOR_TWO_BITS and not self.compact:
            unit = 1 << top - 1 + left
            most = min(3, self.facts[value].limit >> top - 1) * unit
            return self.compute(snippets.by_two_bits(top, unit), (value,), WORD_MASK, most)[1]
        return None
