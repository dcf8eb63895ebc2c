"""A word is a list of where each of its bits is: 0, 1, or a bit of some limb.

Slices, joins, constant shifts and masks only edit that list. Code appears when the bits are needed
side by side in limbs, and then all that travel the same distance move together.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill

from dfc.backends.cpu.c.body import ALL, Body, Node, Role, call_form
from dfc.backends.cpu.program import LIMB, limbs_in

Bits = tuple[int, ...]
"""Lowest first. Bit b of the node with index i is `LIMB * (i + 1) + b`."""

FEW_LIMBS = 4  # more than these are moved by loops

_CHEAP_PIECES = 2


@dataclass(slots=True)
class Word:
    bits: Bits

    def __len__(self) -> int:
        return len(self.bits)

    @property
    def number(self) -> int | None:
        if max(self.bits, default=0) > 1:
            return None
        return sum(bit << place for place, bit in enumerate(self.bits))

    def cut(self, offset: int, width: int) -> "Word":
        """Bits outside the word, at either end, are 0."""
        if (offset, width) == (0, len(self)):
            return self
        below = (0,) * min(max(-offset, 0), width)
        bits = below + self.bits[max(offset, 0) : max(offset + width, 0)]
        return Word(bits + (0,) * (width - len(bits)))

    def rotated(self, distance: int) -> "Word":
        """To the left."""
        split = -distance % len(self)
        return Word(self.bits[split:] + self.bits[:split])


def constant(number: int, width: int) -> Word:
    return Word(tuple(number >> place & 1 for place in range(width)))


def word_of(limbs: Sequence[Node], width: int) -> Word:
    return Word(tuple(bit for limb in limbs for bit in bits_of(limb))).cut(0, width)


def bits_of(node: Node) -> Bits:
    if node.number is not None:
        return constant(node.number, LIMB).bits
    first = LIMB * (node.index + 1)
    return tuple(first + bit if node.ones >> bit & 1 else 0 for bit in range(LIMB))


class Words:
    """Puts words into limbs and arrays, in one body."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self._gathered: dict[Bits, tuple[Node, int]] = {}
        self._homes: dict[Node, tuple[Node, int]] = {}

    def limbs(self, word: Word) -> list[Node]:
        limbs: list[Node] = []
        bits: list[int] = []
        for offset in range(0, len(word), LIMB):
            part = word.bits[offset : offset + LIMB]
            if part not in self._gathered:
                self._gathered[part] = self._gather(part)
            limb, pieces = self._gathered[part]
            limbs.append(limb)
            # What was dear to put together is later taken from there.
            bits += bits_of(limb)[: len(part)] if pieces > _CHEAP_PIECES else part
        word.bits = tuple(bits)
        return limbs

    def limb(self, word: Word) -> Node:
        """The lowest."""
        return self.limbs(word.cut(0, min(len(word), LIMB)))[0] if word else self.body.number(0)

    def _gather(self, bits: Bits) -> tuple[Node, int]:
        body, number = self.body, 0
        moves: dict[tuple[int, int], int] = defaultdict(int)
        for place, bit in enumerate(bits):
            if bit < LIMB:
                number |= bit << place
            else:
                moves[bit // LIMB - 1, place - bit % LIMB] |= 1 << place
        pieces = []
        for (index, distance), mask in reversed(moves.items()):
            source = body.nodes[index]
            if distance < 0 and (index, distance + LIMB) in moves:
                continue
            if wrapped := moves.get((index, distance - LIMB)):
                ones = (source.ones << distance | source.ones >> LIMB - distance) & ALL
                turned = body.call("rotl", source, distance, ones=ones, cost=3)
                pieces.append(body.masked(turned, mask | wrapped))
            else:
                pieces.append(body.masked(body.shift(source, distance), mask))
        if number or not pieces:
            pieces.append(body.number(number))
        total, *rest = pieces
        for piece in rest:
            total = body.infix(total, "|", piece, total.ones | piece.ones)
        return total, len(pieces)

    def element(self, array: Node, index: int, ones: int = ALL) -> Node:
        node = self.body.add(Role.NAME, f"{{0}}[{index}]", array, ones=ones)
        self._homes[node] = array, index
        return node

    def elements(self, array: Node, width: int, first: int = 0) -> Word:
        """The word in an array, which has no bit set above `width`."""
        masks = (ALL >> max(offset + LIMB - width, 0) for offset in range(0, width, LIMB))
        return word_of([self.element(array, n, ones) for n, ones in enumerate(masks, first)], width)

    def home(self, limbs: Sequence[Node]) -> Node | None:
        """A pointer to the limbs, if they lie side by side in an array already."""
        if limbs[0] not in self._homes:
            return None
        array, first = self._homes[limbs[0]]
        if any(self._homes.get(limb) != (array, n) for n, limb in enumerate(limbs, first)):
            return None
        return self.body.add(Role.NAME, f"{{0}} + {first}", array, operator="+") if first else array

    def array_of(self, limbs: Sequence[Node]) -> Node:
        if home := self.home(limbs):
            return home
        is_constant = all(limb.number is not None for limb in limbs)
        items = fill(", ".join(f"{{{n}}}" for n in range(len(limbs))), 36, subsequent_indent="    ")
        form = f"{'static ' * is_constant}const uint32_t {{it}}[{len(limbs)}] = {{{{{items}}}}};"
        return self.body.add(Role.ARRAY, form, *limbs, cost=len(limbs))

    def array(self, word: Word) -> Node:
        return self.array_of(self.limbs(word))

    def filled(self, width: int, lines: str, *args: Node, fleeting: bool = False) -> Word:
        """The word that `lines` put in the array `{it}`."""
        count = limbs_in(width)
        form = f"uint32_t {{it}}[{count}];\n{lines}"
        if width % LIMB:
            form += f"\n{{it}}[{count - 1}] &= {(1 << width % LIMB) - 1:#x}u;"
        array = self.body.add(Role.ARRAY, form, *args, fleeting=fleeting, cost=count + 8)
        return self.elements(array, width)

    def result_of(self, width: int, function: str, *args: Word | Node | int) -> Word:
        """Of a function of runtime.c that takes a place for its result first."""
        operands = (self.array(arg) if isinstance(arg, Word) else arg for arg in args)
        form, nodes = call_form(function, ("{it}", *operands))
        return self.filled(width, f"{form};", *nodes)
