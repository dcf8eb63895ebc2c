"""Spares the variables that slices and joins would need on their way from one step to another.

Within a step such rewiring is nearly free. Across steps, every piece must be cut out and kept.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, pairwise

from dfc.compiler.analysis.origins import Run, joined, sliced
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.routine import Access
from dfc.compiler.reroll.trace import Event, Trace

# Shifting a word costs some code for each limb, so there must be many pieces to a limb.
_WIDEST_PIECE = 2
_FEWEST_PIECES = 8
_WIDEST_SHIFTED = 512


def take_shortcuts(trace: Trace) -> None:
    """Where code that runs once only puts an earlier value back together, use that value. The
    state of a loop can then stay in its variables until the next loop. Needs events in order."""
    makeup: dict[Event, list[Run[Event]]] = {}
    same: dict[Event, Event] = {}
    for event in trace.events:
        if same:
            event.args = [same.get(arg, arg) for arg in event.args]
        if not event.step or event.step.kind is not None:
            continue
        parts = [makeup.get(arg) or [Run(arg, 0, arg.width)] for arg in event.args]
        if event.kind is Kind.XOR and 0 in (known := [_number(part) for part in parts]):
            same[event] = event.args[1 - known.index(0)]
        elif bits := _rewired(event, parts):
            makeup[event] = bits
            if (number := _number(bits)) is not None:
                same[event] = trace.constant(number, event.width, event)
            elif bits == [(bits[0].source, 0, bits[0].source.width)]:
                same[event] = bits[0].source
    if same:
        _drop_unused(trace)


def _rewired(event: Event, parts: Sequence[Sequence[Run[Event]]]) -> list[Run[Event]]:
    """Where the bits of a join or a slice come from, lowest first. Empty for any other event."""
    if event.kind is Kind.CONCAT:
        return joined(run for part in parts for run in part)
    if event.kind is not Kind.SLICE or (start := _number(parts[1])) is None:
        return []
    return sliced(parts[0], start, event.width)


def _number(makeup: Sequence[Run[Event]]) -> int | None:
    number = 0
    for source, offset, width in reversed(makeup):
        if source.kind is not Kind.CONST or not isinstance(source.attr, int):
            return None
        number = number << width | source.attr >> offset & (1 << width) - 1
    return number


def _drop_unused(trace: Trace) -> None:
    """Only from code that runs once: the turns of a loop are to stay alike."""
    used: set[Event] = set()
    for event in reversed(trace.events):
        if event in used or event.kind in (Access.SEND, Access.WRITE) or event.site is not event:
            used.add(event)
            used.update(event.args)
    trace.events = [event for event in trace.events if event in used]


def shift_out_pieces(trace: Trace) -> None:
    """Let a loop that takes a word's bits one after another, as in `for bit in split(w, 1)`, keep
    the word and shift it. Otherwise they would all be cut out and stored before it starts."""
    cut_early: set[Event] = set()
    for site, events in trace.by_site().items():
        for slot in range(len(events[0].args)):
            if plan := _runs(events, slot):
                cut_early.update(event.args[slot] for event in events)
                for run in plan[1]:
                    trace.events += _shift(trace, run, slot, plan[0], (site, slot))
    if cut_early:
        cut_early.difference_update(arg for event in trace.events for arg in event.args)
        trace.events = [event for event in trace.events if event not in cut_early]


def _offset(piece: Event) -> int | None:
    amount = piece.args[1] if piece.kind is Kind.SLICE else None
    return _number([Run(amount, 0, amount.width)]) if amount else None


def _runs(events: Sequence[Event], slot: int) -> tuple[int, list[list[Event]]] | None:
    """If an operand goes through words piece by piece: its stride, and the events of each word."""
    if len(events) < _FEWEST_PIECES or events[0].args[slot].width > _WIDEST_PIECE:
        return None
    if any(_offset(e.args[slot]) is None or e.args[slot].step is e.step for e in events):
        return None
    runs = [list(run) for _, run in groupby(events, lambda event: event.args[slot].args[0])]
    patterns = set()
    for run in runs:
        piece = run[0].args[slot]
        word, offsets = piece.args[0], [_offset(event.args[slot]) or 0 for event in run]
        if len(run) < _FEWEST_PIECES or word.width > min(
            2 * piece.width * len(run), _WIDEST_SHIFTED
        ):
            return None
        patterns |= {(b - a, offsets[0], word.width, piece.width) for a, b in pairwise(offsets)}
    stride = min(patterns)[0]
    return (stride, runs) if len(patterns) == 1 and stride else None


def _shift(
    trace: Trace, run: Sequence[Event], slot: int, stride: int, site: Hashable
) -> Iterator[Event]:
    first = run[0].args[slot]
    word, offset = first.args
    kind, amount = Kind.SHR if stride > 0 else Kind.SHL, trace.constant(abs(stride), 16, first)
    for user in run:
        place = (first.layer, first.span, user.step)
        user.args[slot] = Event(Kind.SLICE, first.width, [word, offset], None, *place, (site, 0))
        word = Event(kind, word.width, [word, amount], None, *place, (site, 1))
        yield from (user.args[slot], word)
