"""Does the first XOR of narrow input words on as many of them at once as a machine word holds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from dfc.compiler.graph import Graph, Kind, Value
from dfc.compiler.rewrite import Rewriter


def varying(graph: Graph) -> list[bool]:
    """For each operation, whether it can change from block to block."""
    varies: list[bool] = []
    for op in graph.ops:
        if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
            varies.append(not graph.signature.inputs[op.attr[0]].once)
        else:
            varies.append(op.kind is Kind.STATE or any(varies[arg] for arg in op.args))
    return varies


class Reorderer(Rewriter):
    """Copies a graph in another order. Its scopes are then no longer contiguous, so the result
    cannot be rolled."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph.ops[0].scope, graph.span)
        self.new: dict[Value, Value] = {}
        self._graph = graph

    def copy(self, value: Value) -> None:
        op = self._graph.ops[value]
        self.scope, self.span = op.scope, op.span
        self.new[value] = len(self.ops)
        self.ops.append(op._replace(args=tuple(self.new[arg] for arg in op.args)))

    def join(self, parts: Iterable[Value]) -> Value:
        """Lowest first."""
        parts = list(parts)
        if len(parts) == 1:
            return parts[0]
        return self.add(Kind.CONCAT, sum(map(self.width, parts)), *parts)

    def finish(self) -> Graph:
        graph, new = self._graph, self.new
        return replace(
            graph,
            ops=tuple(self.ops),
            outputs=tuple(new[value] for value in graph.outputs),
            states=tuple(
                replace(s, initial=new[s.initial], next=new[s.next]) for s in graph.states
            ),
            requirements=tuple(replace(r, holds=new[r.holds]) for r in graph.requirements),
        )


def pack_input_xors(graph: Graph, word_bits: int) -> Graph:
    """Where neighbours in a block's input are each XORed with a value of the session, join them as
    their hex form does, XOR once, and slice the result."""
    varies = varying(graph)
    groups: dict[tuple[int, int], dict[int, tuple[Value, Value, Value]]] = defaultdict(dict)
    for value, op in enumerate(graph.ops):
        for word, other in (op.args, op.args[::-1]) if op.kind is Kind.XOR else ():
            source = graph.ops[word]
            if source.kind is Kind.INPUT and varies[word] and not varies[other]:
                assert isinstance(source.attr, tuple)
                port, index = source.attr
                together = max(word_bits // graph.signature.inputs[port].stride, 1)
                groups[port, index // together].setdefault(index, (value, word, other))
    groups = {key: group for key, group in groups.items() if len(group) > 1}
    if not groups:
        return graph

    out = Reorderer(graph)
    for value, op in enumerate(graph.ops):
        if not varies[value] or op.kind is Kind.INPUT:
            out.copy(value)
    for (port, _), group in groups.items():
        stride, last = graph.signature.inputs[port].stride, max(group)
        out.scope, out.span = graph.ops[group[last][0]][-2:]
        sides = (
            out.join(
                out.bits(out.new[group[index][side]], 0, stride)
                if index in group
                else out.constant(0, stride)
                for index in range(last, min(group) - 1, -1)
            )
            for side in (1, 2)
        )
        packed = out.binary(Kind.XOR, *sides)
        for index, (value, _, _) in group.items():
            out.new[value] = out.bits(packed, (last - index) * stride, graph.ops[value].width)
    for value in range(len(graph.ops)):
        if value not in out.new:
            out.copy(value)
    return out.finish()
