"""Binary fields, in terms of whatever words and products a back end has."""

from collections.abc import Callable
from typing import TypeVar

_Word = TypeVar("_Word")


def inverse_by_products(a: _Word, degree: int, product: Callable[[_Word, _Word], _Word]) -> _Word:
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
