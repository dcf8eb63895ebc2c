"""Keeps one-bit states side by side in words, so that each needs no variable of its own."""

from collections.abc import Sequence
from dataclasses import replace

from dfc.compiler.ir.graph import Graph, Kind, Op, State, Value
from dfc.compiler.ir.rewrite import Rewriter, rewrite

_FEWEST_BITS = 6


def pack_state_bits(graph: Graph, width: int) -> Graph:
    """Join neighbouring one-bit states into words of at most `width` bits."""
    sizes = [graph.ops[state.initial].width for state in graph.states]
    if graph.masked or sizes.count(1) < _FEWEST_BITS:
        return graph
    packs: list[list[int]] = []
    for number, size in enumerate(sizes):
        if size == 1 and packs and sizes[number - 1] == 1 and len(packs[-1]) < width:
            packs[-1].append(number)
        else:
            packs.append([number])
    homes = {n: (pack, bit) for pack, numbers in enumerate(packs) for bit, n in enumerate(numbers)}
    words: dict[int, Value] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if op.kind is not Kind.STATE or not isinstance(op.attr, int):
            return None
        pack, bit = homes[op.attr]
        if pack not in words:
            words[pack] = len(out.ops)
            out.ops.append(op._replace(attr=pack, width=op.width * len(packs[pack])))
        return out.bits(words[pack], bit, op.width)

    graph = rewrite(graph, rule)
    root = graph.ops[0].scope
    while root.parent:
        root = root.parent
    out = Rewriter(root, graph.span)
    out.ops = list(graph.ops)
    states = []
    for numbers in packs:
        parts, size = [graph.states[n] for n in numbers], sum(sizes[n] for n in numbers)
        initial = out.add(Kind.CONCAT, size, *(state.initial for state in parts))
        following = out.add(Kind.CONCAT, size, *(state.next for state in parts))
        states.append(State(parts[0].name, initial, following))
    return replace(graph, ops=tuple(out.ops), states=tuple(states))
