"""Moves events between steps, so that fewer values wait and the steps of a loop are alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import groupby, pairwise

from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.routine import Access
from dfc.compiler.reroll.trace import Event, Trace, TraceStep

_MOST_TURNS_SUNK = 8  # into one step; each is another copy of the code
_FEWEST_STREAMED = 3
_FEWEST_HOISTED = 3
_MOST_PEELED = 4  # loops of one body; each peeled turn is another copy too


def _loops(trace: Trace) -> list[list[TraceStep]]:
    return [list(run) for _, run in groupby(trace.steps, lambda step: step.kind)]


def _by_step(trace: Trace) -> dict[TraceStep | None, list[Event]]:
    events: dict[TraceStep | None, list[Event]] = defaultdict(list)
    for event in trace.events:
        events[event.step].append(event)
    return events


def hoist(trace: Trace) -> None:
    """Do once, before its loop, what every turn that does it computes from the same values."""
    sites, start = trace.by_site(), trace.block_start
    before: list[TraceStep] = []  # for each step, the latest that runs once
    for step in trace.steps:
        before.append(before[-1] if step.kind else step)
    twins: dict[Event, Event] = {}
    hoisted: dict[Hashable, Event] = {}

    def operands(event: Event) -> tuple[Event, ...]:
        return tuple(twins.get(arg, arg) for arg in event.args)

    # The turn that comes first may do only part of such work, so one sweep may not find it all.
    found = -1
    while found < len(twins):
        found = len(twins)
        for site, events in list(sites.items()):
            first, args = events[0], operands(events[0])
            if len(events) < _FEWEST_HOISTED or not isinstance(first.kind, Kind):
                continue
            ready = max(arg.time for arg in args)
            home = before[start - 1 if ready < start <= first.time else first.time]
            if ready > home.number or any(operands(event) != args for event in events):
                continue
            kept = hoisted.setdefault((first.kind, first.width, args, first.attr), first)
            if kept.time > home.number or kept is first:
                trace.move(kept, home, None)
            twins.update(dict.fromkeys(sites.pop(site), kept))
    for event in trace.events:
        event.args = list(operands(event))
    rest = [event for event in trace.events if event not in twins]
    # Events must follow their arguments, which are all in earlier steps or hoisted before them.
    place = {event: index for index, event in enumerate(rest)}
    for event in hoisted.values():
        place[event] = max(place.get(arg, -1) for arg in event.args)
    trace.events = sorted(place, key=place.__getitem__)


def sink(trace: Trace) -> bool:
    """Merge a loop that fills an array into the later loop that reads it, each turn going where
    its results are first needed. Says whether there was such a loop."""
    users, events = trace.users(), _by_step(trace)
    wishes: dict[Event, TraceStep] = {}
    settled: dict[Event, TraceStep] = {}  # the wishes of the loops that do sink

    def first_need(group: list[Event]) -> TraceStep | None:
        needs = [
            wishes.get(user, user.step)
            for event in group
            for user in users[event]
            if user in wishes or user.step is not event.step
        ]
        return min(filter(None, needs), key=lambda step: step.number, default=None)

    for loop in reversed(_loops(trace)):
        if loop[0].kind is None:
            for event in reversed([event for step in loop for event in events[step]]):
                needs = [wishes.get(user, user.step) or loop[0] for user in users[event]]
                if needs:
                    wishes[event] = min(needs, key=lambda step: step.number)
            continue
        targets: dict[TraceStep, TraceStep] = {}
        for step in reversed(loop):
            targets[step] = first_need(events[step]) or step
            wishes.update(dict.fromkeys(events[step], targets[step]))
        crowds = Counter(targets.values())
        hosts = [target for target in crowds if target.kind not in (None, loop[0].kind)]
        if len(hosts) > 1 and max(crowds.values()) <= _MOST_TURNS_SUNK:
            settled.update({event: targets[step] for step in loop for event in events[step]})
        else:
            wishes.update({event: step for step in loop for event in events[step]})
    _carry_out(trace, settled, wishes, users)
    return bool(settled)


def _carry_out(
    trace: Trace,
    settled: dict[Event, TraceStep],
    wishes: dict[Event, TraceStep],
    users: dict[Event, list[Event]],
) -> None:
    followers = []
    turns: dict[Hashable, dict[TraceStep | None, int]] = defaultdict(dict)
    for event in trace.events:
        if event in settled and event.step:
            target = settled[event]
            earlier = turns[target, event.step.kind]
            turn = earlier.setdefault(event.step, len(earlier))
            trace.move(event, target, (event.site, turn, target.kind))
        elif any(arg.time > event.time for arg in event.args):
            event.step = wishes[event]
            followers.append(event)
    # Code between the loops had no twins. It takes them from the operand that it feeds.
    for event in reversed(followers):
        user = next((user for user in users[event] if user.step is event.step), event)
        shape = (event.kind, event.width, event.attr, *(arg.width for arg in event.args))
        if event.step:
            slot = user.args.index(event) if user is not event else None
            trace.move(event, event.step, (user.site, slot, shape))


def peel(trace: Trace, whole: bool) -> bool:
    """Move a loop's odd last turn into the code after it: all of the turn, or only what follows
    from what is irregular in it. Says whether there was one."""
    sources: Counter[Hashable] = Counter()
    runs = Counter(event.site for event in trace.events)
    for event in trace.events:
        sources.update((event.site, slot, arg.site) for slot, arg in _local_args(event))
    loops = _loops(trace)
    counts = Counter(loop[0].kind for loop in loops)
    events, peeled = _by_step(trace), False
    for loop, after in pairwise(loops):
        count = counts[loop[0].kind]
        if after[0].kind is not None or loop[0].kind is None or count > _MOST_PEELED:
            continue
        odd: set[Event] = set()
        for event in events[loop[-1]]:
            rare = any(
                sources[event.site, slot, arg.site] <= count < runs[event.site] - count
                for slot, arg in _local_args(event)
            )
            if rare or not odd.isdisjoint(event.args):
                odd.add(event)
        for event in events[loop[-1]]:
            if odd and (whole or event in odd):
                trace.move(event, after[0], None)
                peeled = True
    return peeled


def _local_args(event: Event) -> list[tuple[int, Event]]:
    return [(slot, arg) for slot, arg in enumerate(event.args) if arg.step is event.step]


def stream_transfers(trace: Trace) -> None:
    """Take in each word when it is first needed and send each result when it is ready, wherever
    that needs no extra code. A long message then passes through without being stored."""
    users = trace.users()
    moves: dict[Hashable, list[tuple[Event, TraceStep]]] = defaultdict(list)
    copies: Counter[Event] = Counter()
    for event in trace.events:
        if event.kind is Access.RECEIVE:
            other = min(users[event], key=lambda user: user.time)
            slot = other.args.index(event)
        elif event.kind is Access.SEND and event.args[0].kind not in (Kind.CONST, Access.RECEIVE):
            other = event.args[0]
            slot = copies[other]
            copies[other] += 1
        else:
            continue
        if event.step and other.step and other.step.in_session == event.step.in_session:
            moves[event.kind, other.site, slot].append((event, other.step))
    for site, group in moves.items():
        for event, step in group:
            if step.kind is None or len(group) >= _FEWEST_STREAMED:
                trace.move(event, step, site)
