"""The buffers as the compiler sees them while it writes commands: what is sure, and what is likely.

A set of commands is an int with a bit for each. What is *known* at a command is the set that is
sure to have fired when it fires: its senders, the previous command of every entry issued to so far,
and what was known at those. Times are estimates, and only choose among entries that are all safe.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from dfc.backends.lpsp.codegen.dag import NoRoomError
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import WORD_BITS, Command, Destination, Unit


@dataclass(eq=False, slots=True)
class Entry:
    unit: Unit
    tag: int
    held: bool = False  # by a command that has not yet had all its senders issued
    # Of the last command before that one:
    bit: int = 0
    known: int = 0
    fired: int = 0

    def is_free_given(self, known: int) -> bool:
        return not self.bit or bool(known & self.bit)


@dataclass(eq=False, slots=True)
class Job:
    """A command in the making."""

    bit: int
    size: int = WORD_BITS
    immediate: int | None = None
    layer: str = ""
    line: int = 0
    entry: Entry | None = None
    destinations: list[Destination] = field(default_factory=list)
    senders: list["Job"] = field(default_factory=list)
    is_copy: bool = False
    issued: bool = False
    known: int = 0
    time: int = 0  # when it can fire, and once it is complete, when its result is there

    @property
    def seat(self) -> Entry:
        assert self.entry
        return self.entry

    def send(self, user: "Job", slot: int) -> None:
        self.destinations.append(Destination(user.seat.unit, user.seat.tag, slot))
        user.senders.append(self)


class Buffers:
    def __init__(self, machine: Machine, write_tags: int) -> None:
        tags = dict.fromkeys(Unit, machine.entries) | {Unit.WRITEREG: write_tags}
        self.entries = {unit: [Entry(unit, tag) for tag in range(tags[unit])] for unit in Unit}
        self.held: Counter[Unit] = Counter()
        self.known = 0  # at whatever is issued next
        self.now = 0
        self._machine = machine
        self._issue_period = machine.issue_period_ps
        self._periods = {unit: machine.region_of[unit].period_ps for unit in Unit}
        self._firings: dict[Unit, set[int]] = defaultdict(set)
        self._issued: list[Job] = []

    def spare(self, unit: Unit) -> int:
        """How many more entries may be held ahead of their turn. One is kept for the command
        whose turn it is, and one more for a read that it may need."""
        return len(self.entries[unit]) - self.held[unit] - 1 - (unit is Unit.READREG)

    def pick(self, unit: Unit, known: int | None = None) -> Entry | None:
        """An entry that is not held and, if `known` is given, is sure to be empty."""
        entries = [entry for entry in self.entries[unit] if not entry.held]
        if known is not None:
            entries = [entry for entry in entries if not entry.bit or known & entry.bit]
        idle = [entry for entry in entries if entry.fired <= self.now]
        if not idle:
            return min(entries, key=_fired, default=None)
        if unit is Unit.WRITEREG:
            # Only the next use of its entry proves a write, so the oldest unproven one goes first.
            return min(idle, key=lambda entry: (entry.is_free_given(self.known), entry.fired))
        # The later the entry's last command, the more this issue proves.
        return max(idle, key=_fired)

    def hold(self, job: Job, entry: Entry | None) -> None:
        if entry is None:
            raise NoRoomError("it needs more entries in a buffer", "buffers.entries")
        job.entry, entry.held = entry, True
        self.held[entry.unit] += 1

    def release(self, job: Job) -> None:
        job.seat.held = False
        self.held[job.seat.unit] -= 1

    def issue(self, job: Job) -> None:
        self.known |= job.seat.known
        period = self._issue_period
        self.now = max(self.now, (job.seat.fired // period + 1) * period * bool(job.seat.bit))
        self.now += period
        job.issued, job.known, job.time = True, self.known, self.now
        self._issued.append(job)

    def complete(self, job: Job) -> None:
        """Call it once the job and all its senders are issued, and the senders complete."""
        machine, entry = self._machine, job.seat
        job.known |= job.bit
        for sender in job.senders:
            job.known |= sender.known
            job.time = max(job.time, arrival_ps(machine, sender.seat.unit, sender.time, entry.unit))
        period, firings = self._periods[entry.unit], self._firings[entry.unit]
        edge, cycles = -(-job.time // period), entry.unit.cycles(job.size)
        while edge in firings:
            edge += 1
        firings.update(range(edge, edge + cycles))
        job.time = (edge + cycles) * period
        entry.bit, entry.known, entry.fired = job.bit, job.known, edge * period
        self.release(job)

    def commands(self) -> Sequence[Command]:
        return [
            Command(
                *(job.seat.unit, job.seat.tag, job.size, tuple(job.destinations), job.immediate),
                layer=job.layer,
                line=job.line,
            )
            for job in self._issued
        ]


def _fired(entry: Entry) -> int:
    return entry.fired


def arrival_ps(machine: Machine, source: Unit, ready: int, target: Unit) -> int:
    """When a result arrives if it has the networks to itself."""
    if machine.crosses(source, target):
        ready += -ready % machine.global_period_ps
    return ready + machine.delivery_ps(source, target)
