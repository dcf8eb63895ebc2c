"""Decides whether a graph's words are wide enough for loops over limbs, and prepares it."""

from collections.abc import Sequence

from dfc.backends.lpsp.codegen.prepare import legalise
from dfc.backends.lpsp.isa import WORD_BITS
from dfc.compiler.abridged import Repeats
from dfc.compiler.analysis import needed, significant_bits
from dfc.compiler.graph import Graph, Kind, Op, Value
from dfc.compiler.recurrences import with_recurrences
from dfc.compiler.rewrite import Rewriter, rewrite
from dfc.compiler.semantics import MODULAR

WIDE_BITS = 64  # arithmetic on more bits than this has a kernel
_LONG_FACTOR_BITS = 128
_LONG_BITS = 256
_KERNELS = (*MODULAR, Kind.MUL, Kind.GFMUL, Kind.GFINV)
_LINEAR = (Kind.ADD, Kind.SUB, Kind.LT, Kind.SELECT, Kind.PICK)


def limbs_of(width: int) -> int:
    return -(-width // WORD_BITS)


def has_kernel(op: Op) -> bool:
    return op.kind in _KERNELS and op.width > WIDE_BITS


def wide_work(graph: Graph) -> int:
    """Roughly the commands of all the wide operations, if each were spelled out. 0 if none is."""
    ops, times = graph.ops, Repeats(graph).times
    return sum(_work(ops, ops[value]) * times(ops[value]) for value in needed(graph))


def _work(ops: Sequence[Op], op: Op) -> int:
    if op.known is not None or not op.args:
        return 0
    width = ops[op.args[-1]].width
    limbs = limbs_of(width)
    if op.kind in _LINEAR:
        return 5 * limbs * len(op.args) * (width > _LONG_BITS)
    if not has_kernel(op):
        return 0
    if op.kind is Kind.MUL:
        shorter = min(significant_bits(ops, arg) for arg in op.args)
        return 20 * limbs * limbs_of(shorter) * (shorter > _LONG_FACTOR_BITS)
    turns = {Kind.MONTMUL: 10 * limbs, Kind.GFMUL: width, Kind.GFINV: 4 * width}
    return 6 * limbs * turns.get(op.kind, 5)


def legalise_wide(graph: Graph, poly: int | None) -> Graph:
    """Like `legalise`, but what has a kernel stays, and a wide inverse becomes products.

    A state is copied before it is used, so that the states can take their next values in any order.
    """

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if op.kind is Kind.STATE:
            out.ops.append(op)
            return out.bits(len(out.ops) - 1, 0, op.width)
        if op.kind is Kind.GFINV and has_kernel(op) and op.known is None:
            return _inverse(out, new[op.args[0]], op)
        return None

    return rewrite(legalise(with_recurrences(graph, WORD_BITS), poly, has_kernel), rule)


def _inverse(out: Rewriter, a: Value, op: Op) -> Value:
    """a^(2^n - 2) by the chain of Itoh and Tsujii (1988). Throughout, power = a^(2^ones - 1)."""

    def product(x: Value, y: Value) -> Value:
        return out.add(Kind.GFMUL, op.width, x, y, attr=op.attr)

    power, ones = a, 1
    for bit in f"{op.width - 1:b}"[1:]:
        raised = power
        for _ in range(ones):
            raised = product(raised, raised)
        power, ones = product(raised, power), 2 * ones
        if bit == "1":
            power, ones = product(product(power, power), a), ones + 1
    return product(power, power)
