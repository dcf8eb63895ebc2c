"""Cuts a graph down to its *guard*: the part that decides which inputs it refuses.

A guard is a graph with requirements and no outputs. Besides the program's `require` statements it
has the preconditions of the modular built-ins, except those that follow from earlier ones. That
keeps a modular power out of it, since each product there is of results that are already reduced.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from dfc.compiler.analysis.liveness import needed_across_blocks
from dfc.compiler.analysis.nesting import every_op
from dfc.compiler.ir.graph import (
    STRUCTURE,
    Graph,
    Kind,
    Op,
    Region,
    Requirement,
    State,
    Value,
    number_in,
)
from dfc.compiler.ir.semantics import MODULAR, broken_precondition, evaluate
from dfc.compiler.passes.fix import fix_inputs
from dfc.compiler.passes.prune import prune_loops


def has_preconditions(graph: Graph) -> bool:
    return bool(graph.requirements) or any(op.kind in MODULAR for op in every_op(graph))


def guard_of(graph: Graph, fixed: Mapping[str, int]) -> Graph:
    """Needs a graph from `unroll`. The `fixed` inputs leave the signature, and the guard may hold
    their values."""
    ops, regions = list(graph.ops), list(graph.regions)
    requirements = (*graph.requirements, *_of_built_ins(graph, ops, regions))
    guard = replace(graph, ops=tuple(ops), regions=tuple(regions), requirements=requirements)
    return _pruned(_folded(fix_inputs(_pruned(replace(guard, outputs=())), fixed)))


def _of_built_ins(graph: Graph, ops: list[Op], regions: list[Region]) -> Iterator[Requirement]:
    """Adds what they need to `ops` and `regions`."""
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
        if op.kind is Kind.LOOP:
            yield from _of_loop(graph.region_of(op), op, ops, regions)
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


def _of_loop(region: Region, op: Op, ops: list[Op], regions: list[Region]) -> Iterator[Requirement]:
    """Adds a copy of the loop that carries a further bit for each condition: that it has held."""
    inner, nested = list(region.body.ops), list(region.body.regions)
    if not (conditions := list(_of_built_ins(region.body, inner, nested))):
        return

    def add(to: list[Op], kind: Kind, *args: Value, attr: int | None = None) -> Value:
        known = 1 if kind is Kind.CONST else None
        to.append(Op(kind, int(kind is not Kind.LOOP), args, attr, known, op.scope, op.span))
        return len(to) - 1

    count = len(region.body.outputs)
    for value, each in enumerate(inner):
        if each.kind is Kind.PARAM and number_in(each) >= count:
            inner[value] = each._replace(attr=number_in(each) + len(conditions))
    bits = [
        add(inner, Kind.AND, add(inner, Kind.PARAM, attr=number), condition.holds)
        for number, condition in enumerate(conditions, count)
    ]
    outputs = (*region.body.outputs, *bits)
    body = replace(region.body, ops=tuple(inner), outputs=outputs, regions=tuple(nested))
    regions.append(Region(body, region.turns))
    ones = [add(ops, Kind.CONST)] * len(bits)
    loop = add(ops, Kind.LOOP, *op.args[:count], *ones, *op.args[count:], attr=len(regions) - 1)
    for number, condition in enumerate(conditions, count):
        yield replace(condition, holds=add(ops, Kind.RESULT, loop, attr=number))


def _folded(guard: Graph) -> Graph:
    """With a constant for each operation that depends on no input, and no requirement that then
    always holds."""
    ops: list[Op] = []
    for op in guard.ops:
        known, operands = op.known, [ops[arg].known for arg in op.args]
        if known is None and operands and None not in operands and op.kind not in STRUCTURE:
            numbers = [operand or 0 for operand in operands]
            known = evaluate(op.kind, op.width, numbers, [ops[a].width for a in op.args], op.attr)
        if known is not None:
            op = op._replace(kind=Kind.CONST, args=(), attr=None, known=known)
        ops.append(op)
    undecided = tuple(each for each in guard.requirements if not ops[each.holds].known)
    return replace(guard, ops=tuple(ops), requirements=undecided)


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
    guard = replace(guard, ops=tuple(ops), states=tuple(states), requirements=requirements)
    return prune_loops(guard)
