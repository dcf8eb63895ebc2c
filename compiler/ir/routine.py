"""A rolled program: straight-line blocks, and the fixed sequence in which they run.

There is no control flow to analyse. A loop is a block that the sequence repeats, a condition is a
block that it sometimes leaves out, and a shared subroutine is one that it names in several places.
Values pass between blocks in variables and memories, which all start as zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Kind, Signature
from dfc.compiler.ir.loop_tree import LoopTree, find_loops, tree_text


class Access(Enum):
    """What a block can do besides compute."""

    READ = auto()  # attr: the variable, as it was when the block began
    WRITE = auto()  # args: the value; attr: the variable
    LOAD = auto()  # args: the address; attr: the memory
    STORE = auto()  # args: the address, the value; attr: the memory
    RECEIVE = auto()  # attr: for each run of the block, (index of the input, index of its word)
    SEND = auto()  # args: the value; attr: for each run, the index of a word of the result


Attr = int | tuple[int, ...] | tuple[tuple[int, int], ...] | None


class Instruction(NamedTuple):
    """Like the graph's `Op`, but a constant is in `attr`, a table may be shorter than its index
    can reach, and a SLICE's offset may be any word."""

    kind: Kind | Access
    width: int
    args: tuple[int, ...]  # earlier instructions of the same block
    attr: Attr
    layer: str
    span: Span


@dataclass(frozen=True, slots=True)
class Routine:
    signature: Signature
    blocks: tuple[tuple[Instruction, ...], ...]
    # The blocks, by number, in the order in which they run. Of a flat graph, these have no loops.
    session: LoopTree[int]
    block: LoopTree[int]
    memories: tuple[int, ...]  # how many words each has
    masked: bool = False  # as the graph was


def routine_text(routine: Routine) -> str:
    lines = []
    for number, block in enumerate(routine.blocks):
        lines.append(f"block {number}:")
        for index, (kind, width, args, attr, layer, _) in enumerate(block):
            detail = f"[{len(attr)} entries]" if isinstance(attr, tuple) else attr
            words = [*(f"%{arg}" for arg in args), *([] if attr is None else [str(detail)])]
            lines.append(f"  %{index} = {kind.name.lower()} u{width} {' '.join(words)}  # {layer}")
    for name, sequence in (("session", routine.session), ("block", routine.block)):
        lines.append(f"{name}: {tree_text(find_loops(sequence))}")
    return "\n".join(lines)


def without_dead_code(block: Sequence[Instruction]) -> tuple[Instruction, ...]:
    live = [not isinstance(instruction.kind, Kind) for instruction in block]
    for index in reversed(range(len(block))):
        for arg in block[index].args if live[index] else ():
            live[arg] = True
    new = {old: number for number, old in enumerate(i for i, alive in enumerate(live) if alive)}
    return tuple(
        block[old]._replace(args=tuple(new[arg] for arg in block[old].args)) for old in new
    )
