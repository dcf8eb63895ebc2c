"""Chooses between the mapper and systolic rows, by the widths that a program computes on."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress

from dfc.backends.ga144.image import Image
from dfc.backends.ga144.settings import Settings
from dfc.backends.ga144.wide import build_rows
from dfc.backends.ga144.wide.cells import LIMB_BITS
from dfc.backends.ga144.wide.order import ARITHMETIC, cost, total_cost
from dfc.compiler.abridged import Abridged, EveryTurnNeededError, Repeats
from dfc.compiler.analysis import live_values
from dfc.compiler.backend import Dump, Progress
from dfc.compiler.errors import CompileError
from dfc.compiler.graph import Graph, Kind, Op

_WIDE_PRODUCT = 128  # bits, from which multiplication and modular arithmetic go to a row
_WIDE_SUM = 512  # and from which addition and comparison do
_NARROW_PRODUCT = 64  # bits, above which they may go there if the mapper refuses
_MAPPER_PRODUCTS = 16  # the most Montgomery products of several limbs for which a search pays
_MAPPER_WORK = 20_000  # the most `cost` with which the mapper is worth a try

Mapper = Callable[[Graph, Settings, Progress, Dump], Image]


def map_by_width(
    graph: Graph, settings: Settings, progress: Progress, dump: Dump, mapper: Mapper
) -> Image:
    """On rows or by the mapper, whichever suits. If that refuses, the other may have a try, but the
    first reason is the one to give."""

    def rows(graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> Image:
        progress("building rows", 0)
        return build_rows(graph, settings, dump)

    if isinstance(graph, Abridged):
        # Any other choice, and any refusal, is made on the full graph.
        if _suits_rows(graph):
            with suppress(CompileError):
                return rows(graph, settings, progress, dump)
        raise EveryTurnNeededError

    first: Mapper
    second: Mapper | None
    if graph.masked:
        # A row would put both shares of a word through the same stacks and links.
        first, second = mapper, None
    elif _suits_rows(graph):
        first, second = rows, mapper if _suits_mapper(graph) else None
    else:
        first, second = mapper, rows if _is_worth_a_row(graph) else None
    try:
        return first(graph, settings, progress, dump)
    except CompileError:
        if second:
            with suppress(CompileError):
                return second(graph, settings, progress, dump)
        raise


def _suits_rows(graph: Graph) -> bool:
    """Narrow work is far slower on a row, so most of the work must be wide, or modular."""
    has_wide_arithmetic = any(
        (op.kind in ARITHMETIC and op.width >= _WIDE_PRODUCT)
        or (op.kind in (Kind.ADD, Kind.SUB, Kind.LT) and graph.ops[op.args[0]].width >= _WIDE_SUM)
        for op in _live_ops(graph)
    )
    if has_wide_arithmetic and (_is_mostly_wide(graph) or not _suits_mapper(graph)):
        return True
    products = (op for op in _live_ops(graph) if op.kind is Kind.MONTMUL)
    return sum(op.width >= 2 * LIMB_BITS for op in products) > _MAPPER_PRODUCTS


def _suits_mapper(graph: Graph) -> bool:
    arithmetic = (op for op in graph.ops if op.kind in ARITHMETIC)
    return total_cost(Repeats(graph), arithmetic) <= _MAPPER_WORK


def _is_worth_a_row(graph: Graph) -> bool:
    """As a last resort. A block cipher is not, though it may have a wide counter."""
    return _is_mostly_wide(graph) or any(
        op.kind in ARITHMETIC and op.width > _NARROW_PRODUCT for op in _live_ops(graph)
    )


def _is_mostly_wide(graph: Graph) -> bool:
    times = Repeats(graph).times
    weights = (
        cost(op)
        * times(op)
        * (op.width if op.width >= _WIDE_PRODUCT else -max(op.width, LIMB_BITS))
        for op in _live_ops(graph)
    )
    return sum(weights) > 0


def _live_ops(graph: Graph) -> Iterator[Op]:
    return compress(graph.ops, live_values(graph))
