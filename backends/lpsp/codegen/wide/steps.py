"""Selects commands for one operation at a time, from slots to a slot, and finds the loops.

A cheap operation works on its slots directly. A dear one moves its operands to a kernel's
registers and its result back. Alike steps share their segments, so a loop of the source shows as
a repeat in the list of steps.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from dfc.backends.lpsp.codegen.dag import Cell, Dag
from dfc.backends.lpsp.codegen.gather import gather
from dfc.backends.lpsp.codegen.program import Flow, Segment, within_nesting
from dfc.backends.lpsp.codegen.select import Operation, Selector
from dfc.backends.lpsp.codegen.storage import Storage
from dfc.backends.lpsp.codegen.wide.kernels import Kernel, Kernels, Results, Spot, limb_at
from dfc.backends.lpsp.codegen.wide.plan import SlotPlan, is_table_read, make_plan
from dfc.backends.lpsp.codegen.wide.suitability import WIDE_BITS, has_kernel, limbs_of
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.analysis.turns import site_of
from dfc.compiler.ir.graph import Graph, Kind, Op, Value, number_in
from dfc.compiler.ir.loop_tree import LoopTree, Repeat, substituted

_FEWEST_OFFSETS = 4  # a place in the source that reads at so many offsets gets a cursor
_OFFSET_BITS = (WORD_BITS - 1).bit_length()
_CARRYING = (Kind.ADD, Kind.SUB, Kind.LT)
_MOVES = (Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR)

Source = Spot | tuple[int, int]
"""A word in memory, or a constant and its width."""


def _word(dag: Dag, source: Source) -> Word:
    return source.read(dag) if isinstance(source, Spot) else constant(*source)


class Steps:
    def __init__(
        self,
        graph: Graph,
        plan: SlotPlan,
        storage: Storage,
        poly: int | None,
        machine: Machine,
        kernels: Kernels | None = None,
    ) -> None:
        """The body of a loop has slots of its own, and the `kernels` of the code around it."""
        self._graph = graph
        self._ops = graph.ops
        self._machine = machine
        self._slots = plan.slots
        self._storage = storage
        self._poly = poly
        self._heap = self._stretch(plan.words)
        for value in plan.slots:
            if (known := graph.ops[value].known) is not None:
                limbs = constant(known, graph.ops[value].width).limbs()
                storage.preload(self.cells(value)[0].address, (limb.flips for limb in limbs))
        ops = [graph.ops[value] for value in (*plan.session, *plan.block)]
        every = executed(graph, (*plan.session, *plan.block))
        widest = max((op.width for _, op, _ in every if has_kernel(op)), default=0)
        self._kernels: Kernels = kernels or Kernels(machine, self._stretch(limbs_of(widest)))
        self._results: dict[Value, list[Source]] = {}  # of each loop
        self._directories: dict[tuple[int, ...], int] = {}
        self._offsets: dict[Hashable, set[int]] = defaultdict(set)
        for op in ops:
            if (offset := self._bit_offset(op)) is not None:
                self._offsets[site_of(op)].add(offset)
        self._cursors: dict[Hashable, int] = {}

    def cells(self, value: Value) -> tuple[Cell, ...]:
        start = self._slots[value]
        return self._heap[start : start + limbs_of(self._ops[value].width)]

    def flow(
        self, values: Sequence[Value], moves: Sequence[tuple[Value, Value]], nesting: int
    ) -> Flow:
        """Code that computes the values, and then makes each move, from a value to a state."""
        found = within_nesting(self._steps(values), nesting)
        last = [self._move(self._source(value), self._spot(state)) for value, state in moves]
        flow = (*substituted(found, lambda step: step), *last)
        return flow or (self._kernels.segment("nothing", lambda dag: ()),)

    def _steps(self, values: Sequence[Value]) -> Iterator[Flow | Repeat[Flow]]:
        self._cursors.clear()
        for value in values:
            yield from (
                self._loop(value) if self._ops[value].kind is Kind.LOOP else [self._step(value)]
            )

    def _loop(self, value: Value) -> LoopTree[Flow]:
        """Needs a body none of whose outputs is a PARAM, so that they can move in any order."""
        op = self._ops[value]
        region = self._graph.region_of(op)
        body, plan = region.body, make_plan(region.body, with_session=False)
        inner = Steps(body, plan, self._storage, self._poly, self._machine, self._kernels)
        params = {number: inner._spot(param) for number, param in plan.states.items()}
        self._results[value] = ends = list(map(inner._source, body.outputs))
        enter = tuple(self._move(self._source(op.args[n]), to) for n, to in params.items())
        turn = [*inner._steps(plan.block)]
        advance = tuple(self._move(end, params[n]) for n, end in enumerate(ends) if n in params)
        return enter, Repeat(region.turns, (*turn, advance))

    def _stretch(self, words: int) -> tuple[Cell, ...]:
        base = self._storage.stretch(words)
        return tuple(Cell(base + offset, fixed=True) for offset in range(words))

    def _spot(self, value: Value) -> Spot:
        return Spot(self.cells(value), self._ops[value].width)

    def _source(self, value: Value) -> Source:
        op = self._ops[value]
        return self._spot(value) if op.known is None else (op.known, op.width)

    def _step(self, value: Value) -> Flow:
        op, to = self._ops[value], self._spot(value)
        self._kernels.layer, self._kernels.line = op.scope.layer, op.span.line
        if op.kind is Kind.RESULT:
            return (self._move(self._results[op.args[0]][number_in(op)], to),)
        if is_table_read(op):
            return self._table_read(op, to)
        offset = self._bit_offset(op)
        if offset is not None and len(self._offsets[site_of(op)]) >= _FEWEST_OFFSETS:
            return self._bit_read(op, offset, to)
        sources = tuple(map(self._source, op.args))
        if not (kernel := self._kernel(op, sources)):
            return (self._direct(op, sources, to),)
        loads = (
            self._move(source, register, kernel.shift * (number == 1))
            for number, (source, register) in enumerate(zip(sources, kernel.operands, strict=False))
        )
        return (*loads, *kernel.flow, self._move(kernel.result, to))

    def _kernel(self, op: Op, sources: Sequence[Source]) -> Kernel | None:
        kernels, widths = self._kernels, [self._ops[arg].width for arg in op.args]
        if has_kernel(op) and isinstance(op.attr, int):
            return kernels.field_product(op.width, op.attr, square=sources[0] == sources[1])
        if has_kernel(op):
            return {
                Kind.ADDMOD: kernels.addmod,
                Kind.SUBMOD: kernels.submod,
                Kind.MONTMUL: kernels.montmul,
                Kind.MUL: kernels.product,
            }[op.kind](op.width)
        dear = op.kind in _CARRYING or (op.kind in _MOVES and isinstance(sources[1], Spot))
        if not dear or widths[0] <= WIDE_BITS:
            return None
        operands = tuple(map(kernels.register, "am", widths))
        result = kernels.register("t", op.width)
        return Kernel(operands, (self._direct(op, operands, result),), result)

    def _move(self, source: Source, to: Spot, left: int = 0) -> Segment:
        return self._kernels.segment(
            ("move", source, to, left), lambda dag: [(to, _word(dag, source).bits(-left, to.width))]
        )

    def _direct(self, op: Op, sources: tuple[Source, ...], to: Spot) -> Segment:
        def compute(dag: Dag) -> Results:
            words = [_word(dag, source) for source in sources]
            operations = [Operation(Kind.INPUT, word.width, (), None) for word in words]
            operations.append(Operation(op.kind, op.width, tuple(range(len(words))), op.attr))
            selector = Selector(dag, self._storage, self._poly, operations)
            selector.words.update(enumerate(words))
            selector.compute(len(words))
            return [(to, selector.words[len(words)])]

        return self._kernels.segment((op.kind, op.attr, sources, to), compute)

    def _table_read(self, op: Op, to: Spot) -> Flow:
        """The entries stay in their slots, and a preloaded directory gives their addresses. The
        result goes by way of a register, since its slot may lie among theirs."""
        addresses = tuple(self.cells(entry)[0].address for entry in op.args[1:])
        if addresses not in self._directories:
            self._directories[addresses] = self._storage.stretch(len(addresses))
            self._storage.preload(self._directories[addresses], addresses)
        index, result = self._source(op.args[0]), self._kernels.register("t", op.width)

        def compute(dag: Dag) -> Results:
            place = gather(dag, _word(dag, index))
            place = dag.command(Unit.ADDMOD, WORD_BITS, place, 0, len(addresses))
            place = dag.command(Unit.ADD, WORD_BITS, place, self._directories[addresses])
            address, limbs = dag.access(Unit.READREG, WORD_BITS, place), []
            for _ in result.cells:
                limbs.append(result_of(dag.access(Unit.READREG, WORD_BITS, address), WORD_BITS))
                address = dag.command(Unit.ADD, WORD_BITS, address, 1)
            return [(result, joined(limbs))]

        read = self._kernels.segment(("table", addresses, index, result), compute)
        return read, self._move(result, to)

    def _bit_offset(self, op: Op) -> int | None:
        """Where the operation starts, if it takes at most a limb from within a longer word."""
        if op.kind is not Kind.SLICE or op.width > WORD_BITS:
            return None
        word, offset = self._ops[op.args[0]], self._ops[op.args[1]].known
        inside = offset is not None and offset + op.width <= word.width
        return offset if inside and word.known is None and word.width > WORD_BITS else None

    def _bit_read(self, op: Op, offset: int, to: Spot) -> Flow:
        """The offset is in a cursor, which moves by the same amount in each turn of a loop."""
        site = site_of(op)
        cursor, cells = self._kernels.register(site, WORD_BITS), self.cells(op.args[0])
        before, self._cursors[site] = self._cursors.get(site), offset
        stride = constant(offset - (before or 0), WORD_BITS)

        def advance(dag: Dag) -> Results:
            moved = dag.command(Unit.ADD, WORD_BITS, gather(dag, cursor.read(dag)), stride.flips)
            return [(cursor, result_of(moved, WORD_BITS))]

        def read(dag: Dag) -> Results:
            at = cursor.read(dag)
            index, shift = gather(dag, at.bits(_OFFSET_BITS, WORD_BITS)), at.bits(0, _OFFSET_BITS)
            low, high = (limb_at(dag, cells, index, step)[0] for step in (0, 1))
            down = dag.command(Unit.SHR, WORD_BITS, gather(dag, low), gather(dag, shift))
            doubled = gather(dag, high.bits(-1, WORD_BITS))
            up = dag.command(Unit.SHL, WORD_BITS, doubled, gather(dag, ~shift))
            bits = dag.command(Unit.OR, WORD_BITS, down, up) if op.width > 1 else down
            return [(to, result_of(bits, op.width))]

        return (
            *([self._kernels.clear(cursor)] if before is None else ()),
            self._kernels.segment(("advance", cursor, stride.flips), advance),
            self._kernels.segment(("bits", cursor, cells, to), read),
        )
