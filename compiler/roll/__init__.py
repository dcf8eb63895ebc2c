"""Rolls a graph, which is one long trace, back into blocks that run many times."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from dfc.compiler.errors import Span
from dfc.compiler.graph import Graph
from dfc.compiler.roll.blocks import TangledError, form_blocks
from dfc.compiler.roll.guards import Families, resolve_choices, widen_guards
from dfc.compiler.roll.memories import store_arrays, store_waiting_values
from dfc.compiler.roll.motion import peel, sink, stream_transfers
from dfc.compiler.roll.routine import Routine
from dfc.compiler.roll.streams import realise_streams
from dfc.compiler.roll.trace import make_trace
from dfc.compiler.roll.variables import copy_into_block
from dfc.compiler.roll.wiring import Choice, wire

Oddities = Literal["guard", "mask", "trim", "peel"]


@dataclass(frozen=True, slots=True)
class Style:
    """Whether to sink loops into those that read their results, and what to do where the turns
    of a loop differ: give each variant a block, compute all and select, or move out of the loop
    the odd end of its last turn, or all of that turn."""

    sink: bool = False
    oddities: Oddities = "guard"


def roll(graph: Graph, bodies: Set[Span], style: Style, bank_words: int) -> Routine | None:
    """One copy of each of `bodies`, and memories of at most `bank_words`, a power of two.

    None if the style asks for something that does not apply, or the bodies cannot be rolled.
    """
    trace = make_trace(graph, bodies)
    if style.sink and not sink(trace):
        return None
    if style.oddities in ("trim", "peel") and not peel(trace, whole=style.oddities == "peel"):
        return None
    stream_transfers(trace)
    store_arrays(trace, bank_words)
    store_waiting_values(trace, bank_words)
    copy_into_block(trace)
    sites = wire(trace)
    by_masks = style.oddities == "mask"
    if by_masks and not any(isinstance(arg, Choice) for site in sites for arg in site.args):
        return None
    families = Families(trace)
    sites = resolve_choices(sites, families, by_masks)
    widen_guards(sites, families, trace.memories)
    sites = realise_streams(sites, trace)
    try:
        return form_blocks(sites, trace, graph.signature)
    except TangledError:
        return None
