"""How large a word can be."""

from collections.abc import Sequence

from dfc.compiler.ir.graph import Kind, Op, Value

_MOST_CASTS = 4


def significant_bits(ops: Sequence[Op], value: Value) -> int:
    """How many low bits of a word can be set, as far as its last few casts show."""
    bits = ops[value].width
    for _ in range(_MOST_CASTS):
        if ops[value].kind is not Kind.SLICE:
            break
        value = ops[value].args[0]
        bits = min(bits, ops[value].width)
    op = ops[value]
    return min(bits, (op.known or 0).bit_length()) if op.kind is Kind.CONST else bits
