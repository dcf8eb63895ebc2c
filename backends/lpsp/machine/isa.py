"""The move-commands, and the loops and calls that region 1 runs around them.

There is one function unit (FU) for each of the 23 commands. A command waits in the buffer entry
of its FU that its tag names, until the entry's operand slots that it needs are full. It then
fires, which empties those slots and frees the entry, and its result goes to at most two slots.

A value is an unsigned number of up to 32 bits. With n for the command's size, every operand is
first cut to its low n bits, and so is the result, except where this table says otherwise:

| Command   | Operands           | Sizes  | Result                                                 |
| ADD SUB   | a, b               | any    | wraps; there is no carry flag                          |
| MUL       | a, b               | 4 8 16 | the whole product, 2n bits                             |
| ADDMOD    | a, b, m            | any    | (a + b) mod m, the sum not wrapping; m = 0 means 2^n   |
| GFMUL     | a, b               | any    | a * b modulo x^n + (the polynomial register's n bits)  |
| MULINV    | a                  | any    | the inverse modulo the same, or 0 if none; n cycles    |
| WRITEPOLY | p                  | any    | p, which also goes to the polynomial register          |
| XOR2 OR   | a, b               | any    |                                                        |
| XOR3      | a, b, c            | any    |                                                        |
| NAND      | a, b               | any    |                                                        |
| ROL ROR   | a, amount          | any    | a rotated within n bits, by amount mod n               |
| SHL SHR   | a, amount          | any    | 0 if amount >= n                                       |
| EXTRACT   | word, part         | 4 8 16 | n bits from bit part * n up, 0 past bit 31; no operand |
|           |                    |        | is cut                                                 |
| COMBINE   | high, low          | 4 8 16 | high * 2^n + low, 2n bits                              |
| MUX       | a, b, c            | any    | a if c is 0, else b                                    |
| REPLICATE | a                  | any    | a                                                      |
| PUSHIMM   | none               | any    | its immediate, which may have 32 bits                  |
| READREG   | address            | any    | that word of the block memory; the address is not cut  |
| WRITEREG  | value, address     | any    | value, which also replaces all 32 bits of that word    |
| READSBOX  | address            | 4 8    | that entry of the S-box store; the address is not cut  |

An address past the end of its memory is a fault. On any command but PUSHIMM, an immediate has 5
bits and stands in for the last operand, whose slot the command then leaves alone.

The machine's description is silent on ADDMOD with an operand of m or more, on shifts by n or
more, and on MULINV modulo a reducible polynomial. Portable code does not depend on them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

SIZES = (4, 8, 16, 32)
IMMEDIATE_BITS = 5
WORD_BITS = 32
SBOX_BITS = 8
MAX_DESTINATIONS = 2
MAX_COUNT = 2**32 - 1


class Unit(IntEnum):
    """A command, and the FU that runs it. The number is its code in the binary encoding."""

    ADD = 0
    SUB = 1
    MUL = 2
    ADDMOD = 3
    MULINV = 4
    GFMUL = 5
    WRITEPOLY = 6
    XOR2 = 7
    XOR3 = 8
    NAND = 9
    OR = 10
    ROR = 11
    ROL = 12
    SHR = 13
    SHL = 14
    EXTRACT = 15
    COMBINE = 16
    MUX = 17
    REPLICATE = 18
    PUSHIMM = 19
    READREG = 20
    WRITEREG = 21
    READSBOX = 22

    @property
    def operands(self) -> int:
        """How many it has, counting one that an immediate stands in for."""
        return _OPERANDS.get(self, 2)

    @property
    def sizes(self) -> tuple[int, ...]:
        return _SIZES.get(self, SIZES)

    def cycles(self, size: int) -> int:
        """Of its own region, from firing to the result."""
        return size if self is Unit.MULINV else 1


_OPERANDS = {
    Unit.PUSHIMM: 0,
    **dict.fromkeys((Unit.MULINV, Unit.WRITEPOLY, Unit.REPLICATE, Unit.READREG, Unit.READSBOX), 1),
    **dict.fromkeys((Unit.ADDMOD, Unit.XOR3, Unit.MUX), 3),
}
_SIZES = {
    **dict.fromkeys((Unit.MUL, Unit.EXTRACT, Unit.COMBINE), (4, 8, 16)),
    Unit.READSBOX: (4, 8),
}


class Destination(NamedTuple):
    """An operand slot, counted from 0, of a buffer entry.

    A slot serves its senders and its takers in issue order: the k-th command that names it as a
    destination feeds the k-th command that needs it.
    """

    unit: Unit
    tag: int
    slot: int

    def __str__(self) -> str:
        return f"{self.unit.name}.{self.tag}.{'abc'[self.slot]}"


@dataclass(frozen=True, slots=True)
class Command:
    """A move-command. With no destination its result is dropped."""

    unit: Unit
    tag: int
    size: int = WORD_BITS
    destinations: tuple[Destination, ...] = ()
    immediate: int | None = None
    # For people, and not encoded: the layer and the source line (0 if none) that it comes from.
    layer: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    @property
    def slots(self) -> int:
        """It waits for the slots from 0 up to this one, which is excluded."""
        return max(self.unit.operands - (self.immediate is not None), 0)


@dataclass(frozen=True, slots=True)
class Loop:
    """Issues `body`, which is not empty, `count` times: from 1 to `MAX_COUNT`."""

    count: int
    body: "Code"


@dataclass(frozen=True, slots=True)
class Call:
    """Issues the subroutine with this index, which is not empty. No call may be recursive."""

    subroutine: int


Code = tuple[Command | Loop | Call, ...]
"""Loops and calls take no time. Together they nest at most `Machine.nesting` deep."""


def commands_in(code: Code) -> Iterator[Command]:
    """Each command once, as it is stored. Calls are not followed."""
    for item in code:
        if isinstance(item, Command):
            yield item
        elif isinstance(item, Loop):
            yield from commands_in(item.body)


def stored_words(code: Code) -> int:
    """A command or a call takes one word of the store. A loop takes two, its head and its end,
    and every program and subroutine takes one more, to return."""
    return 1 + sum(1 + stored_words(item.body) if isinstance(item, Loop) else 1 for item in code)


def issued_commands(code: Code, subroutines: Sequence[Code]) -> int:
    """How many commands one run issues."""
    lengths: dict[int, int] = {}

    def length(items: Code) -> int:
        total = 0
        for item in items:
            if isinstance(item, Command):
                total += 1
            elif isinstance(item, Loop):
                total += item.count * length(item.body)
            else:
                if item.subroutine not in lengths:
                    lengths[item.subroutine] = length(subroutines[item.subroutine])
                total += lengths[item.subroutine]
        return total

    return length(code)
