"""Decides which operations run in the session, in what order, and on which rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dfc.backends.ga144.wide.cells import limbs_of
from dfc.compiler.graph import Graph, Kind, Op, Value
from dfc.compiler.rewrite import live_values

SOURCES = (Kind.CONST, Kind.INPUT, Kind.STATE)
PRODUCTS = (Kind.MUL, Kind.MONTMUL, Kind.GFMUL, Kind.GFINV)
ARITHMETIC = (*PRODUCTS, Kind.ADDMOD, Kind.SUBMOD)

_SHORTEST_ROW = 4  # limbs
_PIECE_COUNTS = (1, 2, 3, 4, 6, 8)
_MOST_FOLDED = 16
_MOST_CANDIDATES = 32
_LEAST_SHARE = 1 / 4  # of all the work, that a second row must take off the critical path


class Phases(NamedTuple):
    session: Sequence[Value]
    block: Sequence[Value]


class Errand(NamedTuple):
    """Work for a second row, of which only `result` is needed elsewhere."""

    values: frozenset[Value]
    result: Value


class Plan(NamedTuple):
    phases: Phases
    errand: Errand | None
    most_limbs: int  # in a row; wider values are taken in pieces


def plans(graph: Graph, *, for_speed: bool) -> Iterator[Plan]:
    """The fastest first. A second row and a long one cost nodes, and hoisting costs registers."""
    hoisted, plain = phases_of(graph, hoist=True), phases_of(graph, hoist=False)
    errand = find_errand(graph, hoisted) if for_speed else None
    ops = [graph.ops[value] for phase in hoisted for value in phase]
    whole = [op for op in ops if op.kind in ARITHMETIC and op.kind is not Kind.MUL]
    shortest = max([_SHORTEST_ROW, *(limbs_of(op.width) for op in whole)])
    widest = max(limbs_of(op.width) for op in ops)
    lengths = list(dict.fromkeys(max(shortest, -(-widest // count)) for count in _PIECE_COUNTS))
    if lengths[1:] and 2 * sum(map(cost, whole)) > sum(map(cost, ops)):
        # Every step takes longer on a longer row, and most of these would gain nothing from it.
        lengths[:2] = lengths[1], lengths[0]
    if errand:
        yield from (Plan(hoisted, errand, length) for length in lengths[:2])
    for length in lengths:
        yield Plan(hoisted, None, length)
        if plain != hoisted:
            yield Plan(plain, None, length)


def cost(op: Op) -> int:
    """In passes along the row, roughly."""
    if op.kind in PRODUCTS:
        return limbs_of(op.width) * (op.width if op.kind is Kind.GFINV else 1)
    return 0 if op.kind in SOURCES else 8 if op.kind in ARITHMETIC else 2


def cone(graph: Graph, roots: Iterable[Value]) -> set[Value]:
    found = set(roots)
    pending = list(found)
    while pending:
        fresh = set(graph.ops[pending.pop()].args) - found
        found |= fresh
        pending += fresh
    return found


def dependants(graph: Graph, roots: Iterable[Value]) -> set[Value]:
    found = set(roots)
    for value, op in enumerate(graph.ops):
        if not found.isdisjoint(op.args):
            found.add(value)
    return found


def fold_known(graph: Graph) -> Graph:
    """Work on known values becomes constants, unless it gives many, as a loop's recurrence does."""
    ops = graph.ops
    used = {arg for op in ops if op.known is None for arg in op.args} | {*graph.outputs}
    if sum(ops[v].known is not None and ops[v].kind is not Kind.CONST for v in used) > _MOST_FOLDED:
        return graph
    folded = (op if op.known is None else op._replace(kind=Kind.CONST, args=()) for op in ops)
    return replace(graph, ops=tuple(folded))


def phases_of(graph: Graph, *, hoist: bool) -> Phases:
    """A result of the session holds a register for good, so only arithmetic is worth hoisting."""
    ops = graph.ops
    live = [value for value, is_live in enumerate(live_values(graph)) if is_live]
    once = {v for v in live if ops[v].kind is Kind.INPUT and _is_once(graph, ops[v])}
    changing = (v for v in live if ops[v].kind in (Kind.INPUT, Kind.STATE) and v not in once)
    varying = dependants(graph, changing)
    worthwhile = [
        value
        for value in live
        if ops[value].kind in ARITHMETIC and value not in varying and ops[value].known is None
    ]
    session = cone(graph, [*once, *(state.initial for state in graph.states), *worthwhile * hoist])
    return Phases(
        list(_slices_last(graph, [value for value in live if value in session])),
        list(_slices_last(graph, [value for value in live if value not in session])),
    )


def _is_once(graph: Graph, op: Op) -> bool:
    assert isinstance(op.attr, tuple)
    return graph.signature.inputs[op.attr[0]].once


def _slices_last(graph: Graph, values: Iterable[Value]) -> Iterator[Value]:
    """A slice waits for its first use, or else `split` would fill every register at once."""
    waiting: dict[Value, None] = {}
    for value in values:
        op = graph.ops[value]
        for arg in op.args:
            if arg in waiting:
                del waiting[arg]
                yield arg
        if op.kind is Kind.SLICE:
            waiting[value] = None
        else:
            yield value
    yield from waiting


def find_errand(graph: Graph, phases: Phases) -> Errand | None:
    """The value of the cipher's body whose private work best overlaps with other work."""
    ops, live = graph.ops, sorted((*phases.session, *phases.block))
    total = sum(cost(ops[value]) for value in live)
    in_body = [value for value in sorted(phases.block) if ops[value].scope.parent is None]
    near = {*in_body, *(arg for value in in_body for arg in ops[value].args)}
    candidates = [value for value in sorted(near & {*phases.block}) if cost(ops[value])]
    best, best_gain = None, _LEAST_SHARE * total
    for result in candidates[:_MOST_CANDIDATES]:
        private = _private_work(graph, live, result)
        related = cone(graph, [result]) | dependants(graph, [result])
        beside = sum(cost(ops[value]) for value in live if value not in related)
        gain = min(sum(cost(ops[value]) for value in private), beside)
        if gain > best_gain:
            best, best_gain = Errand(private, result), gain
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
