"""A routine lowered for the F18A: what the search places, orders and joins up with stack code."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from dfc.backends.ga144.machine.isa import Op
from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.loop_tree import LoopTree, runs


class Pseudo(IntEnum):
    """What a snippet may hold besides opcodes. `native/search/problem.hpp` has the same list."""

    ALIGN = 0x20
    UNTIMED = 0x21
    ADD_BASE = 0x22
    READ_TABLE = 0x23
    WRITE_TABLE = 0x24
    BANK_PORT = 0x25
    READ_BANK = 0x26
    WRITE_BANK = 0x27


Code = tuple[tuple[int, int], ...]
"""Opcodes and pseudo-instructions, each with its argument."""


@dataclass(frozen=True, slots=True)
class Table:
    """Words in the RAM of each node that uses them, or in `banks` nodes beside it."""

    words: tuple[int, ...]
    banks: int = 0
    memory: tuple[int, ...] | None = None  # which one, if it is written; it then has one server
    swept: bool = False  # its bank's A starts at 0, and only stores move it, each to the next word

    def __hash__(self) -> int:
        # Tables are looked up all the time, and a few of their words tell nearly all apart.
        return hash((self.words[:6], len(self.words), self.memory))


class Snippet(NamedTuple):
    """Code that takes its inputs from the stack and leaves its outputs there, last on top."""

    code: Code
    inputs: int
    outputs: int = 1
    commutes: bool = False
    extra_cells: int = 1  # of the data stack, over its inputs
    return_cells: int = 0
    table: Table | None = None


class Role(IntEnum):
    COMPUTE = 0
    READ = 1
    WRITE = 2
    INPUT = 3
    OUTPUT = 4


class Field(NamedTuple):
    """Bits of an input or of the result: for each run of the block, a name and the lowest bit."""

    places: tuple[tuple[str, int], ...]
    width: int


Limb = tuple[int, int]
"""A variable, and which of its limbs."""


@dataclass(eq=False, slots=True)
class Atom:
    """The smallest thing that has a node. Values are 18-bit words, each made by one atom."""

    role: Role
    subject: Snippet | Limb | Field
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    layer: str
    span: Span
    block: int = 0

    @property
    def table(self) -> Table | None:
        return self.subject.table if isinstance(self.subject, Snippet) else None

    @property
    def home(self) -> object:
        """What ties it to the same node as some others, if anything does."""
        if self.role in (Role.READ, Role.WRITE):
            return self.subject
        return self.table if self.table and self.table.memory else None


@dataclass(frozen=True, slots=True)
class AtomProgram:
    """Atoms are in dependency order, block by block. Blocks count from 1."""

    signature: Signature
    atoms: tuple[Atom, ...]
    session: LoopTree[int]
    block: LoopTree[int]
    runs: Counter[int] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "runs", runs(self.session + self.block))


def _spell(op: int, argument: int) -> str:
    if op == Op.FETCH_P:
        return f"#{argument:#x}"
    return Pseudo(op).name.lower() if op >= Pseudo.ALIGN else Op(op).mnemonic


def atom_text(atom: Atom) -> str:
    if isinstance(atom.subject, Snippet):
        what = " ".join(_spell(*instruction) for instruction in atom.subject.code)
    elif isinstance(atom.subject, Field):
        what = f"{atom.role.name.lower()} {atom.subject.width} bits"
    else:
        what = f"{atom.role.name.lower()} v{atom.subject[0]}.{atom.subject[1]}"
    inputs, outputs = (" ".join(f"%{v}" for v in values) for values in (atom.inputs, atom.outputs))
    return f"{inputs} [{what}] {outputs}  # {atom.layer}".lstrip()


def program_text(program: AtomProgram) -> str:
    lines = []
    for block, atoms in groupby(program.atoms, lambda atom: atom.block):
        lines.append(f"block {block}, run {program.runs[block]} times:")
        lines += [f"  {atom_text(atom)}" for atom in atoms]
    return "\n".join(lines)
