"""Selects commands for programs on wide words, which live in the block memory throughout.

suitability          which programs these are, and the graph that the rest needs
plan                 which operations run when, and where each value lies
steps                commands for each operation, made once for all that are alike
kernels              the algorithms of `compiler.arith`, cut into segments on registers in memory
operations, products commands for their operations on words
"""

from collections.abc import Iterator
from functools import partial

from dfc.backends.lpsp.codegen.candidates import Attempt
from dfc.backends.lpsp.codegen.dag import NoRoomError
from dfc.backends.lpsp.codegen.program import Place, SelectedProgram, field_setup
from dfc.backends.lpsp.codegen.storage import Storage
from dfc.backends.lpsp.codegen.straight import places, table_uses
from dfc.backends.lpsp.codegen.wide.plan import make_plan
from dfc.backends.lpsp.codegen.wide.steps import Steps
from dfc.backends.lpsp.machine.description import Machine
from dfc.compiler.analysis.liveness import needed
from dfc.compiler.ir.graph import Graph, Kind
from dfc.compiler.ir.loop_tree import runs

_KERNEL_NESTING = 2  # a loop over limbs, and a call in it
_MINOR_SHARE = 0.01


def wide_attempts(graph: Graph, poly: int | None, machine: Machine) -> Iterator[list[Attempt]]:
    """Needs a graph from `legalise_wide`. The second try leaves all the work to the block."""
    for with_session in (True, False):
        yield [partial(_select, graph, poly, machine, with_session)]


def _select(
    graph: Graph, poly: int | None, machine: Machine, with_session: bool
) -> SelectedProgram:
    if machine.nesting < _KERNEL_NESTING:
        raise NoRoomError("its wide arithmetic needs a call inside a loop", "issue.nesting")
    plan = make_plan(graph, with_session)
    storage = Storage(machine, table_uses(graph, needed(graph)))
    steps = Steps(graph, plan, storage, poly, machine)
    states = [(plan.states.get(number), state) for number, state in enumerate(graph.states)]
    firsts = [(state.initial, value) for value, state in states if value is not None]
    nexts = [(state.next, value) for value, state in states if value is not None]
    nesting = machine.nesting - _KERNEL_NESTING
    session = steps.flow(plan.session, firsts, nesting)
    block = steps.flow(plan.block, nexts, nesting)
    session = (*field_setup(runs((*session, *block)), poly, machine), *session)

    signature = graph.signature
    inputs: list[Place] = []
    result: list[Place] = []
    for value in plan.slots:
        op = graph.ops[value]
        if op.kind is Kind.INPUT and op.known is None and isinstance(op.attr, tuple):
            inputs += places(signature.inputs[op.attr[0]], op.attr[1], op.width, steps.cells(value))
    for word, value in enumerate(graph.outputs):
        result += places(signature.result, word, signature.result.width, steps.cells(value))
    return SelectedProgram(
        "wide words in memory", storage, session, block, inputs, result, _MINOR_SHARE
    )
