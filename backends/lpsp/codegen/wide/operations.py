"""Commands for each operation that `compiler.arith` asks of a kernel, given its result's width."""

from dfc.backends.lpsp.codegen import arithmetic, words
from dfc.backends.lpsp.codegen.dag import Dag
from dfc.backends.lpsp.codegen.gather import gather, settled
from dfc.backends.lpsp.codegen.wide import products
from dfc.backends.lpsp.codegen.words import Word
from dfc.backends.lpsp.machine.isa import WORD_BITS


def constant(dag: Dag, width: int, number: int) -> Word:
    return words.constant(number, width)


def bits(dag: Dag, width: int, word: Word, offset: int) -> Word:
    return word.bits(offset, width)


def xor(dag: Dag, width: int, a: Word, b: Word) -> Word:
    return a.bits(0, width) ^ b


def total(dag: Dag, width: int, a: Word, b: Word, sign: int) -> Word:
    return arithmetic.total(dag, [(a.bits(0, width), 1), (b.bits(0, width), sign)], width)


def select(dag: Dag, width: int, bit: Word, if_set: Word, if_clear: Word) -> Word:
    condition = gather(dag, bit)
    choices = (settled(dag, word.bits(0, width)) for word in (if_set, if_clear))
    return arithmetic.choose(dag, condition, *choices)


def multiply_add(dag: Dag, width: int, start: Word, *factors: Word) -> Word:
    """Long and short factors alternate. Up to a machine word, one tree of sums is fastest."""
    start, pairs = start.bits(0, width), list(zip(factors[::2], factors[1::2], strict=True))
    if width > WORD_BITS:
        return products.multiply_add(dag, start, pairs)
    cut = ((a.bits(0, width), b.bits(0, width)) for a, b in pairs)
    addends = [addend for a, b in cut for addend in arithmetic.partial_products(dag, a, b)]
    return arithmetic.total(dag, [*addends, (start, 1)], width)


def carryless_product(dag: Dag, width: int, a: Word, b: Word) -> Word:
    return products.carryless_product(dag, a, b)


def reused(dag: Dag, width: int, word: Word) -> Word:
    return settled(dag, word)
