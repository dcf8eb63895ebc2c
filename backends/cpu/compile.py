"""From a graph to C, pass by pass. For `rv32`, `cross` then builds that C."""

from dataclasses import replace

from dfc.backends.cpu.c.source import code_of
from dfc.backends.cpu.hardware.circuits import circuits_text
from dfc.backends.cpu.hardware.extract import extract
from dfc.backends.cpu.plan import HOPELESS, plan
from dfc.backends.cpu.program import LIMB, Circuit, CpuProgram, program_text, with_loops
from dfc.backends.cpu.settings import Settings
from dfc.plugin import (
    LOOP_BUDGET,
    Dump,
    Graph,
    Progress,
    bitslice,
    find_repeats,
    pack_state_bits,
    passed,
    simplify,
    unroll,
)


def compile_graph(graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> CpuProgram:
    progress("planning", 0)
    # A circuit is cut from a flat graph. Otherwise a loop is kept if it cannot be straight code.
    budget = None if settings.machine else max(LOOP_BUDGET, HOPELESS * settings.unroll)
    graph = passed("unroll", replace(unroll(graph, budget), requirements=()), dump)
    circuits: list[Circuit] = []
    if settings.machine:  # first, while each call of a layer is whole
        graph, circuits = extract(graph, settings.machine)
        graph = passed("extract", graph, dump)
        dump("hardware", lambda: circuits_text(circuits))
    graph = passed("repeats", find_repeats(graph), dump)
    graph = passed("simplify", simplify(graph), dump)
    graph = passed("state-bits", pack_state_bits(graph, LIMB), dump)
    if not graph.masked:
        graph = passed("bitslice", bitslice(graph), dump)
    planned = plan(graph, circuits, settings)
    dump("plan", lambda: program_text(planned))
    program = with_loops(planned)
    dump("program", lambda: program_text(program))
    dump("c", lambda: code_of(program).source())
    return program
