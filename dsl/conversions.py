"""How a value takes a type: from a declaration, from its neighbours, or by `as`."""

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.builder import Word
from dfc.dsl import indexes
from dfc.dsl.builder import Builder
from dfc.dsl.diagnostics import DataError, TurnNeededError, number_text
from dfc.dsl.values import (
    ANY,
    INT,
    Array,
    ArrayType,
    Index,
    Number,
    Tuple,
    TupleType,
    Type,
    Value,
    array_of,
    array_type,
    check_size,
    described,
    shape_of,
    shaped,
    size_of,
    tuple_type,
    type_of,
    type_text,
)


def known_int(value: Value, what: str, span: Span, hint: str | None = None) -> int:
    """An `int`, or a word that is not data, where the language needs a number at compile time."""
    if isinstance(value, int):
        return value
    if isinstance(value, Index):
        raise TurnNeededError(span)
    if not isinstance(value, Word):
        raise CompileError(
            f"{what} must be a number, not {described(value)}",
            span=span,
            hint=conversion_hint(INT, value.type),
        )
    if value.data:
        raise DataError(
            f"{what} must be known at compile time, but this depends on data",
            span=span,
            hint=hint or "compute it from params, constants and loop indexes alone",
        )
    if value.known is None:
        raise TurnNeededError(span)
    return value.known


def number_of(value: Value, what: str, span: Span, hint: str | None = None) -> Number:
    """`known_int`, where it may also change with the turn of a loop."""
    if isinstance(value, Word) and not value.data:
        return indexes.of_word(value)
    return value if isinstance(value, Index) else known_int(value, what, span, hint)


def fit(builder: Builder, number: Number, width: int, span: Span) -> Word:
    if isinstance(number, Index):
        return indexes.fitted(builder, number, width, span)
    if number < 0 or number >> width:
        raise CompileError(
            f"{number_text(number)} does not fit in `u{width}`",
            span=span,
            hint=f"use a wider word, or keep the low bits with `(…) as u{width}`",
        )
    return Word(width, number)


def common_type(a: Type, b: Type) -> Type | None:
    """The type that two neighbours share once each `int` has taken the other's word type."""
    if a == b or b == ANY:
        return a
    if a == ANY:
        return b
    if isinstance(a, int) and isinstance(b, int):
        return a if b == INT else b if a == INT else None
    if isinstance(a, ArrayType) and isinstance(b, ArrayType) and a.length == b.length:
        element = common_type(a.element, b.element)
        return None if element is None else array_type(element, a.length)
    if isinstance(a, TupleType) and isinstance(b, TupleType) and len(a.items) == len(b.items):
        items = [common_type(x, y) for x, y in zip(a.items, b.items, strict=True)]
        shared = tuple(item for item in items if item is not None)
        return tuple_type(shared) if len(shared) == len(items) else None
    return None


def adopt(builder: Builder, value: Value, type_: Type, span: Span) -> Value:
    """Give a value a type of the same shape, turning `int`s to words or back as needed."""
    if type_of(value) == type_:
        return value
    if isinstance(value, Array):
        assert isinstance(type_, ArrayType)
        builder.charge(4 * len(value.items), span)
        return Array([adopt(builder, item, type_.element, span) for item in value.items], type_)
    if isinstance(value, Tuple):
        assert isinstance(type_, TupleType)
        builder.charge(4 * len(value.items), span)
        parts = zip(value.items, type_.items, strict=True)
        return Tuple([adopt(builder, item, part, span) for item, part in parts])
    if isinstance(value, Word):
        return number_of(value, "an `int`", span, "declare it as a word, such as `u8`")
    assert isinstance(type_, int)
    return fit(builder, value, type_, span)


def convert(builder: Builder, value: Value, type_: Type, what: str, span: Span) -> Value:
    """A value as its declared type. `what` names the thing that was declared."""
    actual = type_of(value)
    if actual == type_:
        return value
    if common_type(actual, type_) is None:
        raise mismatch(what, type_, actual, span)
    return adopt(builder, value, type_, span)


def initialise(builder: Builder, value: Value, type_: Type, what: str, span: Span) -> Value:
    """`convert` for a typed declaration, where one element may stand for a whole array."""
    if (
        isinstance(value, Tuple)
        and isinstance(type_, TupleType)
        and len(value.items) == len(type_.items)
    ):
        parts = zip(value.items, type_.items, strict=True)
        return Tuple([initialise(builder, item, part, what, span) for item, part in parts])
    element, actual = type_, type_of(value)
    while isinstance(element, ArrayType) and common_type(actual, element) is None:
        element = element.element
    if element is type_ or common_type(actual, element) is None:
        return convert(builder, value, type_, what, span)
    builder.charge(2 * size_of(type_), span)
    return _filled(type_, element, adopt(builder, value, element, span))


def _filled(type_: Type, element: Type, value: Value) -> Value:
    if type_ == element:
        return value
    assert isinstance(type_, ArrayType)
    return Array([_filled(type_.element, element, value)] * type_.length, type_)


def reassign(builder: Builder, value: Value, type_: Type, what: str, span: Span) -> Value:
    """`convert` for an assignment. No word turns into an `int` here: it would stop wrapping."""
    actual = type_of(value)
    if actual == type_:
        return value
    shared = common_type(actual, type_)
    if shared is None:
        raise mismatch(what, type_, actual, span)
    if shared != type_ and shape_of(type_)[1] != ANY:
        raise CompileError(
            f"{what} is `{type_text(type_)}` and keeps that type, but this is {described(value)}",
            span=span,
            hint=f"declare the variable with a word type, as in `var x: {type_text(shared)} = 0`",
        )
    return adopt(builder, value, shared, span)


def mismatch(what: str, wanted: Type, actual: Type, span: Span) -> CompileError:
    return CompileError(
        f"{what} is `{type_text(wanted)}`, but this is `{type_text(actual)}`",
        span=span,
        hint=conversion_hint(wanted, actual),
    )


def conversion_hint(wanted: Type, actual: Type) -> str:
    (shape, leaf), (actual_shape, actual_leaf) = shape_of(wanted), shape_of(actual)
    if shape and isinstance(leaf, int) and isinstance(actual, TupleType):
        return "an array is written `[a, b]`; `(a, b)` is a tuple"
    if not isinstance(leaf, int) or not isinstance(actual_leaf, int):
        return "take a tuple apart with `let (a, b) = …`, and make one with `(a, b)`"
    if shape == actual_shape:
        return f"words of different widths never mix: convert with `as {type_text(leaf)}`"
    if not shape:
        return "pick one element with `[i]`, or make one word of them all with `join(…)`"
    if not actual_shape and actual_leaf > leaf > 0:
        return f"cut a word into an array with `split(…, {leaf})`"
    if not actual_shape:
        return "make an array with `[…]`; one value fills an array only in a typed declaration"
    if (
        len(shape) == len(actual_shape) == 1
        and shape[0] * leaf == actual_shape[0] * actual_leaf > 0
    ):
        return f"regroup the same bits with `split(join(…), {leaf})`"
    return "the lengths must be equal: slice with `[i..j]`, or extend with `++`"


def mixing_hint(first: Type, second: Type) -> str:
    """For two types that must become one. Neither is the wanted one, so no bits may be lost."""
    (shape, a), (other_shape, b) = shape_of(first), shape_of(second)
    if shape != other_shape or not isinstance(a, int) or not isinstance(b, int):
        return conversion_hint(first, second)
    return f"words of different widths never mix: widen the narrower with `as u{max(a, b)}`"


def _side_by_side(a: Type, b: Type) -> str:
    """An array of two kinds of word is most often meant for `join`."""
    if not isinstance(a, int) or not isinstance(b, int):
        return ""
    return f"; to join them as they are, write `(a as u{a + b}) << {b} | b as u{a + b}`"


def gather(builder: Builder, items: list[Value], span: Span) -> Array:
    """An array of items whose types may differ in `int`s that are yet to become words."""
    types = [INT if isinstance(item, int) else item.type for item in items]
    if types and types.count(types[0]) != len(types):
        shared = types[0]
        for other in dict.fromkeys(types):
            merged = common_type(shared, other)
            if merged is None:
                raise CompileError(
                    f"an array cannot hold both `{type_text(shared)}` and `{type_text(other)}`",
                    span=span,
                    hint=mixing_hint(shared, other) + _side_by_side(shared, other),
                )
            shared = merged
        items = [adopt(builder, item, shared, span) for item in items]
    array = array_of(items)
    check_size(array.type, span)
    return array


def cast(builder: Builder, value: Value, width: int, span: Span) -> Value:
    """`value as uN`, or `value as int` if the width is INT."""
    if isinstance(value, Array):
        builder.charge(4 * len(value.items), span)
        type_ = shaped(shape_of(value.type)[0], width)
        assert isinstance(type_, ArrayType)
        return Array([cast(builder, item, width, span) for item in value.items], type_)
    if isinstance(value, Tuple):
        raise CompileError(
            "`as` cannot convert a tuple", span=span, hint="unpack it first: `let (a, b) = …`"
        )
    if width == INT:
        return number_of(value, "an `int`", span)
    if isinstance(value, int | Index):
        return indexes.to_word(builder, value, width, span)
    return value if value.type == width else builder.slice(value, 0, width, span)
