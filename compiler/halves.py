"""Cuts a graph in two, so that the session and the block can be rolled each in its own way."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from dfc.compiler.analysis import needed, varying
from dfc.compiler.graph import Graph, Kind, Port, Value


class Halves(NamedTuple):
    session: Graph  # its results, of any widths, are what the block needs of it
    block: Graph  # it has those as further `once` inputs, one for each width
    words: list[tuple[int, int]]  # for each of the results, which input and which word of it


def halves(graph: Graph) -> Halves | None:
    """None if the session computes nothing."""
    ops, varies = list(graph.ops), varying(graph)
    used = [arg for value in needed(graph) if varies[value] for arg in ops[value].args]
    used += [*graph.outputs, *(v for state in graph.states for v in (state.initial, state.next))]
    left = tuple(
        sorted({value for value in used if not varies[value] and ops[value].known is None})
    )
    if not any(ops[value].args for value in left):
        return None
    inputs = graph.signature.inputs
    each_time = replace(graph.signature, inputs=tuple(replace(port, once=False) for port in inputs))
    session = replace(graph, signature=each_time, outputs=left, states=(), requirements=())

    by_width: dict[int, list[Value]] = defaultdict(list)
    for value in left:
        by_width[ops[value].width].append(value)
    words = {}
    for width, values in by_width.items():
        for word, value in enumerate(values):
            words[value] = len(inputs), word
            ops[value] = ops[value]._replace(kind=Kind.INPUT, args=(), attr=words[value])
        inputs += (Port("", width, (len(values),), once=True),)
    block = replace(graph, signature=replace(graph.signature, inputs=inputs), ops=tuple(ops))
    return Halves(session, block, [words[value] for value in left])
