"""Makes the turns of a loop alike, for back ends that find loops as repeats in a list of steps."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from dfc.compiler.graph import Graph, Kind, Op, Value
from dfc.compiler.rewrite import Rewriter, rewrite

_MOST_CONSTANTS = 16  # that are cheaper to store than to compute
_PLACED = (Kind.SLICE, Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR)  # their constant shapes the code

_Use = tuple[Value, int]  # an operation, and which of its arguments


def with_recurrences(graph: Graph) -> Graph:
    """Known values become constants, but for those that would give each turn its own.

    A variable that a loop carries is computed as written, and a constant that moves in equal
    strides becomes a counter. Afterwards only a CONST is `known`.
    """
    ops = graph.ops
    used = {arg for op in ops if op.known is None for arg in op.args} | {*graph.outputs}
    computed = sum(ops[v].known is not None and ops[v].kind is not Kind.CONST for v in used)

    def settled(op: Op) -> Op:
        if op.known is None or op.kind is Kind.CONST:
            return op
        if computed > _MOST_CONSTANTS:
            return op._replace(known=None)
        return op._replace(kind=Kind.CONST, args=(), attr=None)

    return _with_counters(replace(graph, ops=tuple(map(settled, ops))))


def _with_counters(graph: Graph) -> Graph:
    ops = graph.ops

    def number(use: _Use) -> int:
        return ops[ops[use[0]].args[use[1]]].known or 0

    sites: dict[Hashable, list[_Use]] = defaultdict(list)
    for value, op in enumerate(ops):
        for place, arg in enumerate(op.args):
            if ops[arg].kind is Kind.CONST and not (place and op.kind in _PLACED):
                sites[op.span, op.kind, place, ops[arg].width].append((value, place))
    following: dict[_Use, tuple[_Use, int, int]] = {}  # the use before, the stride and the bits
    for uses in sites.values():
        numbers = list(map(number, uses))
        for run in even_runs(numbers):
            if len(run) > _MOST_CONSTANTS and (stride := numbers[run[1]] - numbers[run[0]]):
                bits = max(numbers[run[0]], numbers[run[-1]]).bit_length()
                following.update((uses[at], (uses[at - 1], stride, bits)) for at in run[1:])
    counts: dict[_Use, Value] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value:
        args = [new[arg] for arg in op.args]
        for place, arg in enumerate(args):
            if (value, place) in following:
                before, stride, bits = following[value, place]
                count = counts.pop(before, None)
                count = out.constant(number(before), bits) if count is None else count
                counts[value, place] = out.binary(Kind.ADD, count, out.constant(stride, bits))
                out.ops[-1] = out.ops[-1]._replace(known=None)
                args[place] = out.bits(counts[value, place], 0, out.width(arg))
        out.ops.append(op._replace(args=tuple(args)))
        return len(out.ops) - 1

    return rewrite(graph, rule) if following else graph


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


def dependants(graph: Graph, roots: Iterable[Value]) -> set[Value]:
    found = set(roots)
    for value, op in enumerate(graph.ops):
        if not found.isdisjoint(op.args):
            found.add(value)
    return found
