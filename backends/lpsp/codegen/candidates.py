"""The ways to select commands for a graph, from those that promise most speed to the smallest."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import NoRoomError
from dfc.backends.lpsp.codegen.prepare import variants
from dfc.backends.lpsp.codegen.program import (
    Flow,
    Place,
    Received,
    SelectedProgram,
    field_setup,
    too_long,
)
from dfc.backends.lpsp.codegen.rolled import Rolled, routine_tables
from dfc.backends.lpsp.codegen.storage import Storage, Table
from dfc.backends.lpsp.codegen.straight import (
    places,
    select_straight,
    table_uses,
)
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import WORD_BITS
from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import needed
from dfc.compiler.analysis.ranges import significant_bits
from dfc.compiler.ir.graph import Graph, Kind, Op
from dfc.compiler.ir.loop_tree import runs
from dfc.compiler.ir.routine import Routine
from dfc.compiler.passes.bitslice import bitslice
from dfc.compiler.passes.interleave import interleave
from dfc.compiler.passes.phases import split_phases
from dfc.compiler.reroll import Style, reroll
from dfc.compiler.reroll.choose import rollings
from dfc.compiler.target.pipeline import first_that_fits

Attempt = Callable[[], SelectedProgram]
"""Raises `NoRoomError`."""

_FILL = 0.85  # of the store that an estimate may take, since tags cost commands too
_OPERATIONS_PER_STORE_WORD = 8  # many operations only move bits, and cost nothing
_UNROLLINGS = (1 / 3, 1 / 12, 1 / 100, 0)  # a loop's largest body, as a share of the store
# The loosest rolling is not always fastest: a body whose runs differ in length is cut into many
# segments, where a loop inside it would be one.
_RIVAL_ROLLINGS = 2
_STYLES = (Style(), Style(sink=True))
_SESSION_TRIES = 2
_SLIGHT_SESSION = 0.02  # operations for each word of the store, below which rolling it gains little
_SESSION_SHARE = 1 / 8  # of the store, for a rolled session
_COSTS = {Kind.SLICE: 0.3, Kind.CONCAT: 0.3, Kind.ADD: 2, Kind.SUB: 2, Kind.LOOKUP: 3}


class _Session(NamedTuple):
    """The session's part of a graph, rolled. See `Phases`."""

    routine: Routine
    words: Sequence[tuple[int, int]]


class _Prelude(NamedTuple):
    """Code that has done the session's work before the rest begins."""

    flow: Flow
    inputs: Sequence[Place]
    words: Received


def generations(graph: Graph, poly: int | None, machine: Machine) -> Iterator[list[Attempt]]:
    """Each is worth trying only if none of those before fits."""
    store, varies = machine.store_words, varying(graph)
    short = sum(varies[value] for value in needed(graph)) <= _OPERATIONS_PER_STORE_WORD * store
    if short and not graph.regions:
        yield [partial(_straight, *form, None, poly, machine) for form in variants(graph, machine)]

    graph = bitslice(graph)
    wholes: list[tuple[Graph, _Session | None]] = [(graph, None)]
    if cut := split_phases(graph):
        frees_store = len(needed(cut.session)) > _SLIGHT_SESSION * store or cut.session.regions
        short = short and not cut.block.regions
        forms = list(variants(cut.block, machine)) if short and frees_store else []
        routines = _routines(cut.session, machine, store * _SESSION_SHARE, 0)
        for routine in islice(routines, _SESSION_TRIES):
            wholes[1:] = [(cut.block, session := _Session(routine, cut.words))]
            yield [partial(_straight, *form, session, poly, machine) for form in forms]

    if not graph.masked:
        wholes += [(new, s) for g, s in wholes if (new := interleave(g, WORD_BITS)) is not g]
    yield [
        partial(_most_unrolled, routine, session, poly, machine)
        for whole, session in wholes
        for routine in islice(_routines(whole, machine, store, 1, [Style()]), _RIVAL_ROLLINGS)
    ]
    for tighter in zip_longest(*(_routines(whole, machine, store, 1) for whole, _ in wholes)):
        for share in _UNROLLINGS:
            yield [
                partial(_rolled, routine, share * store, session, poly, machine)
                for routine, (_, session) in zip(tighter, wholes, strict=True)
                if routine
            ]


def _straight(
    name: str, graph: Graph, session: _Session | None, poly: int | None, machine: Machine
) -> SelectedProgram:
    storage, prelude = _start(table_uses(graph, needed(graph)), session, poly, machine)
    name += ", session rolled" if session else ""
    program = select_straight(name, graph, poly, machine, storage, prelude.words)
    return _finish(program, prelude, poly, machine)


def _most_unrolled(
    routine: Routine, session: _Session | None, poly: int | None, machine: Machine
) -> SelectedProgram:
    sizes = (share * machine.store_words for share in _UNROLLINGS)
    rivals = (partial(_rolled, routine, longest, session, poly, machine) for longest in sizes)
    return first_that_fits(rivals, NoRoomError)


def _rolled(
    routine: Routine, longest: float, session: _Session | None, poly: int | None, machine: Machine
) -> SelectedProgram:
    storage, prelude = _start(routine_tables(routine), session, poly, machine)
    rolled = Rolled(routine, poly, machine, storage, prelude.words)
    port = routine.signature.result
    result = [p for n, cells in rolled.sent.items() for p in places(port, n, port.width, cells)]
    name = "rolled apart" if session else "rolled"
    program = SelectedProgram(name, storage, *rolled.flows(longest), rolled.inputs, result)
    return _finish(program, prelude, poly, machine)


def _start(
    tables: Counter[Table], session: _Session | None, poly: int | None, machine: Machine
) -> tuple[Storage, _Prelude]:
    if not session:
        return Storage(machine, tables), _Prelude((), (), {})
    tables.update(dict.fromkeys(routine_tables(session.routine), 0))
    storage = Storage(machine, tables)
    rolled = Rolled(session.routine, poly, machine, storage, {})
    first, second = rolled.flows(0)
    words = {session.words[number]: cells for number, cells in rolled.sent.items()}
    return storage, _Prelude((*first, *second), rolled.inputs, words)


def _finish(
    program: SelectedProgram, prelude: _Prelude, poly: int | None, machine: Machine
) -> SelectedProgram:
    session = (*prelude.flow, *program.session)
    session = (*field_setup(runs((*session, *program.block)), poly, machine), *session)
    program = replace(program, session=session, inputs=[*prelude.inputs, *program.inputs])
    if sum(segment.commands for segment in program.segments) > machine.store_words:
        raise too_long(machine)
    return program


def _routines(
    graph: Graph, machine: Machine, room: float, first: int, styles: Sequence[Style] = _STYLES
) -> Iterator[Routine]:
    """Ever more tightly rolled, from the first that may fit and has `first` or more loops."""
    memory = 1 << max(machine.memory_words.bit_length() - 3, 3)
    choices = list(rollings(graph, _weigh))[0 if graph.regions else first :]
    for bodies, size in choices:
        if size <= _FILL * room or bodies is choices[-1][0]:
            for style in styles:
                if routine := reroll(graph, bodies, style, memory):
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
