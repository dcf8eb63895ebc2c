"""A program whose commands are selected: straight-line segments, and the loops around them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import Cell, Dag, Node, NoRoomError, cone, nodes_text
from dfc.backends.lpsp.codegen.logic import field_register
from dfc.backends.lpsp.codegen.storage import Storage
from dfc.backends.lpsp.codegen.tasks import Task, command_count, make_tasks
from dfc.backends.lpsp.isa import WORD_BITS, Unit
from dfc.backends.lpsp.machine import Machine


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


class Repeat(NamedTuple):
    times: int
    body: "Flow"


Flow = tuple[Segment | Repeat, ...]


Received = Mapping[tuple[int, int], Sequence[Cell]]
"""The words of inputs that earlier code leaves in memory, by input and word."""


class Place(NamedTuple):
    """An image's `Field`, whose address is not yet known."""

    name: str
    bit: int
    width: int
    cell: Cell


@dataclass(frozen=True, slots=True)
class Program:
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


def runs(flow: Flow) -> Counter[Segment]:
    counts: Counter[Segment] = Counter()
    for item in flow:
        if isinstance(item, Segment):
            counts[item] += 1
        else:
            counts.update({segment: n * item.times for segment, n in runs(item.body).items()})
    return counts


def appearances(flow: Flow) -> Counter[Segment]:
    """In how many places each segment stands."""
    counts: Counter[Segment] = Counter()
    for item in flow:
        counts.update((item,) if isinstance(item, Segment) else appearances(item.body))
    return counts


def too_long(machine: Machine) -> NoRoomError:
    message = f"its commands need more than the store's {machine.store_words:,} words"
    return NoRoomError(message, "issue.store_words")


def field_setup(segments: Iterable[Segment], poly: int | None, machine: Machine) -> Flow:
    """Code for the session's start that loads the polynomial register, if it is needed."""
    units = {task.unit for segment in segments for task in segment.tasks}
    if poly is None or units.isdisjoint((Unit.GFMUL, Unit.MULINV)):
        return ()
    dag = Dag(machine)
    loaded = dag.command(Unit.WRITEPOLY, WORD_BITS, field_register(poly))
    return (Segment(cone([dag.write(Cell(), loaded)]), {}, machine),)


def program_text(program: Program) -> str:
    numbers = {segment: number for number, segment in enumerate(program.segments)}

    def spelled(flow: Flow) -> str:
        return " ".join(
            str(numbers[item]) if isinstance(item, Segment) else f"({spelled(item.body)})x{item[0]}"
            for item in flow
        )

    lines = [f"# {program.name}"]
    lines += [f"segment {n}:\n{nodes_text(segment.nodes)}" for segment, n in numbers.items()]
    return "\n".join(
        [*lines, f"session: {spelled(program.session)}", f"block: {spelled(program.block)}"]
    )
