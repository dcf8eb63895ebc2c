"""AND, shifts by data and products in binary fields, at any width."""

from dfc.backends.lpsp.codegen.arithmetic import any_bit, choose
from dfc.backends.lpsp.codegen.dag import Dag, mask, size_for
from dfc.backends.lpsp.codegen.gather import gather, gather_either, settled
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.isa import SIZES, WORD_BITS, Unit

_AMOUNT_BITS = (WORD_BITS - 1).bit_length()


def conjunction(dag: Dag, a: Word, b: Word, into_xor: bool) -> Word:
    """NAND or OR, whichever suits the operands as they are. The result is left inverted.

    `into_xor` says that an XOR follows, which can take one more operand for little.
    """
    limbs = []
    for x, y in zip(a.limbs(), b.limbs(), strict=True):
        if x.known is not None:
            limbs.append(y.masked(x.known))
        elif y.known is not None:
            limbs.append(x.masked(y.known))
        else:
            early, late = sorted((x, y), key=lambda word: word.stage)
            limbs.append(_short_conjunction(dag, early, late, into_xor))
    return joined(limbs)


def _short_conjunction(dag: Dag, early: Word, late: Word, into_xor: bool) -> Word:
    width = late.width
    size = size_for(width)
    (p, p_inverted), (q, inverted) = gather_either(dag, early), gather_either(dag, late)
    if p_inverted != inverted:
        if into_xor and early.stage == late.stage:
            both = ~result_of(dag.command(Unit.NAND, size, p, q), width)
            return both ^ result_of(p if inverted else q, width)
        if p.stage == q.stage and q.time < p.time:
            p, q, inverted = q, p, p_inverted
        p = dag.command(Unit.XOR2, size, p, mask(size))
    return ~result_of(dag.command(Unit.OR if inverted else Unit.NAND, size, p, q), width)


def shift(dag: Dag, word: Word, amount: Word, left: bool) -> Word:
    """No command sees an amount as large as its size, for which the machine promises nothing."""
    width = word.width
    levels = max((width - 1).bit_length(), 1)
    for level in range(_AMOUNT_BITS, levels):
        moved = word.bits(-(1 << level) if left else 1 << level, width)
        word = choose(dag, gather(dag, amount.bits(level, 1)), moved, word)
    size = size_for(min(width, WORD_BITS))
    fine = gather(dag, amount.bits(0, min(levels, _AMOUNT_BITS)), mask(size))
    forward, back = (Unit.SHL, Unit.SHR) if left else (Unit.SHR, Unit.SHL)
    nodes = [gather(dag, limb, mask(size)) for limb in word.limbs()]
    limbs = []
    for index, node in enumerate(nodes):
        limb = constant(0, WORD_BITS)
        if node.ones:
            limb = result_of(dag.command(forward, size, node, fine), WORD_BITS)
        beside = index - 1 if left else index + 1
        if 0 <= beside < len(nodes) and nodes[beside].ones:
            rest = dag.command(Unit.XOR2, size, fine, size - 1)
            spill = dag.command(back, size, dag.command(back, size, nodes[beside], 1), rest)
            limb ^= result_of(spill, WORD_BITS)
        limbs.append(limb)
    too_far = any_bit(dag, amount.bits(levels, max(amount.width - levels, 1)))
    return choose(dag, too_far, constant(0, width), joined(limbs).bits(0, width))


def rotation(dag: Dag, word: Word, amount: Word, left: bool) -> Word:
    width = word.width
    if width in SIZES:
        unit = Unit.ROL if left else Unit.ROR
        operands = gather(dag, word, mask(width)), gather(dag, amount.bits(0, width), width - 1)
        return result_of(dag.command(unit, width, *operands), width)
    if width.bit_count() == 1:
        twice = joined([settled(dag, word)] * 2)
        moved = shift(dag, twice, amount.bits(0, width.bit_length() - 1), left)
        return moved.bits(width * left, width)
    for level in range(amount.ones.bit_length()):
        moved = word.rotated(1 << level if left else -(1 << level))
        word = choose(dag, gather(dag, amount.bits(level, 1)), moved, word)
    return word


def field_register(poly: int) -> int:
    """What the polynomial register holds. A degree between the sizes is raised by a power of x."""
    degree = poly.bit_length() - 1
    return poly << size_for(degree) - degree & mask(size_for(degree))


def field_product(dag: Dag, a: Word, b: Word, poly: int, in_register: bool) -> Word:
    width = a.width
    if a.known is not None:
        a, b = b, a
    if b.known in (0, 1):
        return a if b.known else b
    if in_register:
        size = size_for(width)
        operands = (gather(dag, w, mask(size)) for w in (a.bits(width - size, size), b))
        return result_of(dag.command(Unit.GFMUL, size, *operands), size).bits(size - width, width)
    a, product, zero = settled(dag, a), constant(0, width), constant(0, width)
    for bit in reversed(range(b.ones.bit_length())):
        product = settled(dag, product)
        top = gather(dag, product.bits(width - 1, 1))
        product = product.bits(-1, width) ^ choose(dag, top, constant(poly, width), zero)
        product ^= choose(dag, gather(dag, b.bits(bit, 1)), a, zero)
    return product
