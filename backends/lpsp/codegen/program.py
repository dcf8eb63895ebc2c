"""A program whose commands are selected: straight-line segments, and the loops around them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from dfc.backends.lpsp.codegen.dag import Cell, Dag, Node, NoRoomError, cone, nodes_text
from dfc.backends.lpsp.codegen.logic import field_register
from dfc.backends.lpsp.codegen.storage import Storage
from dfc.backends.lpsp.codegen.tasks import Task, command_count, make_tasks
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit
from dfc.compiler.ir.loop_tree import (
    LoopTree,
    Repeat,
    depth_of,
    find_loops,
    leaves,
    runs,
    tree_text,
)

_T = TypeVar("_T", bound=Hashable)


class Segment:
    """Commands that are scheduled together. Between segments, every value is in memory."""

    def __init__(self, nodes: Sequence[Node], kept: Mapping[Node, Cell], machine: Machine) -> None:
        self.nodes = nodes
        self.tasks: Sequence[Task] = make_tasks(nodes, kept, machine)
        self.commands = command_count(self.tasks)

    def cells(self) -> Iterator[Cell]:
        """Once for each access."""
        for task in self.tasks:
            yield from (cell for cell in (task.cell, *task.inputs) if isinstance(cell, Cell))


Flow = LoopTree[Segment]

Received = Mapping[tuple[int, int], Sequence[Cell]]
"""The words of inputs that earlier code leaves in memory, by input and word."""


class Place(NamedTuple):
    """An image's `Field`, whose address is not yet known."""

    name: str
    bit: int
    width: int
    cell: Cell


@dataclass(frozen=True, slots=True)
class SelectedProgram:
    name: str  # how it was made
    storage: Storage
    session: Flow
    block: Flow
    inputs: Sequence[Place]
    result: Sequence[Place]
    # A segment with less than this share of the block's commands is not worth a search.
    minor_share: float = 0

    @property
    def segments(self) -> list[Segment]:
        return list(runs((*self.session, *self.block)))


def appearances(flow: Flow) -> Counter[Segment]:
    """In how many places each segment stands."""
    return Counter(leaves(flow))


def too_long(machine: Machine) -> NoRoomError:
    message = f"its commands need more than the store's {machine.store_words:,} words"
    return NoRoomError(message, "issue.store_words")


def within_nesting(items: Iterable[_T | Repeat[_T]], nesting: int) -> LoopTree[_T]:
    """With what loops can be found and nest no deeper."""
    found = find_loops(items, nesting)
    if depth_of(found) > max(nesting, 0):
        raise NoRoomError("its long loops nest too deep", "issue.nesting")
    return found


def field_setup(segments: Iterable[Segment], poly: int | None, machine: Machine) -> Flow:
    """Code for the session's start that loads the polynomial register, if it is needed."""
    units = {task.unit for segment in segments for task in segment.tasks}
    if poly is None or units.isdisjoint((Unit.GFMUL, Unit.MULINV)):
        return ()
    dag = Dag(machine)
    loaded = dag.command(Unit.WRITEPOLY, WORD_BITS, field_register(poly))
    return (Segment(cone([dag.write(Cell(), loaded)]), {}, machine),)


def program_text(program: SelectedProgram) -> str:
    numbers = {segment: number for number, segment in enumerate(program.segments)}

    lines = [f"# {program.name}"]
    lines += [f"segment {n}:\n{nodes_text(segment.nodes)}" for segment, n in numbers.items()]
    for name, flow in (("session", program.session), ("block", program.block)):
        lines.append(f"{name}: {tree_text(flow, numbers.__getitem__)}")
    return "\n".join(lines)
