"""Holds a graph to the rules in `graph.py`. The tests run it on what each pass gives."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dfc.compiler.ir.graph import NESTING, STRUCTURE, Graph, Kind, Op, Region, number_in
from dfc.compiler.ir.semantics import MODULAR, evaluate

_SAME_WIDTH = {
    Kind.NOT: 1,
    Kind.GFINV: 1,
    **dict.fromkeys((Kind.XOR, Kind.AND, Kind.OR, Kind.ADD, Kind.SUB, Kind.MUL, Kind.GFMUL), 2),
    **dict.fromkeys((*MODULAR, Kind.CARRY), 3),
}
"""How many operands each has, all as wide as its result."""


class InvalidGraphError(Exception):
    """A bug in the pass that made the graph."""


class _Type(NamedTuple):
    width: int
    length: int | None = None  # of an array


def validate(graph: Graph, *, flat: bool = False) -> None:
    """With `flat`, it must have no structure either."""
    if flat and (graph.regions or any(op.kind in STRUCTURE for op in graph.ops)):
        raise InvalidGraphError("the graph is not flat")
    types = _Validator().types(graph, None, 0)
    for each in graph.requirements:
        _demand(types[each.holds] == _Type(1), f"the requirement at {each.span} is not one bit")
    for number, state in enumerate(graph.states):
        reads = (op for op in graph.ops if (op.kind, op.attr) == (Kind.STATE, number))
        widths = {types[state.initial], types[state.next], *(_Type(op.width) for op in reads)}
        _demand(len(widths) == 1, f"the state `{state.name}` has several types")
    _demand(all(types[value].length is None for value in graph.outputs), "a result is an array")


def _demand(holds: object, otherwise: str) -> None:
    if not holds:
        raise InvalidGraphError(otherwise)


class _Validator:
    def __init__(self) -> None:
        self._results: dict[tuple[Region, Kind, tuple[_Type, ...]], list[_Type]] = {}

    def types(self, graph: Graph, arguments: Sequence[_Type] | None, turns: int) -> list[_Type]:
        """Of each operation. A cipher has no `arguments`, and only a loop has `turns`."""
        types: list[_Type] = []
        results: dict[int, list[_Type]] = {}
        for value, op in enumerate(graph.ops):
            where = f"operation {value} of `{graph.signature.name}`, {op.kind.name} at {op.span},"
            _demand(all(0 <= arg < value for arg in op.args), f"{where} uses a later one")
            args = [types[arg] for arg in op.args]
            type_: _Type | None
            if op.kind is Kind.RESULT:
                given = results.get(op.args[0], ()) if len(args) == 1 else ()
                type_ = given[number_in(op)] if op.attr in range(len(given)) else None
            elif any(arg in results for arg in op.args):
                type_ = None
            elif op.kind in NESTING:
                _demand(op.attr in range(len(graph.regions)), f"{where} has no region")
                results[value], type_ = self._nested(graph.region_of(op), op, args), _Type(0)
            elif op.args:
                type_ = _computed(op, args)
            else:
                type_ = _source(graph, op, arguments, turns)
            if type_ is None or type_.width != op.width:
                raise InvalidGraphError(f"{where} does not suit its operands or its width")
            _demand(_is_known_right(graph, op), f"{where} is not {op.known}")
            types.append(type_)
        ends = (value for state in graph.states for value in (state.initial, state.next))
        for value in (*graph.outputs, *ends, *(each.holds for each in graph.requirements)):
            _demand(value in range(len(types)) and value not in results, f"{value} is no value")
        return types

    def _nested(self, region: Region, op: Op, args: Sequence[_Type]) -> list[_Type]:
        if (key := (region, op.kind, tuple(args))) not in self._results:
            body, is_loop = region.body, op.kind is Kind.LOOP
            _demand(not (body.states or body.requirements), f"the region at {op.span} has state")
            _demand(region.turns > 1 if is_loop else region.turns == 1, f"wrong turns at {op.span}")
            types = self.types(body, args, region.turns * is_loop)
            self._results[key] = results = [types[value] for value in body.outputs]
            is_steady = not is_loop or results == args[: len(results)]
            _demand(is_steady, f"a variable of the loop at {op.span} changes its type")
        return self._results[key]


def _source(graph: Graph, op: Op, arguments: Sequence[_Type] | None, turns: int) -> _Type | None:
    is_sound = False
    match op.kind, op.attr:
        case Kind.CONST, _:
            is_sound = op.known is not None
        case Kind.INPUT, (int(port), int(word)) if arguments is None:
            ports = graph.signature.inputs
            is_sound = port < len(ports) and word < ports[port].count
            is_sound = is_sound and ports[port].width == op.width
        case Kind.STATE, int(number):
            is_sound = number < len(graph.states)
        case Kind.INDEX, None:
            is_sound = 0 < turns <= 1 << op.width
        case Kind.PARAM, int(number) if arguments and number < len(arguments):
            return arguments[number]
    return _Type(op.width) if is_sound and op.width > 0 else None


def _computed(op: Op, args: Sequence[_Type]) -> _Type | None:
    """The type that the operands give the result; None if they are wrong."""
    first, *rest = args
    word, count = _Type(first.width), len(args)
    if op.kind is Kind.COPY:
        return None if rest else first
    if any(arg.length for arg in rest):
        return None
    if op.kind is Kind.ARRAY_LOAD:
        return word if first.length and count == 2 else None
    if op.kind is Kind.ARRAY_STORE:
        return first if first.length and rest[1:] == [word] else None
    if first.length:
        return None
    result = _Type(op.width)
    if op.kind is Kind.ARRAY:
        return _Type(first.width, count) if set(args) == {word} else None
    return result if op.width > 0 and all(_rules(op, first, rest)) else None


def _rules(op: Op, first: _Type, rest: Sequence[_Type]) -> Iterator[bool]:
    result = _Type(op.width)
    match op.kind:
        case Kind.SHL | Kind.SHR | Kind.ROL | Kind.ROR:
            yield first == result and len(rest) == 1
        case Kind.EQ | Kind.LT:
            yield op.width == 1 and rest == [first]
        case Kind.SELECT:
            yield first.width == 1 and rest == [result] * 2
        case Kind.SLICE:
            yield len(rest) == 1
        case Kind.CONCAT:
            yield sum(part.width for part in (first, *rest)) == op.width
        case Kind.LOOKUP:
            table = op.attr if isinstance(op.attr, tuple) else ()
            yield not rest and len(table) == 1 << first.width and not max(table) >> op.width
        case Kind.PICK:
            yield len(rest) == 1 << first.width and set(rest) == {result}
        case _:
            yield op.kind is Kind.OPAQUE or [first, *rest] == [result] * _SAME_WIDTH.get(op.kind, 0)
    if op.kind in (Kind.GFMUL, Kind.GFINV):
        yield isinstance(op.attr, int) and op.attr >> op.width == 1


def _is_known_right(graph: Graph, op: Op) -> bool:
    if op.known is None:
        return True
    args = [graph.ops[arg] for arg in op.args]
    numbers = [arg.known for arg in args if arg.known is not None]
    if op.kind in STRUCTURE or not args or len(numbers) < len(args):
        return 0 <= op.known < 1 << op.width
    return op.known == evaluate(op.kind, op.width, numbers, [arg.width for arg in args], op.attr)
