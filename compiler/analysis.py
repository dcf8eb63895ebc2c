"""Questions that passes ask of a graph: what is needed, what varies, what depends on what."""

from dfc.compiler.graph import Graph, Kind, Value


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
            varies.append(op.kind is Kind.STATE or any(varies[arg] for arg in op.args))
    return varies


def cone(graph: Graph, root: Value) -> list[Value]:
    """The root and all that it depends on within a block, in order."""
    found, pending = {root}, [root]
    while pending:
        fresh = set(graph.ops[pending.pop()].args) - found
        found |= fresh
        pending += fresh
    return sorted(found)
