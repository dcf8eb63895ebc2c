"""Cuts the calls of layers out of a graph, and leaves one OPAQUE operation for each.

The graph holds no parameters, only the operations that each call made. Calls with the same
operations share a circuit. Its operands are what those take from outside, less the constants that
are equal in all calls, and its results are what any of them gives to the rest of the program.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from dfc.backends.cpu.hardware.encoding import MOST_CIRCUITS
from dfc.backends.cpu.hardware.machine import Layer, Machine, suggestion
from dfc.backends.cpu.program import LIMB, Circuit, CpuStep, Extra
from dfc.plugin import (
    Access,
    CompileError,
    Construct,
    Graph,
    Kind,
    Op,
    Rewriter,
    Scope,
    needed,
    rewrite,
)

_OPERAND_BITS = 2 * LIMB  # of an instruction


class TooWideError(CompileError):
    """A layer's operands or results do not fit an instruction's registers."""


def step_of(
    kind: Kind | Access, width: int, args: tuple[int, ...], attr: Any, layer: str
) -> CpuStep:
    return CpuStep(Extra.CALL if kind is Kind.OPAQUE else kind, width, args, attr, layer)


@cache
def _callers(scope: Scope | None) -> tuple[Scope, ...]:
    """The calls of layers that a scope is in, the innermost first."""
    if scope is None:
        return ()
    return (scope,) * (scope.construct is Construct.LAYER) + _callers(scope.parent)


def calls_in(graph: Graph, values: Sequence[int]) -> Iterator[tuple[int, tuple[Scope, ...]]]:
    """Each of the operations that computes on data, with the calls that it is in."""
    try:
        for value in values:
            op = graph.ops[value]
            if op.args and op.known is None:
                yield value, _callers(op.scope)
    finally:
        _callers.cache_clear()


def extract(graph: Graph, machine: Machine) -> tuple[Graph, list[Circuit]]:
    """Needs a flat graph. Inner layers go first, so the circuit of an outer one calls theirs."""
    circuits: list[Circuit] = []
    graph = replace(graph, requirements=())
    chains = {chain for _, chain in calls_in(graph, range(len(graph.ops)))}
    _check_names(graph, machine)
    _check_rounds(chains, machine)
    rounds = _count_rounds(chains, machine)
    while calls := _innermost_calls(graph, machine):
        graph = _Replacement(graph, machine, calls, rounds, circuits).graph()
    return graph, circuits


def _check_names(graph: Graph, machine: Machine) -> None:
    names = {scope.layer for _, chain in calls_in(graph, needed(graph)) for scope in chain}
    if names.isdisjoint(machine):
        first, layer = next(iter(machine.items()))
        raise CompileError(
            f"`{graph.signature.name}` computes in no layer that the machine names",
            span=layer.span,
            hint=suggestion(first, sorted(names), "its layers are"),
        )


def _count_rounds(chains: set[tuple[Scope, ...]], machine: Machine) -> Counter[Scope]:
    pairs = {
        (outer, inner)
        for chain in chains
        for depth, outer in enumerate(chain)
        if outer.layer in machine
        for inner in chain[:depth]
        if inner.layer == machine[outer.layer].round
    }
    return Counter(outer for outer, _ in pairs)


def _check_rounds(chains: set[tuple[Scope, ...]], machine: Machine) -> None:
    inside: dict[str, set[str]] = defaultdict(set)
    for chain in chains:
        for depth, outer in enumerate(chain):
            inside[outer.layer].update(inner.layer for inner in chain[:depth])
    for name, layer in machine.items():
        if name in inside and layer.round is not None and layer.round not in inside[name]:
            raise CompileError(
                f"`{name}` computes in no layer that has the name of its `round`",
                span=layer.span,
                hint=suggestion(layer.round, sorted(inside[name]), "the layers inside it are"),
            )


def _innermost_calls(graph: Graph, machine: Machine) -> dict[Scope, list[int]]:
    calls: dict[Scope, list[int]] = defaultdict(list)
    outer: set[Scope] = set()
    for value, chain in calls_in(graph, range(len(graph.ops))):
        if described := [scope for scope in chain if scope.layer in machine]:
            calls[described[0]].append(value)
            outer.update(described[1:])
    return {scope: values for scope, values in calls.items() if scope not in outer}


@dataclass(slots=True)
class _Call:
    scope: Scope
    values: list[int]  # its operations
    taken: list[int]  # for each use of anything else, in order, what that is
    # What replaces it: a circuit's number, the fields of its operands, and those of its results.
    circuit: int = -1
    operands: list[tuple[int, int]] = field(default_factory=list)
    results: Mapping[int, int] = field(default_factory=dict)  # offsets, by place in `values`


class _Replacement:
    def __init__(
        self,
        graph: Graph,
        machine: Machine,
        calls: Mapping[Scope, list[int]],
        rounds: Counter[Scope],
        circuits: list[Circuit],
    ) -> None:
        self._graph, self._ops = graph, graph.ops
        self._machine = machine
        self._rounds = rounds
        self._circuits = circuits
        self._places: dict[int, tuple[_Call, int]] = {}
        self._tables: dict[int, int] = {}
        self._attrs: dict[object, int] = {}
        groups: dict[Hashable, list[_Call]] = defaultdict(list)
        for scope, values in calls.items():
            call = _Call(scope, values, [])
            self._places.update((value, (call, place)) for place, value in enumerate(values))
            groups[scope.body, rounds[scope], self._shape(call)].append(call)
        self._escaping = self._find_escaping()
        for group in groups.values():
            self._assign([call for call in group if not self._escaping.isdisjoint(call.values)])

    def _shape(self, call: _Call) -> Hashable:
        """Also fills in `taken`."""
        shape = []
        for value in call.values:
            op, args = self._ops[value], []
            for arg in op.args:
                owner, place = self._places.get(arg, (None, 0))
                args.append(place if owner is call else -self._ops[arg].width)
                if owner is not call:
                    call.taken.append(arg)
            # Hashing a table is slow, and nearly all uses of one are the same object.
            if id(op.attr) not in self._tables:
                self._tables[id(op.attr)] = self._attrs.setdefault(op.attr, len(self._attrs))
            shape.append((op.kind, op.width, self._tables[id(op.attr)], *args))
        return tuple(shape)

    def _find_escaping(self) -> set[int]:
        graph, places = self._graph, self._places
        escaping = {*graph.outputs, *(v for s in graph.states for v in (s.initial, s.next))}
        for value in needed(graph):
            owner = places[value][0] if value in places else None
            args = self._ops[value].args
            escaping.update(arg for arg in args if arg in places and places[arg][0] is not owner)
        return escaping

    def _assign(self, calls: Sequence[_Call]) -> None:
        if not calls:
            return
        try:
            self._share_circuit(calls)
        except TooWideError:
            # With a circuit for each set of constants, those need no register.
            alike: dict[Hashable, list[_Call]] = defaultdict(list)
            for call in calls:
                alike[tuple(self._ops[value].known for value in call.taken)].append(call)
            if len(alike) == 1:
                raise
            for group in alike.values():
                self._share_circuit(group)

    def _share_circuit(self, calls: Sequence[_Call]) -> None:
        ops, model = self._ops, calls[-1]
        name, layer = model.scope.layer, self._machine[model.scope.layer]
        columns = list(zip(*(call.taken for call in calls), strict=True))
        operands = [
            column
            for column in dict.fromkeys(columns)
            if (known := ops[column[0]].known) is None or any(ops[v].known != known for v in column)
        ]
        if not layer.is_instruction:
            # In this order one call's results suit the next as they are.
            operands.sort(key=lambda column: column[-1])
        results = sorted(
            {self._places[v][1] for c in calls for v in c.values if v in self._escaping}
        )
        starts, in_bits = _packed(
            [ops[column[0]].width for column in operands], layer, _OPERAND_BITS
        )
        ends, out_bits = _packed([ops[model.values[place]].width for place in results], layer, LIMB)
        if layer.is_instruction and (in_bits > _OPERAND_BITS or out_bits > LIMB):
            raise TooWideError(
                f"`{name}` takes {in_bits} bits and gives {out_bits}, but an instruction takes at "
                f"most {_OPERAND_BITS} and gives at most {LIMB}",
                span=model.scope.origin,
                hint=f"describe it as [accelerators.{name}], or name a smaller layer",
            )
        if len(self._circuits) == MOST_CIRCUITS:
            raise CompileError(
                f"the layers in hardware compute more than {MOST_CIRCUITS} different functions",
                span=model.scope.origin,
                hint="name layers whose calls are more alike",
            )
        offsets = dict(zip(results, ends, strict=True))
        for number, call in enumerate(calls):
            call.circuit, call.results = len(self._circuits), offsets
            call.operands = [(c[number], at) for c, at in zip(operands, starts, strict=True)]
        places = dict(zip(operands, starts, strict=True))
        steps = self._steps(model, [places.get(column) for column in columns], in_bits)
        cycles = self._cycles(model.scope, layer)
        self._circuits.append(
            Circuit(name, layer.is_instruction, cycles, layer.start_cycles, steps)
        )

    def _cycles(self, scope: Scope, layer: Layer) -> int:
        if layer.round is not None and not self._rounds[scope]:
            raise CompileError(
                f"`{scope.layer}`, as called at {scope.origin}, computes in no layer that has the "
                "name of its `round`",
                span=layer.span,
                hint="name a layer that it calls once in each round",
            )
        return layer.cycles - -self._rounds[scope] // layer.rounds_per_cycle

    def _steps(self, call: _Call, offsets: Sequence[int | None], width: int) -> tuple[CpuStep, ...]:
        """`offsets` says for each of `taken` where it is in the operands, unless it is constant."""
        steps: dict[CpuStep, int] = {CpuStep(Kind.INPUT, width, (), None, ""): 0}

        def add(kind: Kind, width: int, *args: int, attr: int | None = None) -> int:
            return steps.setdefault(CpuStep(kind, width, args, attr, ""), len(steps))

        taken = iter(offsets)
        made: dict[int, int] = {}
        for value in call.values:
            op, args = self._ops[value], []
            for arg in op.args:
                size, known = self._ops[arg].width, self._ops[arg].known
                if arg in made:
                    args.append(made[arg])
                elif (offset := next(taken)) is None:
                    args.append(add(Kind.CONST, size, attr=known))
                else:
                    args.append(add(Kind.SLICE, size, 0, add(Kind.CONST, LIMB, attr=offset)))
            step = step_of(op.kind, op.width, tuple(args), op.attr, "")
            made[value] = steps.setdefault(step, len(steps))
        parts, end = [], 0
        for place, offset in call.results.items():
            if offset > end:
                parts.append(add(Kind.CONST, offset - end, attr=0))
            parts.append(made[call.values[place]])
            end = offset + self._ops[call.values[place]].width
        return (*steps, CpuStep(Kind.CONCAT, end, tuple(parts), None, ""))

    def graph(self) -> Graph:
        packed: dict[int, int] = {}

        def rule(out: Rewriter, value: int, op: Op, new: Sequence[int]) -> int | None:
            if value not in self._places:
                return None
            call, place = self._places[value]
            out.scope, out.span = call.scope.parent or call.scope, call.scope.origin
            if place == 0 and call.circuit >= 0:
                packed[value] = self._call(out, call, new)
            if place in call.results:
                return out.bits(packed[call.values[0]], call.results[place], op.width)
            return out.constant(0, op.width)  # nothing needs it

        return rewrite(self._graph, rule)

    def _call(self, out: Rewriter, call: _Call, new: Sequence[int]) -> int:
        parts, end = [], 0
        for value, offset in call.operands:
            op = self._ops[value]
            if offset > end:
                parts.append(out.constant(0, offset - end))
            parts.append(new[value] if value < len(new) else out.constant(op.known or 0, op.width))
            end = offset + op.width
        width = self._circuits[call.circuit].steps[-1].width
        return out.add(Kind.OPAQUE, width, out.add(Kind.CONCAT, end, *parts), attr=call.circuit)


def _packed(widths: Sequence[int], layer: Layer, room: int) -> tuple[list[int], int]:
    """Where each field starts, and where the last ends. None straddles two limbs without need."""
    for is_aligned in (True, False):
        offsets, end = [], 0
        for width in widths:
            if is_aligned and end % LIMB + width > LIMB:
                end += -end % LIMB
            offsets.append(end)
            end += width
        if end <= room or not layer.is_instruction:
            break
    return offsets, end
