"""Puts in memories the values that variables would hold badly: those that wait for many turns,
and arrays that are read at a data index."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from statistics import median

from networkx.utils import UnionFind

from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.routine import Access
from dfc.compiler.reroll.trace import Event, Trace, TraceStep

_LONGEST_DELAY = 4  # a value that waits longer would pass through too many variables
_MOST_CAUGHT = 3  # results of one site that later code may pick up one by one
_FEWEST_CYCLED = 3  # two values just change places
_SMALLEST_ARRAY = 16  # a smaller one is read through a tree of selections
_FOREVER = 1 << 62

Operand = tuple[list[Event], int]
"""The events of a site, and which of their arguments."""


def earlier_values(events: Sequence[Event], slot: int) -> dict[int, Event]:
    """For each step in which this operand comes from an earlier one, its value."""
    return {e.time: e.args[slot] for e in events if e.args[slot].step not in (None, e.step)}


def store_arrays(trace: Trace, bank_words: int) -> None:
    """Replace each PICK from a large array that never changes by a load."""
    arrays: dict[tuple[Event, ...], list[Event]] = defaultdict(list)
    for events in trace.by_site().values():
        elements = events[0].args[1:]
        large = events[0].kind is Kind.PICK and len(elements) >= _SMALLEST_ARRAY
        if large and all(event.args[1:] == elements for event in events):
            arrays[tuple(elements)] += events
    for array, picks in arrays.items():
        size = min(len(array), bank_words)
        low_bits = (size - 1).bit_length()
        first = len(trace.memories)
        trace.memories += [size] * (len(array) // size)
        start = min((e.step for e in array if e.step), key=_number, default=trace.steps[0])
        copies: Counter[Event] = Counter()
        for index, element in enumerate(array):
            copies[element] += 1
            site = (element.site, copies[element])
            _store(trace, element, element.step or start, first + index // size, index % size, site)
        for pick in picks:
            _load_picked(trace, pick, range(first, len(trace.memories)), low_bits)
    trace.early_stores = len(trace.memories)


def _number(step: TraceStep) -> int:
    return step.number


def _add(trace: Trace, like: Event, role: Hashable, event: Event) -> Event:
    event.step, event.site = like.step, (like.site, role)
    trace.events.append(event)
    return event


def _load_picked(trace: Trace, pick: Event, memories: range, low_bits: int) -> None:
    index, place = pick.args[0], (pick.layer, pick.span)

    def part(offset: int, width: int) -> Event:
        args = [index, trace.constant(offset, 8, pick)]
        return _add(trace, pick, offset, Event(Kind.SLICE, width, args, None, *place))

    if len(memories) == 1:
        pick.kind, pick.args, pick.attr = Access.LOAD, [index], memories[0]
        return
    low = part(0, low_bits)
    pick.args = [part(low_bits, index.width - low_bits)] + [
        _add(trace, pick, ("bank", memory), Event(Access.LOAD, pick.width, [low], memory, *place))
        for memory in memories
    ]


def _address(trace: Trace, memory: int, address: int, near: Event) -> Event:
    return trace.constant(address, max(1, (trace.memories[memory] - 1).bit_length()), near)


def _store(
    trace: Trace, value: Event, step: TraceStep, memory: int, address: int, site: Hashable
) -> None:
    args = [_address(trace, memory, address, value), value]
    store = Event(Access.STORE, value.width, args, memory, value.layer, value.span)
    trace.move(store, step, (Access.STORE, memory, site) if value.step else store)
    trace.events.append(store)


def store_waiting_values(trace: Trace, bank_words: int) -> None:
    sites = trace.by_site()
    operands = [(events, slot) for events in sites.values() for slot in range(len(events[0].args))]
    needs = [(operand, need) for operand in operands if (need := earlier_values(*operand))]
    chosen = _too_distant(needs, sites, trace.forwarding)

    # The values that one operand reads, or that one site makes, must share a memory.
    families: UnionFind[Hashable] = UnionFind()
    for _, need in chosen:
        families.union(*(value.site for value in need.values()))
    members: dict[Hashable, list[tuple[Operand, dict[int, Event]]]] = defaultdict(list)
    for operand, need in chosen:
        members[families[next(iter(need.values())).site]].append((operand, need))
    position = {event: index for index, event in enumerate(trace.events)}
    for family in members.values():
        _store_family(trace, family, position, bank_words)


def _too_distant(
    needs: list[tuple[Operand, dict[int, Event]]],
    sites: dict[Hashable, list[Event]],
    forwarding: bool,
) -> list[tuple[Operand, dict[int, Event]]]:
    wanted: dict[Event, list[int]] = defaultdict(list)
    for _, need in needs:
        for time, value in need.items():
            wanted[value].append(time)
    for times in wanted.values():
        times.sort()

    def queues(need: dict[int, Event]) -> bool:
        """Whether a value waits, unseen, while many others pass through this operand. With
        forwarding, many must wait at once too: a few that wait long can have a variable each."""
        changes = [
            t for t, last in zip(need, [None, *need.values()], strict=False) if need[t] is not last
        ]
        longest, joining = 0, [0] * (len(changes) + 1)
        for index, time in enumerate(changes):
            times = wanted[need[time]]
            place = bisect_left(times, time)
            seen = times[place - 1] if place else need[time].time
            since = bisect_right(changes, seen)
            longest = max(longest, index - since)
            joining[since] += 1
            joining[index + 1] -= 1
        return longest > _LONGEST_DELAY and (
            not forwarding or max(accumulate(joining)) > _LONGEST_DELAY
        )

    def overwritten(time: int, value: Event) -> bool:
        twins = sites[value.site]
        later = bisect_right(twins, value.time, key=lambda twin: twin.time)
        if later == len(twins) or twins[later].time >= time:
            return False
        # What a chain of variables still holds when its loop ends can be taken from there.
        last_turn = twins[bisect_left(twins, time, key=lambda twin: twin.time) - 1].time
        return not any(last_turn <= other < time for other in wanted[value])

    def cycles(need: dict[int, Event]) -> bool:
        """Whether it goes round and round a few values, all made before it starts."""
        values = set(need.values())
        changes = sum(a is not b for a, b in pairwise(need.values()))
        made = all(0 <= value.time < min(need) for value in values)
        return made and _FEWEST_CYCLED <= len(values) <= changes - 2

    caught: dict[Hashable, set[Event]] = defaultdict(set)
    for _, need in needs:
        if len(need) <= _LONGEST_DELAY:
            for time, value in need.items():
                if overwritten(time, value):
                    caught[value.site].add(value)
    scattered = {v for values in caught.values() if len(values) > _MOST_CAUGHT for v in values}
    return [
        (operand, need)
        for operand, need in needs
        if queues(need)
        or cycles(need)
        or (len(need) <= _LONGEST_DELAY and not scattered.isdisjoint(need.values()))
    ]


def _store_family(
    trace: Trace,
    family: list[tuple[Operand, dict[int, Event]]],
    position: dict[Event, int],
    bank_words: int,
) -> None:
    block_start = trace.block_start
    last_need: dict[Event, int] = {}
    for _, need in family:
        for time, value in need.items():
            last_need[value] = max(last_need.get(value, 0), time)
    # Values made together line up as they leave, first out or last, so that addresses just count.
    queued = len({value.time for value in last_need}) > 1
    oldest, newest = (pick(last_need, key=lambda value: value.time) for pick in (min, max))
    way = queued * (1 if last_need[oldest] <= last_need[newest] else -1)
    values = sorted(last_need, key=lambda v: (v.time, way * last_need[v], position[v]))
    # What the session leaves for one block, it leaves for all.
    ends = [_FOREVER if v.time < block_start <= last_need[v] else last_need[v] for v in values]
    size = 1
    while any(end > later.time for end, later in zip(ends, values[size:], strict=False)):
        size *= 2
    size = min(size, len(values))
    if size == len(values):  # no word is used twice, so any order will do
        needs = [need for _, need in family]
        orders = (values, _as_read(needs, last_need, way))
        values = min(orders, key=lambda order: _tabled_addresses(order, needs))

    first = len(trace.memories)
    trace.memories += [min(bank_words, size - start) for start in range(0, size, bank_words)]
    homes = {value: divmod(index % size, bank_words) for index, value in enumerate(values)}
    for value, (bank, address) in homes.items():
        if value.step:
            _store(trace, value, value.step, first + bank, address, value.site)
    sequences: dict[Hashable, int] = {}
    loads: dict[Hashable, Event] = {}
    for (events, slot), need in family:
        sequence = sequences.setdefault(tuple(need.items()), len(sequences))
        for event in events:
            if event.time not in need or not event.step:
                continue
            if (sequence, event.time) not in loads:
                bank, address = homes[need[event.time]]
                args = [_address(trace, first + bank, address, event)]
                width = event.args[slot].width
                load = Event(Access.LOAD, width, args, first + bank, event.layer, event.span)
                trace.move(load, event.step, (Access.LOAD, first + bank, sequence))
                trace.events.append(loads.setdefault((sequence, event.time), load))
            event.args[slot] = loads[sequence, event.time]


def _as_read(needs: list[dict[int, Event]], last_need: dict[Event, int], way: int) -> list[Event]:
    """Inputs arrive when they are first wanted, which may be between the values made from them."""
    lanes = sorted(needs, key=lambda need: median(value.time for value in need.values()))
    lane = {value: number for number, need in enumerate(lanes) for value in need.values()}
    return sorted(last_need, key=lambda value: (way * last_need[value], lane[value], value.time))


def _tabled_addresses(order: list[Event], needs: list[dict[int, Event]]) -> int:
    """How many of the addresses that loads and stores will ask for cannot be had by counting."""
    address = {value: index for index, value in enumerate(order)}
    stores: dict[Hashable, list[Event]] = defaultdict(list)
    for value in sorted(order, key=lambda value: value.time):
        stores[value.site].append(value)
    runs = [*stores.values(), *(list(need.values()) for need in needs)]
    return sum(
        len(run) for run in runs if len({address[b] - address[a] for a, b in pairwise(run)}) > 1
    )
