"""Does the first XOR of narrow input words on as many of them at once as a machine word holds."""

from collections import defaultdict

from dfc.compiler.analysis.binding import varying
from dfc.compiler.ir.graph import Graph, Kind, Value
from dfc.compiler.ir.rewrite import Reorderer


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
