"""Decides what stays straight and what is rolled into loops.

Straight code is fastest, and only there can lookups be fused, so a block is straight if that takes
at most `unroll` operations. The session then has the same choice for itself. It leaves in the
context each word that the block needs, ready packed.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import PurePath
from typing import Any

from dfc.backends.cpu.addresses import reads_at_data
from dfc.backends.cpu.c.arithmetic import FEW_CHOICES
from dfc.backends.cpu.c.names import prefix_from
from dfc.backends.cpu.c.source import operations_in_block
from dfc.backends.cpu.c.tables import entry_bytes
from dfc.backends.cpu.hardware.extract import step_of
from dfc.backends.cpu.program import LIMB, Block, Circuit, CpuProgram, CpuStep, Extra, limbs_in
from dfc.backends.cpu.settings import Settings
from dfc.plugin import (
    Access,
    CompileError,
    Graph,
    Kind,
    Op,
    Repeat,
    Rewriter,
    evaluate,
    halves,
    needed,
    rewrite,
    routines,
    table_forms,
    varying,
)

HOPELESS = 6  # no rewrite shrinks a block that is this many times too long
_MEMORY_WORDS = 1 << 16
_MOVES = (Kind.SLICE, Kind.CONCAT)


@dataclass
class _Parts:
    """A program in the making."""

    blocks: list[Block] = field(default_factory=list)
    session: list[int | Repeat[int]] = field(default_factory=list)
    block: list[int | Repeat[int]] = field(default_factory=list)
    memories: tuple[int, ...] = ()
    variables: int = 0
    kept: int = 0  # limbs of the context

    def add(self, steps: Iterable[CpuStep]) -> int:
        self.blocks.append(tuple(steps))
        return len(self.blocks) - 1

    def keep(self, width: int) -> int:
        self.kept += limbs_in(width)
        return self.kept - limbs_in(width)


def plan(graph: Graph, circuits: Sequence[Circuit], settings: Settings) -> CpuProgram:
    """Needs a graph whose only structure is its long loops."""
    ops, varies, values, reads = graph.ops, varying(graph), needed(graph), reads_at_data(graph)
    name = f"{PurePath(graph.span.file).stem}_{graph.signature.name}"
    prefix = settings.prefix or prefix_from(name)

    def finished(parts: _Parts) -> CpuProgram:
        orders = (tuple(parts.blocks), tuple(parts.session), tuple(parts.block), parts.memories)
        facts = (bool(graph.states), bool(reads), tuple(circuits))
        return CpuProgram(graph.signature, prefix, *orders, *facts)

    arrays = _session_arrays(graph, varies, values)
    weights = {v: limbs_in(ops[v].width) if v in arrays else _weigh(graph, ops[v]) for v in values}
    in_block, in_session = (
        sum(weights[v] for v in values if varies[v] == side) for side in (True, False)
    )
    if in_block <= HOPELESS * settings.unroll:
        start, rest, given = _Parts(), graph, {}
        if in_session > settings.unroll and (cut := halves(graph)):
            places = [start.keep(ops[value].width) for value in cut.session.outputs]
            start = _rolled(cut.session, settings.unroll, places, start.kept)
            rest, given = cut.block, dict(zip(cut.words, places, strict=True))
        # A block that reads no table at a data index must not be given one. And the rewrites
        # know nothing of shares.
        room = settings.table_bytes * (not graph.masked and any(varies[v] for v in reads))
        programs = [finished(_straight(form, start, given)) for form in _forms(rest, room)]
        cost, best = min((operations_in_block(each), n) for n, each in enumerate(programs))
        if cost <= settings.unroll:
            return programs[best]
    return finished(_rolled(graph, settings.unroll))


def _session_arrays(
    graph: Graph, varies: Sequence[bool], values: Iterable[int]
) -> dict[int, tuple[int, ...]]:
    """The block's reads of arrays that the session fills, such as S-boxes made from a key, and the
    entries of each. Such an array can stay in the context."""
    picks = (v for v in values if graph.ops[v].kind is Kind.PICK and varies[v])
    arrays = {value: graph.ops[value].args[1:] for value in picks}
    return {
        value: entries
        for value, entries in arrays.items()
        if len(entries) > FEW_CHOICES and not any(varies[entry] for entry in entries)
    }


def _weigh(graph: Graph, op: Op) -> float:
    """Roughly its operations on limbs. A loop that has been kept cannot be straight."""
    if op.kind is Kind.LOOP:
        return inf
    if op.known is not None or not op.args:
        return 0
    if op.kind in _MOVES:
        return 0.5 * limbs_in(op.width)
    if op.kind is Kind.PICK:
        return limbs_in(op.width) * len(op.args)
    if op.kind is Kind.GFMUL:
        factors = [known for arg in op.args if (known := graph.ops[arg].known) is not None]
        return limbs_in(op.width) * (4 * min(factors[0].bit_length(), 4) if factors else 12)
    return limbs_in(max(op.width, graph.ops[op.args[0]].width))


def _forms(graph: Graph, table_bytes: int) -> Iterator[Graph]:
    yield graph
    if table_bytes:
        most = _table_bytes(graph) + table_bytes
        for form in table_forms(graph, LIMB, table_bytes * 8 // LIMB):
            folded = rewrite(form, _fold_constants)
            fitting = (f for f in (_rotate_tables(folded), folded) if _table_bytes(f) <= most)
            if best := next(fitting, None):
                yield best


def _fold_constants(out: Rewriter, value: int, op: Op, new: Sequence[int]) -> int | None:
    """Fusion leaves work on zeros behind, which would otherwise take room in the context."""
    if not op.args:
        return None
    return out.add(op.kind, op.width, *(new[arg] for arg in op.args), attr=op.attr)


def _table_bytes(graph: Graph) -> int:
    lookups = (graph.ops[value] for value in needed(graph))
    tables = {op.attr for op in lookups if op.kind is Kind.LOOKUP and isinstance(op.attr, tuple)}
    return sum(len(table) * entry_bytes(max(table)) for table in tables)


def _rotate_tables(graph: Graph) -> Graph:
    """A core with no rotation needs three instructions for one, so a table for each pays."""

    def rule(out: Rewriter, value: int, op: Op, new: Sequence[int]) -> int | None:
        if op.kind is not Kind.ROL or op.width != LIMB:
            return None
        lookup, turn = graph.ops[op.args[0]], graph.ops[op.args[1]].known
        if lookup.kind is not Kind.LOOKUP or not isinstance(lookup.attr, tuple) or not turn:
            return None
        if max(lookup.attr).bit_length() + turn <= LIMB:  # a shift will do
            return None
        table = tuple(evaluate(op.kind, LIMB, (e, turn), (LIMB, LIMB), None) for e in lookup.attr)
        return out.add(Kind.LOOKUP, LIMB, new[lookup.args[0]], attr=table)

    return rewrite(graph, rule)


def _rolled(graph: Graph, room: int, places: Sequence[int] | None = None, kept: int = 0) -> _Parts:
    """With `places`, the graph is a session, and those are where its results are kept."""
    # An operation's args are places in its own body.
    bodies = {id(op): body for body in graph.bodies() for op in body.ops}
    smaller = routines(graph, lambda op: _weigh(bodies[id(op)], op), _MEMORY_WORDS, room)
    routine = next(smaller, None)
    if routine is None:
        raise CompileError("the cipher's loops cannot be kept as loops", span=graph.span)
    parts = _Parts(memories=routine.memories, kept=kept)
    for block in routine.blocks:
        steps = [step_of(*instruction[:-1]) for instruction in block]
        for index, step in enumerate(steps):
            if step.kind in (Access.READ, Access.WRITE):
                parts.variables = max(parts.variables, step.attr + 1)
            elif step.kind is Access.SEND and places is not None:
                steps[index] = step._replace(
                    kind=Extra.KEEP, attr=tuple(places[word] for word in step.attr)
                )
        parts.add(steps)
    parts.session += routine.session
    (parts.block if places is None else parts.session).extend(routine.block)
    return parts


def _straight(graph: Graph, start: _Parts, given: Mapping[Any, int]) -> _Parts:
    """Adds to `start`, which has already kept the inputs that are `given`."""
    parts = replace(start, blocks=[*start.blocks], session=[*start.session], block=[])
    ops, varies, values = graph.ops, varying(graph), needed(graph)
    places = {v: given[ops[v].attr] for v in values if _is_given(ops[v], given)}
    arrays = _session_arrays(graph, varies, values)
    starts, copies = _lay_out(graph, arrays.values(), places, parts)
    indexed = {value: starts[entries] for value, entries in arrays.items()}
    session, block = (_Writer(graph, places, indexed, parts.variables) for _ in range(2))

    work = (value for value in values if varies[value] and ops[value].known is None)
    wanted = {arg for v in work for arg in ops[v].args[: 1 if v in arrays else None]}
    wanted.update(graph.outputs, (state.next for state in graph.states))
    for value in values:
        writer = block if varies[value] else session
        if ops[value].args:
            writer.step(value)
        is_data = ops[value].known is None
        if value in wanted and is_data and not varies[value] and value not in places:
            place = parts.keep(ops[value].width)
            session.finish(Extra.KEEP, value, (place,))
            places[value] = place
    for value, place in copies:
        session.finish(Extra.KEEP, value, (place,))
    for number, state in enumerate(graph.states, parts.variables):
        session.finish(Access.WRITE, state.initial, number)
        block.finish(Access.WRITE, state.next, number)
    for word, value in enumerate(graph.outputs):
        block.finish(Access.SEND, value, (word,))
    parts.session.append(parts.add(session.steps))
    parts.block.append(parts.add(block.steps))
    return parts


def _lay_out(
    graph: Graph, arrays: Iterable[tuple[int, ...]], places: Mapping[int, int], parts: _Parts
) -> tuple[dict[tuple[int, ...], int], list[tuple[int, int]]]:
    """Where each array starts in the context, and each value that must be put there for it."""
    starts: dict[tuple[int, ...], int] = {}
    copies: list[tuple[int, int]] = []
    for entries in dict.fromkeys(arrays):
        width, start = graph.ops[entries[0]].width, places.get(entries[0], 0)
        if any(places.get(v) != start + n * limbs_in(width) for n, v in enumerate(entries)):
            start = parts.kept
            copies += ((value, parts.keep(width)) for value in entries)
        starts[entries] = start
    return starts, copies


def _is_given(op: Op, given: Mapping[Any, int]) -> bool:
    return op.kind is Kind.INPUT and op.attr in given


class _Writer:
    """Spells operations as steps. Inputs and kept words are fetched where they are first used."""

    def __init__(
        self, graph: Graph, places: Mapping[int, int], indexed: Mapping[int, int], first_state: int
    ) -> None:
        self.steps: list[CpuStep] = []
        self._ops = graph.ops
        self._places = places
        self._indexed = indexed  # for each read of an array in the context, where that starts
        self._first_state = first_state
        self._made: dict[int, int] = {}

    def step(self, value: int) -> int:
        if value not in self._made:
            op = self._ops[value]
            leaf = CpuStep(Kind.CONST, op.width, (), op.known, op.scope.layer)
            if op.known is not None:
                step = leaf
            elif value in self._places:
                step = leaf._replace(kind=Extra.KEPT, attr=self._places[value])
            elif value in self._indexed:
                index = (self.step(op.args[0]),)
                step = leaf._replace(kind=Extra.KEPT, args=index, attr=self._indexed[value])
            elif op.kind is Kind.INPUT:
                step = leaf._replace(kind=Access.RECEIVE, attr=(op.attr,))
            elif op.kind is Kind.STATE and isinstance(op.attr, int):
                step = leaf._replace(kind=Access.READ, attr=self._first_state + op.attr)
            else:
                args = tuple(map(self.step, op.args))
                step = step_of(op.kind, op.width, args, op.attr, op.scope.layer)
            self._made[value] = len(self.steps)
            self.steps.append(step)
        return self._made[value]

    def finish(self, kind: Access | Extra, value: int, attr: object) -> None:
        op = self._ops[value]
        self.steps.append(CpuStep(kind, op.width, (self.step(value),), attr, op.scope.layer))
