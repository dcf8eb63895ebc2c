"""Selects commands for a routine, for programs whose straight line would overflow the store.

Blocks that follow one another are joined into a segment, within which variables are plain values.
Between segments they are in memory, and the machine drains, so longer segments are faster.
"""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from typing import Any

from dfc.backends.lpsp.codegen.dag import Cell, Dag, Node, Stage, cone
from dfc.backends.lpsp.codegen.memories import Array, new_array
from dfc.backends.lpsp.codegen.program import Flow, Place, Received, Segment, within_nesting
from dfc.backends.lpsp.codegen.select import Operation, Selector
from dfc.backends.lpsp.codegen.storage import Storage, Table, index_bits
from dfc.backends.lpsp.codegen.straight import new_cells, places, read_cells, write_cells
from dfc.backends.lpsp.codegen.words import constant
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import WORD_BITS
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.loop_tree import LoopTree, Repeat, leaves, runs
from dfc.compiler.ir.routine import Access, Instruction, Routine

_TRANSFERS = (Access.RECEIVE, Access.SEND)


def routine_tables(routine: Routine) -> Counter[Table]:
    uses: Counter[Any] = Counter()
    in_block = runs(routine.block)
    for number, block in enumerate(routine.blocks):
        for instruction in block:
            if instruction.kind is Kind.LOOKUP:
                uses[instruction.attr] += in_block[number]
    return uses


def unrolled(items: LoopTree[int], sizes: Sequence[float], most: float) -> LoopTree[int]:
    """Spell out loops, or several of their turns, as far as that gives at most `most` of size."""
    out: list[int | Repeat[int]] = []
    for item in items:
        if isinstance(item, int):
            out.append(item)
            continue
        body = unrolled(item.body, sizes, most)
        blocks = [block for block in body if isinstance(block, int)]
        fitting = int(most // max(sum(sizes[block] for block in blocks), 1))
        if len(blocks) < len(body) or fitting < 2:
            out.append(Repeat(item.times, body))
        elif fitting >= item.times:
            out += body * item.times
        else:
            # Turns that are left over take store as well.
            factor = max(n for n in range(1, fitting + 1) if n + item.times % n <= fitting)
            out += [Repeat(item.times // factor, body * factor), *body * (item.times % factor)]
    return tuple(out)


class Rolled:
    """The routine's variables, arrays and transfers in memory, and code for its sequences."""

    def __init__(
        self,
        routine: Routine,
        poly: int | None,
        machine: Machine,
        storage: Storage,
        received: Received,
    ) -> None:
        self.inputs: list[Place] = []
        self.sent: dict[int, list[Cell]] = {}  # by word of the result
        self._routine = routine
        self._poly = poly
        self._machine = machine
        self._storage = storage
        self._runs = runs((*routine.session, *routine.block))
        self._received = dict(received)
        self._repeats: list[tuple[bool, Cell, Cell]] = []  # `once` or not, from where, to where
        self._widths: dict[int, int] = {}
        self._arrays: dict[int, Array] = {}
        self._counters: dict[int, int] = {}  # by block, the variable that counts its runs
        self._blocks = [list(block) for block in routine.blocks]
        self._place_data()
        for number in self._runs:
            self._place_transfers(number)
        self._cells = {variable: new_cells(width) for variable, width in self._widths.items()}
        self._segments: dict[tuple[int, ...], Segment] = {}
        self._reads = [self._variables(block, Access.READ) for block in self._blocks]

    def flows(self, longest: float) -> tuple[Flow, Flow]:
        """The session and the block, with loops unrolled up to about `longest` commands.

        With 0, every block is a segment of its own, which gives the least code.
        """
        sizes = [self._segment((number,)).commands for number in range(len(self._blocks))]
        flows = []
        for sequence in (self._routine.session, self._routine.block):
            # One level is left for calls.
            items = within_nesting(sequence, self._machine.nesting - 1)
            items = unrolled(items, sizes, longest if sequence is self._routine.block else 0)
            start = self._start(sequence is self._routine.session)
            places = Counter(leaves(items))
            # Joining copies a block, so one that is large and in many places stays a subroutine.
            alone = {n for n in places if not longest or (places[n] - 1) * sizes[n] > 2 * longest}
            flows.append((start, *self._flow(items, alone)))
        return flows[0], flows[1]

    def _place_data(self) -> None:
        widths: dict[int, int] = {}
        for block in self._blocks:
            for kind, width, args, attr, _, _ in block:
                if isinstance(kind, Access) and isinstance(attr, int):
                    table = self._widths if kind in (Access.READ, Access.WRITE) else widths
                    if kind in (Access.WRITE, Access.STORE):
                        width = block[args[-1]].width
                    table[attr] = max(table.get(attr, 0), width)
        for memory, width in widths.items():
            self._arrays[memory] = self._zeroed(self._routine.memories[memory], width)

    def _zeroed(self, words: int, width: int) -> Array:
        """A step may read a word that it will ignore, and even that must be no wider than said."""
        array = new_array(self._storage, words, width)
        for base in array.bases:
            self._storage.preload(base, [0] * (1 << array.index_bits))
        return array

    def _place_transfers(self, number: int) -> None:
        """Each transfer gets an array with a word for each run, which the host fills or reads."""
        block, count = self._blocks[number], self._runs[number]
        for index, instruction in enumerate(block):
            if instruction.kind not in _TRANSFERS:
                continue
            sends = instruction.kind is Access.SEND
            width = block[instruction.args[0]].width if sends else instruction.width
            array = new_array(self._storage, count, width)
            self._arrays[key := -1 - len(self._arrays)] = array
            words: Any = instruction.attr
            for run, word in enumerate(words[:count]):
                cells = [Cell(base + run, fixed=True) for base in array.bases]
                if sends:
                    self.sent[word] = cells
                else:
                    self._receive(word, cells)
            block[index] = instruction._replace(attr=key)
            if count > 1 and number not in self._counters:
                self._counters[number] = -1 - number
                self._widths[-1 - number] = index_bits(count)

    def _receive(self, word: tuple[int, int], cells: list[Cell]) -> None:
        port = self._routine.signature.inputs[word[0]]
        if word in self._received:
            pairs = zip(self._received[word], cells, strict=True)
            self._repeats += ((port.once, *pair) for pair in pairs)
        else:
            self._received[word] = cells
            self.inputs += places(port, word[1], port.width, cells)

    @staticmethod
    def _variables(block: Sequence[Instruction], access: Access) -> set[int]:
        return {i.attr for i in block if i.kind is access and isinstance(i.attr, int)}

    def _start(self, session: bool) -> Segment:
        """Clears variables that are read first, and sets counters."""
        dag, values = Dag(self._machine), {}
        if session:
            written: set[int] = set()
            for number in self._runs:
                values.update(dict.fromkeys(sorted(self._reads[number] - written), 0))
                written |= self._variables(self._blocks[number], Access.WRITE)
        earlier = runs(() if session else self._routine.session)
        for number in runs(self._routine.session if session else self._routine.block):
            if number in self._counters:
                values[self._counters[number]] = earlier[number]
        writes = []
        for variable, value in values.items():
            writes += write_cells(
                dag, self._cells[variable], constant(value, self._widths[variable])
            )
        for once, source, target in self._repeats:
            if once == session:
                writes += write_cells(
                    dag, [target], read_cells(dag, [source], WORD_BITS, Stage.BLOCK)
                )
        return Segment(cone(writes), {}, self._machine)

    def _flow(self, items: LoopTree[int], alone: Set[int]) -> Iterator[Segment | Repeat[Segment]]:
        for straight, group in groupby(items, key=lambda item: isinstance(item, int)):
            run: list[Any] = list(group)
            if not straight:
                yield from (Repeat(loop.times, tuple(self._flow(loop.body, alone))) for loop in run)
            else:
                for apart, numbers in groupby(run, key=alone.__contains__):
                    blocks = tuple(numbers)
                    yield from map(self._segment, zip(blocks) if apart else [blocks])

    def _segment(self, numbers: tuple[int, ...]) -> Segment:
        if numbers not in self._segments:
            self._segments[numbers] = Segment(cone(self._select(numbers)), {}, self._machine)
        return self._segments[numbers]

    def _select(self, numbers: tuple[int, ...]) -> list[Node]:
        operations, sources, latest = self._join(numbers)
        dag = Dag(self._machine)
        final = Operation(Kind.CONCAT, 0, tuple(latest.values()), None)
        selector = Selector(dag, self._storage, self._poly, [*operations, final])
        words, accesses = selector.words, selector.accesses
        for value, (kind, width, args, attr) in enumerate(operations):
            dag.layer, dag.line = sources[value].layer, sources[value].span.line
            if isinstance(kind, Kind):
                selector.compute(value)
                continue
            assert isinstance(attr, int)
            if kind is Access.READ:
                words[value] = read_cells(dag, self._cells[attr], self._widths[attr], Stage.BLOCK)
            elif kind is Access.LOAD:
                loaded = accesses.load(self._arrays[attr], words[args[0]], Stage.BLOCK)
                words[value] = loaded.bits(0, width)
            else:
                accesses.store(self._arrays[attr], words[args[0]], words[args[1]])
        writes = accesses.writes
        for variable, value in latest.items():
            word = words[value].bits(0, self._widths[variable])
            writes += write_cells(dag, self._cells[variable], word)
        return writes

    def _join(
        self, numbers: tuple[int, ...]
    ) -> tuple[list[Operation], list[Instruction], dict[int, int]]:
        """The blocks as one run of operations, where each came from, and what is to be saved."""
        operations: list[Operation] = []
        sources: list[Instruction] = []
        current: dict[int, int] = {}
        changed: dict[int, None] = {}

        def add(kind: Kind | Access, width: int, args: Sequence[int], attr: Any = None) -> int:
            operations.append(Operation(kind, width, tuple(args), attr))
            sources.append(instruction)
            return len(operations) - 1

        def read(variable: int, width: int) -> int:
            if variable not in current:
                current[variable] = add(Access.READ, self._widths[variable], (), variable)
            if operations[current[variable]].width == width:
                return current[variable]
            return add(Kind.SLICE, width, (current[variable], add(Kind.CONST, 1, (), 0)))

        for number in numbers:
            values: list[int] = []
            written: dict[int, int] = {}
            counter = self._counters.get(number)
            for instruction in self._blocks[number]:
                kind, width, attr = instruction.kind, instruction.width, instruction.attr
                args = [values[arg] for arg in instruction.args]
                if kind is Access.READ and isinstance(attr, int):
                    values.append(read(attr, width))
                elif kind is Access.WRITE and isinstance(attr, int):
                    written[attr] = args[0]
                    values.append(args[0])
                elif kind in _TRANSFERS:
                    run = (
                        read(counter, self._widths[counter])
                        if counter
                        else add(Kind.CONST, 1, (), 0)
                    )
                    access = Access.STORE if kind is Access.SEND else Access.LOAD
                    values.append(add(access, width, (run, *args), attr))
                else:
                    values.append(add(kind, width, args, attr))
            if counter:
                width = self._widths[counter]
                one = add(Kind.CONST, width, (), 1)
                written[counter] = add(Kind.ADD, width, (read(counter, width), one))
            current.update(written)
            changed.update(dict.fromkeys(written))
        return operations, sources, {variable: current[variable] for variable in changed}
