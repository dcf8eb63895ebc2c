"""Questions that passes ask of a graph: what is needed, what varies, what depends on what."""

from collections.abc import Iterable, Sequence

from dfc.compiler.graph import Graph, Kind, Op, Value

_MOST_CASTS = 4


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


def varying(graph: Graph, wholes: Iterable[range] = ()) -> list[bool]:
    """For each operation, whether it can change from block to block. In each of `wholes`, all
    count as varying if one does."""
    starts = {whole.stop: whole.start for whole in wholes}
    varies: list[bool] = []
    for op in graph.ops:
        if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
            varies.append(not graph.signature.inputs[op.attr[0]].once)
        else:
            varies.append(op.kind is Kind.STATE or any(map(varies.__getitem__, op.args)))
        if (start := starts.get(len(varies))) is not None and any(varies[start:]):
            varies[start:] = [True] * (len(varies) - start)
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
