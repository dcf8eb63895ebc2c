"""What each kind of operation computes. Folding, passes and the interpreter all ask here."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from dfc.compiler.ir import galois
from dfc.compiler.ir.graph import Kind

Meaning = Callable[[int, Sequence[int], Sequence[int], Any], int]
"""From width, arguments, their widths and `attr` to a result that has yet to be wrapped."""


def _rotate_left(word: int, amount: int, width: int) -> int:
    amount %= width
    return word << amount | word >> (width - amount)


def _concat(width: int, args: Sequence[int], widths: Sequence[int], attr: None) -> int:
    word = offset = 0
    for part, size in zip(args, widths, strict=True):
        word |= part << offset
        offset += size
    return word


@lru_cache(maxsize=4)  # a program makes thousands of products with one modulus
def _inverse_radix(width: int, odd_modulus: int) -> int:
    return pow((odd_modulus + 1) // 2, width, odd_modulus)


def _montmul(width: int, args: Sequence[int], widths: Sequence[int], attr: None) -> int:
    a, b, modulus = args
    return a * b * _inverse_radix(width, modulus) % modulus if modulus & 1 else 0


def _carry(width: int, args: Sequence[int], widths: Sequence[int], attr: int) -> int:
    carries, spread = args[0], args[1] ^ args[2]
    for _ in range(attr):
        carries = args[0] ^ carries << 1 & spread
    return carries


MEANINGS: dict[Kind, Meaning] = {
    Kind.XOR: lambda width, args, widths, attr: args[0] ^ args[1],
    Kind.AND: lambda width, args, widths, attr: args[0] & args[1],
    Kind.OR: lambda width, args, widths, attr: args[0] | args[1],
    Kind.NOT: lambda width, args, widths, attr: ~args[0],
    Kind.ADD: lambda width, args, widths, attr: args[0] + args[1],
    Kind.SUB: lambda width, args, widths, attr: args[0] - args[1],
    Kind.MUL: lambda width, args, widths, attr: args[0] * args[1],
    Kind.SHL: lambda width, args, widths, attr: args[0] << min(args[1], width),
    Kind.SHR: lambda width, args, widths, attr: args[0] >> args[1],
    Kind.ROL: lambda width, args, widths, attr: _rotate_left(args[0], args[1], width),
    Kind.ROR: lambda width, args, widths, attr: _rotate_left(args[0], -args[1], width),
    Kind.EQ: lambda width, args, widths, attr: args[0] == args[1],
    Kind.LT: lambda width, args, widths, attr: args[0] < args[1],
    Kind.SELECT: lambda width, args, widths, attr: args[1] if args[0] else args[2],
    Kind.SLICE: lambda width, args, widths, attr: args[0] >> args[1],
    Kind.CONCAT: _concat,
    Kind.LOOKUP: lambda width, args, widths, attr: attr[args[0]],
    Kind.PICK: lambda width, args, widths, attr: args[1 + args[0]],
    Kind.GFMUL: lambda width, args, widths, attr: galois.multiply(args[0], args[1], attr),
    Kind.GFINV: lambda width, args, widths, attr: galois.invert(args[0], attr),
    Kind.ADDMOD: lambda width, args, widths, attr: (args[0] + args[1]) % (args[2] or 1),
    Kind.SUBMOD: lambda width, args, widths, attr: (args[0] - args[1]) % (args[2] or 1),
    Kind.MONTMUL: _montmul,
    Kind.CARRY: _carry,
}

MODULAR = (Kind.ADDMOD, Kind.SUBMOD, Kind.MONTMUL)
"""The kinds that have a precondition."""


def evaluate(
    kind: Kind,
    width: int,
    args: Sequence[int],
    arg_widths: Sequence[int],
    attr: int | tuple[int, ...] | None,
) -> int:
    """The result of any operation but OPAQUE, and CONST, INPUT and STATE, which have no operands.

    It never fails: where a precondition is broken the result is some word of that width.
    """
    return MEANINGS[kind](width, args, arg_widths, attr) & ((1 << width) - 1)


def broken_precondition(kind: Kind, args: Sequence[int]) -> str | None:
    """What is wrong with these operands, if anything. They may be secret, so it omits them."""
    if kind not in MODULAR:
        return None
    a, b, modulus = args
    if kind is not Kind.MONTMUL:
        if max(a, b) >= modulus:
            return f"`{kind.name.lower()}` needs both operands below the modulus"
    elif modulus % 2 == 0:
        return "`montmul` needs an odd modulus"
    elif min(a, b) >= modulus:
        return "`montmul` needs at least one operand below the modulus"
    return None
