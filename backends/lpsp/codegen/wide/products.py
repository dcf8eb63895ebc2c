"""Products of wide words from products of 16-bit digits, with carries and without."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import xor

from dfc.backends.lpsp.codegen.dag import Dag, mask
from dfc.backends.lpsp.codegen.gather import gather, settled
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit

DIGIT_BITS = WORD_BITS // 2


def multiply_add(dag: Dag, start: Word, pairs: Sequence[tuple[Word, Word]]) -> Word:
    """`start` plus the product of each long word with its short one, wrapped to `start`'s width.

    Each short digit has a chain of carries to itself: a product of digits, plus a digit and a
    carry, just fits a machine word.
    """
    chains = [
        (long, gather(dag, digit, mask(DIGIT_BITS)), place * DIGIT_BITS)
        for long, short in pairs
        for place, digit in enumerate(short.limbs(DIGIT_BITS))
    ]
    carries = [constant(0, DIGIT_BITS)] * len(chains)
    digits = []
    for at in range(0, start.width, DIGIT_BITS):
        digit = start.bits(at, DIGIT_BITS)
        for number, (long, factor, shift) in enumerate(chains):
            terms = [gather(dag, word) for word in (digit, carries[number]) if word.ones]
            if (other := long.bits(at - shift, DIGIT_BITS)).ones:
                operand = gather(dag, other, mask(DIGIT_BITS))
                terms.insert(0, dag.command(Unit.MUL, DIGIT_BITS, operand, factor))
            if terms:
                total = reduce(lambda x, y: dag.command(Unit.ADD, WORD_BITS, x, y), terms)
                digit, carries[number] = result_of(total, WORD_BITS).limbs(DIGIT_BITS)
        digits.append(digit)
    return joined(digits).bits(0, start.width)


def carryless_product(dag: Dag, a: Word, b: Word) -> Word:
    """A product of two digits is too short for GFMUL to reduce, whatever its polynomial."""
    columns = defaultdict(list)
    for i, x in enumerate(a.limbs(DIGIT_BITS)):
        for j, y in enumerate(b.limbs(DIGIT_BITS)):
            if x.ones and y.known == 1:
                columns[i + j].append(x.bits(0, WORD_BITS))
            elif x.ones and y.ones:
                node = dag.command(Unit.GFMUL, WORD_BITS, gather(dag, x), gather(dag, y))
                node.ones = mask(x.ones.bit_length() + y.ones.bit_length() - 1)
                columns[i + j].append(result_of(node, WORD_BITS))
    product = constant(0, a.width + b.width)
    for place, terms in sorted(columns.items()):
        column = reduce(xor, terms)
        column = settled(dag, column) if column.is_sum else column
        product ^= column.bits(-place * DIGIT_BITS, product.width)
    return product
