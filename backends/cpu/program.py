"""What becomes C: straight blocks, and the fixed order in which a session and a block run them.

An image stores this and not the C, so that running a stranger's image runs none of their text.
Reading therefore checks every number that could reach past the end of an array.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from dfc.plugin import (
    Access,
    Json,
    Kind,
    LoopTree,
    Repeat,
    Signature,
    find_loops,
    member,
    read_signature,
    runs,
    signature_json,
    tree_text,
)

LIMB = 32

_MOST = 1 << 24  # of any width, offset or size
_MOST_RUNS = 1 << 28  # of all blocks; far more than any program that dfc accepts


class Extra(Enum):
    """What a step can be, besides what a `dfc.plugin.Instruction` can."""

    KEEP = auto()  # args: a value of the session; attr: for each run, where it goes in the context
    KEPT = auto()  # attr: where it is in the context; args: an index, if an array starts there
    CALL = auto()  # args: the packed operands; attr: the number of a circuit


class CpuStep(NamedTuple):
    kind: Kind | Access | Extra
    width: int
    args: tuple[int, ...]  # earlier steps of the same block
    attr: Any
    layer: str


Block = tuple[CpuStep, ...]


@dataclass(frozen=True, slots=True)
class Circuit:
    """A layer in hardware. An INPUT step gives its packed operands, and the last its results."""

    layer: str
    is_instruction: bool  # otherwise it is an accelerator, which takes its operands from memory
    cycles: int  # besides those of the circuits that it calls
    start_cycles: int  # more, when it is the core that calls it
    steps: Block

    @property
    def operand_limbs(self) -> int:
        return limbs_in(self.steps[0].width)

    @property
    def result_limbs(self) -> int:
        return limbs_in(self.steps[-1].width)


@dataclass(frozen=True, slots=True)
class CpuProgram:
    signature: Signature
    prefix: str  # of its names in C
    blocks: tuple[Block, ...]
    session: LoopTree[int]
    block: LoopTree[int]
    memories: tuple[int, ...]  # how many words each has
    has_state: bool
    indexed: bool  # whether data decides an address
    circuits: tuple[Circuit, ...]


def with_loops(program: CpuProgram) -> CpuProgram:
    """With the repeats in its orders of blocks as loops."""
    return replace(program, session=find_loops(program.session), block=find_loops(program.block))


def limbs_in(width: int) -> int:
    return -(-width // LIMB)


def bytes_in(width: int) -> int:
    return -(-width // 8)


def steps_text(steps: Iterable[CpuStep]) -> Iterable[str]:
    for index, (kind, width, args, attr, layer) in enumerate(steps):
        words = [kind.name.lower(), f"u{width}", *(f"%{arg}" for arg in args)]
        if attr is not None:
            words.append(f"[{len(attr)} entries]" if isinstance(attr, tuple) else str(attr))
        yield f"  %{index} = {' '.join(words)}  # {layer}"


def program_text(program: CpuProgram) -> str:
    lines: list[str] = []
    for number, block in enumerate(program.blocks):
        lines += [f"block {number}:", *steps_text(block)]
    lines.append(f"session: {tree_text(program.session)}")
    return "\n".join([*lines, f"block: {tree_text(program.block)}"])


def program_json(program: CpuProgram) -> Json:
    tables: dict[tuple[int, ...], int] = {}

    def stored(block: Block) -> list[Json]:
        return [
            [
                kind.name,
                width,
                args,
                tables.setdefault(attr, len(tables)) if kind is Kind.LOOKUP else attr,
                layer,
            ]
            for kind, width, args, attr, layer in block
        ]

    return {
        "signature": signature_json(program.signature),
        "prefix": program.prefix,
        "has_state": program.has_state,
        "indexed": program.indexed,
        "session": program.session,
        "block": program.block,
        "memories": program.memories,
        "blocks": [stored(block) for block in program.blocks],
        "circuits": [
            [c.layer, c.is_instruction, c.cycles, c.start_cycles, stored(c.steps)]
            for c in program.circuits
        ],
        "tables": list(tables),
    }


def read_program(stored: object) -> CpuProgram:
    """For use inside `read_document`."""
    tables = [_numbers(table, None) for table in member(stored, "tables", list)]
    circuits: list[Circuit] = []
    for layer, is_instruction, cycles, start, steps in member(stored, "circuits", list):
        body = _block(steps, tables, len(circuits))
        if [n for n, step in enumerate(body) if step.kind is Kind.INPUT] != [0]:
            raise ValueError("a circuit does not start with its operands")
        cycles, start = _numbers([cycles, start])
        circuits.append(Circuit(_name(layer), bool(is_instruction), cycles, start, body))
    blocks = tuple(_block(each, tables, len(circuits)) for each in member(stored, "blocks", list))
    program = CpuProgram(
        read_signature(member(stored, "signature", dict)),
        _name(member(stored, "prefix", str)),
        blocks,
        _order(member(stored, "session", list), len(blocks)),
        _order(member(stored, "block", list), len(blocks)),
        _numbers(member(stored, "memories", list)),
        member(stored, "has_state", bool),
        member(stored, "indexed", bool),
        tuple(circuits),
    )
    _check_runs(program)
    return program


_KINDS = {kind.name: kind for kinds in (Kind, Access, Extra) for kind in kinds}


def _block(stored: Any, tables: Sequence[tuple[int, ...]], circuits: int) -> Block:
    steps: list[CpuStep] = []
    for name, width, args, attr, layer in stored:
        kind = _KINDS[name]
        if kind is Kind.LOOKUP:
            attr = tables[attr]
        elif kind is Access.RECEIVE:
            attr = tuple(map(_numbers, attr))
        elif kind in (Access.SEND, Extra.KEEP):
            attr = _numbers(attr)
        elif kind in (Kind.CONST, Kind.GFMUL, Kind.GFINV):
            _numbers([attr], None)
        elif not isinstance(kind, Kind):
            _numbers([attr], circuits if kind is Extra.CALL else _MOST)
        if not _numbers([width])[0]:
            raise ValueError("a word has no bits")
        steps.append(CpuStep(kind, width, _numbers(args, len(steps)), attr, _name(layer)))
    return tuple(steps)


def _order(stored: Any, blocks: int) -> LoopTree[int]:
    """An item is the number of a block, or a loop: its turns, and its items."""
    items: list[int | Repeat[int]] = []
    for item in stored:
        if isinstance(item, list):
            times, body = item
            if not (_numbers([times], _MOST_RUNS)[0] and body):
                raise ValueError("a loop runs nothing")
            items.append(Repeat(times, _order(body, blocks)))
        else:
            items += _numbers([item], blocks)
    return tuple(items)


def _numbers(stored: Any, below: int | None = _MOST) -> tuple[int, ...]:
    if any(type(n) is not int or n < 0 or (below is not None and n >= below) for n in stored):
        raise ValueError("a number is out of range")
    return tuple(stored)


def _name(stored: object) -> str:
    if not (isinstance(stored, str) and stored.isprintable()):
        raise ValueError("a name cannot be printed")
    return stored


def _check_runs(program: CpuProgram) -> None:
    signature, counts = program.signature, runs(program.session + program.block)
    if counts.total() > _MOST_RUNS:
        raise ValueError("its loops are too long")
    for number, block in enumerate(program.blocks):
        for kind, width, _, attr, _ in block:
            if kind in (Access.RECEIVE, Access.SEND, Extra.KEEP) and len(attr) < counts[number]:
                raise ValueError("a block runs more often than it has places for its words")
            if kind is Access.RECEIVE:
                words = [(signature.inputs[port], word) for port, word in attr]
            else:
                words = [(signature.result, word) for word in attr] if kind is Access.SEND else []
            if any(word >= port.count or width > port.stride for port, word in words):
                raise ValueError("a word lies outside its input or the result")
