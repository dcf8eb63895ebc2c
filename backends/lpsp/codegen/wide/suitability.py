"""Decides whether a graph's words are wide enough for loops over limbs, and prepares it."""

from collections.abc import Sequence
from functools import partial

from dfc.backends.lpsp.codegen.prepare import legalise
from dfc.backends.lpsp.machine.isa import WORD_BITS
from dfc.compiler.analysis.liveness import needed
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.analysis.ranges import significant_bits
from dfc.compiler.arith.fields import inverse_by_products
from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, in_every_region, rewrite
from dfc.compiler.ir.semantics import MODULAR
from dfc.compiler.passes.recurrences import with_recurrences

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
    return sum(_work(body.ops, op) * times for body, op, times in executed(graph, needed(graph)))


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
    """Like `legalise`, but what has a kernel stays, and a wide inverse becomes products."""
    return _for_slots(legalise(with_recurrences(graph, WORD_BITS), poly, has_kernel))


@in_every_region
def _for_slots(graph: Graph) -> Graph:
    """A state is copied before it is used, and so is a loop's variable that another takes over.
    They can then take their next values in any order."""
    ends = set(graph.outputs)

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if op.kind is Kind.STATE or (op.kind is Kind.PARAM and value in ends):
            out.ops.append(op)
            return out.bits(len(out.ops) - 1, 0, op.width)
        if op.kind is Kind.GFINV and has_kernel(op) and op.known is None:
            product = partial(out.add, Kind.GFMUL, op.width, attr=op.attr)
            return inverse_by_products(new[op.args[0]], op.width, product)
        return None

    return rewrite(graph, rule)
