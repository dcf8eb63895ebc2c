"""A time that no order of the block's commands can beat, read from the emitted code alone."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dfc.backends.lpsp.codegen.buffers import arrival_ps
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.isa import Code, Command, Loop, Unit

_LONGEST_PATH = 200_000  # commands followed; a path through fewer than all is still a bound


class Bound(NamedTuple):
    issue_ps: int
    busiest_unit_ps: int
    critical_path_ps: int


def lower_bound(image: Image) -> Bound:
    machine = image.machine
    runs = _runs(image.block, image.subroutines, {})
    busy: Counter[Unit] = Counter()
    for (unit, size), number in runs.items():
        busy[unit] += number * machine.busy_ps(unit, size)
    issue = runs.total() * machine.issue_period_ps
    return Bound(issue, max(busy.values(), default=0), _critical_path(image))


def _runs(
    code: Code, subroutines: Sequence[Code], done: dict[int, Counter[tuple[Unit, int]]]
) -> Counter[tuple[Unit, int]]:
    runs: Counter[tuple[Unit, int]] = Counter()
    for item in code:
        if isinstance(item, Command):
            runs[item.unit, item.size] += 1
        elif isinstance(item, Loop):
            runs.update({k: n * item.count for k, n in _runs(item.body, subroutines, done).items()})
        else:
            if item.subroutine not in done:
                done[item.subroutine] = _runs(subroutines[item.subroutine], subroutines, done)
            runs.update(done[item.subroutine])
    return runs


def _issued(code: Code, subroutines: Sequence[Code]) -> Iterator[Command]:
    for item in code:
        if isinstance(item, Command):
            yield item
        elif isinstance(item, Loop):
            for _ in range(item.count):
                yield from _issued(item.body, subroutines)
        else:
            yield from _issued(subroutines[item.subroutine], subroutines)


def _critical_path(image: Image) -> int:
    """The last firing if every command were there from the start, and had its FU and the networks
    to itself. Results still wait for the edges of the clocks."""
    machine = image.machine
    commands = list(islice(_issued(image.block, image.subroutines), _LONGEST_PATH))
    takers: dict[tuple[Unit, int, int], deque[int]] = defaultdict(deque)
    for index, command in enumerate(commands):
        for slot in range(command.slots):
            takers[command.unit, command.tag, slot].append(index)
    users = [
        [takers[d].popleft() for d in command.destinations if takers[d]] for command in commands
    ]
    waiting = [command.slots for command in commands]
    times = [0] * len(commands)
    ready = [index for index, slots in enumerate(waiting) if not slots]
    for index in ready:
        unit, size = commands[index].unit, commands[index].size
        times[index] += -times[index] % machine.region_of[unit].period_ps
        result = times[index] + machine.busy_ps(unit, size)
        for user in users[index]:
            times[user] = max(times[user], arrival_ps(machine, unit, result, commands[user].unit))
            waiting[user] -= 1
            if not waiting[user]:
                ready.append(user)
    return max(times, default=0)
