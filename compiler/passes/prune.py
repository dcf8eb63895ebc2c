"""Takes out of each loop what no result needs, and stops carrying what never changes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dfc.compiler.analysis.liveness import cone, loop_cone
from dfc.compiler.ir.graph import Graph, Kind, Op, Region, Value, number_in
from dfc.compiler.ir.rewrite import renamed


def prune_loops(graph: Graph) -> Graph:
    """Needs a graph with no calls. If it has loops, all else that is dead goes too, but inputs."""
    return _without_dead_code(graph) if graph.regions else graph


def _without_dead_code(graph: Graph) -> Graph:
    """An argument that a loop drops may leave more that is dead."""
    while _size(pruned := _sweep(graph)) < _size(graph):
        graph = pruned
    return pruned


def _size(graph: Graph) -> int:
    return sum(1 + len(op.args) for body in graph.bodies() for op in body.ops)


def _sweep(graph: Graph) -> Graph:
    ends = [value for state in graph.states for value in (state.initial, state.next)]
    ends += (value for value, op in enumerate(graph.ops) if op.kind is Kind.INPUT)
    live = cone(graph, [*graph.outputs, *ends, *(each.holds for each in graph.requirements)])
    results = defaultdict(list)
    for op in (graph.ops[value] for value in live if graph.ops[value].kind is Kind.RESULT):
        results[op.args[0]].append(number_in(op))

    ops: list[Op] = []
    regions: list[Region] = []
    new: dict[Value, Value] = {}
    variables: dict[Value, list[int]] = {}
    for value in sorted(live):
        op = graph.ops[value]
        if op.kind is Kind.LOOP:
            region, variables[value], used = _pruned(graph.region_of(op), results[value])
            if not variables[value]:
                continue
            op = op._replace(args=tuple(op.args[number] for number in used), attr=len(regions))
            regions.append(region)
        elif op.kind is Kind.RESULT:
            if op.attr not in variables[op.args[0]]:
                new[value] = new[graph.ops[op.args[0]].args[number_in(op)]]
                continue
            op = op._replace(attr=variables[op.args[0]].index(number_in(op)))
        new[value] = len(ops)
        ops.append(op._replace(args=tuple(new[arg] for arg in op.args)))
    return replace(renamed(graph, ops, new.__getitem__), regions=tuple(regions))


def _pruned(region: Region, results: Sequence[int]) -> tuple[Region, list[int], list[int]]:
    """The loop, and the old numbers of its variables and of all its arguments."""
    body = region.body
    needed, _ = loop_cone(body, results)
    ends = {number: body.ops[body.outputs[number]] for number in needed}
    variables = [n for n, op in ends.items() if (op.kind, op.attr) != (Kind.PARAM, n)]
    body = _sweep(replace(body, outputs=tuple(body.outputs[number] for number in variables)))
    read = [number_in(op) for op in body.ops if op.kind is Kind.PARAM]
    numbers = {old: new for new, old in enumerate(dict.fromkeys([*variables, *read]))}
    ops = (
        op._replace(attr=numbers[number_in(op)]) if op.kind is Kind.PARAM else op for op in body.ops
    )
    return replace(region, body=replace(body, ops=tuple(ops))), variables, list(numbers)
