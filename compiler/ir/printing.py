"""The text form of a graph, for `--dump` and for tests of passes. `parse` reads it back.

cipher f(once k: u8, x: u8) -> u8
  %0: u8 = input k
  %1: u8 = input x
  %2 = loop @0, %1, %0
  %3: u8 = result 0, %2
  return %3
region @0 f, 1000 turns
  %0: u8 = param 0
  %1: u8 = param 1
  %2: u8 = add %0, %1
  %3: u8 = rol %2, 0x3:u4
  return %3
"""

import json
from collections.abc import Iterator
from itertools import count

from dfc.compiler.ir.graph import FIXED, NESTING, Construct, Graph, Kind, Op, Region, Scope, Value
from dfc.compiler.ir.values import signature_text


def graph_text(graph: Graph, *, scopes: bool = True) -> str:
    """One operation a line, under a comment that names its scope. Constants stand in place."""
    printer = _Printer(scopes)
    lines = [f"{'masked ' * graph.masked}cipher {signature_text(graph.signature)}"]
    lines += printer.lines(graph)
    for number, region in enumerate(printer.regions):  # the list grows
        turns = f", {region.turns} turns" * (region.turns > 1)
        lines.append(f"region @{number} {region.body.signature.name}{turns}")
        lines += printer.lines(region.body)
    for table, number in printer.tables.items():
        lines.append(f"table ${number} = {' '.join(f'{word:x}' for word in table)}")
    return "\n".join(lines) + "\n"


class _Printer:
    def __init__(self, scopes: bool) -> None:
        self.tables: dict[tuple[int, ...], int] = {}
        self.regions: list[Region] = []
        self._numbers: dict[Region, int] = {}
        self._scopes = scopes

    def lines(self, graph: Graph) -> Iterator[str]:
        numbers = count()
        names = [
            _constant(op) if op.kind is Kind.CONST else f"%{next(numbers)}" for op in graph.ops
        ]

        def listed(values: tuple[Value, ...]) -> list[str]:
            return [names[value] for value in values]

        scope = None
        for name, op in zip(names, graph.ops, strict=True):
            if op.kind is Kind.CONST:
                continue
            if self._scopes and op.scope is not scope:
                scope = op.scope
                yield f"  # {_scope_text(scope)}"
            operands = ", ".join([*self._attr(graph, op), *listed(op.args)])
            type_ = f": u{op.width}" * bool(op.width)
            known = "" if op.known is None else f" (= {op.known:#x})"
            yield f"  {name}{type_} = {op.kind.name.lower()} {operands}".rstrip() + known
        for each in graph.requirements:
            yield f"  require {names[each.holds]}, {json.dumps(each.message)}"
        for state in graph.states:
            yield f"  state {state.name}: first {names[state.initial]}, next {names[state.next]}"
        yield f"  return {', '.join(listed(graph.outputs))}".rstrip()

    def _attr(self, graph: Graph, op: Op) -> list[str]:
        if op.kind in NESTING:
            region = graph.region_of(op)
            if self._numbers.setdefault(region, len(self.regions)) == len(self.regions):
                self.regions.append(region)
            return [f"@{self._numbers[region]}"]
        if isinstance(op.attr, int):
            is_field = op.kind in (Kind.GFMUL, Kind.GFINV)
            return [
                "sealed" if op.kind is Kind.CONCAT else f"{op.attr:{'#x' if is_field else 'd'}}"
            ]
        if op.attr is None:
            return []
        if op.kind is Kind.INPUT:
            port = graph.signature.inputs[op.attr[0]]
            return [f"{port.name}[{op.attr[1]}]" if port.shape else port.name]
        return [f"${self.tables.setdefault(op.attr, len(self.tables))}"]


def _constant(op: Op) -> str:
    return f"{'fixed ' * (op.attr == FIXED)}{op.known:#x}:u{op.width}"


def _scope_text(innermost: Scope) -> str:
    steps = []
    scope: Scope | None = innermost
    while scope:
        if scope.construct in (Construct.LOOP, Construct.COMPREHENSION):
            noun = "turn" if scope.construct is Construct.LOOP else "item"
            which = f"{noun} {scope.turn}" if scope.parent else f"each {noun}"
            steps.append(f"{which} (line {scope.body.line})")
        else:
            steps.append(scope.layer)
        scope = scope.parent
    return " / ".join(reversed(steps))
