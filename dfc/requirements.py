"""A cipher's `require` statements in a form that an image can hold, so that it refuses what its
source does.

Each is a list of terms, one for each operation, the last being the condition. A term is its kind,
its width, and then its arguments as places in the list. After a `:` come the numbers that the kind
needs, in hex, or an input's name and which word of it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dfc.compiler.analysis import cone
from dfc.compiler.backend import Session
from dfc.compiler.errors import ImageError, printable, short_name
from dfc.compiler.graph import Graph, Kind, Port, Signature, Value
from dfc.compiler.interpret import PreconditionError, input_words
from dfc.compiler.semantics import evaluate

_MOST_TERMS = 2000
_MOST_BITS = 4096
_LEFT_OUT = (Kind.STATE, Kind.GFINV)  # one needs the earlier blocks, the other a sound polynomial


@dataclass(frozen=True, slots=True)
class StoredRequirement:
    place: str
    message: str
    terms: tuple[str, ...]


def stored(graph: Graph, fixed: Collection[str]) -> Iterator[StoredRequirement]:
    """One that reads a fixed input is left out, since it would have to hold the value."""
    for requirement in graph.requirements:
        if terms := _terms(graph, requirement.holds, fixed):
            place = f"{short_name(requirement.span.file)}:{requirement.span.line}"
            yield StoredRequirement(place, requirement.message, terms)


def from_json(items: Sequence[object]) -> Iterator[StoredRequirement]:
    for item in items:
        match item:
            case {"place": str(place), "message": str(message), "terms": list(terms)}:
                yield StoredRequirement(place, message, tuple(map(str, terms)))


def enforce(
    requirements: Sequence[StoredRequirement], signature: Signature, session: Session
) -> None:
    ports = {port.name: port for port in signature.inputs}
    for requirement in requirements:
        said = printable(f"{requirement.message} ({requirement.place})", "")
        for block in session.blocks:
            try:
                holds = _holds(requirement.terms, ports, {**session.once, **block})
            except (ArithmeticError, LookupError, TypeError, ValueError):
                raise ImageError(
                    f"the image's copy of a `require` is damaged: {said}",
                    hint="compile the source again",
                ) from None
            if not holds:
                raise PreconditionError(f"the inputs break a requirement: {said}")


def _terms(graph: Graph, condition: Value, fixed: Collection[str]) -> tuple[str, ...]:
    """None at all if the condition cannot be stored."""
    places = {value: place for place, value in enumerate(sorted(cone(graph, [condition])))}
    terms = []
    for op in (graph.ops[value] for value in places):
        attr = op.known if op.kind is Kind.CONST else op.attr
        numbers = attr if isinstance(attr, tuple) else () if attr is None else (attr,)
        extras = [f"{number:x}" for number in numbers]
        if op.kind is Kind.INPUT:
            extras[0] = graph.signature.inputs[numbers[0]].name
        is_fixed = op.kind is Kind.INPUT and extras[0] in fixed
        if is_fixed or op.kind in _LEFT_OUT or len(places) > _MOST_TERMS:
            return ()
        words = [op.kind.name.lower(), op.width, *(places[arg] for arg in op.args)]
        terms.append(" ".join(map(str, [*words, *[":"] * bool(extras), *extras])))
    return tuple(terms)


def _holds(terms: Sequence[str], ports: Mapping[str, Port], inputs: Mapping[str, int]) -> bool:
    values: list[int] = []
    widths: list[int] = []
    for term in terms:
        (name, size, *places), extras = (part.split() for part in term.partition(":")[::2])
        kind, width, args = Kind[name.upper()], int(size), list(map(int, places))
        if not 0 < width <= _MOST_BITS or kind in _LEFT_OUT:
            raise ValueError(term)
        if kind is Kind.INPUT:
            value = input_words(ports[extras[0]], inputs)[int(extras[1], 16)]
        elif kind is Kind.CONST:
            value = int(extras[0], 16)
        else:
            numbers = tuple(int(extra, 16) for extra in extras)
            attr = numbers[0] if kind is Kind.GFMUL else numbers
            if kind is Kind.GFMUL and numbers[0] >> width != 1:
                raise ValueError(term)
            operands, sizes = ([each[arg] for arg in args] for each in (values, widths))
            value = evaluate(kind, width, operands, sizes, attr)
        values.append(value % (1 << width))
        widths.append(width)
    return bool(values[-1])
