"""Arithmetic on `int`s that change with the turn of a loop, whose body is built only once.

Sums and multiples stay exact, so two such `int`s may differ by a known one, as the bounds of a
slice do. Anything else becomes a word wide enough never to wrap. Each has a known range, which
stands in for the checks that every turn would get.
"""

from dfc.compiler.errors import Span
from dfc.compiler.ir.builder import Word
from dfc.compiler.ir.graph import Kind
from dfc.dsl.builder import Builder
from dfc.dsl.diagnostics import TurnNeededError
from dfc.dsl.limits import MAX_WIDTH
from dfc.dsl.values import Index, Number, Term

_BITWISE = {"^": Kind.XOR, "&": Kind.AND, "|": Kind.OR}


def of_word(word: Word, most: int | None = None) -> Number:
    """The value of a word, which is at most `most`."""
    if word.known is not None or most == 0:
        return word.known or 0
    return Index(0, ((Term(word.ref, word.type, most or (1 << word.type) - 1), 1),))


def extent(number: Number) -> tuple[int, int]:
    """The least and the most that it can be."""
    if isinstance(number, int):
        return number, number
    reaches = [factor * term.most for term, factor in number.terms]
    low = number.offset + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches))


def is_within(number: Number, least: int, most: int) -> bool:
    low, high = extent(number)
    return least <= low and high <= most


def plus(a: Number, b: Number, factor: int = 1) -> Number:
    """`a + factor * b`"""
    a, b = (Index(x, ()) if isinstance(x, int) else x for x in (a, b))
    terms = dict(a.terms)
    for term, own in b.terms:
        terms[term] = terms.get(term, 0) + factor * own
    offset = a.offset + factor * b.offset
    left = tuple(sorted(pair for pair in terms.items() if pair[1]))
    return Index(offset, left) if left else offset


def to_word(builder: Builder, number: Number, width: int, span: Span) -> Word:
    """Its low bits."""
    if width > MAX_WIDTH:
        raise TurnNeededError(span)
    if isinstance(number, int):
        return Word(width, number % (1 << width))

    def scaled(term: Term, factor: int) -> Word:
        word = Word(term.width, None, term.ref)
        word = word if word.type == width else builder.slice(word, 0, width, span)
        if factor.bit_count() > 1:
            return builder.pair(Kind.MUL, width, word, Word(width, factor % (1 << width)), span)
        shift = to_word(builder, min(factor.bit_length() - 1, width), width.bit_length(), span)
        return builder.pair(Kind.SHL, width, word, shift, span) if shift.known else word

    def total() -> Word:
        word = to_word(builder, number.offset, width, span)
        for term, factor in number.terms:
            part, kind = scaled(term, abs(factor)), Kind.ADD if factor > 0 else Kind.SUB
            is_all = word.known == 0 and factor > 0
            word = part if is_all else builder.pair(kind, width, word, part, span)
        return word

    return builder.once((number, width), total)


def natural(builder: Builder, number: Number, span: Span, most: int = 1) -> Word:
    """All of it, in a word that can also hold `most`. It must not be negative."""
    low, high = extent(number)
    if low < 0:
        raise TurnNeededError(span)
    return to_word(builder, number, max(high, most).bit_length(), span)


def fitted(builder: Builder, number: Index, width: int, span: Span) -> Word:
    if not is_within(number, 0, (1 << width) - 1):
        raise TurnNeededError(span)
    return to_word(builder, number, width, span)


def arithmetic(builder: Builder, symbol: str, a: Number, b: Number, span: Span) -> Number:
    """Any binary operator on `int`s but a comparison."""
    if symbol in ("*", "&") and isinstance(a, int):
        a, b = b, a
    if symbol in ("+", "-"):
        return plus(a, b, 1 if symbol == "+" else -1)
    if isinstance(b, int):
        if symbol in ("<<", ">>") and 0 <= b <= MAX_WIDTH:
            symbol, b = "*" if symbol == "<<" else "/", 1 << b
        if symbol == "&" and b >= 0 and (b + 1).bit_count() == 1:
            symbol, b = "%", b + 1
        if symbol == "*" and b.bit_length() + max(map(abs, extent(a))).bit_length() <= MAX_WIDTH:
            return plus(0, a, b)
        if symbol in ("/", "%") and b > 0:
            return _divided(builder, a, b, span, remainder=symbol == "%")
    x, y = extent(a)[1], extent(b)[1]
    if symbol in _BITWISE:
        kind, most = _BITWISE[symbol], (1 << max(x, y).bit_length()) - 1
        most = min(x, y) if symbol == "&" else most
    elif symbol == "*":
        kind, most = Kind.MUL, x * y
    elif symbol in ("<<", ">>") and 0 <= y <= MAX_WIDTH:
        kind, most = (Kind.SHL, x << y) if symbol == "<<" else (Kind.SHR, x)
    else:
        raise TurnNeededError(span)
    left, right = (natural(builder, each, span, max(x, y, most, 1)) for each in (a, b))
    return of_word(builder.pair(kind, left.type, left, right, span), most)


def _divided(builder: Builder, a: Number, divisor: int, span: Span, *, remainder: bool) -> Number:
    whole = extent(a)[0] // divisor
    rest = plus(a, whole, -divisor)
    most = extent(rest)[1]
    if most < divisor or divisor == 1:
        return (rest if divisor > 1 else 0) if remainder else (whole if divisor > 1 else a)
    bits, size = most.bit_length(), (divisor - 1).bit_length()
    quotient: Number = 0  # which a remainder by a power of two does without
    if divisor.bit_count() > 1:
        # Granlund and Montgomery (1994): with this reciprocal the product's top is exact.
        product = plus(0, rest, (1 << bits + size) // divisor + 1)
        word = builder.slice(natural(builder, product, span), bits + size, bits, span)
        quotient = of_word(word, most // divisor)
    elif not remainder:
        word = builder.slice(natural(builder, rest, span), size, bits - size, span)
        quotient = of_word(word, most // divisor)
    if remainder:
        return of_word(to_word(builder, plus(rest, quotient, -divisor), size, span), divisor - 1)
    return plus(quotient, whole)


def compared(builder: Builder, kind: Kind, a: Number, b: Number, span: Span) -> Number:
    """1 if `a` is EQ to `b`, or LT it, and else 0."""
    difference = plus(a, b, -1)
    low, high = extent(difference)
    if low > 0 or high < 0 or low == (high if kind is Kind.EQ else 0):
        return int(low == 0 if kind is Kind.EQ else high < 0)
    word = natural(builder, plus(difference, low, -1), span)
    return of_word(builder.pair(kind, 1, word, Word(word.type, -low), span))
