"""Arrays as single values of the graph, for accesses at an index that changes with the turn."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from dfc.compiler.errors import Span
from dfc.compiler.ir.builder import FOLDED, Word, data_of_one
from dfc.compiler.ir.graph import Kind
from dfc.dsl import indexes
from dfc.dsl.builder import Builder
from dfc.dsl.diagnostics import TurnNeededError
from dfc.dsl.values import (
    Array,
    ArrayType,
    Index,
    Number,
    Stored,
    Tuple,
    Type,
    Value,
    array_type,
    shape_of,
    size_of,
    type_of,
    words_in,
)


def can_be_stored(type_: Type) -> bool:
    lengths, leaf = shape_of(type_)
    return bool(lengths) and all(lengths) and isinstance(leaf, int) and leaf > 0


def stored_at(builder: Builder, type_: ArrayType, ref: int, data: int, span: Span) -> Stored:
    """The array that an operation gives."""
    return Stored(type_, ref, type_.size, 0, data, partial(_items, builder, span))


def in_graph(builder: Builder, array: Array, span: Span) -> Stored:
    """An array as a part of one in the graph."""
    return array if isinstance(array, Stored) else packed(builder, array, span)


def packed(builder: Builder, array: Array, span: Span) -> Stored:
    """An array as the whole of one in the graph."""
    if not can_be_stored(array.type):
        raise TurnNeededError(span)
    if isinstance(array, Stored) and array.length == array.type.size:
        return array

    def pack() -> Stored:
        words = words_in(array)
        builder.charge(len(words) // 4, span)
        refs = [builder.ref(word, span) for word in words]
        ref = builder.add(Kind.ARRAY, words[0].type, refs, span)
        return stored_at(builder, array.type, ref, data_of_one(word.data for word in words), span)

    return builder.once((Kind.ARRAY, array.version()), pack)


def part(array: Stored, start: Number, type_: ArrayType) -> Stored:
    """What has that type, from the element `start` on."""
    offset = indexes.plus(array.offset, start, size_of(array.type.element))
    return Stored(type_, array.ref, array.length, offset, array.data, array.load)


def item(builder: Builder, array: Stored, at: Number, span: Span) -> Value:
    if isinstance(array.type.element, ArrayType):
        return part(array, at, array.type.element)
    place = indexes.plus(array.offset, at)

    def load() -> Word:
        args = (array.ref, _address(builder, array, place, span))
        ref = builder.add(Kind.ARRAY_LOAD, array.width, args, span)
        return Word(array.width, None, ref, array.data)

    return builder.once((Kind.ARRAY_LOAD, array.ref, place), load)


def _address(builder: Builder, array: Stored, place: Number, span: Span) -> int:
    width = max(array.length - 1, 1).bit_length()
    return builder.ref(indexes.to_word(builder, place, width, span), span)


def _items(builder: Builder, span: Span, array: Stored) -> list[Value]:
    def load() -> list[Value]:
        builder.charge(array.type.length, span)
        return [item(builder, array, at, span) for at in range(array.type.length)]

    return builder.once((array.ref, array.offset, array.type), load)


def with_words(
    builder: Builder, array: Stored, start: Number, words: Sequence[Word], span: Span
) -> Stored:
    """A whole array, with these in place of its words from `start` on."""
    ref = array.ref
    for at, word in enumerate(words):
        address = _address(builder, array, indexes.plus(start, at), span)
        args = (ref, address, builder.ref(word, span))
        ref = builder.add(Kind.ARRAY_STORE, array.width, args, span)
    data = data_of_one([array.data, *(word.data for word in words)])
    return stored_at(builder, array.type, ref, data, span)


def element_by_turn(builder: Builder, array: Array, at: Index, span: Span) -> Value:
    if not indexes.is_within(at, 0, array.type.length - 1):
        raise TurnNeededError(span)
    if can_be_stored(array.type) and not is_constant(array):
        return item(builder, in_graph(builder, array, span), at, span)
    table = builder.once((Kind.LOOKUP, array.version()), lambda: _table(builder, array.items, span))
    return _row(builder, table, at, span)


def is_constant(value: Value) -> bool:
    """Whether it is made of folded words and plain `int`s."""
    if isinstance(value, Stored | Index):
        return False
    if isinstance(value, Array):
        if value.is_constant is None:
            value.is_constant = all(map(is_constant, value.items))
        return value.is_constant
    if isinstance(value, Tuple):
        return all(map(is_constant, value.items))
    return isinstance(value, int) or value.ref == FOLDED


class _Table:
    """Constants of one type, kept as a column of numbers for each of their scalars."""

    def __init__(self, type_: Type, parts: "Sequence[_Table]" = (), numbers: Sequence[int] = ()):
        self.type, self.parts = type_, parts
        strides = {b - a for a, b in pairwise(numbers)}
        self.stride = sum(strides) if len(strides) <= 1 else None
        self.least, self.most = min(numbers, default=0), max(numbers, default=0)
        self.numbers = numbers


def _table(builder: Builder, items: Sequence[Value], span: Span) -> _Table:
    builder.charge(len(items), span)
    if not all(map(is_constant, items)):
        raise TurnNeededError(span)
    rows = [each.items for each in items if isinstance(each, Array | Tuple)]
    if rows:
        columns = zip(*rows, strict=True)
        return _Table(type_of(items[0]), [_table(builder, column, span) for column in columns])
    known = [each.known if isinstance(each, Word) else each for each in items]
    return _Table(type_of(items[0]), (), [number for number in known if isinstance(number, int)])


def _row(builder: Builder, table: _Table, at: Index, span: Span) -> Value:
    if not isinstance(table.type, int):
        items = [_row(builder, column, at, span) for column in table.parts]
        return Array(items, table.type) if isinstance(table.type, ArrayType) else Tuple(items)
    if table.stride == 0 or (table.stride and not table.type):
        number = indexes.plus(table.numbers[0], at, table.stride)
        return indexes.to_word(builder, number, table.type, span) if table.type else number
    bits, least = (len(table.numbers) - 1).bit_length(), 0 if table.type else table.least
    padding = (0,) * ((1 << bits) - len(table.numbers))
    entries = builder.once(
        table, lambda: builder.table((*(number - least for number in table.numbers), *padding))
    )
    width = table.type or (table.most - least).bit_length()
    index = indexes.to_word(builder, at, bits, span)
    word = builder.emit(Kind.LOOKUP, width, (index,), span, entries)
    return word if table.type else indexes.plus(indexes.of_word(word, table.most - least), least)


def section_by_turn(builder: Builder, array: Array, start: Index, length: int, span: Span) -> Value:
    if not indexes.is_within(start, 0, array.type.length - length):
        raise TurnNeededError(span)
    type_ = array_type(array.type.element, length)
    if can_be_stored(type_) and not is_constant(array):
        return part(in_graph(builder, array, span), start, type_)
    places = (Index(start.offset + at, start.terms) for at in range(length))
    return Array([element_by_turn(builder, array, at, span) for at in places], type_)
