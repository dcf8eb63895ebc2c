"""The text form of a graph, for `--dump` and for tests of passes."""

from dfc.compiler.abridged import Repeats
from dfc.compiler.graph import Construct, Graph, Kind, Op, Scope, Value
from dfc.compiler.values import signature_text


def graph_text(graph: Graph) -> str:
    """One operation a line, under a comment that names its scope. Constants stand in place."""

    def name(value: Value) -> str:
        op = graph.ops[value]
        return f"{op.known:#x}" if op.kind is Kind.CONST else f"%{value}"

    lines = [f"cipher {signature_text(graph.signature)}"]
    tables: dict[tuple[int, ...], int] = {}
    scope, times = None, Repeats(graph).times
    for value, op in enumerate(graph.ops):
        if op.kind is Kind.CONST:
            continue
        if op.scope is not scope:
            scope = op.scope
            stretch = f", in a stretch that runs {times(op)} times" * (times(op) > 1)
            lines.append(f"  # {_scope_text(scope)}{stretch}")
        operands = ", ".join([*_attr_text(graph, op, tables), *map(name, op.args)])
        known = "" if op.known is None else f" (= {op.known:#x})"
        lines.append(f"  %{value}: u{op.width} = {op.kind.name.lower()} {operands}{known}")
    for requirement in graph.requirements:
        lines.append(f"  require {name(requirement.holds)}, {requirement.message!r}")
    for state in graph.states:
        lines.append(f"  state {state.name}: first {name(state.initial)}, next {name(state.next)}")
    lines.append(f"  return {', '.join(map(name, graph.outputs))}")
    for table, number in tables.items():
        lines.append(f"table @{number} = {' '.join(f'{word:x}' for word in table)}")
    return "\n".join(lines) + "\n"


def _attr_text(graph: Graph, op: Op, tables: dict[tuple[int, ...], int]) -> list[str]:
    if op.attr is None:
        return []
    if op.kind is Kind.CONCAT:
        return ["sealed"]
    if op.kind is Kind.OPAQUE:
        return [f"function {op.attr}"]
    if op.kind is Kind.CARRY:
        return [f"{op.attr} steps"]
    if isinstance(op.attr, int):
        return [graph.states[op.attr].name if op.kind is Kind.STATE else f"poly {op.attr:#x}"]
    if op.kind is Kind.INPUT:
        port = graph.signature.inputs[op.attr[0]]
        return [f"{port.name}[{op.attr[1]}]" if port.shape else port.name]
    return [f"@{tables.setdefault(op.attr, len(tables))}"]


def _scope_text(scope: Scope) -> str:
    match scope.construct:
        case Construct.LOOP:
            step = f"turn {scope.turn} (line {scope.body.line})"
        case Construct.COMPREHENSION:
            step = f"item {scope.turn} (line {scope.body.line})"
        case _:
            step = scope.layer
    return f"{_scope_text(scope.parent)} / {step}" if scope.parent else step
