"""Keeps the recent results of a one-bit site in a single wide word, which shifts once a turn.

A feedback shift register written bit by bit would otherwise need a variable for every place.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import groupby

from dfc.compiler.ir.graph import Kind
from dfc.compiler.reroll.trace import Event, Trace, TraceStep

_SHORTEST = 6
_LONGEST = 512

Use = tuple[Event, int]
"""An event, and which of its arguments."""


def form_shift_registers(trace: Trace) -> None:
    sites = trace.by_site()
    later_uses: dict[Hashable, list[Use]] = defaultdict(list)
    for event in trace.events:
        for slot, arg in enumerate(event.args):
            if arg.width == 1 and arg.step and arg.step.kind and arg.step is not event.step:
                later_uses[arg.site].append((event, slot))
    for site, uses in later_uses.items():
        kinds = {event.step.kind for event in sites[site] if event.step}
        # Bits that are made only once or twice form no queue.
        if len(kinds) == 1 and len(sites[site]) > 2:
            _Register(trace, sites, site, kinds.pop()).form(uses)


class _Register:
    """Place 0 has the newest bit. Each loop of its kind starts with a register of its own."""

    def __init__(
        self, trace: Trace, sites: dict[Hashable, list[Event]], site: Hashable, kind: Hashable
    ) -> None:
        self._trace = trace
        self._sites = sites
        self._site = site
        self._made = {event.step: event for event in sites[site]}
        self._loops: list[
            tuple[TraceStep, list[TraceStep]]
        ] = []  # the step before each, and its turns
        for _, run in groupby(trace.steps, lambda step: step.kind is None):
            steps = list(run)
            if turns := [step for step in steps if step.kind == kind]:
                self._loops.append((trace.steps[steps[0].number - 1], turns))
        self._turns = {
            step: (loop, turn)
            for loop, (_, turns) in enumerate(self._loops)
            for turn, step in enumerate(turns)
        }
        self._initial: list[dict[int, Event]] = [{} for _ in self._loops]

    def form(self, uses: list[Use]) -> None:
        uses = [(user, slot) for user, slot in uses if user.args[slot].site == self._site]
        taps = list(self._taps(uses))
        leftovers = list(self._leftovers())
        length = max((place + 1 for *_, place in taps + leftovers), default=0)
        if length < _SHORTEST or (not taps and len(leftovers) < _SHORTEST):
            return
        # Lay the bits out as their readers do, so that they can be moved in bulk.
        newest_first = not leftovers or leftovers[0][-1] <= leftovers[-1][-1]
        bit_of = range(length) if newest_first else range(length)[::-1]
        contents = [self._shift(loop, bit_of) for loop in range(len(self._loops))]
        for (user, slot), loop, turn, place in taps + leftovers:
            offset = self._trace.constant(bit_of[place], 16, user)
            role = (user.site, slot, self._site)
            user.args[slot] = self._add(
                Kind.SLICE, 1, [contents[loop][turn], offset], user.step, role
            )

    def _taps(self, uses: list[Use]) -> Iterator[tuple[Use, int, int, int]]:
        """Operands in the loop that read a fixed place. In early turns they show how it starts."""
        places: dict[tuple[Hashable, int], Counter[int]] = defaultdict(Counter)
        for user, slot in uses:
            made, used = (
                self._turns.get(e.step) if e.step else None for e in (user.args[slot], user)
            )
            if made and used and made[0] == used[0]:
                places[user.site, slot][used[1] - made[1] - 1] += 1
        for (site, slot), counts in places.items():
            if len(counts) > 1 or (place := min(counts)) >= _LONGEST:
                continue
            for user in self._sites.get(site, ()):
                if user.step is None or user.step not in self._turns:
                    continue
                (loop, turn), value = self._turns[user.step], user.args[slot]
                before, turns = self._loops[loop]
                if turn > place:
                    there = self._made.get(turns[turn - place - 1])
                elif value.time <= before.number:
                    there = self._initial[loop].setdefault(place - turn, value)
                else:
                    continue
                if there is value:
                    yield (user, slot), loop, turn, place

    def _leftovers(self) -> Iterator[tuple[Use, int, int, int]]:
        """Operands after a loop that can take their bit from what the register ends with."""
        ends: dict[Event, tuple[int, int]] = {}
        for loop, (_, turns) in enumerate(self._loops):
            for place, value in self._initial[loop].items():
                if value.step and place + len(turns) <= max(self._initial[loop]):
                    ends[value] = (loop, place + len(turns))
            for place, step in enumerate(reversed(turns[-_LONGEST:])):
                if step in self._made:
                    ends[self._made[step]] = (loop, place)
        for user in list(self._trace.events):
            for slot, arg in enumerate(user.args if user.step and user.step.kind is None else ()):
                if arg in ends:
                    loop, place = ends[arg]
                    turns = self._loops[loop][1]
                    if user.time > turns[-1].number:
                        yield (user, slot), loop, len(turns), place

    def _shift(self, loop: int, bit_of: range) -> list[Event]:
        """The register as each turn begins, and after the last."""
        trace, (before, turns) = self._trace, self._loops[loop]
        near, length, upwards = self._sites[self._site][0], len(bit_of), bit_of[0] == 0
        zero = trace.constant(0, 1, near)
        bits = [self._initial[loop].get(place, zero) for place in bit_of]
        contents = [self._add(Kind.CONCAT, length, bits, before, None)]
        for step in turns:
            offset = trace.constant(int(not upwards), 1, near)
            kept = self._add(Kind.SLICE, length - 1, [contents[-1], offset], step, (self._site, 0))
            parts = [self._made.get(step, zero), kept][:: 1 if upwards else -1]
            contents.append(self._add(Kind.CONCAT, length, parts, step, (self._site, 1)))
        return contents

    def _add(
        self, kind: Kind, width: int, args: list[Event], step: TraceStep | None, role: Hashable
    ) -> Event:
        near = self._sites[self._site][0]
        event = Event(kind, width, args, None, near.layer, near.span)
        if step:
            self._trace.move(event, step, ("register", role))
        self._trace.events.append(event)
        return event
