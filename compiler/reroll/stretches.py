"""Cuts a graph at the loops that it has kept, into flat graphs that are rerolled one by one.

What passes from one *stretch* to another is in a variable, which each of them sees as a state. A
routine's block is right for any first values of its states and any number of runs, so the routines
of the stretches need only be put in the order of the loops.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby

from dfc.compiler.analysis.liveness import needed
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Scope, State, Value, number_in
from dfc.compiler.ir.loop_tree import LoopTree, Repeat, leaves, substituted
from dfc.compiler.ir.routine import Access, Instruction, Routine
from dfc.compiler.passes.phases import session_work


@dataclass(frozen=True, slots=True, eq=False)
class Stretch:
    graph: Graph  # its inputs all come with the block, and its states have no first values
    variables: tuple[int, ...]  # of the whole program, one for each state


@dataclass(frozen=True, slots=True)
class Stretches:
    session: LoopTree[Stretch]
    block: LoopTree[Stretch]
    variables: int

    def __iter__(self) -> Iterator[Stretch]:
        return leaves((*self.session, *self.block))


def cut_at_loops(graph: Graph) -> Stretches:
    ops, fresh = graph.ops, count(len(graph.states))
    values = [value for value in needed(graph) if ops[value].known is None]
    # A key schedule inside the rounds stays there, and needs no variable for each round key.
    turns = (list(run) for _, run in groupby(values, lambda v: _outermost_turn(ops[v]) or v))
    early = session_work(graph, turns)
    ports = tuple(replace(port, once=False) for port in graph.signature.inputs)
    graph = replace(graph, signature=replace(graph.signature, inputs=ports))
    homes = {v: number_in(ops[v]) for v in values if ops[v].kind is Kind.STATE}
    session = [value for value in values if value in early]
    block = [value for value in values if value not in early and value not in homes]
    firsts = dict(enumerate(state.initial for state in graph.states))
    nexts = dict(enumerate(state.next for state in graph.states))
    later = [*(arg for v in block for arg in ops[v].args), *nexts.values(), *graph.outputs]
    cutter = _Cutter(graph, homes, fresh)
    trees = cutter.cut(session, firsts, later, ()), cutter.cut(block, nexts, (), graph.outputs)
    return Stretches(*trees, next(fresh))


def _outermost_turn(op: Op) -> Scope | None:
    found, scope = None, op.scope
    while scope.parent:
        found = scope if scope.construct is Construct.LOOP else found
        scope = scope.parent
    return found if op.args else None


class _Cutter:
    def __init__(self, graph: Graph, homes: dict[Value, int], fresh: Iterator[int]) -> None:
        self._graph = graph
        self._homes = homes  # the variable of each value that some stretch must read
        self._fresh = fresh
        self._carried: dict[Value, list[int]] = {}  # the variables of each loop

    def cut(
        self,
        values: Sequence[Value],
        writes: Mapping[int, Value],
        later: Sequence[Value],
        outputs: Sequence[Value],
    ) -> LoopTree[Stretch]:
        """Stretches that compute `values`, keep those that are wanted `later`, and at the end make
        the `writes` and send the `outputs`."""
        ops = self._graph.ops
        last_use = {arg: value for value in values for arg in ops[value].args}
        last_use.update(dict.fromkeys([*writes.values(), *later, *outputs], len(ops)))
        items: list[Stretch | Repeat[Stretch]] = []
        run: list[Value] = []
        for value in values:
            op = ops[value]
            if op.kind is Kind.RESULT:
                self._homes[value] = self._carried[op.args[0]][number_in(op)]
            elif op.kind is not Kind.LOOP:
                run.append(value)
            else:
                region = self._graph.region_of(op)
                variables = self._carried[value] = [next(self._fresh) for _ in region.body.outputs]
                firsts, shared = op.args[: len(variables)], op.args[len(variables) :]
                kept = [v for v in run if last_use[v] > value or v in shared]
                items += self._stretch(run, dict(zip(variables, firsts, strict=True)), kept, ())
                items.append(Repeat(region.turns, self._turn(region.body, variables, shared)))
                run = []
        kept = sorted(set(later).intersection(run))
        return (*items, *self._stretch(run, writes, kept, outputs))

    def _turn(
        self, body: Graph, variables: Sequence[int], shared: Sequence[Value]
    ) -> LoopTree[Stretch]:
        ops, homes = list(body.ops), {}
        for value, op in enumerate(ops):
            if op.kind is Kind.PARAM:
                number = number_in(op) - len(variables)
                known = None if number < 0 else self._graph.ops[shared[number]].known
                if known is None:
                    homes[value] = variables[number] if number < 0 else self._homes[shared[number]]
                else:
                    ops[value] = op._replace(kind=Kind.CONST, attr=None, known=known)
        body = replace(body, signature=self._graph.signature, ops=tuple(ops))
        values = [v for v in needed(body) if ops[v].known is None and v not in homes]
        writes = dict(zip(variables, body.outputs, strict=True))
        return _Cutter(body, homes, self._fresh).cut(values, writes, (), ())

    def _stretch(
        self,
        run: Sequence[Value],
        writes: Mapping[int, Value],
        kept: Sequence[Value],
        outputs: Sequence[Value],
    ) -> Iterator[Stretch]:
        old, homes = self._graph.ops, {value: next(self._fresh) for value in kept}
        writes = {**writes, **{variable: value for value, variable in homes.items()}}
        if not (writes or outputs):
            return
        ops = [Op(Kind.CONST, 1, (), None, 0, old[0].scope, self._graph.span)]
        new: dict[Value, Value] = {}
        reads: dict[int, Value] = {}

        def operand(value: Value) -> Value:
            if value not in new:
                op, new[value] = old[value]._replace(args=(), attr=None), len(ops)
                if op.known is None:
                    op = op._replace(kind=Kind.STATE, attr=len(reads))
                    new[value] = reads.setdefault(self._homes[value], len(ops))
                if new[value] == len(ops):
                    ops.append(op if op.known is None else op._replace(kind=Kind.CONST))
            return new[value]

        for value in run:
            args = tuple(map(operand, old[value].args))
            new[value] = len(ops)
            ops.append(old[value]._replace(args=args))
        sent = tuple(map(operand, outputs))
        written = {variable: operand(value) for variable, value in writes.items()}
        ends = reads | written
        states = tuple(State("", 0, value) for value in ends.values())
        self._homes.update(homes)
        flat = Graph(self._graph.signature, tuple(ops), sent, states, (), self._graph.span)
        yield Stretch(flat, tuple(ends))


def link(graph: Graph, stretches: Stretches, routines: Mapping[Stretch, Routine]) -> Routine:
    """One routine of those of the stretches, in which the variable of state n is -1 - n."""
    blocks: list[tuple[Instruction, ...]] = []
    memories: list[int] = []
    starts: dict[Stretch, int] = {}
    variables: dict[tuple[Stretch, int], int] = {}

    def renumbered(stretch: Stretch, instruction: Instruction) -> Instruction:
        kind, number = instruction.kind, instruction.attr
        if not (isinstance(kind, Access) and isinstance(number, int)):
            return instruction
        if kind in (Access.LOAD, Access.STORE):
            return instruction._replace(attr=len(memories) + number)
        if number < 0:
            return instruction._replace(attr=stretch.variables[-1 - number])
        own = variables.setdefault((stretch, number), len(variables))
        return instruction._replace(attr=stretches.variables + own)

    for stretch, routine in routines.items():
        starts[stretch] = len(blocks)
        blocks += (tuple(renumbered(stretch, each) for each in block) for block in routine.blocks)
        memories += routine.memories

    def setup(stretch: Stretch) -> LoopTree[int]:
        return substituted(routines[stretch].session, lambda n: [starts[stretch] + n])

    def run(stretch: Stretch) -> LoopTree[int]:
        return substituted(routines[stretch].block, lambda n: [starts[stretch] + n])

    session = (*substituted(stretches, setup), *substituted(stretches.session, run))
    block = substituted(stretches.block, run)
    return Routine(graph.signature, tuple(blocks), session, block, tuple(memories))
