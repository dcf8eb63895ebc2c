"""Rolls a graph, which is one long trace, back into blocks that run many times."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Literal

from dfc.compiler.analysis import needed
from dfc.compiler.collector import collector_paused
from dfc.compiler.errors import Span
from dfc.compiler.graph import Graph
from dfc.compiler.roll.blocks import TangledError, form_blocks
from dfc.compiler.roll.bulk import loop_over_words
from dfc.compiler.roll.choose import divisible_loops
from dfc.compiler.roll.guards import Families, resolve_choices, widen_guards
from dfc.compiler.roll.memories import store_arrays, store_waiting_values
from dfc.compiler.roll.motion import hoist, peel, sink, stream_transfers
from dfc.compiler.roll.registers import form_shift_registers
from dfc.compiler.roll.rewiring import shift_out_pieces, take_shortcuts
from dfc.compiler.roll.routine import Routine
from dfc.compiler.roll.streams import realise_streams
from dfc.compiler.roll.trace import make_trace
from dfc.compiler.roll.variables import copy_into_block, copy_out_of_loops
from dfc.compiler.roll.wiring import has_choices, wire
from dfc.compiler.roll.xors import share_xors

Oddities = Literal["guard", "mask", "trim", "peel"]

# Live operations. A trace this long runs a few loops from many places, as a sponge does, and most
# of its code would go into handing values from one loop to the next. A short one gains little.
_TIDIED_FROM = 10_000


@dataclass(frozen=True, slots=True)
class Style:
    """Whether to sink loops into those that read their results, and what to do where the turns
    of a loop differ: give each variant a block, compute all and select, or move out of the loop
    the odd end of its last turn, or all of that turn."""

    sink: bool = False
    oddities: Oddities = "guard"
    turns: int = 1  # of an inner loop in one step; more let patterns of that period fold away


@collector_paused()
def roll(graph: Graph, bodies: Set[Span], style: Style, memory_words: int) -> Routine | None:
    """A routine with one copy of each of `bodies`. `memory_words`, a power of two, is the size
    of the largest memory.

    None if the style asks for something that does not apply, or the bodies cannot be rolled.
    """
    grouped = divisible_loops(graph, bodies, style.turns) if style.turns > 1 else set()
    if style.turns > 1 and not grouped:
        return None
    # Shares keep the wiring that masking gave them.
    tidy = not graph.masked and len(needed(graph)) > _TIDIED_FROM
    turns = {body: style.turns if body in grouped else 1 for body in bodies}
    trace = make_trace(graph, turns, tidy)
    if tidy:
        take_shortcuts(trace)
    hoist(trace)
    if style.sink and not sink(trace):
        return None
    if style.oddities in ("trim", "peel") and not peel(trace, whole=style.oddities == "peel"):
        return None
    stream_transfers(trace)
    if tidy:
        shift_out_pieces(trace)
    form_shift_registers(trace)
    loop_over_words(trace)
    store_arrays(trace, memory_words)
    store_waiting_values(trace, memory_words)
    loop_over_words(trace)
    if style.oddities == "mask" and not has_choices(trace):
        return None
    if tidy:
        copy_out_of_loops(trace)
    copy_into_block(trace)

    families = Families(trace)
    sites = resolve_choices(wire(trace), families, by_masks=style.oddities == "mask")
    # A gadget that ran in a step which does not need it would run on stale masks.
    widen_guards(sites, families, trace.memories, only_writes=graph.masked)
    sites = realise_streams(sites, trace)
    try:
        routine = form_blocks(sites, trace, graph.signature)
    except TangledError:
        return None
    return share_xors(replace(routine, masked=graph.masked))
