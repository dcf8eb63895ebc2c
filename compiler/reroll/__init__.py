"""Rolls a graph, which is one long trace, back into blocks that run many times."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import inf
from typing import Literal

from dfc.compiler.collector import collector_paused
from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Graph, Kind, Op
from dfc.compiler.ir.routine import Routine
from dfc.compiler.reroll.blocks import form_blocks
from dfc.compiler.reroll.bulk import loop_over_words
from dfc.compiler.reroll.choose import divisible_loops, rollings
from dfc.compiler.reroll.forwarding import shift_out_pieces, take_shortcuts
from dfc.compiler.reroll.guards import Families, resolve_choices, widen_guards
from dfc.compiler.reroll.memories import store_arrays, store_waiting_values
from dfc.compiler.reroll.motion import hoist, peel, sink, stream_transfers
from dfc.compiler.reroll.registers import form_shift_registers
from dfc.compiler.reroll.streams import realise_streams
from dfc.compiler.reroll.stretches import cut_at_loops, link
from dfc.compiler.reroll.trace import Trace, make_trace
from dfc.compiler.reroll.variables import copy_into_block, copy_out_of_loops
from dfc.compiler.reroll.wiring import has_choices, wire
from dfc.compiler.reroll.xors import share_xors

Irregular = Literal["guard", "mask", "trim", "peel"]

# Forwarding ties each loop to the next, which can cost time. So it must save this much code.
_LEAST_SAVING = 0.05


@dataclass(frozen=True, slots=True)
class Style:
    """Whether to sink loops into those that read their results, and what to do where the turns
    of a loop differ: give each variant a block, compute all and select, or move out of the loop
    the odd end of its last turn, or all of that turn."""

    sink: bool = False
    irregular: Irregular = "guard"
    turns: int = 1  # of an inner loop in one step; more let patterns of that period fold away


@collector_paused()
def reroll(graph: Graph, bodies: Set[Span], style: Style, memory_words: int) -> Routine | None:
    """A routine with one copy of each of `bodies`. `memory_words`, a power of two, is the size
    of the largest memory.

    None if the style asks for something that does not apply, or the bodies cannot be rolled.
    """
    if not graph.regions:
        return _reroll_flat(graph, bodies, style, memory_words, is_stretch=False)
    stretches = cut_at_loops(graph)
    flat = partial(_reroll_flat, bodies=bodies, memory_words=memory_words, is_stretch=True)
    styled = {stretch: flat(stretch.graph, style=style) for stretch in stretches}
    routines = {
        stretch: routine
        for stretch in stretches
        if (routine := styled[stretch] or flat(stretch.graph, style=Style()))
    }
    is_whole = any(styled.values()) and len(routines) == len(styled)
    return link(graph, stretches, routines) if is_whole else None


def routines(
    graph: Graph,
    weigh: Callable[[Op], float] = lambda op: 1,
    memory_words: int = 256,
    room: float = inf,
) -> Iterator[Routine]:
    """Ever smaller routines for a graph, from the one with no loop to the one with most.

    `weigh` estimates an operation's code, in words. `memory_words`, a power of two, is the size of
    the largest memory that a routine may ask for. Those estimated at more than `room` words come
    after the others, the smallest first.
    """
    for bodies, _ in sorted(
        rollings(graph, lambda _, op: weigh(op)), key=lambda each: max(each[1], room)
    ):
        if routine := reroll(graph, bodies, Style(), memory_words):
            yield routine


def _reroll_flat(
    graph: Graph, bodies: Set[Span], style: Style, memory_words: int, *, is_stretch: bool
) -> Routine | None:
    grouped = divisible_loops(graph, bodies, style.turns) if style.turns > 1 else set()
    if style.turns > 1 and not grouped:
        return None
    turns = {body: style.turns if body in grouped else 1 for body in bodies}
    trace = make_trace(graph, turns, False, is_stretch)
    loops = sum(kind is not None for kind, _ in groupby(step.kind for step in trace.steps))
    plain = _routine_of(trace, graph, style, memory_words, is_stretch)
    # Where a few loops run from many places, as in a sponge, most code may go into handing values
    # from one to the next. Shares keep the wiring that masking gave them.
    if plain is None or loops < 2 or graph.masked:
        return plain
    trace = make_trace(graph, turns, True, is_stretch)
    forwarded = _routine_of(trace, graph, style, memory_words, is_stretch)
    is_smaller = forwarded and _bits_in(forwarded) < (1 - _LEAST_SAVING) * _bits_in(plain)
    return forwarded if is_smaller else plain


def _bits_in(routine: Routine) -> int:
    """A measure of its code on any machine: what its instructions work on, a byte at least."""
    instructions = (each for block in routine.blocks for each in block)
    free = (Kind.CONST, Kind.CONCAT)
    return sum(max(each.width, 8) for each in instructions if each.kind not in free)


def _routine_of(
    trace: Trace, graph: Graph, style: Style, memory_words: int, is_stretch: bool
) -> Routine | None:
    if forwarding := trace.forwarding:
        take_shortcuts(trace)
    hoist(trace)
    if style.sink and not sink(trace):
        return None
    if style.irregular in ("trim", "peel") and not peel(trace, whole=style.irregular == "peel"):
        return None
    stream_transfers(trace)
    if forwarding:
        shift_out_pieces(trace)
    form_shift_registers(trace)
    loop_over_words(trace)
    store_arrays(trace, memory_words)
    store_waiting_values(trace, memory_words)
    loop_over_words(trace)
    if style.irregular == "mask" and not has_choices(trace):
        return None
    if forwarding:
        copy_out_of_loops(trace)
    copy_into_block(trace)

    families = Families(trace)
    sites = resolve_choices(wire(trace), families, by_masks=style.irregular == "mask")
    # A gadget that ran in a step which does not need it would run on stale masks.
    widen_guards(sites, families, trace.memories, only_writes=graph.masked)
    sites = realise_streams(sites, trace)
    routine = form_blocks(sites, trace, graph.signature, is_stretch)
    return routine and share_xors(replace(routine, masked=graph.masked))
