"""Carries values into and out of regions, whose arguments and results are a plain list.

A value's *outline* is all of it that is known outside the graph. Two calls of a layer whose
arguments have equal outlines would build the same body.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from dfc.compiler.errors import Span
from dfc.compiler.ir.builder import FOLDED, Word
from dfc.compiler.ir.graph import Construct, Kind, Region, Scope, region_graph
from dfc.dsl import indexes
from dfc.dsl.builder import Builder
from dfc.dsl.stored import can_be_stored, is_constant, packed, stored_at
from dfc.dsl.values import Array, ArrayType, Index, Stored, Tuple, Value, shape_of


@dataclass(frozen=True, slots=True)
class _Constant:
    identity: Hashable
    value: Value = field(compare=False)


@dataclass(frozen=True, slots=True)
class _Number:
    least: int
    most: int


@dataclass(frozen=True, slots=True)
class _Words:
    """A word or an array that is one value of the graph."""

    type: int | ArrayType
    known: int | None
    data: int


@dataclass(frozen=True, slots=True)
class _Group:
    type: ArrayType | None  # None for a tuple
    parts: tuple["_Outline", ...]


_Outline = _Constant | _Number | _Words | _Group


def _is_unknown(array: Array) -> bool:
    if isinstance(array, Stored):
        return True
    return can_be_stored(array.type) and all(
        _is_unknown(item)
        if isinstance(item, Array)
        else isinstance(item, Word) and item.known is None
        for item in array.items
    )


def _outline(builder: Builder, value: Value, refs: list[int], span: Span) -> _Outline:
    """Adds the value's parts that are in the graph to `refs`."""
    if isinstance(value, int):
        return _Constant(value, value)
    if isinstance(value, Word):
        if value.ref == FOLDED:
            return _Constant((value.type, value.known), value)
        refs.append(value.ref)
        return _Words(value.type, value.known, value.data)
    if isinstance(value, Index):
        least, most = indexes.extent(value)
        refs.append(indexes.natural(builder, indexes.plus(value, least, -1), span).ref)
        return _Number(least, most)
    if isinstance(value, Array) and is_constant(value):
        return _Constant(value.version(), value)
    if isinstance(value, Array) and _is_unknown(value):
        whole = packed(builder, value, span)
        refs.append(whole.ref)
        return _Words(value.type, None, whole.data)
    parts = tuple(_outline(builder, part, refs, span) for part in value.items)
    return _Group(value.type if isinstance(value, Array) else None, parts)


def _filled(
    builder: Builder, outline: _Outline, take: Callable[[int, int | None], int], span: Span
) -> Value:
    """`take` gives the next part that is in the graph, told its width and its value if known."""
    match outline:
        case _Constant(_, value):
            return value
        case _Number(least, most):
            width = (most - least).bit_length()
            word = Word(width, None, take(width, None))
            return indexes.plus(indexes.of_word(word, most - least), least)
        case _Words(int(width), known, data):
            return Word(width, known, take(width, known), data)
        case _Words(ArrayType() as type_, _, data):
            leaf = shape_of(type_)[1]
            assert isinstance(leaf, int)
            return stored_at(builder, type_, take(leaf, None), data, span)
    assert isinstance(outline, _Group)
    parts = [_filled(builder, part, take, span) for part in outline.parts]
    return Array(parts, outline.type) if outline.type else Tuple(parts)


def _leaves(values: Sequence[Value]) -> Iterator[Value]:
    for value in values:
        yield from _leaves(value.items) if isinstance(value, Tuple) else (value,)


def can_be_called(args: Sequence[Value]) -> bool:
    """Whether the call is worth a region. With no unknown word it is worked out on the spot, and
    with an array that is partly known, no other call is likely to share the region."""
    leaves = [leaf for leaf in _leaves(args) if not is_constant(leaf)]
    return all(_is_unknown(leaf) for leaf in leaves if isinstance(leaf, Array)) and any(
        not isinstance(leaf, Word) or leaf.known is None for leaf in leaves
    )


def call(
    builder: Builder,
    name: str,
    declared: Span,
    identity: Hashable,
    args: Sequence[Value],
    run: Callable[[Builder, list[Value]], Value],
    span: Span,
) -> Value:
    """Call a layer as a region, which `run` builds unless a call like this one has."""
    refs: list[int] = []
    outlines = tuple(_outline(builder, arg, refs, span) for arg in args)
    key = identity, outlines, builder.is_in_loop
    if key not in builder.layers:
        inner = builder.for_layer(Scope(None, Construct.LAYER, declared, declared, 0, name))
        inner.is_in_loop, numbers = builder.is_in_loop, count()

        def parameter(width: int, known: int | None) -> int:
            return inner.add(Kind.PARAM, width, (), declared, next(numbers), known)

        result = run(inner, [_filled(inner, each, parameter, declared) for each in outlines])
        outputs: list[int] = []
        outline = _outline(inner, result, outputs, declared)
        outputs += (requirement.holds for requirement in inner.requirements)
        body = inner.with_regions(region_graph(name, declared, tuple(inner.ops), tuple(outputs)))
        builder.layers[key], builder.size = (Region(body), outline, inner.requirements), inner.size
    region, outline, requirements = builder.layers[key]
    results = iter(builder.run(Kind.CALL, region, refs, span))

    def take(width: int, known: int | None) -> int:
        ref = next(results)
        builder.ops[ref] = builder.ops[ref]._replace(known=known)
        return ref

    value = _filled(builder, outline, take, span)
    builder.requirements += [replace(each, holds=next(results)) for each in requirements]
    return value
