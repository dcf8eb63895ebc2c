"""Makes `once` inputs constants of the program, for `--fix`."""

from collections.abc import Mapping
from dataclasses import replace

from dfc.compiler.ir.graph import FIXED, Graph, Kind, Op
from dfc.compiler.ir.values import words_of


def fix_inputs(graph: Graph, values: Mapping[str, int]) -> Graph:
    """Takes them off the signature. `unroll` then works out all that follows from them."""
    ports = graph.signature.inputs
    words = {n: words_of(p, values[p.name]) for n, p in enumerate(ports) if p.name in values}
    left = {old: new for new, old in enumerate(n for n in range(len(ports)) if n not in words)}

    def fixed(op: Op) -> Op:
        if op.kind is not Kind.INPUT or not isinstance(op.attr, tuple):
            return op
        port, word = op.attr
        if port in words:
            return op._replace(kind=Kind.CONST, attr=FIXED, known=words[port][word])
        return op._replace(attr=(left[port], word))

    signature = replace(graph.signature, inputs=tuple(ports[n] for n in left))
    return replace(graph, signature=signature, ops=tuple(map(fixed, graph.ops)))
