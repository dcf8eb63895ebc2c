"""Questions that passes ask of a graph: what is needed, what varies, what depends on what."""

from collections.abc import Iterable, Iterator, Sequence

from dfc.compiler.graph import NESTING, Graph, Kind, Op, Value, number_in

_MOST_CASTS = 4
_CHANGING = (Kind.STATE, Kind.PARAM, Kind.INDEX)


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


def varying(graph: Graph) -> list[bool]:
    """For each operation, whether it can change from block to block."""
    varies: list[bool] = []
    for op in graph.ops:
        if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
            varies.append(not graph.signature.inputs[op.attr[0]].once)
        else:
            varies.append(op.kind in _CHANGING or any(map(varies.__getitem__, op.args)))
    return varies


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


def executed(graph: Graph, values: Iterable[Value]) -> Iterator[tuple[Graph, Op, int]]:
    """These operations, with those inside a loop in its place. Each comes with the graph that it
    is in, and how many times it runs."""
    for op in map(graph.ops.__getitem__, values):
        if op.kind in NESTING:
            region = graph.region_of(op)
            for body, inner, times in executed(region.body, range(len(region.body.ops))):
                yield body, inner, times * region.turns
        else:
            yield graph, op, 1


def every_op(graph: Graph) -> Iterator[Op]:
    """In order, with those inside a loop in its place."""
    return (op for _, op, _ in executed(graph, range(len(graph.ops))))


def steps_run(graph: Graph) -> int:
    """The operations of a session and a block, with every turn of every loop."""
    return sum(times for _, _, times in executed(graph, range(len(graph.ops))))


def dependants(graph: Graph, roots: Iterable[Value]) -> set[Value]:
    """The roots and all that depends on them within a block."""
    found = set(roots)
    for value, op in enumerate(graph.ops):
        if not found.isdisjoint(op.args):
            found.add(value)
    return found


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
