"""Long products, remainders and modular arithmetic. None takes a time that depends on data."""

from dfc.compiler.arith.words import Digits, W, Words


def long_product(words: Words[W], a: W, b: W, length: int, width: int, digit: int) -> W:
    """Horner's rule over the digits of `b`, which has `length` bits."""

    def turn(total: W, factor: W, size: int) -> W:
        accumulator = words.accumulator(words.bits(total, -size, width), width)
        accumulator.add_product(a, factor)
        return accumulator.result()

    digits = Digits(b, length, digit, highest_first=True)
    return words.fold(f"a u{width} product", digits, words.constant(0, width), width, turn)


def remainder(words: Words[W], word: W, length: int, modulus: int) -> W:
    """Of a word of `length` bits, by long division, a bit at a time."""
    width = modulus.bit_length()
    rest = length - (width - 1)  # the bits above these are below the modulus as they are
    if rest <= 0:
        return word

    def turn(total: W, bit: W, size: int) -> W:
        doubled = words.xor(words.bits(total, -1, width + 1), bit)
        return reduce_once(words, doubled, words.constant(modulus, width + 1), width)

    start, bits = words.bits(word, rest, width), Digits(word, rest, 1, highest_first=True)
    return words.fold(f"a remainder by {modulus}", bits, start, width, turn)


def reduce_once(words: Words[W], total: W, modulus: W, width: int) -> W:
    """`total` modulo a modulus of `width` bits, for a total below twice that."""
    less, borrow = words.difference_and_borrow(total, modulus, width)
    return words.select(borrow, total, less, width)


def addmod(words: Words[W], a: W, b: W, modulus: W, width: int) -> W:
    return reduce_once(words, words.sum(a, b, width + 1), modulus, width)


def submod(words: Words[W], a: W, b: W, modulus: W, width: int) -> W:
    difference = words.difference(a, b, width + 1)
    correction = words.gate(words.bits(difference, width, 1), modulus, width)
    return words.sum(difference, correction, width)


def minus_inverse(words: Words[W], modulus: W, width: int) -> W:
    """-1/modulus to `width` bits, for an odd modulus.

    Newton's iteration doubles the correct bits, and an odd number is its own inverse to three.
    """
    low = words.bits(modulus, 0, width)

    def turn(inverse: W) -> list[W]:
        nearly_one = words.product(low, inverse, width)
        error = words.difference(words.constant(2, width), nearly_one, width)
        return [words.product(inverse, error, width)]

    [inverse] = words.repeat(None, ((width - 1) // 3).bit_length(), [(low, width)], turn)
    return words.difference(words.constant(0, width), inverse, width)


def montmul(words: Words[W], a: W, b: Digits[W], modulus: W, inverse: W, width: int) -> W:
    """Montgomery's product (1985): a * b / 2^b.length, modulo an odd modulus of `width` bits.

    Needs a * b below modulus * 2^b.length, the digits lowest first, and `minus_inverse` to a
    digit. A machine that wants whole digits shifts `b` up to fill them, for the same result.
    """

    def turn(total: W, factor: W, size: int) -> W:
        accumulator = words.accumulator(total, width + 1 + size)
        accumulator.add_product(a, factor)
        quotient = words.product(accumulator.low(size), words.bits(inverse, 0, size), size)
        accumulator.add_product(modulus, quotient)  # which clears the lowest digit
        return accumulator.result(dropped=size)

    total = words.fold(f"a u{width} montmul", b, words.constant(0, width + 1), width + 1, turn)
    return reduce_once(words, total, modulus, width)
