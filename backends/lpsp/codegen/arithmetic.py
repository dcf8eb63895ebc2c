"""Sums, products and comparisons of any width, on an adder without a carry flag."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush

from dfc.backends.lpsp.codegen.dag import IMMEDIATES, Dag, Node, Stage, mask, size_for
from dfc.backends.lpsp.codegen.gather import arrival, gather, gather_either
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit

Addend = tuple[Word, int]
"""A word, and 1 to add it or -1 to subtract it."""

_DIGIT = max(Unit.MUL.sizes)


def total(dag: Dag, addends: Sequence[Addend], width: int) -> Word:
    number = sum(word.flips * sign for word, sign in addends if not word.terms)
    addends = [(word, sign) for word, sign in addends if word.terms]
    if not addends:
        return constant(number, width)
    if len(addends) == 1 and addends[0][1] > 0 and not number & mask(width):
        return addends[0][0]
    if width <= WORD_BITS:
        return _short_total(dag, addends, number, width)
    earlier = [addend for addend in addends if addend[0].stage < Stage.BLOCK]
    if 0 < len(earlier) < len(addends):
        addends = [addend for addend in addends if addend[0].stage == Stage.BLOCK]
        addends.append((total(dag, [*earlier, (constant(number, width), 1)], width), 1))
        number = 0
    number += sum(sign < 0 for _, sign in addends)
    words = [word if sign > 0 else ~word for word, sign in addends]
    return _long_total(dag, _interleaved([*words, constant(number, width)]))


def _short_total(dag: Dag, addends: Sequence[Addend], number: int, width: int) -> Word:
    """One tree, in which the session's addends meet first and the latest ones last."""
    size = size_for(width)
    operands = []
    for word, sign in addends:
        node, inverted = gather_either(dag, word)
        # The inverse of x is -x - 1.
        number -= sign * inverted
        operands.append((node, -sign if inverted else sign))
    if number := number & mask(width):
        negated = -number & mask(width)
        small = negated < IMMEDIATES and any(sign > 0 for _, sign in operands)
        operands.append((dag.constant(negated), -1) if small else (dag.constant(number), 1))
    stage = max(node.stage for node, _ in operands)
    heap = [(arrival(node, stage), i, node, sign) for i, (node, sign) in enumerate(operands)]
    heapify(heap)
    while len(heap) > 1:
        (_, index, a, sign), (_, _, b, other) = heappop(heap), heappop(heap)
        if sign == other:
            node = dag.command(Unit.ADD, size, a, b)
        else:
            node, sign = dag.command(Unit.SUB, size, *((a, b) if sign > 0 else (b, a))), 1
        heappush(heap, (arrival(node, stage), index, node, sign))
    _, _, node, sign = heap[0]
    return result_of(node if sign > 0 else dag.command(Unit.SUB, size, 0, node), width)


def _interleaved(words: Sequence[Word]) -> list[Word]:
    """Words with no bit in common need no adder."""
    rows: list[Word] = []
    for word in words:
        for index, row in enumerate(rows):
            if not row.ones & word.ones:
                rows[index] = row ^ word
                break
        else:
            rows.append(word)
    return rows


def _long_total(dag: Dag, words: Sequence[Word]) -> Word:
    """Limb by limb. The carry is what the sum's upper half lacks of the addends' upper halves."""
    *columns, top = zip(*(word.limbs() for word in words), strict=True)
    limbs = []
    carry, most = constant(0, WORD_BITS), 0
    for column in columns:
        parts = [result_of(gather(dag, limb), WORD_BITS) for limb in column if limb.ones]
        limb = total(dag, [(part, 1) for part in (*parts, carry)], WORD_BITS)
        limbs.append(limb)
        most = (most + sum(part.ones for part in parts)) >> WORD_BITS
        lack = [(part.bits(_DIGIT, WORD_BITS), 1) for part in parts]
        lack.append((limb.bits(_DIGIT, WORD_BITS), -1))
        if most == 0:
            carry = constant(0, WORD_BITS)
        elif most == 1:
            excess = total(dag, [(word, -sign) for word, sign in lack], WORD_BITS)
            carry = excess.bits(WORD_BITS - 1, WORD_BITS)
        else:
            # The lower halves' own carry, at most one for each addend, is rounded away.
            lack.append((constant(len(parts), WORD_BITS), 1))
            rounded = gather(dag, total(dag, lack, WORD_BITS))
            rounded.ones &= mask(_DIGIT + most.bit_length())
            carry = result_of(rounded, WORD_BITS).bits(_DIGIT, WORD_BITS)
    width = top[0].width
    limbs.append(total(dag, [(part, 1) for part in (*top, carry.bits(0, width))], width))
    return joined(limbs)


def partial_products(dag: Dag, a: Word, b: Word, shift: int = 0) -> list[Addend]:
    """Words whose sum is a * b << shift."""
    width = a.width
    for word, factor in ((a, b.known), (b, a.known)):
        if factor is not None and factor.bit_count() <= 1 + (width > _DIGIT):
            places = [bit for bit in range(width) if factor >> bit & 1]
            return [(word.bits(-place - shift, width), 1) for place in places]
    products = []
    for i, x in enumerate(a.limbs(_DIGIT)):
        for j, y in enumerate(b.limbs(_DIGIT)):
            place = (i + j) * _DIGIT + shift
            if a == b and i != j:
                if i > j:
                    continue
                place += 1
            if place < width and x.ones and y.ones:
                care = mask(min(_DIGIT, width - place))
                node = dag.command(Unit.MUL, _DIGIT, gather(dag, x, care), gather(dag, y, care))
                products.append((place, node))
    if width > WORD_BITS:
        return [(result_of(node, width).bits(-place, width), 1) for place, node in products]
    places = sorted({place for place, _ in products})
    return [(_column(dag, products, place, width), 1) for place in places]


def _column(dag: Dag, products: Sequence[tuple[int, Node]], place: int, width: int) -> Word:
    """Products that go to one place are added before they are shifted there."""
    addends = [(result_of(node, width - place), 1) for at, node in products if at == place]
    return total(dag, addends, width - place).bits(-place, width)


def less(dag: Dag, a: Word, b: Word) -> Word:
    used = (a.ones | b.ones).bit_length()
    width = max(used + 1, WORD_BITS)
    return total(dag, [(a.bits(0, width), 1), (b.bits(0, width), -1)], width).bits(width - 1, 1)


def any_bit(dag: Dag, word: Word) -> Node:
    """A node that is zero only if the word is."""
    nodes = [gather(dag, limb) for limb in word.limbs() if limb.ones] or [dag.constant(0)]
    while len(nodes) > 1:
        nodes.append(dag.command(Unit.OR, WORD_BITS, nodes.pop(0), nodes.pop(0)))
    return nodes[0]


def choose(dag: Dag, condition: Node, if_set: Word, if_zero: Word) -> Word:
    if condition.constant is not None:
        return if_set if condition.constant else if_zero
    limbs = []
    for a, b in zip(if_zero.limbs(), if_set.limbs(), strict=True):
        if a != b:
            size = size_for((a.ones | b.ones | condition.ones).bit_length())
            care = mask(a.width)
            node = dag.command(
                Unit.MUX, size, gather(dag, a, care), gather(dag, b, care), condition
            )
            a = result_of(node, a.width)
        limbs.append(a)
    return joined(limbs)
