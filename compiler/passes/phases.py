"""Decides which work is the session's and which the block's, for every back end.

Work on `once` inputs alone can be done in the session. But what the block needs of it must be kept
until then, so each back end says which of it is worth that.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import needed
from dfc.compiler.ir.graph import Graph, Kind, Port, Value
from dfc.compiler.passes.prune import prune_loops


def session_work(
    graph: Graph,
    steps: Iterable[Sequence[Value]],
    *,
    worthwhile: Callable[[Value], bool] = lambda value: True,
    barred: Callable[[Value], bool] = lambda value: False,
) -> set[Value]:
    """Which operations of `steps`, which are in order, the session does. Those left out must be
    known, dead, or have no arguments.

    It always takes the `once` inputs and makes each state's first value. Beyond that it does only
    whole steps, nothing that is `barred`, and only what leads to something `worthwhile`.
    """
    ops, steps = graph.ops, list(steps)
    values = [value for step in steps for value in step]

    def with_operands(roots: Iterable[Value]) -> set[Value]:
        found = set(roots)
        for value in reversed(values):
            if value in found:
                found.update(ops[value].args)
        return found

    firsts = with_operands(state.initial for state in graph.states)
    late = varying(graph)
    for step in steps:
        for value in step:
            late[value] |= barred(value) or any(late[arg] for arg in ops[value].args)
        if any(late[value] for value in step):
            for value in step:
                late[value] = value not in firsts
    early = (v for v in values if not late[v] and (ops[v].kind is Kind.INPUT or worthwhile(v)))
    return with_operands([*firsts, *early]).intersection(values)


class Phases(NamedTuple):
    session: Graph  # its results, of any widths, are what the block needs of it
    block: Graph  # it has those as further `once` inputs, one for each width
    words: list[tuple[int, int]]  # for each of the results, which input and which word of it


def split_phases(graph: Graph) -> Phases | None:
    """A graph for each phase, so that each can be rerolled in its own way. None if the session
    computes nothing."""
    ops, values = list(graph.ops), needed(graph)
    early = session_work(graph, zip(values))
    used = [arg for value in values if value not in early for arg in ops[value].args]
    used += [*graph.outputs, *(v for state in graph.states for v in (state.initial, state.next))]
    left = tuple(sorted({value for value in used if value in early and ops[value].known is None}))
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
    return Phases(prune_loops(session), prune_loops(block), [words[value] for value in left])
