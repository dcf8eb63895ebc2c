"""Shares the operations between the session and the block, and gives each value a slot of memory.

A value takes the lowest free slot of its size. So the turns of a loop soon come to use the same
slots again, and then the same code.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from dfc.backends.lpsp.codegen.wide.suitability import limbs_of
from dfc.compiler.analysis.liveness import dependants, needed
from dfc.compiler.analysis.turns import slices_last
from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.passes.phases import session_work

_FEWEST_TABLE_WORDS = 8  # fewer are chosen among by MUX


class SlotPlan(NamedTuple):
    session: Sequence[Value]
    block: Sequence[Value]
    slots: Mapping[Value, int]  # where each starts, from 0; most constants have none
    words: int  # of all slots
    states: Mapping[int, Value]  # the STATE of each state that is read, or in a loop each PARAM


def is_table_read(op: Op) -> bool:
    return op.kind is Kind.PICK and len(op.args) > _FEWEST_TABLE_WORDS


def make_plan(graph: Graph, with_session: bool) -> SlotPlan:
    ops = graph.ops
    values = [value for value in needed(graph) if ops[value].known is None]
    in_session = _session_values(graph, values, with_session)
    session = list(slices_last(graph, (value for value in values if value in in_session)))
    block = list(slices_last(graph, (value for value in values if value not in in_session)))
    states = {attr: v for v in block if isinstance(attr := ops[v].attr, int) and not ops[v].args}

    # The host and the reads of a table need addresses, even for constants.
    tables = (ops[value].args[1:] for value in values if is_table_read(ops[value]))
    addressed = {*graph.outputs, *(entry for table in tables for entry in table)}
    first = [*sorted(v for v in addressed if ops[v].known is not None), *states.values()]
    lasting = {*first, *graph.outputs, *(v for s in graph.states for v in (s.initial, s.next))}
    handed = {arg for value in block for arg in ops[value].args if arg in in_session}
    lasting.update(handed)

    def inputs_first(part: Sequence[Value]) -> list[Value]:
        return sorted(part, key=lambda value: bool(ops[value].args))

    order = list(dict.fromkeys((*first, *inputs_first(session), *inputs_first(block))))
    slots, words = _allocate(graph, order, lasting)
    session, block = ([value for value in part if ops[value].args] for part in (session, block))
    return SlotPlan(session, block, slots, words, states)


def _session_values(graph: Graph, values: Sequence[Value], with_session: bool) -> set[Value]:
    """Bits of a word and counters are left to the block, since each would need a slot till then."""
    data = dependants(graph, (value for value in values if not graph.ops[value].args))

    def worthwhile(value: Value) -> bool:
        op = graph.ops[value]
        slight = op.kind in (Kind.SLICE, Kind.SHR) or op.width == 1 or value not in data
        return with_session and not slight

    return session_work(graph, zip(values), worthwhile=worthwhile)


def _allocate(
    graph: Graph, order: Sequence[Value], lasting: set[Value]
) -> tuple[dict[Value, int], int]:
    """A result may take the slot of an argument that it is the last to use."""
    ops = graph.ops
    last_user = {
        arg: value for value in order if ops[value].known is None for arg in ops[value].args
    }
    free: dict[int, list[int]] = defaultdict(list)
    slots: dict[Value, int] = {}
    words = 0
    for value in order:
        for arg in dict.fromkeys(ops[value].args if ops[value].known is None else ()):
            if arg in slots and arg not in lasting and last_user[arg] == value:
                heappush(free[limbs_of(ops[arg].width)], slots[arg])
        size = limbs_of(ops[value].width)
        if free[size]:
            slots[value] = heappop(free[size])
        else:
            slots[value], words = words, words + size
    return slots, words
