"""Puts a fault of the simulator into words. Values, addresses among them, stay out: they may
depend on the key."""

from collections.abc import Iterator, Sequence

from dfc.backends.lpsp import _simulator
from dfc.backends.lpsp.machine.isa import Command, Destination, Unit
from dfc.backends.lpsp.machine.store import Word, mention

_MAX_LINES = 12


def explain(fault: "_simulator.Fault", words: Sequence[Word]) -> str:
    if fault["kind"] == "address":
        return f"{mention(words, fault['command'])} has an address past the end of its memory"
    if fault["kind"] == "overtook":
        return (
            f"a tag is reused too early: the result of {mention(words, fault['command'])} reached "
            f"{_slot(fault['slot'])} before that of {mention(words, fault['overtaken'])}"
        )
    lines = list(_Standstill(fault, words).lines())
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"and {len(lines) - _MAX_LINES} more"]
    return "\n  ".join(lines)


def _slot(numbers: tuple[int, int, int]) -> Destination:
    return Destination(Unit(numbers[0]), *numbers[1:])


class _Standstill:
    """A run in which nothing more can happen. Causes are told before their effects."""

    def __init__(self, fault: "_simulator.Fault", words: Sequence[Word]) -> None:
        self.words = words
        self.stalled = fault["command"]
        self.waiting = sorted(fault["waiting"])
        self.held = [(sender, _slot(slot)) for sender, slot in fault["held"]]
        self.stored = {_slot(slot): sender for sender, slot in fault["stored"]}
        self.promised = set(map(_slot, fault["promised"]))

    def lines(self) -> Iterator[str]:
        if not self.waiting and not self.held:
            yield "buffer overrun: the run ends with operands that no command takes"
            for slot, sender in self.stored.items():
                yield f"{slot} holds the result of {self._name(sender)}"
            return
        yield "deadlock"
        for sender, slot in self.held:
            yield (
                f"buffer overrun: {self._name(sender)} blocks its FU, since {slot} still holds "
                f"the result of {self._name(self.stored[slot])}"
            )
        effects = []
        for address in self.waiting:
            empty = self._empty_slots(address)
            if unsent := [str(slot) for slot in empty if slot not in self.promised]:
                yield (
                    f"missing operand: {self._name(address)} waits for {' and '.join(unsent)}, "
                    "to which no issued command sends"
                )
            else:
                reason = " and ".join(map(str, empty)) or "its FU"
                effects.append(f"{self._name(address)} waits for {reason}")
        if self.stalled >= 0:
            yield f"{self._name(self.stalled)} cannot be issued, since its entry is not free"
        yield from effects

    def _empty_slots(self, address: int) -> list[Destination]:
        command = self.words[address]
        assert isinstance(command, Command)
        slots = (Destination(command.unit, command.tag, slot) for slot in range(command.slots))
        return [slot for slot in slots if slot not in self.stored]

    def _name(self, address: int) -> str:
        return mention(self.words, address)
