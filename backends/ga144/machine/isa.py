"""The F18A's instruction words: up to four ops in 18 bits.

A jump, a call or a branch takes the rest of its word as an address field, so the later its slot,
the shorter its reach.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

WORD_BITS = 18
WORD_MASK = (1 << WORD_BITS) - 1
SLOTS = 4
IO_BIT = 0x100
P9 = 0x200
P_MASK = 0x3FF
ADDRESS_MASK = 0x1FF

_SCRAMBLE = 0x15555
_FIELD_MASKS = (P_MASK, 0xFF, 0x7)
_KEPT_FROM_P = (0, P9, 0x2F8)


class Op(IntEnum):
    RETURN = 0x00
    EXECUTE = 0x01
    JUMP = 0x02
    CALL = 0x03
    UNEXT = 0x04
    NEXT = 0x05
    IF = 0x06
    MINUS_IF = 0x07
    FETCH_P = 0x08
    FETCH_PLUS = 0x09
    FETCH_B = 0x0A
    FETCH = 0x0B
    STORE_P = 0x0C
    STORE_PLUS = 0x0D
    STORE_B = 0x0E
    STORE = 0x0F
    MULTIPLY_STEP = 0x10
    DOUBLE = 0x11
    HALVE = 0x12
    INVERT = 0x13
    ADD = 0x14
    AND = 0x15
    XOR = 0x16
    DROP = 0x17
    DUP = 0x18
    FROM_RETURN = 0x19
    OVER = 0x1A
    PUSH_A = 0x1B
    NOP = 0x1C
    TO_RETURN = 0x1D
    SET_B = 0x1E
    SET_A = 0x1F

    @property
    def mnemonic(self) -> str:
        return _MNEMONICS[self]

    @property
    def has_target(self) -> bool:
        return Op.JUMP <= self <= Op.MINUS_IF and self != Op.UNEXT

    @property
    def ends_word(self) -> bool:
        return self <= Op.MINUS_IF and self != Op.UNEXT

    @property
    def fits_last_slot(self) -> bool:
        return self % 4 == 0


_MNEMONICS = (
    *(";", "ex", "jump", "call", "unext", "next", "if", "-if"),
    *("@p", "@+", "@b", "@", "!p", "!+", "!b", "!"),
    *("+*", "2*", "2/", "inv", "+", "and", "xor", "drop"),
    *("dup", "r>", "over", "a", ".", ">r", "b!", "a!"),
)
OPS = {op.mnemonic: op for op in Op}


class Instruction(NamedTuple):
    """The ops of a word that can run, and the address field if the last of them has one."""

    ops: tuple[Op, ...]
    field: int | None = None

    @property
    def literals(self) -> int:
        """How many of the following words this one steps over with `@p` and `!p`."""
        return sum(op in (Op.FETCH_P, Op.STORE_P) for op in self.ops)

    def destination(self, address: int) -> int:
        """Where the transfer goes when this word is fetched from `address`."""
        if self.field is None:
            raise ValueError("the word has no address field")
        p = address
        for _ in range(1 + self.literals):
            p = increment(p)
        return p & _KEPT_FROM_P[len(self.ops) - 1] | self.field


def increment(address: int) -> int:
    """The next value of P or A: a port stays put, and RAM and ROM each wrap."""
    return address if address & IO_BIT else address & ~0x7F | (address + 1) & 0x7F


def encode(ops: Sequence[Op], target: int | None = None) -> int:
    """Pack `ops`, padded with nops. Only as much of `target` is kept as its slot has room for."""
    if len(ops) > SLOTS:
        raise ValueError(f"a word holds {SLOTS} ops, not {len(ops)}")
    if len(ops) == SLOTS and not ops[-1].fits_last_slot:
        raise ValueError(f"`{ops[-1].mnemonic}` does not fit in slot 3")
    for op in ops[:-1]:
        if op.ends_word:
            raise ValueError(f"nothing can follow `{op.mnemonic}` in its word")
    if (target is not None) != (bool(ops) and ops[-1].has_target):
        raise ValueError("jump, call, next, if and -if take a target, and no other op does")

    packed = 0
    for op in (*ops, *[Op.NOP] * (SLOTS - len(ops))):
        packed = packed << 5 | op
    word = packed >> 2 ^ _SCRAMBLE
    if target is None:
        return word
    slot = len(ops) - 1
    below = 13 - 5 * slot
    return word >> below << below | target & _FIELD_MASKS[slot]


def decode(word: int) -> Instruction:
    """Every 18-bit word means something. Slots that can never run are left out."""
    if not 0 <= word <= WORD_MASK:
        raise ValueError(f"{word:#x} is not an 18-bit word")
    packed = (word ^ _SCRAMBLE) << 2
    ops = []
    for slot in range(SLOTS):
        op = Op(packed >> 15 - 5 * slot & 31)
        ops.append(op)
        if op.ends_word:
            return Instruction(tuple(ops), word & _FIELD_MASKS[slot] if op.has_target else None)
    return Instruction(tuple(ops))
