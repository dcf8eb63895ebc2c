"""The ways to select commands for a graph, from those that promise most speed to the smallest."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest

from dfc.backends.lpsp.codegen.prepare import variants
from dfc.backends.lpsp.codegen.program import Program, field_setup, runs, too_long
from dfc.backends.lpsp.codegen.rolled import Rolled, routine_tables
from dfc.backends.lpsp.codegen.storage import Storage
from dfc.backends.lpsp.codegen.straight import (
    Prelude,
    needed,
    places,
    select_straight,
    table_uses,
)
from dfc.backends.lpsp.isa import WORD_BITS
from dfc.backends.lpsp.machine import Machine
from dfc.compiler.bitslice import bitslice
from dfc.compiler.graph import Graph, Kind, Op, Port, Value
from dfc.compiler.interleave import interleave
from dfc.compiler.packing import varying
from dfc.compiler.rewrite import significant_bits
from dfc.compiler.roll import Style, roll
from dfc.compiler.roll.choose import rollings
from dfc.compiler.roll.routine import Routine

Attempt = Callable[[], Program]
"""Raises `NoRoomError`."""

_FILL = 0.85  # of the store that an estimate may take, since tags cost commands too
_OPERATIONS_PER_STORE_WORD = 8  # many operations only move bits, and cost nothing
_UNROLLINGS = (1 / 3, 1 / 12, 1 / 100, 0)  # a loop's largest body, as a share of the store
_SESSION_TRIES = 2
_COSTS = {Kind.SLICE: 0.3, Kind.CONCAT: 0.3, Kind.ADD: 2, Kind.SUB: 2, Kind.LOOKUP: 3}


def generations(graph: Graph, poly: int | None, machine: Machine) -> Iterator[list[Attempt]]:
    """Each is worth trying only if none of those before fits."""
    varies = varying(graph)
    in_block = sum(varies[value] for value in needed(graph))
    if in_block <= _OPERATIONS_PER_STORE_WORD * machine.store_words:
        forms = list(variants(graph, machine))
        yield [partial(_straight, name, form, poly, machine) for name, form in forms]
        yield from _with_rolled_sessions(graph, poly, machine)
    store = machine.store_words
    sliced = bitslice(graph)
    bases = [sliced] if (other := interleave(sliced, WORD_BITS)) is sliced else [sliced, other]
    for routines in zip_longest(*(_routines(base, machine, store) for base in bases)):
        for share in _UNROLLINGS:
            yield [partial(_rolled, r, share * store, poly, machine) for r in routines if r]


def _fitting(program: Program, machine: Machine) -> Program:
    if sum(segment.commands for segment in program.segments) > machine.store_words:
        raise too_long(machine)
    return program


def _straight(name: str, graph: Graph, poly: int | None, machine: Machine) -> Program:
    storage = Storage(machine, table_uses(graph, needed(graph)))
    return _fitting(select_straight(name, graph, poly, machine, storage), machine)


def _rolled(routine: Routine, longest: float, poly: int | None, machine: Machine) -> Program:
    storage = Storage(machine, routine_tables(routine))
    rolled = Rolled(routine, poly, machine, storage)
    session, block = rolled.flows(longest)
    session = (*field_setup(runs((*session, *block)), poly, machine), *session)
    port = routine.signature.result
    result = [
        p for word, cells in rolled.sent.items() for p in places(port, word, port.width, cells)
    ]
    return _fitting(Program("rolled", storage, session, block, rolled.inputs, result), machine)


def _with_rolled_sessions(
    graph: Graph, poly: int | None, machine: Machine
) -> Iterator[list[Attempt]]:
    """Loops in the session leave the store to a straight block."""
    graph = bitslice(graph)
    left = _left_by_session(graph)
    if not left:
        return
    ports = tuple(replace(port, once=False) for port in graph.signature.inputs)
    signature = replace(graph.signature, inputs=ports)
    session = replace(graph, signature=signature, outputs=left, states=(), requirements=())
    # To the block, what the session leaves is one more `once` input.
    extra = len(ports)
    ops = list(graph.ops)
    for word, value in enumerate(left):
        ops[value] = ops[value]._replace(kind=Kind.INPUT, args=(), attr=(extra, word))
    inputs = (*graph.signature.inputs, Port("", WORD_BITS, (len(left),), once=True))
    block = replace(graph, signature=replace(graph.signature, inputs=inputs), ops=tuple(ops))
    forms = list(variants(block, machine))
    for routine in islice(_routines(session, machine, machine.store_words / 8), _SESSION_TRIES):
        yield [partial(_after_session, routine, *form, poly, machine) for form in forms]


def _left_by_session(graph: Graph) -> tuple[Value, ...]:
    varies = varying(graph)
    used = [arg for value in needed(graph) if varies[value] for arg in graph.ops[value].args]
    used += [*graph.outputs, *(v for state in graph.states for v in (state.initial, state.next))]
    return tuple(sorted({v for v in used if not varies[v] and graph.ops[v].known is None}))


def _after_session(
    routine: Routine, name: str, graph: Graph, poly: int | None, machine: Machine
) -> Program:
    tables = Counter(dict.fromkeys(routine_tables(routine), 0))
    tables.update(table_uses(graph, needed(graph)))
    storage = Storage(machine, tables)
    rolled = Rolled(routine, poly, machine, storage)
    first, second = rolled.flows(0)
    prelude = Prelude((*first, *second), rolled.inputs, rolled.sent)
    program = select_straight(f"{name}, session rolled", graph, poly, machine, storage, prelude)
    return _fitting(program, machine)


def _routines(graph: Graph, machine: Machine, room: float) -> Iterator[Routine]:
    """Ever more tightly rolled, from the first that may fit."""
    memory = 1 << max(machine.memory_words.bit_length() - 3, 3)
    choices = list(rollings(graph, partial(_weigh, graph)))[1:]
    for bodies, size in choices:
        if size <= _FILL * room or bodies is choices[-1][0]:
            for style in (Style(), Style(sink=True)):
                if routine := roll(graph, bodies, style, memory):
                    yield routine


def _weigh(graph: Graph, op: Op) -> float:
    """Roughly the commands of an operation."""
    limbs = -(-max(op.width, graph.ops[op.args[0]].width * (op.width == 1)) // WORD_BITS)
    if op.kind is Kind.MUL:
        digits = -(-min(significant_bits(graph.ops, arg) for arg in op.args) * 2 // WORD_BITS)
        return digits * limbs * (12 if limbs > 1 else 5)
    if op.kind is Kind.PICK:
        return limbs * len(op.args)
    if op.kind in (Kind.ADD, Kind.SUB, Kind.LT) and limbs > 1:
        return 9 * limbs
    return limbs * _COSTS.get(op.kind, 2)
