"""A cipher's guard in a form that an image can hold, so that it refuses what its source does.

The form is an object of lists. `terms` has one for each operation: its kind, its width, and
then its arguments as places in that list. After a `:` come the numbers that the kind needs, in hex:

    const    its value
    input    the input's name, and which word of it
    state    the places of its first value and of its next
    lookup   a place in `tables`, where each is its entries in hex
    gfmul, gfinv   the polynomial
    loop     a place in `loops`, where each has its `turns`, `terms` and `results`
    param, result  which one

`conditions` has each requirement's `place` in the source, its `message`, and the term that `holds`.

Version 0.1 wrote a list of requirements instead, each with `terms` of its own that end in the
condition, and with a lookup's entries in its term.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from dfc.compiler.errors import ImageError, PreconditionError, Span, printable, short_name
from dfc.compiler.interpreter.sessions import Interpreter
from dfc.compiler.ir.graph import (
    STRUCTURE,
    Construct,
    Graph,
    Kind,
    Op,
    Region,
    Requirement,
    Scope,
    Signature,
    State,
    region_graph,
)
from dfc.compiler.ir.limits import MAX_STEPS
from dfc.compiler.ir.validate import InvalidGraphError, validate
from dfc.compiler.target.protocol import Runner

Stored = Mapping[str, Any]

_MOST_BITS = 4096
_MOST_STEPS = 4 * MAX_STEPS  # a condition takes a few operations for each that it watches
_KINDS = {*Kind} - {Kind.CARRY, Kind.OPAQUE, *STRUCTURE} | {Kind.LOOP, Kind.PARAM, Kind.RESULT}
_NOWHERE = Span("", 0, 0)
_SCOPE = Scope(None, Construct.CIPHER, _NOWHERE, _NOWHERE, 0, "")
_DAMAGE = (AssertionError, AttributeError, LookupError, TypeError, ValueError)


def stored(guard: Graph) -> Stored:
    tables: dict[tuple[int, ...], int] = {}
    loops: list[Stored] = []

    def term(graph: Graph, op: Op) -> str:
        extras: list[str] = []
        match op.kind, op.attr:
            case Kind.LOOP, _:
                body, turns = graph.region_of(op).body, graph.region_of(op).turns
                terms = [term(body, each) for each in body.ops]
                loops.append({"turns": turns, "terms": terms, "results": [*body.outputs]})
                extras = [f"{len(loops) - 1:x}"]
            case Kind.CONST, _:
                extras = [f"{op.known:x}"]
            case Kind.INPUT, (port, word):
                extras = [guard.signature.inputs[port].name, f"{word:x}"]
            case Kind.STATE, int(index):
                extras = [f"{guard.states[index].initial:x}", f"{guard.states[index].next:x}"]
            case Kind.LOOKUP, tuple(entries):
                extras = [f"{tables.setdefault(entries, len(tables)):x}"]
            case _, int(number):
                extras = [f"{number:x}"]
        words = [op.kind.name.lower(), op.width, *op.args, *[":"] * bool(extras), *extras]
        return " ".join(map(str, words))

    return {
        "conditions": [
            {
                "place": f"{short_name(each.span.file)}:{each.span.line}",
                "message": each.message,
                "holds": each.holds,
            }
            for each in guard.requirements
        ],
        "terms": [term(guard, op) for op in guard.ops],
        "tables": [" ".join(f"{entry:x}" for entry in table) for table in tables],
        "loops": loops,
    }


def from_json(member: object) -> Stored | None:
    """Either form, as the current one."""
    if not member:
        return None
    if isinstance(member, dict):
        return member
    try:
        return _migrated(member)
    except _DAMAGE:
        raise _damaged() from None


class StoredGuard:
    def __init__(self, form: Stored, signature: Signature) -> None:
        self._interpreter = Interpreter(_guard_in(form, signature))

    def start(self, once: Mapping[str, int]) -> Runner:
        with _without_span():
            return _without_span()(self._interpreter.start(once))


@contextmanager
def _without_span() -> Iterator[None]:
    """The source is not at hand, so each message names its own place."""
    try:
        yield
    except PreconditionError as error:
        error.span = None
        raise


def _guard_in(form: Stored, signature: Signature) -> Graph:
    """The inverse of `stored`. Whatever the file held, the interpreter can run the result."""
    try:
        states: list[State] = []
        tables = [tuple(int(entry, 16) for entry in table.split()) for table in form["tables"]]
        regions: list[Region] = []
        for loop in form["loops"]:
            ops = tuple(_op(term, [], tables, signature) for term in loop["terms"])
            _expect(all(type(number) is int for number in (loop["turns"], *loop["results"])))
            body = region_graph("", _NOWHERE, ops, tuple(loop["results"]), tuple(regions))
            regions.append(Region(body, loop["turns"]))
        ops = tuple(_op(term, states, tables, signature) for term in form["terms"])
        requirements = tuple(_requirements(form))
        guard = Graph(signature, ops, (), tuple(states), requirements, _NOWHERE)
        guard = replace(guard, regions=tuple(regions))
        validate(guard)
        _expect(Region(guard).steps <= _MOST_STEPS)
    except (*_DAMAGE, InvalidGraphError, RecursionError):
        raise _damaged() from None
    return guard


def _op(term: str, states: list[State], tables: list[tuple[int, ...]], signature: Signature) -> Op:
    """Adds to `states` if it is one."""
    name, size, args, extras = _parts(term)
    op = Op(Kind[name.upper()], int(size), args, None, None, _SCOPE, _NOWHERE)
    _expect(op.width <= _MOST_BITS and op.kind in _KINDS)
    if op.kind is Kind.INPUT:
        index = [port.name for port in signature.inputs].index(extras.pop(0))
    numbers = [int(extra, 16) for extra in extras]
    _expect(min(numbers, default=0) >= 0)
    match op.kind:
        case Kind.INPUT:
            return op._replace(attr=(index, numbers[0]))
        case Kind.CONST:
            return op._replace(known=numbers[0])
        case Kind.STATE:
            states.append(State("", *numbers))
            return op._replace(attr=len(states) - 1)
        case Kind.LOOKUP:
            return op._replace(attr=tables[numbers[0]])
    return op._replace(attr=numbers[0] if numbers else None)


def _requirements(form: Stored) -> Iterator[Requirement]:
    for condition in form["conditions"]:
        said = printable(f"{condition['message']} ({condition['place']})", "")
        _expect(type(condition["holds"]) is int)
        yield Requirement(condition["holds"], said, _NOWHERE)


def _migrated(requirements: Any) -> Stored:
    conditions, tables = [], []
    terms: list[str] = []
    for requirement in requirements:
        start = len(terms)
        for name, size, args, extras in map(_parts, requirement["terms"]):
            if name == "lookup":
                tables.append(" ".join(extras))
                extras = [f"{len(tables) - 1:x}"]
            terms.append(" ".join([name, size, *(str(start + arg) for arg in args), ":", *extras]))
        place, message = requirement["place"], requirement["message"]
        conditions.append({"place": place, "message": message, "holds": len(terms) - 1})
    return {"conditions": conditions, "terms": terms, "tables": tables, "loops": []}


def _parts(term: str) -> tuple[str, str, tuple[int, ...], list[str]]:
    (name, size, *places), extras = (part.split() for part in term.partition(":")[::2])
    return name, size, tuple(map(int, places)), extras


def _expect(holds: bool) -> None:
    if not holds:
        raise ValueError


def _damaged() -> ImageError:
    return ImageError('the file\'s "requires" is damaged', hint="compile the source again")
