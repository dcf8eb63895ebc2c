"""The operations of a graph that has loops, as they run."""

from collections.abc import Iterable, Iterator

from dfc.compiler.ir.graph import NESTING, Graph, Op, Value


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
