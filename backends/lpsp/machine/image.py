"""A program for one LPSP: its commands, what its memories start with, and what the host does.

The memories are preloaded once. For each session the host writes the `once` inputs and runs
`session`. For each block it writes the other inputs, runs `block` and reads the result. A run ends
when every command has fired, and must leave every slot empty. The block memory and the polynomial
register keep their contents from run to run and from session to session; whatever was neither
preloaded nor written is noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import Code
from dfc.plugin import Signature


@dataclass(frozen=True, slots=True)
class Field:
    """A word of the block memory that holds `width` bits, at most 32, of a value's hex form read
    as one number, from `bit` up. See `Port.bit_of`.

    The host computes nothing. It writes a whole word, with zeros above `width`, and writes no bit
    or word twice. A word of the result must have nothing above `width`, and no bit is read twice.
    """

    name: str  # an input's, or "result"
    bit: int
    width: int
    address: int


@dataclass(frozen=True, slots=True)
class Image:
    machine: Machine
    signature: Signature
    session: Code
    block: Code
    subroutines: tuple[Code, ...] = ()
    # Constants of the program, by address: words of 32 bits, and entries of 8.
    memory: Mapping[int, int] = field(default_factory=dict)
    sbox: Mapping[int, int] = field(default_factory=dict)
    inputs: tuple[Field, ...] = ()  # the signature says which are `once`; unused bits need none
    result: tuple[Field, ...] = ()  # bits that none covers are 0
    # No order of the block's commands is faster than this: the largest of their issue time, the
    # busiest FU's time and the critical path. The code generator fills it in; 0 if unknown.
    lower_bound_ns: float = 0.0
    # What the file says under "source". The host needs it to refuse inputs and to mask them, so
    # every form of the image carries it.
    source: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)

    @property
    def routines(self) -> tuple[Code, ...]:
        """All the code, in the order of the store."""
        return (self.session, self.block, *self.subroutines)
