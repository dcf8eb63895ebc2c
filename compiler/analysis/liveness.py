"""What is needed, and what depends on what."""

from collections.abc import Iterable

from dfc.compiler.ir.graph import Graph, Kind, Value, number_in


def live_values(graph: Graph) -> list[bool]:
    """For each operation, whether a result or a state depends on it."""
    live = [False] * len(graph.ops)
    for value in (*graph.outputs, *(v for s in graph.states for v in (s.initial, s.next))):
        live[value] = True
    for value in reversed(range(len(live))):
        if live[value]:
            for arg in graph.ops[value].args:
                live[arg] = True
    return live


def needed(graph: Graph) -> list[Value]:
    """The operations that a result or a state needs, in order. A known one needs no other."""
    wanted = {*graph.outputs, *(v for state in graph.states for v in (state.initial, state.next))}
    for value in reversed(range(len(graph.ops))):
        if value in wanted and graph.ops[value].known is None:
            wanted.update(graph.ops[value].args)
    return sorted(wanted)


def cone(graph: Graph, roots: Iterable[Value]) -> set[Value]:
    """The roots and all that they depend on within a block."""
    found = set(roots)
    pending = list(found)
    while pending:
        fresh = set(graph.ops[pending.pop()].args) - found
        found |= fresh
        pending += fresh
    return found


def needed_across_blocks(graph: Graph, roots: Iterable[Value]) -> list[Value]:
    """The roots and all that they depend on, in this block or through `state`, in order."""
    found = set(roots)
    pending = list(found)
    while pending:
        op = graph.ops[pending.pop()]
        sources = set(op.args)
        if op.kind is Kind.STATE:
            state = graph.states[number_in(op)]
            sources = {state.initial, state.next}
        pending += sources - found
        found |= sources
    return sorted(found)


def loop_cone(body: Graph, results: Iterable[int]) -> tuple[list[int], set[Value]]:
    """The carried variables that these results of a loop depend on, and the operations."""
    variables = set(results)
    found = {body.outputs[number] for number in variables}
    pending = list(found)
    while pending:
        op = body.ops[pending.pop()]
        fresh = set(op.args)
        if op.kind is Kind.PARAM and (number := number_in(op)) < len(body.outputs):
            variables.add(number)
            fresh.add(body.outputs[number])
        pending += fresh - found
        found |= fresh
    return sorted(variables), found


def dependants(graph: Graph, roots: Iterable[Value]) -> set[Value]:
    """The roots and all that depends on them within a block."""
    found = set(roots)
    for value, op in enumerate(graph.ops):
        if not found.isdisjoint(op.args):
            found.add(value)
    return found
