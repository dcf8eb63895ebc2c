"""The command store: the code laid out flat, and each of its words as 12 bytes.

| Byte | Holds |
| 0     | the unit's number, or a `Control` |
| 1     | the size in bits |
| 2     | the tag |
| 3     | 1 if there is an immediate |
| 4-7   | two destinations: a bit for "used", 7 bits of unit, 2 of slot and 6 of tag |
| 8-11  | the immediate, a loop's count, or the address that a call goes to |

Numbers are big-endian. The session starts at address 0, and the block and each subroutine follow.
"""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

from dfc.backends.lpsp.machine.isa import Call, Code, Command, Destination, Loop, Unit, stored_words

_WORD = struct.Struct(">BBBBHHI")
WORD_BYTES = _WORD.size
_USED = 1 << 15
MAX_LOOP_DEPTH = 64


class Control(IntEnum):
    LOOP = 0x80
    END = 0x81
    CALL = 0x82
    RETURN = 0x83


class ControlWord(NamedTuple):
    """A word that region 1 runs itself."""

    control: Control
    argument: int = 0


Word = Command | ControlWord


def starts_of(routines: Sequence[Code]) -> list[int]:
    return [0, *accumulate(map(stored_words, routines))][:-1]


def lay_out(routines: Sequence[Code]) -> list[Word]:
    """The words at each address. `routines` is `Image.routines`."""
    subroutines = starts_of(routines)[2:]

    def words(code: Code) -> Iterator[Word]:
        for item in code:
            if isinstance(item, Command):
                yield item
            elif isinstance(item, Call):
                yield ControlWord(Control.CALL, subroutines[item.subroutine])
            else:
                yield ControlWord(Control.LOOP, item.count)
                yield from words(item.body)
                yield ControlWord(Control.END)

    return [word for code in routines for word in (*words(code), ControlWord(Control.RETURN))]


def routines_in(words: Sequence[Word]) -> tuple[Code, ...]:
    """The inverse of `lay_out`. Raises ValueError."""
    starts = [
        address + 1 for address, word in enumerate(words) if word == ControlWord(Control.RETURN)
    ]
    subroutines = {start: index for index, start in enumerate(starts[1:-1])}
    routines: list[Code] = []
    items: list[Command | Loop | Call] = []
    outer: list[tuple[int, list[Command | Loop | Call]]] = []
    for address, word in enumerate(words):
        match word:
            case Command():
                items.append(word)
            case ControlWord(Control.LOOP, count) if len(outer) < MAX_LOOP_DEPTH:
                outer.append((count, items))
                items = []
            case ControlWord(Control.END) if outer:
                body = tuple(items)
                count, items = outer.pop()
                items.append(Loop(count, body))
            case ControlWord(Control.CALL, target) if target in subroutines:
                items.append(Call(subroutines[target]))
            case ControlWord(Control.RETURN) if not outer:
                routines.append(tuple(items))
                items = []
            case _:
                raise ValueError(f"word {address} is a {word.control.name} that is out of place")
    if items or outer or len(routines) < 2:
        raise ValueError("the store is cut short")
    return tuple(routines)


def encode(word: Word) -> bytes:
    if isinstance(word, ControlWord):
        return _WORD.pack(word.control, 0, 0, 0, 0, 0, word.argument)
    targets = [_USED | to.unit << 8 | to.slot << 6 | to.tag for to in word.destinations]
    first, second, *_ = *targets, 0, 0
    immediate = word.immediate is not None
    return _WORD.pack(word.unit, word.size, word.tag, immediate, first, second, word.immediate or 0)


def decode(data: bytes) -> Word:
    """Raises ValueError for bytes that `encode` never gives."""
    if len(data) != WORD_BYTES:
        raise ValueError(f"a word must have {WORD_BYTES} bytes")
    code, size, tag, immediate, first, second, argument = _WORD.unpack(data)
    word: Word
    try:
        if code >= Control.LOOP:
            word = ControlWord(
                Control(code), argument if code in (Control.LOOP, Control.CALL) else 0
            )
        else:
            targets = tuple(
                Destination(Unit(bits >> 8 & 127), bits & 63, bits >> 6 & 3)
                for bits in (first, second)
                if bits & _USED
            )
            word = Command(Unit(code), tag, size, targets, argument if immediate else None)
    except ValueError:
        raise ValueError(f"{data.hex()} names a unit that does not exist") from None
    if encode(word) != data:
        raise ValueError(f"{data.hex()} has bits set that mean nothing")
    return word


def spell(command: Command) -> str:
    """As the listing has it: `ADD.3 u32 #1 -> XOR2.0.a, ADD.3.a`."""
    text = f"{command.unit.name}.{command.tag} u{command.size}"
    if command.immediate is not None:
        text += f" #{command.immediate:#x}" if command.immediate > 31 else f" #{command.immediate}"
    if command.destinations:
        text += f" -> {', '.join(map(str, command.destinations))}"
    return text


def mention(words: Sequence[Word], address: int) -> str:
    """A command as a message names it, with what leads to it in the listing and in the source."""
    command = words[address]
    assert isinstance(command, Command)
    notes = (f"word {address}", command.layer, f"line {command.line}" if command.line else "")
    return f"{command.unit.name}.{command.tag} ({', '.join(filter(None, notes))})"
