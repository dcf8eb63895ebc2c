"""Follows commands in issue order, and judges each by the rules at the top of check.py.

A command is taken to fire as soon as it and its senders are issued. From then on it is *open*,
until an issue proves that it has fired, after which it precedes everything. An entry has at most
one open command, so the open commands that precede another are a set of entries: one bit each.
"""

import heapq
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from dfc.backends.lpsp.machine.contents import Contents
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import Command, Destination, Unit
from dfc.backends.lpsp.machine.ranges import Range, anything, exactly, may_meet
from dfc.backends.lpsp.machine.store import Word, mention

_CONFLICTS = {
    Unit.READREG: (Unit.WRITEREG,),
    Unit.WRITEREG: (Unit.READREG, Unit.WRITEREG),
    Unit.GFMUL: (Unit.WRITEPOLY,),
    Unit.MULINV: (Unit.WRITEPOLY,),
    Unit.WRITEPOLY: (Unit.GFMUL, Unit.MULINV, Unit.WRITEPOLY),
}


class BrokenRuleError(Exception):
    pass


class UnprovenAddressError(BrokenRuleError):
    """Two accesses are unordered, and knowing more of their addresses might clear them."""


@dataclass(slots=True, eq=False)
class _Issued:
    address: int
    command: Command
    age: int
    bit: int  # its entry's; 0 once it is proven to have fired
    past: int = 0  # the open commands that precede it


@dataclass(slots=True)
class _Slot:
    promised: list[_Issued] = field(default_factory=list)  # senders that have yet to fire
    full: bool = False
    sender: _Issued | None = None  # the last of each
    taker: _Issued | None = None


class _Wait(NamedTuple):
    """`sender` may block its FU until `taker` has emptied `slot`."""

    sender: _Issued
    taker: _Issued
    slot: Destination


class Snapshot(NamedTuple):
    """The buffers at one point of a program."""

    waiting: dict[int, _Issued]
    opened: dict[int, _Issued]
    slots: dict[Destination, _Slot]
    waits: list[_Wait]

    def copy(self) -> "Snapshot":
        twin = cache(lambda issued: issued and replace(issued))
        return Snapshot(
            {bit: twin(issued) for bit, issued in self.waiting.items()},
            {bit: twin(issued) for bit, issued in self.opened.items()},
            {
                place: _Slot(list(map(twin, s.promised)), s.full, twin(s.sender), twin(s.taker))
                for place, s in self.slots.items()
            },
            [_Wait(twin(wait.sender), twin(wait.taker), wait.slot) for wait in self.waits],
        )


class Precedence:
    """Every method raises `BrokenRuleError` for the first rule that it finds broken."""

    def __init__(self, machine: Machine, words: Sequence[Word], contents: Contents) -> None:
        self._machine = machine
        self._words = words
        self._contents = contents
        self._entries = [(1 << machine.entries) - 1 << unit * machine.entries for unit in Unit]
        self._waiting: dict[int, _Issued] = {}  # by bit, oldest first
        self._open: dict[int, _Issued] = {}
        self._open_bits = 0
        self._slots: dict[Destination, _Slot] = {}
        self._waits: list[_Wait] = []
        self.issued = 0

    def issue(self, address: int, command: Command) -> None:
        bit = self._bit(command.unit, command.tag)
        if bit in self._waiting:
            raise BrokenRuleError(
                f"deadlock: {mention(self._words, address)} is never issued, since its entry is "
                f"never free; {self._starvation(self._waiting[bit])}"
            )
        if bit in self._open:
            self._close(self._open[bit].past | bit)
        issued = self._waiting[bit] = _Issued(address, command, self.issued, bit)
        self.issued += 1
        for to in command.destinations:
            self._slot(to).promised.append(issued)
        ready = [(issued.age, bit)]
        while ready:
            next_up = self._waiting.get(heapq.heappop(ready)[1])
            if next_up and next(self._empty_slots(next_up), None) is None:
                self._fire(next_up)
                for to in next_up.command.destinations:
                    if taker := self._waiting.get(self._bit(to.unit, to.tag)):
                        heapq.heappush(ready, (taker.age, taker.bit))

    def finish(self) -> None:
        for issued in self._waiting.values():
            raise BrokenRuleError(f"deadlock: {self._starvation(issued)}")
        for place, slot in self._slots.items():
            if slot.full and slot.sender:
                raise BrokenRuleError(
                    f"buffer overrun: nothing takes what {self._name(slot.sender)} sends to {place}"
                )

    def shape(self) -> Hashable:
        """All that decides how later commands are judged, but for `Contents`."""

        def key(issued: _Issued | None) -> Hashable:
            return issued and (issued.address, issued.bit)

        self._forget_idle_slots()
        return (
            tuple(map(key, self._waiting.values())),
            frozenset((key(issued), issued.past) for issued in self._open.values()),
            frozenset(
                (
                    place,
                    tuple(map(key, slot.promised)),
                    slot.full,
                    key(slot.sender),
                    key(slot.taker),
                )
                for place, slot in self._slots.items()
            ),
            frozenset((key(w.sender), key(w.taker), w.slot) for w in self._waits if w.taker.bit),
        )

    def snapshot(self) -> Snapshot:
        self._forget_idle_slots()
        return Snapshot(self._waiting, self._open, self._slots, self._waits).copy()

    def restore(self, snapshot: Snapshot) -> None:
        self._waiting, self._open, self._slots, self._waits = snapshot.copy()
        self._open_bits = sum(self._open)

    def _forget_idle_slots(self) -> None:
        self._slots = {
            place: slot
            for place, slot in self._slots.items()
            if slot.promised or slot.full or (slot.taker and slot.taker.bit)
        }

    def _bit(self, unit: Unit, tag: int) -> int:
        return 1 << unit * self._machine.entries + tag

    def _slot(self, place: Destination) -> _Slot:
        return self._slots.get(place) or self._slots.setdefault(place, _Slot())

    def _name(self, issued: _Issued) -> str:
        return mention(self._words, issued.address)

    def _empty_slots(self, issued: _Issued) -> Iterator[Destination]:
        return (place for place in _places(issued.command) if not self._slot(place).full)

    def _close(self, proven: int) -> None:
        self._open_bits &= ~proven
        for bit in _bits_of(proven):
            issued = self._open.pop(bit)
            issued.bit = issued.past = 0
            self._contents.known.pop(("address", bit), None)
        for issued in self._open.values():
            if issued.past & proven:
                issued.past &= self._open_bits

    def _fire(self, issued: _Issued) -> None:
        command, known = issued.command, self._contents.known
        operands = []
        for place in _places(command):
            slot = self._slots[place]
            assert slot.sender
            issued.past |= slot.sender.past | slot.sender.bit
            slot.full, slot.taker = False, issued
            operands.append(known.pop(place, anything()))
        if command.immediate is not None:
            operands.append(exactly(command.immediate))
        if command.unit in _CONFLICTS or command.unit is Unit.READSBOX:
            self._access(issued, operands)
        result = self._contents.execute(command, operands)
        self._open[issued.bit] = self._waiting.pop(issued.bit)
        self._open_bits |= issued.bit
        for to in command.destinations:
            self._send(issued, to)
            known[to] = result

    def _send(self, sender: _Issued, place: Destination) -> None:
        slot = self._slots[place]
        first, previous, taker = slot.promised.pop(0), slot.sender, slot.taker
        if first is not sender:
            raise self._overtaking(sender, first, place)
        if previous and slot.full:
            raise BrokenRuleError(
                f"buffer overrun: {self._name(sender)} sends to {place} before any command can "
                f"take what {self._name(previous)} sent there"
            )
        if previous and taker and taker.bit & ~(sender.past | sender.bit):
            if previous.command.unit != sender.command.unit or previous.bit & ~sender.past:
                raise self._overtaking(sender, previous, place)
            self._wait(_Wait(sender, taker, place))
        slot.full, slot.sender = True, sender

    def _overtaking(self, later: _Issued, earlier: _Issued, place: Destination) -> BrokenRuleError:
        return BrokenRuleError(
            f"a tag is reused too early: the result of {self._name(later)} may reach {place} "
            f"before that of {self._name(earlier)}"
        )

    def _wait(self, new: _Wait) -> None:
        """Look for a ring of blocked FUs through `new`. Its last member to fire finds any ring."""
        self._waits = [wait for wait in self._waits if wait.taker.bit] + [new]
        trails = [[new]]
        unseen = [w for w in self._waits if w.sender.command.unit != new.sender.command.unit]
        while trails:
            trail = trails.pop()
            if self._needs(trail[-1], new, new):
                raise self._ring(trail)
            for wait in [wait for wait in unseen if self._needs(trail[-1], wait, new)]:
                unseen.remove(wait)
                trails.append([*trail, wait])

    def _needs(self, wait: _Wait, blocker: _Wait, third: _Wait) -> int:
        """The commands that `wait` needs of `blocker`'s FU, if all three can wait at once."""
        fired = 0
        for sender, _, _ in (wait, blocker, third):
            fired |= sender.past | sender.bit
        if fired & (wait.taker.bit | blocker.taker.bit | third.taker.bit):
            return 0
        needed = (wait.taker.past | wait.taker.bit) & ~fired
        return needed & self._entries[blocker.sender.command.unit]

    def _ring(self, trail: list[_Wait]) -> BrokenRuleError:
        lines = ["deadlock is possible:"]
        for wait, blocker in zip(trail, [*trail[1:], trail[0]], strict=True):
            needed = self._open[next(_bits_of(self._needs(wait, blocker, trail[0])))]
            lines.append(
                f"{self._name(wait.sender)} may block its FU until {self._name(wait.taker)} "
                f"empties {wait.slot}, which needs {self._name(needed)} to fire"
            )
        return BrokenRuleError("\n  ".join(lines))

    def _access(self, issued: _Issued, operands: Sequence[Range]) -> None:
        unit, contents = issued.command.unit, self._contents
        addressed = unit in (Unit.READREG, Unit.WRITEREG, Unit.READSBOX)
        address = contents.address(operands) if addressed else exactly(0)
        size = self._machine.sbox_entries if unit is Unit.READSBOX else self._machine.memory_words
        if addressed and not contents.turns and address.low >= size:
            raise BrokenRuleError(f"{self._name(issued)} has an address past the end of its memory")
        rivals = sum(self._entries[rival] for rival in _CONFLICTS.get(unit, ()))
        for bit in _bits_of(rivals & self._open_bits & ~issued.past):
            other = contents.known.get(("address", bit), anything())
            if may_meet(address, other, contents.turns):
                certain = None not in (address.constant, other.constant)
                place = "one word of the block memory" if addressed else "the polynomial register"
                raise (BrokenRuleError if certain else UnprovenAddressError)(
                    f"{self._name(issued)} may overtake {self._name(self._open[bit])}, "
                    f"and they {'both' if certain or not addressed else 'may both'} use {place}"
                )
        if rivals:
            contents.known["address", issued.bit] = address

    def _starvation(self, issued: _Issued) -> str:
        """Follow empty slots back to why `issued` cannot fire."""
        trail = [issued]
        while True:
            place = next(self._empty_slots(trail[-1]))
            names = " needs ".join(map(self._name, trail))
            if not self._slot(place).promised:
                return f"missing operand: {names} needs {place}, to which nothing is sent in time"
            if (sender := self._slot(place).promised[0]) in trail:
                return f"{names} needs {self._name(sender)}, in a circle"
            trail.append(sender)


def _places(command: Command) -> Iterator[Destination]:
    return (Destination(command.unit, command.tag, slot) for slot in range(command.slots))


def _bits_of(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits)
        bits ^= lowest
