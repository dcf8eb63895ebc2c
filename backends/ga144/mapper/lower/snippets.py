"""The F18A sequences that operations on limbs are made of."""

from collections.abc import Sequence
from functools import cache

from dfc.backends.ga144.machine.chip import RAM_WORDS
from dfc.backends.ga144.machine.isa import OPS, WORD_BITS, WORD_MASK, Op, encode
from dfc.backends.ga144.mapper.atoms import Code, Pseudo, Snippet, Table

Piece = str | int | tuple[int, int] | Code
"""Mnemonics, a literal, one instruction with its argument, or finished code."""

_LONGEST_INLINE_MULTIPLY = 5
_SHORTEST_SHIFT_LOOP = 12
_LONGEST_WAY_TO_SIGN = 3  # shifts; a mask is faster than more


def code(*pieces: Piece) -> Code:
    out: list[tuple[int, int]] = []
    for piece in pieces:
        if isinstance(piece, str):
            out += [(OPS[name], 0) for name in piece.split()]
        elif isinstance(piece, int):
            out.append((Op.FETCH_P, piece & WORD_MASK))
        elif piece and isinstance(piece[0], int):
            out.append(piece)
        else:
            out += piece
    return tuple(out)


@cache
def duration(instructions: Code) -> float:
    """Rough nanoseconds, with a little for getting at the operands."""
    time, timed = 5.0, True
    for op, argument in instructions:
        if op == Pseudo.UNTIMED:
            timed = not argument
        elif op == Op.UNEXT:
            time += 7 * argument
        elif op == Op.NEXT:
            time += 36 * argument
        elif timed:
            time += 2.4 if Op.MULTIPLY_STEP <= op < Pseudo.ALIGN else 6
    return time


def _for_bank(text: str) -> int:
    """An instruction word for a bank to execute from its port."""
    return encode([OPS[name] for name in text.split()])


def _loop(turns: int, body: str) -> Code:
    # The nop lets a multiply step start the loop: it needs a cycle after the last change to T.
    settle = "." if body.startswith("+*") else ""
    return code(turns - 1, ">r", settle, (Pseudo.ALIGN, 0), body, (Op.UNEXT, turns - 1))


def _branch(test: Op, untaken: Sequence[Code], taken: Sequence[Code]) -> Code:
    """A branch on data whose two arms take the same time. An arm is a list of words; all but
    its last are full, and the last has one instruction, after which it jumps to the end."""

    def size(arm: Sequence[Code]) -> int:
        return len(arm) + sum(op in (Op.FETCH_P, Pseudo.BANK_PORT) for w in arm for op, _ in w)

    return code(
        (test, size(untaken)),
        *untaken,
        (Op.JUMP, size(taken)),
        (Pseudo.UNTIMED, 1),
        *taken,
        (Op.JUMP, 0),
        (Pseudo.UNTIMED, 0),
    )


COPY = Snippet((), 1, extra_cells=0)
DISCARD = Snippet(code("drop"), 1, 0)
INVERT = Snippet(code("inv"), 1, extra_cells=0)
CHOOSE = Snippet(code("over and >r inv and r> xor"), 3, return_cells=1)
"""( a mask b -- b where the mask is set, else a )"""
BINARY = {
    "xor": Snippet(code("xor"), 2, commutes=True, extra_cells=0),
    "and": Snippet(code("and"), 2, commutes=True, extra_cells=0),
    "+": Snippet(code("+"), 2, commutes=True, extra_cells=0),
    "or": Snippet(code("over inv and xor"), 2, commutes=True),
}


@cache
def literal(number: int) -> Snippet:
    return Snippet(code(number), 0)


@cache
def with_literal(operator: str, number: int) -> Snippet:
    return Snippet(code(number, operator), 1)


@cache
def shift(left: int, compact: bool) -> Snippet:
    """Left, or right with the sign if `left` is negative."""
    step, count = ("2* ", left) if left > 0 else ("2/ ", -left)
    if compact and count >= _SHORTEST_SHIFT_LOOP:
        turns, rest = divmod(count, 3)
        return Snippet(code(step * rest, _loop(turns, step * 3)), 1, return_cells=1)
    return Snippet(code(step * count), 1, extra_cells=0)


@cache
def by_bit(bit: int, if_set: int, if_clear: int) -> Snippet:
    """( x -- junk constant )"""
    arms = [code(if_set)], [code(if_clear)]
    if (places := WORD_BITS - 1 - bit) > _LONGEST_WAY_TO_SIGN:
        return Snippet(code(1 << bit, "and", _branch(Op.IF, *arms)), 1, 2)
    return Snippet(code("2* " * places, _branch(Op.MINUS_IF, *arms)), 1, 2)


@cache
def by_two_bits(top: int, unit: int) -> Snippet:
    """( x -- junk n·unit ), where n is the bit `top` and the one under it. All four ways take the
    same time."""
    test = code("2*", (Op.MINUS_IF, 2))
    first = code("2* " * (WORD_BITS - 1 - top), (Op.MINUS_IF, 5), test, 3 * unit, (Op.JUMP, 7))
    others = code(2 * unit, (Op.JUMP, 5), test, unit, (Op.JUMP, 2), 0, (Op.JUMP, 0))
    return Snippet(code(first, (Pseudo.UNTIMED, 1), others, (Pseudo.UNTIMED, 0)), 1, 2)


@cache
def multiply(steps: int, with_addend: bool) -> Snippet:
    """( a [c] b -- junk high low ) for a·b + c over the low `steps` bits of b. The low part of
    the product arrives in the top `steps` bits of its word."""
    start = "a!" if with_addend else "a! dup dup xor"
    if steps <= _LONGEST_INLINE_MULTIPLY:
        run = code("+* " * steps)
    else:
        run = code("+* " * (steps % 2), _loop(steps // 2, "+* +*"))
    return Snippet(code(start, run, "a"), 2 + with_addend, 3, return_cells=1)


@cache
def carry(steps: int) -> Snippet:
    """( g p q -- junk junk c ) for `Kind.CARRY`."""
    step = "2* over over and >r a and >r over r> xor r> xor"
    loop = code(steps - 1, ">r", (Pseudo.ALIGN, 0), step, (Op.NEXT, steps - 1))
    return Snippet(code(">r a! r> over", loop), 3, 3, extra_cells=2, return_cells=3)


_POINT = code((Pseudo.ADD_BASE, 0), "a!")
_SEND = (Pseudo.WRITE_BANK, 0)
_RECEIVE = (Pseudo.READ_BANK, 0)


def read(table: Table) -> Snippet:
    """( index -- word )"""
    if table.banks == 0:
        return Snippet(code(_POINT, "@"), 1, table=table)
    if table.banks == 1:
        fetch = _for_bank("@p b! @b !p" if table.swept else "@p a! @ !p")
        return Snippet(code(fetch, _SEND, _SEND, _RECEIVE), 1, extra_cells=2, table=table)
    return Snippet(code(_ask_bank(RAM_WORDS), "! @"), 1, extra_cells=2, table=table)


def _ask_bank(bit: int) -> Code:
    """Point A at one of two banks by a bit of the index, clear that bit, and ask for a word."""
    ports = _branch(Op.IF, [code((Pseudo.BANK_PORT, 1))], [code((Pseudo.BANK_PORT, 0))])
    return code("dup", bit, "and", ports, "a! xor", _for_bank("@p a! @ !p"), "!")


def read_half(table: Table, width: int) -> Snippet:
    """( index -- entry ) from two banks with two entries in each word. Bit 7 of the index picks
    the bank, and bit 6, which addresses ignore, picks the half."""

    def arm(step: str) -> list[Code]:
        steps = ["drop", "@", *[step] * width]
        steps += ["."] * ((1 - len(steps)) % 3)
        return [
            code(*steps[i : i + 3], "." * (i + 3 < len(steps))) for i in range(0, len(steps), 3)
        ]

    halves = code(_branch(Op.IF, arm("2/"), arm(".")), (1 << width) - 1, "and")
    if width <= 8:
        # Only the low half needs a mask, and has the time for it. These arms happen to take
        # equally long, if both leave the entry one place up.
        high = code("drop @ 2/ .", "2/ 2/ 2/ . " * 2, (Op.JUMP, 4))
        low = code("drop @ 2*", 0xFF << 1, "and . . . .", (Op.JUMP, 0))
        halves = code((Op.IF, 4), high, (Pseudo.UNTIMED, 1), low, (Pseudo.UNTIMED, 0), "2/")
    body = code(_ask_bank(2 * RAM_WORDS), "dup !", RAM_WORDS, "and", halves)
    return Snippet(body, 1, extra_cells=2, table=table)


def reduce(table: Table, width: int) -> Snippet:
    """( x -- x ^ table[x >> width] )"""
    return Snippet(code("dup", "2/ " * width, _POINT, "@ xor"), 1, 1, False, 2, table=table)


def write(table: Table) -> Snippet:
    """( word index -- )"""
    if table.banks == 0:
        return Snippet(code(_POINT, "!"), 2, 0, table=table)
    body = code(_for_bank("@p a!"), _SEND, _SEND, _for_bank("@p !"), _SEND, _SEND)
    return Snippet(body, 2, 0, extra_cells=2, table=table)


def write_next(table: Table) -> Snippet:
    """( word -- ) to a swept memory."""
    return Snippet(code(_for_bank("@p !+"), _SEND, _SEND), 1, 0, extra_cells=2, table=table)


def access_at(table: Table, address: int, writes: bool, follows: bool) -> Snippet:
    """( word -- ) or ( -- word ) at a fixed address. If that `follows` the address of the last
    access, a bank is already there, and runs of these become the same code."""
    body: Code
    if table.banks == 0:
        body = code((Pseudo.WRITE_TABLE if writes else Pseudo.READ_TABLE, address))
    elif writes:
        seek = () if follows else code(_for_bank("@p a!"), _SEND, address, _SEND)
        body = code(seek, _for_bank("@p !+"), _SEND, _SEND)
    elif follows:
        body = code(_for_bank("@+ !p"), _SEND, _RECEIVE)
    else:
        body = code(_for_bank("@p a! @+ !p"), _SEND, address, _SEND, _RECEIVE)
    return Snippet(body, int(writes), int(not writes), extra_cells=2, table=table)
