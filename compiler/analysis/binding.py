"""Binding time: what is the same throughout a session, and what may change with each block."""

from dfc.compiler.ir.graph import Graph, Kind

_CHANGING = (Kind.STATE, Kind.PARAM, Kind.INDEX)


def varying(graph: Graph) -> list[bool]:
    """For each operation, whether it can change from block to block."""
    varies: list[bool] = []
    for op in graph.ops:
        if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
            varies.append(not graph.signature.inputs[op.attr[0]].once)
        else:
            varies.append(op.kind in _CHANGING or any(map(varies.__getitem__, op.args)))
    return varies
