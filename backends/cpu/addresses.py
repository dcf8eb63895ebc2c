"""Finds the reads of tables and arrays whose address depends on data, which a cache gives away."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dfc.plugin import Graph, Kind, Region, needed


class _Flow(NamedTuple):
    is_data: dict[int, bool]  # of each operation that is needed
    reads: list[int]


def reads_at_data(graph: Graph) -> list[int]:
    """Those reads, and the loops that have one. A loop's counter is not known, but is no data."""
    return _flow(graph, ()).reads


def _flow(graph: Graph, arguments: Sequence[bool]) -> _Flow:
    is_data: dict[int, bool] = {}
    results: dict[int, list[bool]] = {}
    reads = []
    for value in needed(graph):
        op = graph.ops[value]
        if op.known is not None:
            is_data[value] = False
        elif op.kind is Kind.LOOP:
            results[value], has_read = _loop(graph.region_of(op), (is_data[a] for a in op.args))
            reads += [value] * has_read
        elif op.kind in (Kind.PARAM, Kind.RESULT) and isinstance(op.attr, int):
            is_data[value] = (results[op.args[0]] if op.args else arguments)[op.attr]
        else:
            is_data[value] = not op.args or any(is_data[arg] for arg in op.args)
            if op.kind in (Kind.LOOKUP, Kind.PICK) and is_data[op.args[0]]:
                reads.append(value)
    return _Flow(is_data, reads)


def _loop(region: Region, firsts: Iterable[bool]) -> tuple[list[bool], bool]:
    """Which variables are data in some turn, and whether the body reads at data."""
    arguments, outputs = list(firsts), region.body.outputs
    while True:
        flow = _flow(region.body, arguments)
        carried = [arguments[n] or flow.is_data[value] for n, value in enumerate(outputs)]
        if carried == arguments[: len(outputs)]:
            return carried, bool(flow.reads)
        arguments[: len(outputs)] = carried
