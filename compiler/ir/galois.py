"""Polynomials over GF(2), each held in an int whose bit i is the coefficient of x^i."""

from functools import lru_cache


def remainder(a: int, poly: int) -> int:
    size = poly.bit_length()
    while (excess := a.bit_length() - size) >= 0:
        a ^= poly << excess
    return a


def multiply(a: int, b: int, poly: int) -> int:
    product = 0
    while b:
        lowest = b & -b
        product ^= a << (lowest.bit_length() - 1)
        b ^= lowest
    return remainder(product, poly)


def invert(a: int, poly: int) -> int:
    """The inverse by Euclid's algorithm, or 0 where there is none."""
    b, factor, other = poly, 1, 0
    while a > 1:
        shift = a.bit_length() - b.bit_length()
        if shift < 0:
            a, b, factor, other, shift = b, a, other, factor, -shift
        a ^= b << shift
        factor ^= other << shift
    return remainder(factor, poly) if a else 0


@lru_cache(maxsize=256)
def is_irreducible(poly: int) -> bool:
    """Rabin's test: x^(2^k) - x has every irreducible factor whose degree divides k."""
    degree = poly.bit_length() - 1
    x = power = remainder(2, poly)
    for k in range(1, degree + 1):
        # Squaring puts a zero between each two bits, as does reading binary digits in base 4.
        power = remainder(int(f"{power:b}", 4), poly)
        if k < degree and degree % k == 0 and not invert(power ^ x, poly):
            return False
    return power == x
