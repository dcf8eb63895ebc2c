"""The built-in functions. Each takes the builder, the span of the call, and its arguments."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.builder import DATA, Word
from dfc.compiler.ir.galois import is_irreducible
from dfc.compiler.ir.graph import Kind
from dfc.dsl.builder import Builder
from dfc.dsl.conversions import known_int
from dfc.dsl.diagnostics import TurnNeededError, number_text
from dfc.dsl.limits import MAX_WIDTH
from dfc.dsl.operators import as_word, elementwise, shared_width
from dfc.dsl.values import (
    INT,
    Array,
    Scalar,
    Value,
    array_of,
    described,
    shape_of,
    type_of,
    words_in,
)


class Builtin(NamedTuple):
    parameters: tuple[str, ...]
    apply: Callable[..., Value]


def _array(name: str, value: Value, span: Span) -> Array:
    if not isinstance(value, Array):
        raise CompileError(
            f"`{name}` needs an array, not {described(value)}",
            span=span,
            hint="`split(w, 1)` gives the bits of a word as an array"
            if isinstance(value, Word)
            else f"give it an array or a whole range, as in `{name}(0..n)`",
        )
    return value


def _len(builder: Builder, span: Span, value: Value) -> Value:
    return _array("len", value, span).type.length


def _reverse(builder: Builder, span: Span, value: Value) -> Value:
    array = _array("reverse", value, span)
    builder.charge(len(array.items) // 8, span)
    return Array(array.items[::-1], array.type)


def _join(name: str, builder: Builder, span: Span, value: Value) -> Value:
    lengths, width = shape_of(type_of(value))
    if not lengths or 0 in lengths or not isinstance(width, int) or width <= INT:
        raise CompileError(
            f"`{name}` needs an array of at least one word, not {described(value)}",
            span=span,
            hint="list words in brackets, `join([a, b])`, and give `int`s a width with `as`",
        )
    words = words_in(value)
    if width * len(words) > MAX_WIDTH:
        raise CompileError(
            f"this would be a word of {width * len(words)} bits, past the limit of {MAX_WIDTH}",
            span=span,
            hint="join a slice at a time",
        )
    builder.charge(3 * len(words), span)
    if len(words) == 1:
        return words[0]
    lowest_first = words if name == "join_le" else words[::-1]
    return builder.emit(Kind.CONCAT, width * len(words), lowest_first, span)


def _split(name: str, builder: Builder, span: Span, word: Value, size: Value) -> Value:
    if not isinstance(word, Word):
        raise CompileError(
            f"`{name}` needs a word, not {described(word)}",
            span=span,
            hint="give an `int` a width with `as`; make one word of an array with `join`",
        )
    width = known_int(size, "the width of the parts", span)
    if width <= 0 or word.type % width:
        raise CompileError(
            f"cannot split {described(word)} into words of {number_text(width)} bits",
            span=span,
            hint=f"the width of the parts must divide {word.type}",
        )
    offsets = range(0, word.type, width)
    builder.charge(6 * len(offsets), span)
    in_order = offsets if name == "split_le" else offsets[::-1]
    return array_of([builder.slice(word, offset, width, span) for offset in in_order])


def _galois(kind: Kind, builder: Builder, span: Span, *args: Value) -> Value:
    name = kind.name.lower()
    poly = known_int(args[-1], "the polynomial", span)

    def apply(*operands: Scalar) -> Value:
        degree = poly.bit_length() - 1
        width = shared_width(name, [type_of(x) for x in operands], span)
        width = width or min(max(degree, 1), MAX_WIDTH)
        if poly < 0 or degree != width:
            raise CompileError(
                f"`{name}` on `u{width}` needs a polynomial of degree {width}, "
                f"and {number_text(poly)} is not one",
                span=span,
                hint=f"include its top term: bit {width} is the highest one set",
            )
        if kind is Kind.GFINV and not _irreducible(builder, poly, span):
            raise CompileError(
                "`gfinv` needs an irreducible polynomial, and this one has factors",
                span=span,
                hint="modulo such a polynomial some words have no inverse: check its terms",
            )
        return builder.emit(
            kind, width, [as_word(builder, x, width, span) for x in operands], span, poly
        )

    return elementwise(builder, name, args[:-1], span, apply)


def _irreducible(builder: Builder, poly: int, span: Span) -> bool:
    if poly not in builder.meter.polynomials:
        builder.meter.polynomials.add(poly)
        builder.charge(poly.bit_length() ** 2, span)
    return is_irreducible(poly)


def _modular(kind: Kind, builder: Builder, span: Span, *args: Value) -> Value:
    name = kind.name.lower()

    def apply(*operands: Scalar) -> Value:
        width = shared_width(name, [type_of(x) for x in operands], span)
        if width == INT:
            raise CompileError(
                f"`{name}` needs a word among its arguments, to give it a width",
                span=span,
                hint="convert one with `as`; on `int`s, use `%`",
            )
        a, b, modulus = (as_word(builder, x, width, span) for x in operands)
        if modulus.known is None and not modulus.data & DATA:
            raise TurnNeededError(span)
        known = None if modulus.data else modulus.known
        if known is not None and (known % 2 if kind is Kind.MONTMUL else known) == 0:
            needed = "an odd modulus" if kind is Kind.MONTMUL else "a modulus above 0"
            raise CompileError(
                f"`{name}` needs {needed}, not {number_text(known)}",
                span=span,
                hint="the modulus is the third argument",
            )
        return builder.emit(kind, width, (a, b, modulus), span)

    return elementwise(builder, name, args, span, apply)


BUILTINS = {
    "len": Builtin(("a",), _len),
    "reverse": Builtin(("a",), _reverse),
    "join": Builtin(("a",), partial(_join, "join")),
    "join_le": Builtin(("a",), partial(_join, "join_le")),
    "split": Builtin(("w", "n"), partial(_split, "split")),
    "split_le": Builtin(("w", "n"), partial(_split, "split_le")),
    "gfmul": Builtin(("a", "b", "poly"), partial(_galois, Kind.GFMUL)),
    "gfinv": Builtin(("a", "poly"), partial(_galois, Kind.GFINV)),
    "addmod": Builtin(("a", "b", "m"), partial(_modular, Kind.ADDMOD)),
    "submod": Builtin(("a", "b", "m"), partial(_modular, Kind.SUBMOD)),
    "montmul": Builtin(("a", "b", "m"), partial(_modular, Kind.MONTMUL)),
}
