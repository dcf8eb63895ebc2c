"""From a graph to a GA144 image, pass by pass. docs/architecture.md says where each lives."""

from collections.abc import Callable
from functools import partial

from dfc.backends.ga144.machine.ga_source import ga_source
from dfc.backends.ga144.machine.image import Image
from dfc.backends.ga144.mapper import map_graph
from dfc.backends.ga144.mapper.lower.words import LIMB_BITS
from dfc.backends.ga144.settings import Settings
from dfc.backends.ga144.strategy import Strategy, ranked_strategies
from dfc.backends.ga144.systolic import build_rows
from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Graph
from dfc.compiler.masking.sums import fuse_carries
from dfc.compiler.passes.bitslice import bitslice
from dfc.compiler.passes.legalise import legalise_arithmetic
from dfc.compiler.passes.long_loops import BUDGET
from dfc.compiler.passes.recurrences import with_recurrences
from dfc.compiler.passes.repeats import find_repeats
from dfc.compiler.passes.simplify import simplify
from dfc.compiler.passes.state_bits import pack_state_bits
from dfc.compiler.passes.unroll import unroll
from dfc.compiler.target.pipeline import first_that_fits, passed
from dfc.compiler.target.protocol import Dump, Progress


def compile_graph(graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> Image:
    graph = passed("unroll", unroll(graph, BUDGET), dump)
    graph = passed("repeats", find_repeats(graph), dump)
    graph = passed("simplify", simplify(graph), dump)

    def by_mapper(graph: Graph) -> Image:
        progress("rerolling and lowering", 0)
        graph = passed("carries", fuse_carries(graph), dump)
        graph = passed("state-bits", pack_state_bits(graph, LIMB_BITS), dump)
        graph = passed("bitslice", bitslice(graph), dump)
        graph = passed("legalise", legalise_arithmetic(graph, LIMB_BITS), dump)
        return map_graph(graph, settings, progress, dump)  # routine, atoms, plan

    def on_rows(graph: Graph) -> Image:
        progress("building rows", 0)
        graph = passed("recurrences", with_recurrences(graph), dump)
        return build_rows(graph, settings, dump)  # routine

    ways: dict[Strategy, Callable[[Graph], Image]] = {"mapper": by_mapper, "rows": on_rows}
    rivals = (partial(ways[strategy], graph) for strategy in ranked_strategies(graph))
    image = first_that_fits(rivals, CompileError)
    dump("listing", lambda: ga_source(image))
    return image
