"""Replaces the arithmetic that a machine lacks, choosing for each operation from `arith`."""

from collections.abc import Callable, Sequence

from dfc.compiler.analysis.ranges import significant_bits
from dfc.compiler.arith import fields, integers
from dfc.compiler.arith.graph_words import GraphWords
from dfc.compiler.arith.words import Digits
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, in_every_region, rewrite
from dfc.compiler.ir.semantics import evaluate

_TABLE_BITS = 8  # an inverse of at most this many bits is looked up
_DIRECT_DIGITS = 4  # a product of more digits than this is a loop
_EXPANDED = {Kind.ADDMOD, Kind.SUBMOD, Kind.MONTMUL, Kind.GFINV, Kind.GFMUL, Kind.MUL}
_MOVES = {Kind.ROL, Kind.ROR, Kind.SHL, Kind.SHR}


@in_every_region
def legalise_arithmetic(
    graph: Graph, digit: int, kept: Callable[[Op], bool] = lambda op: False
) -> Graph:
    """Remove ADDMOD, SUBMOD, MONTMUL and GFINV, and what is too wide for a `digit`-bit machine.

    What remains of GFMUL has at most `digit` bits. A rotation's amount is below its width,
    unless that is a power of two. None of this holds of the `kept` operations, which the machine
    can do as they are.
    """

    def expandable(op: Op) -> bool:
        if kept(op):
            return False
        if op.kind in _MOVES:
            return graph.ops[op.args[1]].known is None
        return op.kind in _EXPANDED

    if not any(map(expandable, graph.ops)):
        return graph
    inverses: dict[object, tuple[int, ...]] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if not expandable(op):
            return None
        args = [new[arg] for arg in op.args]
        if op.kind is Kind.GFINV and op.width <= _TABLE_BITS:
            if op.attr not in inverses:
                inverses[op.attr] = tuple(
                    evaluate(op.kind, op.width, [x], [op.width], op.attr)
                    for x in range(1 << op.width)
                )
            return out.add(Kind.LOOKUP, op.width, *args, attr=inverses[op.attr])
        by_constant = any(out.fixed(arg) is not None for arg in args)
        if op.kind in (Kind.MUL, Kind.GFMUL) and op.width <= digit and by_constant:
            return None
        out.enter(op.scope, Construct.LAYER, f"{op.kind.name.lower()} u{op.width}")
        return _expansion(out, op, args, digit)

    return rewrite(graph, rule)


def _expansion(out: Rewriter, op: Op, args: Sequence[Value], digit: int) -> Value:
    words, width = GraphWords(out), op.width
    poly = op.attr if isinstance(op.attr, int) else 0
    match op.kind, args:
        case Kind.ADDMOD, [a, b, modulus]:
            return integers.addmod(words, a, b, modulus, width)
        case Kind.SUBMOD, [a, b, modulus]:
            return integers.submod(words, a, b, modulus, width)
        case Kind.MONTMUL, [a, b, modulus]:
            digits = Digits(b, width, min(digit, width))
            inverse = integers.minus_inverse(words, modulus, digits.size)
            return integers.montmul(words, a, digits, modulus, inverse, width)
        case Kind.GFINV, [a]:
            return fields.inverse_by_division(words, a, poly)
        case Kind.GFMUL, [a, b] if width > digit:
            return fields.product_by_bits(words, *_shorter_last(out, a, b), poly)
        case Kind.MUL, [a, b]:
            a, b, length = _shorter_last(out, a, b)
            if length > _DIRECT_DIGITS * digit:
                return integers.long_product(words, a, b, length, width, digit)
        case Kind.ROL | Kind.ROR, [a, amount] if width.bit_count() > 1:
            amount = integers.remainder(words, amount, out.width(amount), width)
            return out.binary(op.kind, a, amount)
    return out.add(op.kind, width, *args, attr=op.attr)


def _shorter_last(out: Rewriter, a: Value, b: Value) -> tuple[Value, Value, int]:
    """Two factors, and the length of the second, over which a product loops."""
    if significant_bits(out.ops, a) < significant_bits(out.ops, b):
        a, b = b, a
    return a, b, max(1, significant_bits(out.ops, b))
