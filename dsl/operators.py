"""What each operator does to `int`s, to words, and element by element to arrays."""

import operator
from collections.abc import Callable, Sequence

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.builder import FOLDED, KNOWN, Word, bit_count, data_of_one
from dfc.compiler.ir.graph import Kind
from dfc.dsl import indexes
from dfc.dsl.builder import Builder
from dfc.dsl.conversions import adopt, common_type, fit, mixing_hint
from dfc.dsl.diagnostics import DataError, number_text
from dfc.dsl.limits import MAX_INT_BITS
from dfc.dsl.values import (
    ANY,
    INT,
    Array,
    Index,
    Number,
    Scalar,
    Type,
    Value,
    array_of,
    array_type,
    as_data,
    assemble,
    check_size,
    described,
    holds_only_words,
    shape_of,
    shaped,
    size_of,
    type_of,
    type_text,
    words_in,
    zero,
)

Binary = Callable[[Builder, Value, Value, Span], Value]

ON_INTS: dict[str, Callable[[int, int], int]] = {
    "^": operator.xor,
    "&": operator.and_,
    "|": operator.or_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "==": lambda a, b: int(a == b),
    "!=": lambda a, b: int(a != b),
    "<": lambda a, b: int(a < b),
    "<=": lambda a, b: int(a <= b),
    ">": lambda a, b: int(a > b),
    ">=": lambda a, b: int(a >= b),
}


def elementwise(
    builder: Builder,
    name: str,
    operands: Sequence[Value],
    span: Span,
    apply: Callable[..., Value],
    *,
    amount_last: bool = False,
) -> Value:
    """Apply a function of words and `int`s across arrays of one shape, and scalars beside them."""
    shapes = [shape_of(type_of(operand)) for operand in operands]
    if not all(isinstance(leaf, int) for _, leaf in shapes):
        raise CompileError(
            f"`{name}` cannot work on a tuple", span=span, hint="unpack it first: `let (a, b) = …`"
        )
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    if not arrays:
        return apply(*operands)
    lengths = shape_of(arrays[0].type)[0]
    for other in arrays[1:]:
        if shape_of(other.type)[0] != lengths and common_type(arrays[0].type, other.type) is None:
            raise CompileError(
                f"`{name}` needs arrays of one shape, not {described(arrays[0])} "
                f"and {described(other)}",
                span=span,
                hint="slice the longer one with `[i..j]`, or pair them up in a comprehension",
            )
    builder.charge(6 * arrays[0].type.size, span)
    if 0 in lengths:
        leaves = [leaf for _, leaf in (shapes[:1] if amount_last else shapes)]
        return zero(shaped(lengths, shared_width(name, leaves, span)))
    return _across(operands, len(lengths), apply)


def _across(operands: Sequence[Value], depth: int, apply: Callable[..., Value]) -> Value:
    length = next(len(operand.items) for operand in operands if isinstance(operand, Array))
    rows = zip(*[x.items if isinstance(x, Array) else [x] * length for x in operands], strict=True)
    if depth == 1:
        return array_of([apply(*row) for row in rows])
    return array_of([_across(row, depth - 1, apply) for row in rows])


def shared_width(name: str, types: Sequence[Type], span: Span) -> int:
    """The one width of the words among some scalars; INT or ANY if there is no word."""
    widths = [type_ for type_ in types if isinstance(type_, int)]
    widest = max(widths)
    if any(width not in (widest, INT, ANY) for width in widths):
        words = list(dict.fromkeys(width for width in widths if width > 0))
        raise CompileError(
            f"`{name}` cannot mix `u{words[0]}` with `u{words[1]}`",
            span=span,
            hint=f"words of different widths never mix: widen the narrower with `as u{widest}`",
        )
    return widest


def as_word(builder: Builder, value: Scalar, width: int, span: Span) -> Word:
    return value if isinstance(value, Word) else fit(builder, value, width, span)


def _on_ints(builder: Builder, symbol: str, a: int, b: int, span: Span) -> int:
    if b == 0 and symbol in ("/", "%"):
        raise CompileError("division by zero", span=span, hint="check the divisor")
    limbs = (a.bit_length() >> 8) + 1, (b.bit_length() >> 8) + 1
    builder.charge(limbs[0] * limbs[1] if symbol in ("*", "/", "%") else max(limbs), span)
    result = ON_INTS[symbol](a, b)
    if result.bit_length() > MAX_INT_BITS:
        raise _int_too_large(span)
    return result


def _int_too_large(span: Span) -> CompileError:
    return CompileError(
        f"this `int` grows past the limit of {MAX_INT_BITS:,} bits",
        span=span,
        hint="an `int` never wraps: reduce it with `%`, or compute in a word type",
    )


def _arithmetic(symbol: str, kind: Kind | None) -> Binary:
    def apply(builder: Builder, a: Value, b: Value, span: Span) -> Value:
        if kind and isinstance(a, Word) and isinstance(b, Word) and a.type == b.type:
            return builder.pair(kind, a.type, a, b, span)
        if isinstance(a, int) and isinstance(b, int):
            return _on_ints(builder, symbol, a, b, span)
        if isinstance(a, Number) and isinstance(b, Number):
            return indexes.arithmetic(builder, symbol, a, b, span)
        if not isinstance(a, Scalar) or not isinstance(b, Scalar):
            return elementwise(
                builder, symbol, (a, b), span, lambda x, y: apply(builder, x, y, span)
            )
        if kind is None:
            raise CompileError(
                f"`{symbol}` works on `int` only, not on words",
                span=span,
                hint="for a power of two use `>>` or `&`; a word that is known at compile time "
                "converts with `as int`",
            )
        width = shared_width(symbol, (type_of(a), type_of(b)), span)
        a, b = (as_word(builder, each, width, span) for each in (a, b))
        return builder.pair(kind, width, a, b, span)

    return apply


def _shift(symbol: str, kind: Kind) -> Binary:
    rotates = kind in (Kind.ROL, Kind.ROR)

    def apply(builder: Builder, a: Value, b: Value, span: Span) -> Value:
        if not isinstance(a, Scalar) or not isinstance(b, Scalar):
            return elementwise(
                builder,
                symbol,
                (a, b),
                span,
                lambda x, y: apply(builder, x, y, span),
                amount_last=True,
            )
        data = b.data if isinstance(b, Word) else KNOWN
        if isinstance(a, Word) and isinstance(b, Word) and b.ref != FOLDED:
            return builder.pair(kind, a.type, a, b, span)
        if isinstance(a, Number) and (rotates or data):
            verb = "rotated" if rotates else "shifted by data"
            raise (CompileError if rotates else DataError)(
                f"an `int` has no width, so it cannot be {verb}",
                span=span,
                hint="make it a word first, as in `(1 as u32)`",
            )
        amount = indexes.of_word(b) if isinstance(b, Word) else b
        if isinstance(a, Word) and isinstance(amount, Index):
            return builder.pair(kind, a.type, a, indexes.natural(builder, amount, span), span)
        if isinstance(a, Index) or isinstance(amount, Index):
            assert not isinstance(a, Word)
            return indexes.arithmetic(builder, symbol, a, amount, span)
        if amount < 0:
            raise CompileError(
                f"cannot {'rotate' if rotates else 'shift'} by {number_text(amount)}",
                span=span,
                hint="the amount must be 0 or more: go the other way, or reduce it with `%`",
            )
        if isinstance(a, Word):
            amount = amount % a.type if rotates else min(amount, a.type)
            return builder.pair(kind, a.type, a, bit_count(amount, a, data), span)
        if kind is Kind.SHL and a and a.bit_length() + amount > MAX_INT_BITS:
            raise _int_too_large(span)
        result = a >> amount if kind is Kind.SHR or not a else a << amount
        builder.charge(2 + (result.bit_length() >> 8), span)
        return result

    return apply


def _comparison(symbol: str, kind: Kind, *, swap: bool = False, negate: bool = False) -> Binary:
    def apply(builder: Builder, a: Value, b: Value, span: Span) -> Value:
        if isinstance(a, int) and isinstance(b, int):
            return ON_INTS[symbol](a, b)
        if isinstance(a, Number) and isinstance(b, Number):
            holds = indexes.compared(builder, kind, *((b, a) if swap else (a, b)), span)
            return indexes.plus(1, holds, -1) if negate else holds
        if not isinstance(a, Scalar) or not isinstance(b, Scalar):
            raise CompileError(
                f"`{symbol}` compares two words or `int`s, not {described(a)} and {described(b)}",
                span=span,
                hint="compare arrays as one word each: `join(a) == join(b)`",
            )
        width = shared_width(symbol, (type_of(a), type_of(b)), span)
        left, right = as_word(builder, a, width, span), as_word(builder, b, width, span)
        bit = builder.pair(kind, 1, *((right, left) if swap else (left, right)), span)
        return builder.emit(Kind.NOT, 1, (bit,), span) if negate else bit

    return apply


def _concatenate(builder: Builder, a: Value, b: Value, span: Span) -> Value:
    if not isinstance(a, Array) or not isinstance(b, Array):
        raise CompileError(
            f"`++` joins two arrays, not {described(a)} and {described(b)}",
            span=span,
            hint="put a single element in brackets: `a ++ [x]`; join words with `join([a, b])`",
        )
    element = common_type(a.type.element, b.type.element)
    if element is None:
        raise CompileError(
            f"`++` cannot join {described(a)} with {described(b)}",
            span=span,
            hint=mixing_hint(a.type.element, b.type.element),
        )
    type_ = array_type(element, len(a.items) + len(b.items))
    check_size(type_, span)
    builder.charge(4 + type_.length // 8, span)
    items: list[Value] = []
    for part in (a, b):
        adopted = adopt(builder, part, array_type(element, len(part.items)), span)
        assert isinstance(adopted, Array)
        items += adopted.items
    return Array(items, type_)


BINARY: dict[str, Binary] = {
    "^": _arithmetic("^", Kind.XOR),
    "&": _arithmetic("&", Kind.AND),
    "|": _arithmetic("|", Kind.OR),
    "+": _arithmetic("+", Kind.ADD),
    "-": _arithmetic("-", Kind.SUB),
    "*": _arithmetic("*", Kind.MUL),
    "/": _arithmetic("/", None),
    "%": _arithmetic("%", None),
    "<<": _shift("<<", Kind.SHL),
    ">>": _shift(">>", Kind.SHR),
    "<<<": _shift("<<<", Kind.ROL),
    ">>>": _shift(">>>", Kind.ROR),
    "==": _comparison("==", Kind.EQ),
    "!=": _comparison("!=", Kind.EQ, negate=True),
    "<": _comparison("<", Kind.LT),
    ">": _comparison(">", Kind.LT, swap=True),
    "<=": _comparison("<=", Kind.LT, swap=True, negate=True),
    ">=": _comparison(">=", Kind.LT, negate=True),
    "++": _concatenate,
}


def unary(builder: Builder, symbol: str, value: Value, span: Span) -> Value:
    if isinstance(value, int):
        builder.charge(value.bit_length() >> 8, span)
        return ~value if symbol == "~" else -value
    if isinstance(value, Index):
        return indexes.plus(-1 if symbol == "~" else 0, value, -1)
    if not isinstance(value, Word):
        return elementwise(
            builder, symbol, (value,), span, lambda x: unary(builder, symbol, x, span)
        )
    if symbol == "~":
        return builder.emit(Kind.NOT, value.type, (value,), span)
    return builder.pair(Kind.SUB, value.type, Word(value.type, 0), value, span)


def select(builder: Builder, bit: Word, a: Value, b: Value, span: Span) -> Value:
    """`bit ? a : b` where the bit is data, or changes with the turn."""
    type_ = common_type(type_of(a), type_of(b))
    if type_ is None:
        raise DataError(
            f"the two sides of `?:` differ: {described(a)} and {described(b)}",
            span=span,
            hint=mixing_hint(type_of(a), type_of(b)),
        )
    if not holds_only_words(type_):
        raise DataError(
            f"data cannot choose between two values of `{type_text(type_)}`: "
            "one side must be a word",
            span=span,
            hint="give one side a width, as in `c ? 1 as u8 : 0`",
        )
    a, b = adopt(builder, a, type_, span), adopt(builder, b, type_, span)
    builder.charge(8 * size_of(type_), span)
    if bit.ref == FOLDED:
        return as_data(a if bit.known else b)
    words = []
    for x, y in zip(words_in(a), words_in(b), strict=True):
        words.append(builder.emit(Kind.SELECT, x.type, (bit, x, y), span))
        words[-1].data = bit.data | data_of_one((x.data, y.data))
    return assemble(type_, iter(words))
