"""Ranks the mapper and the systolic rows, by the widths that a program computes on."""

from collections.abc import Iterator
from itertools import compress, count
from typing import Literal

from dfc.backends.ga144.systolic.cells import LIMB_BITS
from dfc.backends.ga144.systolic.order import ARITHMETIC, cost
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.ir.graph import Graph, Kind, Op

_WIDE_PRODUCT = 128  # bits, from which multiplication and modular arithmetic go to a row
_WIDE_SUM = 512  # and from which addition and comparison do
_NARROW_PRODUCT = 64  # bits, above which they may go there if the mapper refuses
_MAPPER_PRODUCTS = 16  # the most Montgomery products of several limbs for which a search pays
_MAPPER_WORK = 20_000  # the most `cost` with which the mapper is worth a try

Strategy = Literal["mapper", "rows"]


def ranked_strategies(graph: Graph) -> list[Strategy]:
    """The one that promises most first, and then the other if it has any chance."""
    if graph.masked:
        # A row would put both shares of a word through the same stacks and links.
        return ["mapper"]
    if _suits_rows(graph):
        return ["rows", "mapper"] if _suits_mapper(graph) else ["rows"]
    return ["mapper", "rows"] if _is_worth_a_row(graph) else ["mapper"]


def _suits_rows(graph: Graph) -> bool:
    """Narrow work is far slower on a row, so most of the work must be wide, or modular."""
    has_wide_arithmetic = any(
        (op.kind in ARITHMETIC and op.width >= _WIDE_PRODUCT)
        or (op.kind in (Kind.ADD, Kind.SUB, Kind.LT) and body.ops[op.args[0]].width >= _WIDE_SUM)
        for body, op, _ in _live(graph)
    )
    if has_wide_arithmetic and (_is_mostly_wide(graph) or not _suits_mapper(graph)):
        return True
    products = ((op, times) for _, op, times in _live(graph) if op.kind is Kind.MONTMUL)
    return sum(times for op, times in products if op.width >= 2 * LIMB_BITS) > _MAPPER_PRODUCTS


def _suits_mapper(graph: Graph) -> bool:
    return sum(cost(op) for _, op, _ in _live(graph) if op.kind in ARITHMETIC) <= _MAPPER_WORK


def _is_worth_a_row(graph: Graph) -> bool:
    """As a last resort. A block cipher is not, though it may have a wide counter."""
    return _is_mostly_wide(graph) or any(
        op.kind in ARITHMETIC and op.width > _NARROW_PRODUCT for _, op, _ in _live(graph)
    )


def _is_mostly_wide(graph: Graph) -> bool:
    weights = (
        cost(op) * times * (op.width if op.width >= _WIDE_PRODUCT else -max(op.width, LIMB_BITS))
        for _, op, times in _live(graph)
    )
    return sum(weights) > 0


def _live(graph: Graph) -> Iterator[tuple[Graph, Op, int]]:
    return executed(graph, compress(count(), live_values(graph)))
