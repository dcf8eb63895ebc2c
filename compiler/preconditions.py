"""Cuts a graph down to its *guard*: the part that decides which inputs it refuses.

A guard is a graph with requirements and no outputs. Besides the program's `require` statements it
has the preconditions of the modular built-ins, except those that follow from earlier ones. That
keeps a modular power out of it, since each product there is of results that are already reduced.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from dfc.compiler.graph import Graph, Kind, Op, Requirement, State, Value
from dfc.compiler.interpret import words_of
from dfc.compiler.semantics import MODULAR, broken_precondition, evaluate


def has_preconditions(graph: Graph) -> bool:
    return bool(graph.requirements) or any(op.kind in MODULAR for op in graph.ops)


def guard_of(graph: Graph, fixed: Mapping[str, int]) -> Graph:
    """Needs every turn of every loop. The `fixed` inputs leave the signature, and the guard may
    hold their values."""
    ops = list(graph.ops)
    requirements = (*graph.requirements, *_of_built_ins(graph, ops))
    guard = _pruned(replace(graph, ops=tuple(ops), outputs=(), requirements=requirements))
    return _pruned(_folded(guard, fixed))


def needed_across_blocks(graph: Graph, roots: Iterable[Value]) -> list[Value]:
    """The roots and all that they depend on, in this block or through `state`, in order."""
    found = set(roots)
    pending = list(found)
    while pending:
        op = graph.ops[pending.pop()]
        sources = set(op.args)
        if op.kind is Kind.STATE:
            assert isinstance(op.attr, int)
            sources = {graph.states[op.attr].initial, graph.states[op.attr].next}
        pending += sources - found
        found |= sources
    return sorted(found)


def _of_built_ins(graph: Graph, ops: list[Op]) -> Iterator[Requirement]:
    """Adds the operations that they need to `ops`."""
    made: dict[tuple[Kind, tuple[Value, ...]], Value] = {}

    def bit(kind: Kind, *args: Value) -> Value:
        if (kind, args) not in made:
            made[kind, args] = len(ops)
            known = 0 if kind is Kind.CONST else None
            ops.append(Op(kind, 1, args, None, known, op.scope, op.span))
        return made[kind, args]

    # The interpreter reports the built-ins that a result or a `require` depends on.
    roots = [*graph.outputs, *(each.holds for each in graph.requirements)] if graph.outputs else []
    reduced: dict[Value, Value] = {}  # each with the modulus that it is below
    required: set[Value] = set()
    for value in needed_across_blocks(graph, roots):
        op = graph.ops[value]
        if op.kind in (Kind.SELECT, Kind.PICK):
            first, *others = map(reduced.get, op.args[1:])
            if first is not None and all(other == first for other in others):
                reduced[value] = first
        if op.kind not in MODULAR:
            continue
        *operands, modulus = op.args
        reduced[value] = modulus
        doubtful = [operand for operand in operands if reduced.get(operand) != modulus]
        # Each condition, with operands that break it alone and so get its message.
        if op.kind is Kind.MONTMUL:
            conditions = [(bit(Kind.SLICE, modulus, bit(Kind.CONST)), (0, 0, 2))]
            if doubtful == operands:
                either = bit(Kind.OR, *(bit(Kind.LT, each, modulus) for each in operands))
                conditions.append((either, (1, 1, 1)))
        else:
            conditions = [(bit(Kind.LT, each, modulus), (1, 1, 1)) for each in doubtful]
        for holds, breaking in conditions:
            if holds not in required:
                required.add(holds)
                yield Requirement(holds, str(broken_precondition(op.kind, breaking)), op.span)


def _folded(guard: Graph, fixed: Mapping[str, int]) -> Graph:
    """With a constant for each operation that depends on no open input, and no requirement that
    then always holds."""
    ports = guard.signature.inputs
    words = {
        i: words_of(port, fixed[port.name]) for i, port in enumerate(ports) if port.name in fixed
    }
    still_open = [index for index in range(len(ports)) if index not in words]
    ops: list[Op] = []
    for op in guard.ops:
        known = op.known
        if op.kind is Kind.INPUT:
            assert isinstance(op.attr, tuple)
            port, word = op.attr
            if port in words:
                known = words[port][word]
            else:
                op = op._replace(attr=(still_open.index(port), word))
        elif known is None and op.args and all(ops[arg].known is not None for arg in op.args):
            operands = [ops[arg].known or 0 for arg in op.args]
            known = evaluate(op.kind, op.width, operands, [ops[a].width for a in op.args], op.attr)
        if known is not None:
            op = op._replace(kind=Kind.CONST, args=(), attr=None, known=known)
        ops.append(op)
    return replace(
        guard,
        signature=replace(guard.signature, inputs=tuple(ports[index] for index in still_open)),
        ops=tuple(ops),
        requirements=tuple(each for each in guard.requirements if not ops[each.holds].known),
    )


def _pruned(guard: Graph) -> Graph:
    needed = needed_across_blocks(guard, (each.holds for each in guard.requirements))
    new = {value: index for index, value in enumerate(needed)}
    ops: list[Op] = []
    states: list[State] = []
    for op in (guard.ops[value] for value in needed):
        if op.kind is Kind.STATE:
            assert isinstance(op.attr, int)
            state, op = guard.states[op.attr], op._replace(attr=len(states))
            states.append(State(state.name, new[state.initial], new[state.next]))
        ops.append(op._replace(args=tuple(new[arg] for arg in op.args)))
    requirements = tuple(replace(each, holds=new[each.holds]) for each in guard.requirements)
    return replace(guard, ops=tuple(ops), states=tuple(states), requirements=requirements)
