"""The code that stays in a row's cells.

Cell j holds bits 16j to 16j + 15 of every register. Past the last comes a guard cell, which
catches carries and signs and is otherwise zero. B points to the cell below. Each cell reads a
*message* from there, an argument and an instruction word, passes both on, and runs the instruction
with the argument in R and A pointing to the cell above. So operations travel up the row as waves.

In the guard, A points to a word that holds a copy of T: writes vanish and reads give its own limb.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum, auto

from dfc.backends.ga144.machine.chip import RAM_WORDS, RETURN_DEPTH, STACK_DEPTH
from dfc.backends.ga144.machine.image import Node
from dfc.backends.ga144.machine.isa import P9
from dfc.backends.ga144.systolic.pack import pack

LIMB_BITS = 16
LIMB_MASK = (1 << LIMB_BITS) - 1

# T + S * A: the high limb is left in T, and the low one in A, two bits up.
_STEPS = "| +* . +* unext"
MULTIPLY = f"#7 >r {_STEPS}"
LOW_LIMB = "a 2/ 2/ #0xffff and"


class Place(Enum):
    FIRST = auto()
    MIDDLE = auto()
    GUARD = auto()


def limbs_of(bits: int) -> int:
    return max(1, -(-bits // LIMB_BITS))


def _idle(place: Place) -> str:
    """Instructions reach the first cell inverted, so that the stores can tell them from calls."""
    read = {
        Place.FIRST: "@b dup ! >r @b inv dup ! |",
        Place.MIDDLE: "@b dup ! >r @b dup | !",
        Place.GUARD: "dup ! @b >r | @b",
    }[place]
    return f"#above a! {read} !p jump slot  slot: ,0 | jump idle"


def _ripple(place: Place) -> str:
    """( x y -- x + y ). The cell below sends its whole sum, whose bit 16 is the carry."""
    return "carry sum  sum: @b 2* dup + drop + dup ! #0xffff and plain idle"


def _montgomery(place: Place) -> str:
    """( a h m k low mask b -- the same ). R + 1 times, adds a * digit + m * q and drops a limb.

    The sum is kept as h + k + the masked `low` of the cell above, so that no carry has to travel.
    The digits of b move down to the head, which sends each back, and then its q.
    """
    if place is Place.GUARD:
        return "digit: dup !b dup !b @b @b drop drop next digit jump idle"
    # The first cell's low limb is zero. In its place the head gets k, and then the sum's rest.
    tell, low = ("dup !b", "dup dup") if place is Place.FIRST else ("", "a 2/ 2/ #0xffff")
    return f"""
        digit: !b and !b #above a! @ >r >r >r @ + {tell}
        @b dup ! #7 >r a! {_STEPS}  r> {LOW_LIMB} r> +
        #above a! @b dup #7 >r ! a! {_STEPS}  {low} r> next digit  jump idle
    """


def _field(place: Place) -> str:
    """( b p a -- a * b modulo p ), by Horner's rule over the top R + 1 limbs of b.

    All three are aligned with the top of the row. For each bit the guard sends down two masks:
    whether the doubled sum overflowed, and the bit of b.
    """
    if place is Place.GUARD:
        mask = "dup + dup inv + inv !b"
        return f"""
            carry limb  limb: @b 2* 2* #15 >r
            bit: @b {mask} dup {mask} 2* next bit  next limb  dup xor plain idle
        """
    first = place is Place.FIRST
    rise = "dup ! dup xor >r" if first else "@b >r !"
    double, pass_on = ("2*", "") if first else ("@b dup + drop dup +", "dup !b")
    return f"""
        #factor a! ! #poly a! ! #above a! dup dup xor over  carry limb
        limb: {rise} #15 >r
        bit: dup 2* 2* ! {double} @ {pass_on} #poly= and xor @ {pass_on} #factor= and xor next bit
        r> next limb  drop #0xffff and plain idle
    """


_ROUTINES: Mapping[str, Callable[[Place], str]] = {
    "idle": _idle,
    "ripple": _ripple,
    "montgomery": _montgomery,
    "field": _field,
}


class Cells:
    """The memory map that all cells of a row share: the routines in use, then the registers."""

    def __init__(self, routines: Collection[str]) -> None:
        self.entries: dict[str, int] = {}
        end = self._scratch = 0
        for name, routine in _ROUTINES.items():
            if name == "idle" or name in routines:
                self.entries[name] = end
                symbols = {**self.entries, "above": 0}
                sizes = {place: len(pack(routine(place), end, symbols).words) for place in Place}
                self._scratch = end + sizes[Place.GUARD]
                end += max(sizes.values())
        self.registers = range(max(end, self._scratch + 1), RAM_WORDS)

    def node(self, index: int, below: int, above: int | None, contents: Sequence[int]) -> Node:
        """A cell between two ports. `contents` are the registers' first values, whole."""
        place = Place.GUARD if above is None else Place.MIDDLE if index else Place.FIRST
        symbols = {**self.entries, "above": self._scratch if above is None else above}
        ram = [0] * self.registers.start
        ram += [value >> LIMB_BITS * index & LIMB_MASK for value in contents]
        code = set()
        # The carry is undefined at power-up. The code that clears it borrows two registers.
        pieces = [(at, _ROUTINES[name](place)) for name, at in self.entries.items()]
        for at, text in (*pieces, (self.registers.start, "+ plain idle")):
            words = pack(text, at, symbols).words
            ram[at : at + len(words)] = words
            code |= set(range(at, at + len(words)))
        return Node(
            tuple(ram),
            p=P9 | self.registers.start,
            b=below,
            stack=(0,) * STACK_DEPTH,
            rstack=(0,) * RETURN_DEPTH,
            data=frozenset(range(len(ram))) - code,
        )
