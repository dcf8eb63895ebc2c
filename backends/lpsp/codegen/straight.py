"""Selects commands for a graph as one straight line, and then cuts the session from the block.

Cutting last lets the session do all that the block would otherwise repeat: it packs, shifts, adds
and inverts its values into the very words that the block's commands take.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from dfc.backends.lpsp.codegen.dag import Cell, Dag, Node, Stage, cone, mask
from dfc.backends.lpsp.codegen.gather import gather
from dfc.backends.lpsp.codegen.program import (
    Place,
    Received,
    Segment,
    SelectedProgram,
    too_long,
)
from dfc.backends.lpsp.codegen.select import Operation, Selector
from dfc.backends.lpsp.codegen.storage import Storage, Table
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit
from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import needed
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.ir.graph import Graph, Kind, Port, Value

_NODES_PER_STORE_WORD = 4  # many nodes die unused, so selection gives up only well past the store
_KEPT_SHARE = 0.8  # of the free memory, at most, for what the session leaves to the block


def table_uses(graph: Graph, values: Sequence[Value]) -> Counter[Table]:
    """How often the block reads each table. One that only the session reads is there with 0."""
    varies, tables = varying(graph), {}
    counts: Counter[int] = Counter()
    for value in values:
        for _, op, times in executed(graph, [value]):
            if op.kind is Kind.LOOKUP and op.known is None and isinstance(op.attr, tuple):
                tables[id(op.attr)] = op.attr
                counts[id(op.attr)] += varies[value] * times
    uses: Counter[Table] = Counter()
    for key, table in tables.items():
        uses[table] += counts[key]
    return uses


def select_straight(
    name: str,
    graph: Graph,
    poly: int | None,
    machine: Machine,
    storage: Storage,
    received: Received,
) -> SelectedProgram:
    dag, values = Dag(machine), needed(graph)
    selector = Selector(dag, storage, poly, _operations(graph, values))
    host = _Host(dag, graph)
    states = [new_cells(graph.ops[state.next].width) for state in graph.states]
    for value in values:
        op = graph.ops[value]
        dag.layer, dag.line = op.scope.layer, op.span.line
        if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
            port, word = op.attr
            if cells := received.get((port, word)):
                selector.words[value] = read_cells(dag, cells, op.width, Stage.SESSION)
            else:
                selector.words[value] = host.receive(port, word)
        elif op.kind is Kind.STATE and isinstance(op.attr, int):
            selector.words[value] = read_cells(dag, states[op.attr], op.width, Stage.BLOCK)
        else:
            selector.compute(value)
        if dag.count > _NODES_PER_STORE_WORD * machine.store_words:
            raise too_long(machine)

    first: list[Node] = []
    each = host.send([selector.words[value] for value in graph.outputs])
    for cells, state in zip(states, graph.states, strict=True):
        first += write_cells(dag, cells, selector.words[state.initial])
        each += write_cells(dag, cells, selector.words[state.next])
    session, block = _cut(dag, first, each, storage, machine)
    return SelectedProgram(name, storage, (session,), (block,), host.inputs, host.result)


def _operations(graph: Graph, values: Sequence[Value]) -> list[Operation]:
    unused = Operation(Kind.INPUT, 0, (), None)
    operations = [unused] * len(graph.ops)
    for value in values:
        op = graph.ops[value]
        if op.known is not None:
            operations[value] = Operation(Kind.CONST, op.width, (), op.known)
        else:
            operations[value] = Operation(op.kind, op.width, op.args, op.attr)
    ends = (value for state in graph.states for value in (state.initial, state.next))
    return [*operations, Operation(Kind.CONCAT, 0, (*graph.outputs, *ends), None)]


def _cut(
    dag: Dag, first: list[Node], each: list[Node], storage: Storage, machine: Machine
) -> tuple[Segment, Segment]:
    block = cone(each, Stage.BLOCK)
    inside = set(block)
    borrowed = [
        need
        for need in dict.fromkeys(need for node in block for need in (*node.args, *node.after))
        if need not in inside and need.stage is Stage.SESSION
    ]
    writes = [node for node in borrowed if node.unit is Unit.WRITEREG]
    arguments = {arg for node in block for arg in node.args}
    kept = {node: Cell() for node in borrowed if node in arguments and not node.cell}
    if len(kept) > _KEPT_SHARE * storage.room:
        # With no room for what the session would leave, every block works it out again.
        return Segment(cone(first), {}, machine), Segment(cone(each), {}, machine)
    for node, cell in kept.items():
        dag.layer, dag.line = node.layer, node.line
        writes.append(dag.write(cell, node))
    return Segment(cone([*first, *writes]), {}, machine), Segment(block, kept, machine)


def new_cells(width: int) -> list[Cell]:
    return [Cell() for _ in range(0, width, WORD_BITS)]


def read_cells(dag: Dag, cells: Sequence[Cell], width: int, stage: Stage) -> Word:
    limbs = zip(cells, constant(0, width).limbs(), strict=True)
    return joined(result_of(dag.read(cell, mask(w), stage), w) for cell, (w, _, _) in limbs)


def write_cells(dag: Dag, cells: Sequence[Cell], word: Word) -> list[Node]:
    limbs = zip(cells, word.limbs(), strict=False)
    return [dag.write(cell, gather(dag, limb)) for cell, limb in limbs]


def places(port: Port, last: int, width: int, cells: Sequence[Cell]) -> Iterator[Place]:
    """For `width` bits of a port's value, from its word `last` up."""
    for offset, cell in zip(range(0, width, WORD_BITS), cells, strict=False):
        yield Place(port.name, port.bit_of(last) + offset, min(width - offset, WORD_BITS), cell)


class _Host:
    """Inputs and results lie in memory as in their hex form, so narrow words share a cell."""

    def __init__(self, dag: Dag, graph: Graph) -> None:
        self.inputs: list[Place] = []
        self.result: list[Place] = []
        self._dag = dag
        self._signature = graph.signature
        self._received: dict[tuple[int, int], Word] = {}

    def receive(self, number: int, word: int) -> Word:
        port = self._signature.inputs[number]
        together = max(WORD_BITS // port.stride, 1)
        first = word - word % together
        last = min(first + together, port.count) - 1
        if (number, first) not in self._received:
            width = (last - first) * port.stride + port.width
            cells = new_cells(width)
            self.inputs += places(port, last, width, cells)
            stage = Stage.SESSION if port.once else Stage.BLOCK
            self._received[number, first] = read_cells(self._dag, cells, width, stage)
            if together > 1:
                ones = sum(mask(port.width) << at for at in range(0, width, port.stride))
                self._dag.read(cells[0], ones, stage).ones = ones
        return self._received[number, first].bits((last - word) * port.stride, port.width)

    def send(self, words: Sequence[Word]) -> list[Node]:
        port, writes = self._signature.result, []
        together = max(WORD_BITS // port.stride, 1)
        for first in range(0, len(words), together):
            group = words[first : first + together]
            width = (len(group) - 1) * port.stride + port.width
            whole = joined(word.bits(0, port.stride) for word in reversed(group)).bits(0, width)
            cells = new_cells(width)
            self.result += places(port, first + len(group) - 1, width, cells)
            writes += write_cells(self._dag, cells, whole)
        return writes
