"""Maps a graph onto the GA144.

    graph -> roll -> routine -> lower -> atoms -> place -> sketch -> anneal -> plan -> image

Rolling and lowering offer several candidates. The most promising race on a short search, and the
winners get a long one.
"""

from dfc.backends.ga144.image import Image
from dfc.backends.ga144.mapper.atoms import program_text
from dfc.backends.ga144.mapper.emit import emit, plan_text
from dfc.backends.ga144.mapper.lower.words import LIMB_BITS
from dfc.backends.ga144.mapper.race import Race
from dfc.backends.ga144.mapper.region import find_region
from dfc.backends.ga144.settings import Settings
from dfc.compiler.backend import Dump, Progress
from dfc.compiler.bitslice import bitslice
from dfc.compiler.errors import CompileError
from dfc.compiler.expand import expand
from dfc.compiler.graph import Graph
from dfc.compiler.roll.registers import pack_state_bits
from dfc.compiler.roll.routine import routine_text


def prepare(graph: Graph) -> Graph:
    """Rewrite the graph in the operations that rolling and lowering handle well."""
    return expand(bitslice(pack_state_bits(graph, LIMB_BITS)), LIMB_BITS)


def map_graph(graph: Graph, options: Settings, progress: Progress, dump: Dump) -> Image:
    if not graph.outputs and not any(
        port.count for port in graph.signature.inputs if not port.once
    ):
        raise CompileError(
            f"a block of `{graph.signature.name}` has nothing going in or out",
            span=graph.span,
            hint="give an input or the result at least one element",
        )
    region = find_region(options)
    progress("rolling and lowering", 0)
    winner = Race(prepare(graph), region, options, progress).run()
    candidate, plan = winner.variant.candidate, winner.trial.plan
    problem = candidate.problem
    dump("routine", lambda: routine_text(candidate.routine))
    dump("atoms", lambda: program_text(problem.program))
    dump("plan", lambda: plan_text(problem, plan))
    return emit(problem, plan, region.host)
