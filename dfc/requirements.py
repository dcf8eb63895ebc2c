"""A cipher's guard in a form that an image can hold, so that it refuses what its source does.

The form is an object of three lists. `terms` has one for each operation: its kind, its width, and
then its arguments as places in that list. After a `:` come the numbers that the kind needs, in hex:

    const    its value
    input    the input's name, and which word of it
    state    the places of its first value and of its next
    lookup   a place in `tables`, where each is its entries in hex
    gfmul, gfinv   the polynomial

`conditions` has each requirement's `place` in the source, its `message`, and the term that `holds`.

Version 0.1 wrote a list of requirements instead, each with `terms` of its own that end in the
condition, and with a lookup's entries in its term.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dfc.compiler.errors import ImageError, Span, printable, short_name
from dfc.compiler.graph import Construct, Graph, Kind, Op, Requirement, Scope, Signature, State
from dfc.compiler.interpret import Interpreter, PreconditionError
from dfc.compiler.semantics import evaluate
from dfc.running import Block, Guard

Stored = Mapping[str, Any]

_MOST_BITS = 4096
_NOWHERE = Span("", 0, 0)
_SCOPE = Scope(None, Construct.CIPHER, _NOWHERE, _NOWHERE, 0, "")
_DAMAGE = (AttributeError, LookupError, TypeError, ValueError)


def stored(guard: Graph) -> Stored:
    tables: dict[tuple[int, ...], int] = {}
    terms = []
    for op in guard.ops:
        extras: list[str] = []
        match op.kind, op.attr:
            case Kind.CONST, _:
                extras = [f"{op.known:x}"]
            case Kind.INPUT, (port, word):
                extras = [guard.signature.inputs[port].name, f"{word:x}"]
            case Kind.STATE, int(index):
                extras = [f"{guard.states[index].initial:x}", f"{guard.states[index].next:x}"]
            case Kind.LOOKUP, tuple(entries):
                extras = [f"{tables.setdefault(entries, len(tables)):x}"]
            case _, int(polynomial):
                extras = [f"{polynomial:x}"]
        words = [op.kind.name.lower(), op.width, *op.args, *[":"] * bool(extras), *extras]
        terms.append(" ".join(map(str, words)))
    return {
        "conditions": [
            {
                "place": f"{short_name(each.span.file)}:{each.span.line}",
                "message": each.message,
                "holds": each.holds,
            }
            for each in guard.requirements
        ],
        "terms": terms,
        "tables": [" ".join(f"{entry:x}" for entry in table) for table in tables],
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

    def start(self, once: Block) -> Guard:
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
        ops: list[Op] = []
        states: list[State] = []
        tables = [tuple(int(entry, 16) for entry in table.split()) for table in form["tables"]]
        for term in form["terms"]:
            ops.append(_op(term, ops, states, tables, signature))
        requirements = tuple(_requirements(form))
        for state, op in zip(states, (op for op in ops if op.kind is Kind.STATE), strict=True):
            _expect(ops[state.initial].width == ops[state.next].width == op.width)
        _expect(all(each.holds in range(len(ops)) for each in requirements))
    except _DAMAGE:
        raise _damaged() from None
    return Graph(signature, tuple(ops), (), tuple(states), requirements, _NOWHERE)


def _op(
    term: str,
    earlier: list[Op],
    states: list[State],
    tables: list[tuple[int, ...]],
    signature: Signature,
) -> Op:
    """Adds to `states` if it is one."""
    name, size, args, extras = _parts(term)
    op = Op(Kind[name.upper()], int(size), args, None, None, _SCOPE, _NOWHERE)
    _expect(0 < op.width <= _MOST_BITS and op.kind is not Kind.CARRY)
    _expect(all(arg in range(len(earlier)) for arg in args))
    if op.kind is Kind.INPUT:
        index = [port.name for port in signature.inputs].index(extras[0])
        port, word = signature.inputs[index], int(extras[1], 16)
        _expect(word in range(port.count) and port.width == op.width)
        return op._replace(attr=(index, word))
    numbers = [int(extra, 16) for extra in extras]
    _expect(min(numbers, default=0) >= 0)
    if op.kind is Kind.CONST:
        _expect(not numbers[0] >> op.width)
        return op._replace(known=numbers[0])
    if op.kind is Kind.STATE:
        states.append(State("", *numbers))
        return op._replace(attr=len(states) - 1)
    if op.kind is Kind.LOOKUP:
        op = op._replace(attr=tables[numbers[0]])
    elif op.kind in (Kind.GFMUL, Kind.GFINV):
        _expect(numbers[0] >> op.width == 1)
        op = op._replace(attr=numbers[0])
    # Operands that are too few, or a table that is too short, fail on one extreme or the other.
    widths = [earlier[arg].width for arg in args]
    for operands in ([0] * len(args), [(1 << width) - 1 for width in widths]):
        evaluate(op.kind, op.width, operands, widths, op.attr)
    return op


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
    return {"conditions": conditions, "terms": terms, "tables": tables}


def _parts(term: str) -> tuple[str, str, tuple[int, ...], list[str]]:
    (name, size, *places), extras = (part.split() for part in term.partition(":")[::2])
    return name, size, tuple(map(int, places)), extras


def _expect(holds: bool) -> None:
    if not holds:
        raise ValueError


def _damaged() -> ImageError:
    return ImageError('the file\'s "requires" is damaged', hint="compile the source again")
