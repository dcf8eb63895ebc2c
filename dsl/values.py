"""The values that a program handles while its graph is built, and their types.

An `int` is a Python int. A word type is its width, and compound types are interned, so that
comparing two types takes one step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, NamedTuple

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.builder import DATA, Word
from dfc.dsl.limits import MAX_DIMENSIONS, MAX_ELEMENTS

INT = 0
ANY = -1
"""The element type of `[]`, which takes any other."""


@dataclass(frozen=True, slots=True, eq=False)
class ArrayType:
    element: Type
    length: int
    size: int  # elements at the last level, an empty array counting as one
    depth: int


@dataclass(frozen=True, slots=True, eq=False)
class TupleType:
    items: tuple[Type, ...]
    size: int
    depth: int


Type = int | ArrayType | TupleType


class Term(NamedTuple):
    """A word of the graph that is not data, and the most that it can be."""

    ref: int
    width: int
    most: int


@dataclass(frozen=True, slots=True)
class Index:
    """An `int` that changes with the turn of a loop: `offset`, plus each term times its factor."""

    offset: int
    terms: tuple[tuple[Term, int], ...]
    type: ClassVar[int] = INT


Number = int | Index


class Window(NamedTuple):
    """A range whose start changes with the turn."""

    start: Index
    length: int


Column = tuple[int, ...] | list[Word]
"""What a data index chooses among: a table of constants, or words."""

Route = tuple[range, ...]
"""The elements that each of several subscripts in a row can reach."""


class Array:
    """Shared freely and never changed, unless `owned`: then one variable alone can reach it."""

    __slots__ = ("_version", "columns", "is_constant", "items", "owned", "tables", "type")

    def __init__(self, items: list[Value], type_: ArrayType) -> None:
        self.items = items
        self.type = type_
        self.owned = False
        self.forget()

    def forget(self) -> None:
        """Drop what has been worked out from the items, since they are about to change."""
        self.columns: dict[int, list[Column]] | None = None  # by the width of the index
        self.tables: dict[Route, Array | None] | None = None  # None where not all are constants
        self.is_constant: bool | None = None
        self._version: object = None

    def version(self) -> object:
        """A key for these items, which costs nothing to hash."""
        self._version = self._version or object()
        return self._version


class Stored(Array):
    """Unknown words that lie in one array of the graph, which has `length`, from `offset` on. They
    are loaded only if `items` is asked for."""

    __slots__ = ("data", "length", "load", "offset", "ref")

    def __init__(
        self,
        type_: ArrayType,
        ref: int,
        length: int,
        offset: Number,
        data: int,
        load: Callable[[Stored], list[Value]],
    ) -> None:
        self.type, self.ref, self.length, self.offset = type_, ref, length, offset
        self.data = data  # of any one of its words
        self.load = load
        self.owned = False
        self.forget()

    @property
    def items(self) -> list[Value]:  # type: ignore[override]
        return self.load(self)

    @property
    def width(self) -> int:
        leaf = shape_of(self.type)[1]
        assert isinstance(leaf, int)
        return leaf


class Tuple:
    __slots__ = ("items", "type")

    def __init__(self, items: list[Value]) -> None:
        self.items = items
        self.type = tuple_type(tuple([type_of(item) for item in items]))


Value = int | Index | Word | Array | Tuple
Scalar = int | Index | Word
Plain = int | list["Plain"] | tuple["Plain", ...]


@cache
def array_type(element: Type, length: int) -> ArrayType:
    return ArrayType(element, length, max(length, 1) * size_of(element), _depth_of(element) + 1)


@cache
def tuple_type(items: tuple[Type, ...]) -> TupleType:
    return TupleType(items, sum(map(size_of, items)), max(map(_depth_of, items)) + 1)


def type_of(value: Value) -> Type:
    return INT if isinstance(value, int) else value.type


def size_of(type_: Type) -> int:
    return 1 if isinstance(type_, int) else type_.size


def _depth_of(type_: Type) -> int:
    return 0 if isinstance(type_, int) else type_.depth


def check_size(type_: ArrayType | TupleType, span: Span) -> None:
    if type_.size > MAX_ELEMENTS:
        raise too_many_elements(span)
    if type_.depth > MAX_DIMENSIONS:
        raise CompileError(
            f"arrays and tuples nest past the limit of {MAX_DIMENSIONS} levels",
            span=span,
            hint="use fewer dimensions and compute the index",
        )


def too_many_elements(span: Span) -> CompileError:
    return CompileError(
        f"this has more than the limit of {MAX_ELEMENTS:,} elements",
        span=span,
        hint="check its bounds; for more turns, put one `for` inside another",
    )


def array_of(items: list[Value], if_empty: Type = ANY) -> Array:
    """Needs items that all have one type."""
    return Array(items, array_type(type_of(items[0]) if items else if_empty, len(items)))


def shape_of(type_: Type) -> tuple[tuple[int, ...], Type]:
    """The lengths of an array, outermost first, and the type at its last level."""
    lengths = []
    while isinstance(type_, ArrayType):
        lengths.append(type_.length)
        type_ = type_.element
    return tuple(lengths), type_


def shaped(lengths: Sequence[int], leaf: Type) -> Type:
    for length in reversed(lengths):
        leaf = array_type(leaf, length)
    return leaf


def holds_only_words(type_: Type) -> bool:
    leaf = shape_of(type_)[1]
    if isinstance(leaf, TupleType):
        return all(holds_only_words(item) for item in leaf.items)
    return leaf != INT


def type_text(type_: Type) -> str:
    lengths, leaf = shape_of(type_)
    if isinstance(leaf, TupleType):
        text = f"({', '.join(map(type_text, leaf.items))})"[:200]
    else:
        text = "" if leaf == ANY else "int" if leaf == INT else f"u{leaf}"
    return text + "".join(f"[{length}]" for length in lengths) if text else "[]"


def described(value: Value) -> str:
    return f"`{type_text(type_of(value))}`"


def words_in(value: Value) -> list[Word]:
    """Every word of a value, in order."""
    if isinstance(value, Word):
        return [value]
    if isinstance(value, int | Index):
        return []
    return [word for item in value.items for word in words_in(item)]


def assemble(type_: Type, words: Iterator[Value]) -> Value:
    """The inverse of `words_in`."""
    if isinstance(type_, ArrayType):
        return Array([assemble(type_.element, words) for _ in range(type_.length)], type_)
    if isinstance(type_, TupleType):
        return Tuple([assemble(item, words) for item in type_.items])
    return next(words)


def zero(type_: Type) -> Value:
    if isinstance(type_, ArrayType):
        return Array([zero(type_.element)] * type_.length, type_)
    if isinstance(type_, TupleType):
        return Tuple([zero(item) for item in type_.items])
    return Word(type_, 0) if type_ > 0 else 0


def map_words(value: Value, change: Callable[[Word], Word]) -> Value:
    """A copy with each word changed to another of its width."""
    if isinstance(value, Word):
        return change(value)
    if isinstance(value, int | Index):
        return value
    items = [map_words(item, change) for item in value.items]
    return Array(items, value.type) if isinstance(value, Array) else Tuple(items)


def as_data(value: Value) -> Value:
    return map_words(value, lambda w: w if w.data else Word(w.type, w.known, w.ref, DATA))


def plain(value: Value) -> Plain:
    """A known value as Python ints, lists and tuples."""
    if isinstance(value, int):
        return value
    if isinstance(value, Word):
        assert value.known is not None
        return value.known
    assert not isinstance(value, Index)
    items = [plain(item) for item in value.items]
    return items if isinstance(value, Array) else tuple(items)
