"""Binary fields. Bit i of a word or of `poly` is the coefficient of x^i."""

from collections.abc import Callable, Sequence
from typing import Protocol

from dfc.compiler.arith.words import Digits, W, Words


class CarrylessWords(Words[W], Protocol[W]):
    """A machine that can multiply polynomials."""

    def carryless_product(self, a: W, b: W, /) -> W:
        """As wide as both factors together."""

    def reused(self, word: W, /) -> W:
        """The same word, in the form that is best for several users."""
        return word


def product_by_bits(words: Words[W], a: W, b: W, length: int, poly: int) -> W:
    """Horner's rule over the `length` bits of `b`."""
    width = poly.bit_length() - 1

    def turn(total: W, bit: W, size: int) -> W:
        term = words.gate(bit, a, width)
        overflow = words.bits(total, width - 1, 1)
        excess = words.gate(overflow, words.constant(poly ^ 1 << width, width), width)
        return words.xor(words.xor(words.bits(total, -1, width), excess), term)

    bits = Digits(b, length, 1, highest_first=True)
    return words.fold(f"a product modulo {poly:#x}", bits, words.constant(0, width), width, turn)


def product_by_digits(words: CarrylessWords[W], a: W, b: W, poly: int, digit: int) -> W:
    """Horner's rule over the digits of `b`, with a reduction after each."""
    width = poly.bit_length() - 1

    def turn(total: W, factor: W, size: int) -> W:
        product = words.carryless_product(a, factor)
        whole = words.xor(product, words.bits(total, -size, width + size))
        return remainder(words, whole, width + size, poly)

    digits = Digits(b, width, digit, highest_first=True)
    return words.fold(f"a product modulo {poly:#x}", digits, words.constant(0, width), width, turn)


def whole_product(words: CarrylessWords[W], a: W, b: W, poly: int) -> W:
    """With no loop, and one reduction."""
    return remainder(words, words.carryless_product(a, b), 2 * (poly.bit_length() - 1), poly)


def remainder(words: CarrylessWords[W], word: W, length: int, poly: int) -> W:
    """Barrett's reduction of `length` bits, which is exact without carries. A sparse polynomial
    has few digits that are not 0, and so costs little."""
    width = poly.bit_length() - 1
    excess = length - width
    high = words.reused(words.bits(word, width, excess))
    # Neither constant has its top bit, whose product is the other factor itself.
    reciprocal = words.constant(_quotient(1 << length, poly) ^ 1 << excess, excess)
    quotient = words.xor(
        high, words.bits(words.carryless_product(high, reciprocal), excess, excess)
    )
    tail = words.constant(poly ^ 1 << width, width)
    multiple = words.carryless_product(words.reused(quotient), tail)
    return words.xor(words.bits(word, 0, width), words.bits(multiple, 0, width))


def _quotient(dividend: int, divisor: int) -> int:
    quotient = 0
    while (shift := dividend.bit_length() - divisor.bit_length()) >= 0:
        quotient |= 1 << shift
        dividend ^= divisor << shift
    return quotient


def inverse_by_products(a: W, degree: int, product: Callable[[W, W], W]) -> W:
    """a^(2^degree - 2), by the chain of Itoh and Tsujii (1988)."""
    power, ones = a, 1  # throughout, power = a^(2^ones - 1)
    for bit in f"{degree - 1:b}"[1:]:
        raised = power
        for _ in range(ones):
            raised = product(raised, raised)
        power, ones = product(raised, power), 2 * ones
        if bit == "1":
            power, ones = product(product(power, power), a), ones + 1
    return product(power, power)


def inverse_by_division(words: Words[W], a: W, poly: int) -> W:
    """Bernstein and Yang's division steps (2019), which take the same time for all inputs.

    Throughout, f = v·a and g = r·a in the field. After 2n steps g is 0 and f is 1.
    """
    width = poly.bit_length() - 1
    count = width.bit_length() + 3
    upper = words.constant(poly >> 1, width)  # f is always odd, so its low bit is left out
    zero, one = words.constant(0, width), words.constant(1, width)
    minus_one = words.constant((1 << count) - 1, count)

    def turn(f: W, g: W, v: W, r: W, minus_delta: W) -> Sequence[W]:
        odd = words.bits(g, 0, 1)
        swap = words.gate(odd, words.bits(minus_delta, count - 1, 1), 1)
        half = words.bits(g, 1, width)
        g = words.xor(half, words.gate(odd, f, width))
        f = words.select(swap, half, f, width)
        total = words.xor(r, words.gate(odd, v, width))
        v = words.select(swap, r, v, width)
        carry = words.gate(words.bits(total, 0, 1), upper, width)
        r = words.xor(words.bits(total, 1, width), carry)
        flipped = words.complement(minus_delta, count)
        lowered = words.difference(minus_delta, words.constant(1, count), count)
        return f, g, v, r, words.select(swap, flipped, lowered, count)

    starts = [(upper, width), (a, width), (zero, width), (one, width), (minus_one, count)]
    return words.repeat(f"step of an inverse modulo {poly:#x}", 2 * width, starts, turn)[2]
