"""The algorithms of compiler/arith, on plain integers and on a graph of constants."""

import random
from functools import partial, reduce
from operator import xor

import pytest

from dfc.compiler.arith import fields, integers
from dfc.compiler.arith.graph_words import GraphWords
from dfc.compiler.arith.words import Digits
from dfc.compiler.ir import galois
from dfc.compiler.ir.graph import Construct, Scope
from dfc.compiler.ir.rewrite import Rewriter, invented

DIGITS = [1, 3, 8, 16, 17, 32, 64]
WIDTHS = [1, 2, 7, 16, 33, 64, 131]
# All are irreducible. The last is dense, being the reverse of x^97 + x^6 + 1.
POLYS = [0b11, 0b111, 0x11B, 1 << 40 | 0x39, 1 << 163 | 0xC9, 1 << 97 | 1 << 91 | 1]


class Integers(fields.CarrylessWords):
    """Also checks what the algorithms promise a machine."""

    def constant(self, number, width):
        assert 0 <= number < 1 << width
        return number

    def bits(self, word, offset, width):
        return (word >> offset if offset >= 0 else word << -offset) % (1 << width)

    def xor(self, a, b):
        return a ^ b

    def sum(self, a, b, width):
        return (a + b) % (1 << width)

    def difference(self, a, b, width):
        return (a - b) % (1 << width)

    def product(self, a, b, width):
        return a * b % (1 << width)

    def select(self, bit, if_set, if_clear, width):
        return self.constant([if_clear, if_set][bit], width)

    def carryless_product(self, a, b):
        return reduce(xor, (a << i for i in range(b.bit_length()) if b >> i & 1), 0)

    def value(self, word):
        return word


class Constants(GraphWords):
    def __init__(self):
        span = invented("test")
        self.out = Rewriter(Scope(None, Construct.CIPHER, span, span, 0, "test"), span)
        super().__init__(self.out)

    def value(self, word):
        return self.out.ops[word].known


@pytest.fixture(params=[Integers, Constants])
def words(request):
    return request.param()


def below(limit):
    """Both ends, and one number between."""
    return sorted({0, limit - 1, random.Random(limit).randrange(limit)})


def odd_moduli(width):
    return sorted({number | 1 for number in [*below(1 << width), 1 << width - 1]})


@pytest.mark.parametrize("width", WIDTHS)
def test_modular_sums_and_differences(words, width):
    for m in {*odd_moduli(width), 1 << width - 1}:
        for a in below(m):
            for b in below(m):
                args = [words.constant(number, width) for number in (a, b, m)]
                assert words.value(integers.addmod(words, *args, width)) == (a + b) % m
                assert words.value(integers.submod(words, *args, width)) == (a - b) % m


def test_the_inverse_is_right_to_every_width(words):
    for width in range(1, 100):
        for m in odd_moduli(width + 5):
            inverse = integers.minus_inverse(words, words.constant(m, width + 5), width)
            assert words.value(inverse) == pow(-m, -1, 1 << width)


@pytest.mark.parametrize("digit", DIGITS)
@pytest.mark.parametrize("whole_digits", [False, True])
def test_montgomery_products_with_one_operand_below_the_modulus(digit, whole_digits):
    words = Integers()
    for width in WIDTHS:
        extra = -width % digit * whole_digits
        for m in odd_moduli(width):
            inverse = integers.minus_inverse(words, m, digit)
            pairs = [(a, b) for a in below(m) for b in below(1 << width)]
            for a, b in [*pairs, *map(reversed, pairs)]:
                digits = Digits(b << extra, width + extra, digit)
                product = integers.montmul(words, a, digits, m, inverse, width)
                assert product == a * b * pow(2, -width, m) % m


@pytest.mark.parametrize("digit", DIGITS)
def test_long_products(words, digit):
    for width, length in [(1, 1), (33, 33), (64, 17), (131, 64)]:
        for a in below(1 << width):
            for b in below(1 << length):
                x, y = words.constant(a, width), words.constant(b, width)
                product = integers.long_product(words, x, y, length, width, digit)
                assert words.value(product) == a * b % (1 << width)


@pytest.mark.parametrize("modulus", [3, 12, 31, 33, 3329])
def test_remainders(words, modulus):
    for length in WIDTHS:
        for a in below(1 << length):
            remainder = integers.remainder(words, words.constant(a, length), length, modulus)
            assert words.value(remainder) == a % modulus


@pytest.mark.parametrize("poly", POLYS, ids=lambda poly: f"u{poly.bit_length() - 1}")
class TestFields:
    def test_products_by_bits(self, words, poly):
        width = poly.bit_length() - 1
        for length in {1, width}:
            for a in below(1 << width):
                for b in below(1 << length):
                    x, y = words.constant(a, width), words.constant(b, width)
                    product = fields.product_by_bits(words, x, y, length, poly)
                    assert words.value(product) == galois.multiply(a, b, poly)

    def test_products_with_barrett_reduction(self, poly):
        elements = below(1 << poly.bit_length() - 1)
        for a in elements:
            for b in elements:
                found = {fields.product_by_digits(Integers(), a, b, poly, d) for d in DIGITS}
                found.add(fields.whole_product(Integers(), a, b, poly))
                assert found == {galois.multiply(a, b, poly)}

    def test_inverses(self, words, poly):
        width, product = poly.bit_length() - 1, partial(galois.multiply, poly=poly)
        for a in below(1 << width):
            inverse = fields.inverse_by_division(words, words.constant(a, width), poly)
            assert words.value(inverse) == galois.invert(a, poly)
            assert fields.inverse_by_products(a, width, product) == galois.invert(a, poly)


def test_a_graph_gets_a_scope_for_each_turn_and_another_body_for_a_short_digit():
    words = Constants()
    home, m = words.out.scope, (1 << 40) - 87
    a, b, modulus, inverse = (words.constant(n, 40) for n in (5, m - 1, m, pow(-m, -1, 1 << 16)))
    product = integers.montmul(words, a, Digits(b, 40, 16), modulus, inverse, 40)
    assert words.value(product) == -5 * pow(2, -40, m) % m
    first, second, last = dict.fromkeys(op.scope for op in words.out.ops if op.scope is not home)
    assert first.body == second.body != last.body
    assert words.out.ops[product].scope is home
