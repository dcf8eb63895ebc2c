"""Finds the variables that carry values from step to step.

The source's own variables are gone by now. An operand that comes from earlier steps is a *need*:
a value for each step. Needs that agree share a variable, and each value gets there from the site
that made it or from a variable that already holds it. Swaps, shift registers and sliding windows
all come out of this, however they were written.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from dfc.compiler.ir.graph import Kind
from dfc.compiler.reroll.trace import Event, Trace, TraceStep

Need = dict[int, Event]

_LOOK_BACK = 4  # steps, for a variable that holds a value which later code needs


@dataclass(eq=False, slots=True)
class Variable:
    width: int
    state: int | None = None  # which of the graph's it is, if any
    holds: Need = field(default_factory=dict)  # what it must hold as each step begins
    # What is written at the end of each step, and where that comes from: the variable that has
    # it, or else the site that made it, which is None for a constant.
    writes: dict[int, tuple["Variable | Hashable", Event]] = field(default_factory=dict)
    copies: dict[Hashable, "Variable"] = field(default_factory=dict)  # by kind of step
    sources: set["Variable | Hashable"] = field(default_factory=set)


def copy_into_block(trace: Trace) -> None:
    """Let each block start by copying what the session left, wherever an operand later takes
    other values. The only variables that pass from session to block then never change."""
    start = trace.steps[trace.block_start]
    copies: dict[Event, Event] = {}
    for events in trace.by_site().values():
        for slot in range(len(events[0].args)):
            values = {e.args[slot] for e in events if e.args[slot].step is not e.step}
            for event in events if len(values) > 1 else ():
                value = event.args[slot]
                if 0 <= value.time < start.number <= event.time:
                    if value not in copies:
                        copies[value] = _copy(trace, value, start)
                    event.args[slot] = copies[value]
    trace.events += copies.values()


def copy_out_of_loops(trace: Trace) -> None:
    """Set a loop's result aside as the loop ends, if its body runs again before the result is
    used. Catching it in the last turn would make that turn unlike the others."""
    again = {
        event: later.time
        for events in trace.by_site().values()
        for event, later in pairwise(events)
        if trace.steps[event.time + 1].kind is None and later.time > event.time + 1
    }
    copies: dict[Event, Event] = {}
    for event in trace.events if again else ():
        for slot, value in enumerate(event.args):
            if again.get(value, event.time) < event.time:
                if value not in copies:
                    copies[value] = _copy(trace, value, trace.steps[value.time + 1])
                event.args[slot] = copies[value]
    trace.events += copies.values()


def _copy(trace: Trace, value: Event, step: TraceStep) -> Event:
    copy = Event(Kind.CONCAT, value.width, [value], None, value.layer, value.span)
    trace.move(copy, step, None)
    return copy


class Allocator:
    def __init__(self, trace: Trace) -> None:
        self.variables: list[Variable] = []
        self._start = trace.block_start
        self._end = len(trace.steps)
        self._forwarding = trace.forwarding
        self._kinds = [step.kind for step in trace.steps]
        self._holders: dict[tuple[int, Event], list[Variable]] = defaultdict(list)
        self._fed_by: dict[Variable | Hashable, list[Variable]] = defaultdict(list)

    def allocate(self, needs: list[Need]) -> list[Variable]:
        """A variable for each need. Those of the loops come first, and code that runs less often
        then reads what the loops leave behind."""
        needs = [self._for_ever(need) for need in needs]
        tiers: dict[int, list[int]] = defaultdict(list)
        for index, need in enumerate(needs):
            tiers[-1 if self._end in need else len(need).bit_length() // 2].append(index)
        homes: dict[int, Variable] = {}
        for _, tier in sorted(tiers.items(), reverse=True):
            for index in sorted(tier, key=lambda index: -len(needs[index])):
                homes[index] = self._claim(needs[index])
            for index in tier:
                self._feed(homes[index], needs[index])
        return [homes[index] for index in range(len(needs))]

    def _for_ever(self, need: Need) -> Need:
        """What one block needs of the session, the next block needs too."""
        last = max(need)
        if not 0 <= need[last].time < self._start <= last:
            return need
        return dict.fromkeys(range(min(*need, self._start), self._end + 1), need[last])

    def _claim(self, need: Need) -> Variable:
        variable = self._sharer(need) or self._drifter(need) or self._rider(need)
        if variable is None:
            variable = Variable(next(iter(need.values())).width)
            self.variables.append(variable)
        for time, value in need.items():
            self._hold(variable, time, value)
        return variable

    def _hold(self, variable: Variable, time: int, value: Event) -> None:
        if time not in variable.holds:
            variable.holds[time] = value
            self._holders[time, value].append(variable)

    def _sharer(self, need: Need) -> Variable | None:
        """A variable that holds most of these values already, and nothing in the way."""
        times = [time for time, value in need.items() if value.kind is not Kind.CONST]
        middle = times[len(times) // 2] if times else min(need)
        for variable in self._holders.get((middle, need[middle]), ()):
            missing = [time for time in need if variable.holds.get(time) is not need[time]]
            if 2 * len(missing) <= len(need) and not any(t in variable.holds for t in missing):
                return variable
        return None

    def _drifter(self, need: Need) -> Variable | None:
        """Where one value ends up if it moves on along a chain of copies until its loop ends."""
        time, value = min(need.items(), key=lambda item: item[0])
        if not value.step or any(other is not value for other in need.values()):
            return None
        path: list[Variable] = []
        step, source = value.time, value.site
        while step < time and self._kinds[step] == value.step.kind is not None:
            takers = self._fed_by.get(source, ())
            taker = next((v for v in takers if v.holds.get(step + 1, value) is value), None)
            if taker is None:
                return None
            path.append(taker)
            step, source = step + 1, taker
        if len(path) < 2 or any(
            path[-1].holds.get(later, value) is not value for later in range(step, max(need) + 1)
        ):
            return None
        for hop, holder in enumerate(path):
            step = value.time + hop
            if step + 1 not in holder.holds:
                self._write(holder, step, path[hop - 1] if hop else value.site, value)
                self._hold(holder, step + 1, value)
        return path[-1]

    def _rider(self, need: Need) -> Variable | None:
        """A variable that would get these values if its usual writes just went on."""
        time = min(need) if self._end in need else max(need)
        value = need[time]
        if value.kind is Kind.CONST:
            return None
        candidates = list(self._fed_by.get(value.site, ()))
        for earlier in range(time - 1, max(value.time, time - _LOOK_BACK), -1):
            for holder in self._holders.get((earlier, value), ()):
                candidates += [holder, *self._fed_by.get(holder, ())]
        for variable in candidates:
            if all(self._rides(variable, time, value, need) for time, value in need.items()):
                return variable
        return None

    def _rides(self, variable: Variable, time: int, value: Event, need: Need) -> bool:
        if time in variable.holds:
            return variable.holds[time] is value
        for step in self._window(variable, time, value):
            if value is variable.holds.get(step) or value is need.get(step):
                return True
            if not variable.sources.isdisjoint(self._sources(variable, step, value)):
                return True
            if step in need:
                break
        return False

    def _window(self, variable: Variable, time: int, value: Event) -> Iterator[int]:
        """The steps, latest first, at whose end `value` could be written in time."""
        first = value.time if value.step else self._start if time > self._start else 0
        for step in range(time - 1, first - 1, -1):
            yield step
            if step in variable.holds:
                return

    def _sources(self, variable: Variable, step: int, value: Event) -> list[Variable | Hashable]:
        if value.time == step:
            return [value.site]
        return [other for other in self._holders.get((step, value), ()) if other is not variable]

    def _feed(self, variable: Variable, need: Need) -> None:
        """Get each value in. The turns in which a loop has settled into its pattern go first, so
        that the others can follow that pattern, and need no code of their own."""
        delayed: Need = {}
        postponed: list[int] = []
        for time in sorted(need, reverse=True):
            value = need[time]
            if time - 1 in variable.writes:
                continue
            window = list(self._window(variable, time, value))
            if variable.holds.get(window[-1]) is value:
                self._keep(variable, window[-1], time, value)
            elif not value.step or self._options(variable, window, value):
                postponed.append(time)
            else:
                # A write between two loops leaves the turns of the first alike.
                between = (
                    step for step in window if self._forwarding and self._kinds[step] is None
                )
                step = next(between, window[-1])
                delayed[step] = value
                self._keep(variable, step, time, value)
        if delayed:
            delayed = dict(sorted(delayed.items()))
            delay = self._usual_source(variable, delayed) or self._claim(delayed)
            for step, value in delayed.items():
                self._hold(delay, step, value)
                self._write(variable, step, delay, value)
            self._feed(delay, delayed)
        for time in sorted(postponed, key=lambda time: not need[time].step):
            self._deliver(variable, time, need[time])

    def _options(
        self, variable: Variable, window: list[int], value: Event
    ) -> list[tuple[int, Variable | Hashable]]:
        return [(step, s) for step in window for s in self._sources(variable, step, value)]

    def _usual_source(self, variable: Variable, need: Need) -> Variable | None:
        """The variable that this one copies in such steps, if it could hold these values."""
        source = variable.copies.get(self._kinds[max(need)])
        free = source and all(source.holds.get(t, value) is value for t, value in need.items())
        return source if free and all(value.time < t for t, value in need.items()) else None

    def _deliver(self, variable: Variable, time: int, value: Event) -> None:
        if time - 1 in variable.writes:
            return
        window = list(self._window(variable, time, value))
        if variable.holds.get(window[-1]) is value:
            self._keep(variable, window[-1], time, value)
            return
        options = self._options(variable, window, value)
        step = window[0]
        source: Variable | Hashable = None
        if usual := [option for option in options if option[1] in variable.sources]:
            step, source = usual[0]
        elif source := self._usual_source(variable, {step: value}):
            self._hold(source, step, value)
        elif window[-1] == value.time:
            step, source = options[-1]
        elif value.step:
            # Other deliveries may since have taken the steps in which the value was to be had.
            step, source = options[0] if options else (step, self._claim({step: value}))
        self._write(variable, step, source, value)
        self._keep(variable, step, time, value)
        if isinstance(source, Variable) and not usual:
            self._feed(source, {step: value})

    def _keep(self, variable: Variable, after: int, until: int, value: Event) -> None:
        for step in range(after + 1, until + 1):
            self._hold(variable, step, value)

    def _write(
        self, variable: Variable, step: int, source: Variable | Hashable, value: Event
    ) -> None:
        variable.writes[step] = (source, value)
        if isinstance(source, Variable) and self._kinds[step] is not None:
            variable.copies.setdefault(self._kinds[step], source)
        if source is not None and source not in variable.sources:
            variable.sources.add(source)
            self._fed_by[source].append(variable)
