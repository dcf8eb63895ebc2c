"""Turns the graph into a job for each row: the steps of a session and those of a block."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import compress, count, pairwise
from typing import NamedTuple

from dfc.backends.ga144.systolic.cells import limbs_of
from dfc.backends.ga144.systolic.kernels import ShortRowSpelling
from dfc.backends.ga144.systolic.order import SOURCES, RowPlan
from dfc.backends.ga144.systolic.pieces import pieces_of
from dfc.backends.ga144.systolic.steps import Do, RowStep, Spelling, live_steps
from dfc.compiler.analysis.liveness import cone, dependants, live_values
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.analysis.turns import even_runs, site_of, slices_last
from dfc.compiler.ir.graph import Graph, Kind, Region, Value, number_in

_FEWEST_LIMBS = 2  # a product is made from pieces of half a row
_SHORTEST_SCAN = 6
_SHIFTS = (Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR)


class Job(NamedTuple):
    limbs: int
    session: Sequence[RowStep]
    block: Sequence[RowStep]


class Traffic(NamedTuple):
    """What crosses between the parties in one phase, in this order."""

    inputs: Sequence[Value]  # from the host to the first row
    lent: Sequence[Value]  # from the first row to the second
    returned: Sequence[Value]
    outputs: Sequence[Value]


def lower(graph: Graph, plan: RowPlan) -> tuple[list[Job], list[Traffic]]:
    phases, offloaded = plan.phases, plan.offloaded
    ops = graph.ops
    far = offloaded.values if offloaded else frozenset()
    needed = {arg for value in far for arg in ops[value].args if ops[arg].kind is not Kind.CONST}
    needed -= far
    returned = [offloaded.result] if offloaded else []
    early, late = cone(graph, needed), dependants(graph, returned)
    own = [value for phase in phases for value in phase if value not in far]
    first = _Lowering(graph, [*own, *returned], plan)
    second = _Lowering(graph, [*far, *needed], plan) if offloaded else None

    traffic = []
    for values, is_block in zip(phases, (False, True), strict=True):
        inputs = sorted(value for value in values if ops[value].kind is Kind.INPUT)
        lent = [value for value in values if value in needed]
        traffic.append(Traffic(inputs, lent, returned * is_block, graph.outputs * is_block))
        near = [value for value in values if value not in far]
        first.receive(inputs)
        first.compute([value for value in near if value in early])
        first.send(lent, Do.PASS)
        first.compute([value for value in near if value not in early and value not in late])
        first.receive(traffic[-1].returned)
        first.compute([value for value in near if value in late])
        first.send(traffic[-1].outputs, Do.SEND)
        if is_block:
            first.advance_states()
        else:
            first.start_states()
        first.end_phase()
        if second:
            second.receive(lent)
            second.compute([value for value in values if value in far])
            second.send(traffic[-1].returned, Do.PASS)
            second.end_phase()
    rows = filter(None, (first, second))
    return [Job(row.out.limbs, *live_steps(row.phases)) for row in rows], traffic


class _Lowering:
    def __init__(self, graph: Graph, values: Iterable[Value], plan: RowPlan) -> None:
        self.graph = graph
        self._spills, most_limbs = plan.spills, plan.most_limbs
        ops = [op for _, op, _ in executed(graph, values)]
        limbs = max([_FEWEST_LIMBS, *(limbs_of(op.width) for op in ops)])
        # With the routines for both kinds of product, a cell would have only six registers.
        has_room = not any(op.kind in (Kind.MUL, Kind.MONTMUL) for op in ops)
        spelling = Spelling if limbs <= most_limbs else ShortRowSpelling
        self.out = spelling(min(limbs, most_limbs), graph.ops[0], has_field_routine=has_room)
        self.phases: list[list[RowStep]] = []
        self._steps: dict[Value, RowStep] = {}
        self._states: list[RowStep] = []
        self._variables: dict[Value, list[RowStep]] = {}  # of each loop

    def _step(self, value: Value) -> RowStep:
        op = self.graph.ops[value]
        if op.kind is Kind.STATE and value not in self._steps:
            assert isinstance(op.attr, int)
            return self._states[op.attr]
        return self.out.constant(op.known or 0) if op.kind is Kind.CONST else self._steps[value]

    def receive(self, values: Iterable[Value]) -> None:
        for value in values:
            self.out.origin = self.graph.ops[value]
            self._steps[value] = self.out.add(Do.RECEIVE, self.out.origin.width)

    def send(self, values: Iterable[Value], do: Do) -> None:
        for value in values:
            op = self.out.origin = self.graph.ops[value]
            self.out.add(do, op.width, self._step(value))

    def compute(self, values: Sequence[Value]) -> None:
        ops, out = self.graph.ops, self.out
        scans = _scans(self.graph, values)
        cursors: dict[Value, RowStep] = {}
        for value in values:
            op = out.origin = ops[value]
            if op.kind in SOURCES:
                continue
            if op.kind is Kind.RESULT:
                # A table that held the variable within the loop holds an older value.
                variable = self._variables[op.args[0]][number_in(op)]
                self._steps[value] = out.add(Do.COPY, op.width, variable)
                continue
            args = [self._step(arg) for arg in op.args]
            if op.kind is Kind.LOOP:
                self._variables[value] = self._loop(self.graph.region_of(op), args)
                continue
            if op.kind in _SHIFTS and args[0].do is args[1].do is Do.CONST:
                # It starts a recurrence, which would otherwise fold to a constant for each turn.
                args[0] = out.add(Do.COPY, args[0].width, args[0])
            if value in scans:
                start, previous = scans[value]
                cursor = args[0]
                if previous is not None:
                    distance = _offset(self.graph, previous) - _offset(self.graph, value)
                    cursor = out.move(cursors.pop(previous), distance, ops[op.args[0]].width)
                cursors[value] = cursor
                self._steps[value] = out.move(cursor, -_offset(self.graph, start), op.width)
            elif self._spills and op.kind in (Kind.PICK, Kind.LOOKUP):
                entries = map(out.constant, op.attr) if isinstance(op.attr, tuple) else args[1:]
                self._steps[value] = out.choose(args[0], list(entries), op.width)
            else:
                self._steps[value] = out.spell(op, args, [ops[arg].width for arg in op.args])

    def start_states(self) -> None:
        for state in self.graph.states:
            width = self.graph.ops[state.initial].width
            self._states.append(self.out.add(Do.COPY, width, self._step(state.initial)))

    def advance_states(self) -> None:
        self._assign([state.next for state in self.graph.states], self._states)

    def _assign(self, values: Sequence[Value], variables: Sequence[RowStep]) -> None:
        # One variable's next value may be another's present one.
        held = {piece for variable in variables for piece in pieces_of(variable)}
        steps = [
            step if held.isdisjoint(pieces_of(step)) else self.out.add(Do.COPY, step.width, step)
            for step in list(map(self._step, values))
        ]
        for step, variable in zip(steps, variables, strict=True):
            self.out.add(Do.ASSIGN, variable.width, step, variable)

    def _loop(self, region: Region, args: Sequence[RowStep]) -> list[RowStep]:
        """Gives its variables."""
        out, body = self.out, region.body
        firsts = zip(body.outputs, args, strict=False)
        variables = [out.add(Do.COPY, body.ops[end].width, first) for end, first in firsts]
        given = [*variables, *args[len(variables) :]]
        inner = copy(self)
        inner.graph, inner._variables = body, {}
        params = ((value, op) for value, op in enumerate(body.ops) if op.kind is Kind.PARAM)
        inner._steps = {value: given[number_in(op)] for value, op in params}
        out.add(Do.LOOP, 1, attr=region.turns)
        inner.compute(list(slices_last(body, compress(count(), live_values(body)))))
        inner._assign(body.outputs, variables)
        out.add(Do.END, 1)
        return variables

    def end_phase(self) -> None:
        self.phases.append(self.out.steps)
        self.out.steps = []


def _offset(graph: Graph, value: Value) -> int:
    return graph.ops[graph.ops[value].args[1]].known or 0


def _scans(graph: Graph, values: Iterable[Value]) -> dict[Value, tuple[Value, Value | None]]:
    """Slices that walk along a word in equal strides, each with its walk's first and its previous.

    They read one place in a copy that is shifted as it goes, so that all turns have the same code.
    """
    by_site = defaultdict(list)
    for value in values:
        op = graph.ops[value]
        if op.kind is Kind.SLICE:
            by_site[op.args[0], op.width, site_of(op)].append(value)
    scans: dict[Value, tuple[Value, Value | None]] = {}
    for slices in by_site.values():
        for run in even_runs([_offset(graph, value) for value in slices]):
            if len(walk := slices[run.start : run.stop]) >= _SHORTEST_SCAN:
                scans[walk[0]] = walk[0], None
                scans.update((value, (walk[0], before)) for before, value in pairwise(walk))
    return scans
