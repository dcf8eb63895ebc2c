"""Makes the turns of a loop alike, for back ends that find loops as repeats in a list of steps."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from dfc.compiler.ir.graph import Graph, Kind, Op, Scope, Value


def site_of(op: Op) -> Hashable:
    """The same in every turn of a loop, and different for each call of a layer in one turn."""
    origins = []
    scope: Scope | None = op.scope
    while scope:
        origins.append(scope.origin)
        scope = scope.parent
    return op.span, op.kind, *origins


def even_runs(numbers: Sequence[int]) -> Iterator[range]:
    """Cuts the places of a list into runs, each of whose numbers move by one stride."""
    start = 0
    for at in range(2, len(numbers)):
        if at > start + 1 and numbers[at] - numbers[at - 1] != numbers[start + 1] - numbers[start]:
            yield range(start, at)
            start = at
    yield range(start, len(numbers))


def slices_last(graph: Graph, values: Iterable[Value]) -> Iterator[Value]:
    """A slice waits for its first use, or else `split` would keep all its parts at once."""
    waiting: dict[Value, None] = {}

    def release(value: Value) -> Iterator[Value]:
        chain = []
        while value in waiting:
            del waiting[value]
            chain.append(value)
            value = graph.ops[value].args[0]
        return reversed(chain)

    for value in values:
        if graph.ops[value].kind is Kind.SLICE:
            waiting[value] = None
        else:
            for arg in graph.ops[value].args:
                yield from release(arg)
            yield value
    yield from waiting
