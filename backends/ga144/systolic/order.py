"""Decides which operations run in the session, in what order, and on which rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from dfc.backends.ga144.systolic.cells import limbs_of
from dfc.compiler.analysis.liveness import cone, dependants, live_values
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.analysis.turns import slices_last
from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.ir.semantics import MODULAR
from dfc.compiler.passes.phases import session_work

SOURCES = (Kind.CONST, Kind.INPUT, Kind.STATE, Kind.PARAM)
PRODUCTS = (Kind.MUL, Kind.MONTMUL, Kind.GFMUL, Kind.GFINV)
ARITHMETIC = (*PRODUCTS, Kind.ADDMOD, Kind.SUBMOD)

_SHORTEST_ROW = 4  # limbs
_PIECE_COUNTS = (1, 2, 3, 4, 6, 8)
_MODULUS_PIECE_COUNTS = (2, 3, 4)
_MOST_CANDIDATES = 32
_LEAST_SHARE = 1 / 4  # of all the work, that a second row must take off the critical path


class Phases(NamedTuple):
    session: Sequence[Value]
    block: Sequence[Value]


class OffloadedTask(NamedTuple):
    """Work for a second row, of which only `result` is needed elsewhere."""

    values: frozenset[Value]
    result: Value


class RowPlan(NamedTuple):
    phases: Phases
    offloaded: OffloadedTask | None
    most_limbs: int  # in a row; wider values are taken in pieces
    spills: bool = False


def plans(graph: Graph, *, for_speed: bool) -> Iterator[RowPlan]:
    """The fastest first. A second row and a long one cost nodes, and hoisting costs registers.
    Last come rows that are shorter than the modulus."""
    hoisted, plain = phases_of(graph, hoist=True), phases_of(graph, hoist=False)
    offloaded = find_offloaded_task(graph, hoisted) if for_speed and not graph.regions else None
    every = [(op, times) for _, op, times in executed(graph, (*hoisted.session, *hoisted.block))]
    whole = [op for op, _ in every if _takes_whole_row(op)]
    shortest = max([_SHORTEST_ROW, *(limbs_of(op.width) for op in whole)])
    widest = max(limbs_of(op.width) for op, _ in every)
    lengths = list(dict.fromkeys(max(shortest, -(-widest // count)) for count in _PIECE_COUNTS))
    if (
        lengths[1:]
        and sum(cost(op) * n * (1 if _takes_whole_row(op) else -1) for op, n in every) > 0
    ):
        # Every step takes longer on a longer row, and most of these would gain nothing from it.
        lengths[:2] = lengths[1], lengths[0]
    if offloaded:
        yield from (RowPlan(hoisted, offloaded, length) for length in lengths[:2])
    fields = [limbs_of(op.width) for op in whole if op.kind not in MODULAR]
    shorter = {
        max(_SHORTEST_ROW, -(-shortest // count), *fields) for count in _MODULUS_PIECE_COUNTS
    }
    even = sorted({n + n % 2 for n in shorter if n + n % 2 < shortest}, reverse=True)
    choices = [hoisted] if plain == hoisted else [hoisted, plain]
    for spills in (False, True):
        yield from (RowPlan(phases, None, n, spills) for n in lengths for phases in choices)
    for spills in (False, True):
        yield from (RowPlan(hoisted, None, n, spills) for n in even)


def _takes_whole_row(op: Op) -> bool:
    return op.kind in ARITHMETIC and op.kind is not Kind.MUL


def cost(op: Op) -> int:
    """In passes along the row, roughly."""
    if op.kind in PRODUCTS:
        return limbs_of(op.width) * (op.width if op.kind is Kind.GFINV else 1)
    return 0 if op.kind in SOURCES else 8 if op.kind in ARITHMETIC else 2


def phases_of(graph: Graph, *, hoist: bool) -> Phases:
    """A result of the session holds a register for good, so only arithmetic is worth hoisting."""
    ops = graph.ops
    live = [value for value, is_live in enumerate(live_values(graph)) if is_live]
    keyed = dependants(graph, (value for value in live if ops[value].kind is Kind.INPUT))

    def worthwhile(value: Value) -> bool:
        return hoist and value in keyed and ops[value].kind in (*ARITHMETIC, Kind.LOOP)

    session = session_work(graph, zip(live), worthwhile=worthwhile)
    return Phases(
        list(slices_last(graph, [value for value in live if value in session])),
        list(slices_last(graph, [value for value in live if value not in session])),
    )


def find_offloaded_task(graph: Graph, phases: Phases) -> OffloadedTask | None:
    """The value of the cipher's body whose private work best overlaps with other work."""
    ops, live = graph.ops, sorted((*phases.session, *phases.block))

    def work(values: Iterable[Value]) -> int:
        return sum(cost(ops[value]) for value in values)

    total = work(live)
    in_body = [value for value in sorted(phases.block) if ops[value].scope.parent is None]
    near = {*in_body, *(arg for value in in_body for arg in ops[value].args)}
    candidates = [value for value in sorted(near & {*phases.block}) if cost(ops[value])]
    best, best_gain = None, _LEAST_SHARE * total
    for result in candidates[:_MOST_CANDIDATES]:
        private = _private_work(graph, live, result)
        related = cone(graph, [result]) | dependants(graph, [result])
        beside = work(value for value in live if value not in related)
        gain = min(work(private), beside)
        if gain > best_gain:
            best, best_gain = OffloadedTask(private, result), gain
    return best


def _private_work(graph: Graph, live: Collection[Value], result: Value) -> frozenset[Value]:
    """Work on words wider than the result is left out, so that the second row can be short."""
    ops = graph.ops
    shared = {*graph.outputs, *(v for state in graph.states for v in (state.initial, state.next))}
    private, wanted = set(), {result}
    for value in sorted(live, reverse=True):
        op = ops[value]
        stays = op.kind in SOURCES or any(ops[arg].width > ops[result].width for arg in op.args)
        if value == result or (value in wanted and value not in shared and not stays):
            private.add(value)
            wanted.update(op.args)
        else:
            shared.update(op.args)
    return frozenset(private)
