"""Reading and writing elements, slices and bits."""

from collections.abc import Callable, Sequence

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.builder import FOLDED, Word, data_of_one
from dfc.compiler.ir.graph import Kind
from dfc.dsl import indexes, stored
from dfc.dsl.builder import Builder
from dfc.dsl.conversions import number_of
from dfc.dsl.diagnostics import DataError, TurnNeededError, counted, number_text
from dfc.dsl.values import (
    Array,
    ArrayType,
    Column,
    Index,
    Number,
    Stored,
    Tuple,
    Type,
    Value,
    Window,
    array_type,
    as_data,
    assemble,
    described,
    holds_only_words,
    size_of,
    type_of,
    words_in,
)

WriteSubscript = tuple[Number | range | Window, Span]
"""One subscript of an assignment's target."""


def element(builder: Builder, base: Value, index: Value, span: Span) -> Value:
    if isinstance(base, Word):
        bit = number_of(index, "the number of a bit", span, "shift instead: `(w >> i)[0]`")
        if isinstance(bit, Index):
            return _bits_by_turn(builder, base, Window(bit, 1), span)
        _check_index(base, bit, span)
        return builder.slice(base, bit, 1, span)
    if not isinstance(base, Array):
        raise _not_indexable(base, span)
    if isinstance(index, Word):
        if index.data:
            _check_data_index(base, index, span)
            return _read_by_data(builder, base, index, span)
        if index.ref != FOLDED and _is_table_for(builder, base, index, span):
            return _read_by_data(builder, base, index, span)
    at = number_of(index, "an index", span)
    if isinstance(at, Index):
        return stored.element_by_turn(builder, base, at, span)
    _check_index(base, at, span)
    return stored.item(builder, base, at, span) if isinstance(base, Stored) else base.items[at]


def _bits_by_turn(builder: Builder, word: Word, bits: Window, span: Span) -> Word:
    if not (bits.length and indexes.is_within(bits.start, 0, word.type - bits.length)):
        raise TurnNeededError(span)
    offset = indexes.to_word(builder, bits.start, word.type.bit_length(), span)
    return builder.pair(Kind.SLICE, bits.length, word, offset, span)


def section(builder: Builder, base: Value, bounds: range | Window, span: Span) -> Value:
    if not isinstance(base, (Word, Array)):
        raise _not_indexable(base, span)
    if isinstance(bounds, Window):
        if isinstance(base, Word):
            return _bits_by_turn(builder, base, bounds, span)
        return stored.section_by_turn(builder, base, *bounds, span)
    _check_slice(base, bounds, span)
    if isinstance(base, Stored) and bounds:
        return stored.part(base, bounds.start, array_type(base.type.element, len(bounds)))
    if isinstance(base, Array):
        builder.charge(4 + len(bounds) // 8, span)
        items = base.items[bounds.start : bounds.stop]
        return Array(items, array_type(base.type.element, len(items)))
    if not bounds:
        raise CompileError(
            "a slice of a word needs at least one bit",
            span=span,
            hint="`w[i..j]` is bits i up to but not including j",
        )
    return builder.slice(base, bounds.start, len(bounds), span)


def store(
    builder: Builder, base: Value, steps: Sequence[WriteSubscript], change: Callable[[Type], Value]
) -> Value:
    """`base` with one part changed, to what `change` gives for that part's type. The first write
    copies an array; later ones reuse the copy."""
    if not steps:
        return change(type_of(base))
    by_turn = any(isinstance(at, Index | Window) for at, _ in steps)
    if isinstance(base, Array) and (by_turn or (isinstance(base, Stored) and builder.is_in_loop)):
        return _store_in_graph(builder, base, steps, change)
    at, where = steps[0]
    if isinstance(base, Word):
        raise CompileError(
            "the bits of a word cannot be assigned",
            span=where,
            hint="mask them in with `&` and `|`, or work on the array `split_le(w, 1)`",
        )
    if not isinstance(base, Array):
        raise _not_indexable(base, where)
    if not base.owned:
        builder.charge(len(base.items) // 8, where)
        base = Array(base.items.copy(), base.type)
        base.owned = True
        if base.type.depth > 1:
            for item in base.items:
                disown(item)
    base.forget()
    if isinstance(at, int):
        _check_index(base, at, where)
        base.items[at] = store(builder, base.items[at], steps[1:], change)
        return base
    assert isinstance(at, range)
    new = store(builder, section(builder, base, at, where), steps[1:], change)
    assert isinstance(new, Array)
    base.items[at.start : at.stop] = new.items
    if base.type.depth > 1:
        for item in new.items:
            disown(item)
    return base


def _store_in_graph(
    builder: Builder, base: Array, steps: Sequence[WriteSubscript], change: Callable[[Type], Value]
) -> Stored:
    span = steps[0][1]
    whole = stored.packed(builder, base, span)
    start: Number = 0
    type_: Type = base.type
    for at, _ in steps:
        if not isinstance(type_, ArrayType):
            raise TurnNeededError(span)
        first, length = (at, None) if isinstance(at, Number) else window_of(at)
        if not indexes.is_within(first, 0, type_.length - (1 if length is None else length)):
            raise TurnNeededError(span)
        start = indexes.plus(start, first, size_of(type_.element))
        type_ = type_.element if length is None else array_type(type_.element, length)
    return stored.with_words(builder, whole, start, words_in(change(type_)), span)


def window_of(bounds: range | Window) -> tuple[Number, int]:
    """The start and the length."""
    return bounds if isinstance(bounds, Window) else (bounds.start, bounds.stop - bounds.start)


def disown(value: Value) -> Value:
    """Note that something besides its variable may now hold this value."""
    if isinstance(value, Array):
        value.owned = False
    return value


def _extent(base: Word | Array) -> tuple[int, str]:
    return (base.type, "bit") if isinstance(base, Word) else (base.type.length, "element")


def _check_index(base: Word | Array, at: int, span: Span) -> None:
    length, unit = _extent(base)
    if not 0 <= at < length:
        raise CompileError(
            f"index {number_text(at)} is out of range for {described(base)}",
            span=span,
            hint=f"its {unit}s are numbered 0 to {length - 1}" if length else "it is empty",
        )


def _check_slice(base: Word | Array, bounds: range, span: Span) -> None:
    length, unit = _extent(base)
    if bounds.start < 0 or bounds.stop > length:
        raise CompileError(
            f"slice {number_text(bounds.start)}..{number_text(bounds.stop)} is out of range "
            f"for {described(base)}",
            span=span,
            hint=f"it has {counted(length, unit)}, and all of it is `0..{length}`",
        )


def _not_indexable(base: Value, span: Span) -> CompileError:
    if isinstance(base, Tuple):
        return CompileError("a tuple has no index", span=span, hint="unpack it: `let (a, b) = …`")
    return CompileError(
        "an `int` has no elements or bits",
        span=span,
        hint="make it a word with `as`, or take bit i with `n >> i & 1`",
    )


def _check_data_index(base: Array, index: Word, span: Span) -> None:
    length = base.type.length
    if length >> index.type == 0:
        narrow = f"narrow the index with `as u{length.bit_length() - 1}`, or " * (length > 1)
        raise DataError(
            f"a `u{index.type}` index that is data needs {number_text(1 << index.type)} elements, "
            f"but {described(base)} has {length}",
            span=span,
            hint=f"{narrow}pad the array, so that no index can be out of range",
        )
    if not holds_only_words(base.type):
        raise DataError(
            f"only an array of words can be read at an index that is data, not {described(base)}",
            span=span,
            hint=f"declare it with a word type, as in `const T: u8[{length}] = …`",
        )


def _is_table_for(builder: Builder, base: Array, index: Word, span: Span) -> bool:
    """Whether a soft index reads a table, as data would in the loop's later turns."""
    if base.type.length >> index.type == 0 or not holds_only_words(base.type):
        return False
    if index.known is None:
        return stored.is_constant(base)
    if any(word.known is None for word in words_in(base.items[index.known])):
        return False
    return all(isinstance(column, tuple) for column in _columns(builder, base, index.type, span))


def _read_by_data(builder: Builder, base: Array, index: Word, span: Span) -> Value:
    builder.charge(4 * size_of(base.type.element), span)
    if index.ref == FOLDED:
        assert index.known is not None
        return as_data(base.items[index.known])
    first = words_in(base.items[0 if index.known is None else index.known])
    words: list[Value] = []
    for model, column in zip(first, _columns(builder, base, index.type, span), strict=True):
        if isinstance(column, tuple):
            word = builder.emit(Kind.LOOKUP, model.type, (index,), span, column)
            word.data |= model.data
        else:
            builder.charge(len(column), span)
            word = builder.emit(Kind.PICK, model.type, (index, *column), span)
            word.data = index.data | data_of_one(each.data for each in column)
        words.append(word)
    return assemble(base.type.element, iter(words))


def _columns(builder: Builder, base: Array, bits: int, span: Span) -> list[Column]:
    """For each word of an element, that word of every element that the index can reach."""

    def find() -> list[Column]:
        builder.charge(2 * size_of(base.type.element) << bits, span)
        columns: list[Column] = []
        for words in zip(*[words_in(item) for item in base.items[: 1 << bits]], strict=True):
            table = tuple([word.known for word in words if word.known is not None])
            columns.append(builder.table(table) if len(table) == len(words) else list(words))
        return columns

    if not stored.is_constant(base):
        return builder.once((Kind.PICK, base.version(), bits), find)
    base.columns = base.columns or {}
    if bits not in base.columns:
        base.columns[bits] = find()
    return base.columns[bits]
