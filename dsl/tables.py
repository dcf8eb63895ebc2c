"""Reads a table of constants at several subscripts in a row, such as `T[x][y]`, as one lookup.

Taken one at a time, they would look up a whole row and then choose among its words.
"""

from collections.abc import Sequence

from dfc.compiler.errors import Span
from dfc.compiler.ir.builder import DATA, FOLDED, Word
from dfc.compiler.ir.graph import Kind
from dfc.dsl.builder import Builder
from dfc.dsl.diagnostics import TurnNeededError
from dfc.dsl.stored import is_constant
from dfc.dsl.subscripts import element
from dfc.dsl.values import (
    Array,
    Index,
    Route,
    Value,
    array_of,
    as_data,
    holds_only_words,
    shape_of,
    size_of,
    words_in,
)

ReadSubscript = tuple[Value, Span]


def elements(builder: Builder, base: Value, indexes: Sequence[ReadSubscript]) -> Value:
    """`base` at each index in turn."""
    done = 0
    if _chooses_table_by_turn(base, indexes):
        raise TurnNeededError(indexes[0][1])
    while done < len(indexes):
        index, span = indexes[done]
        if isinstance(base, Array) and _in_graph(index):
            route = _route(base, indexes[done:])
            if (
                len(route) > 1
                and len(route[0]) > 1
                and (table := _table(builder, base, route, span))
            ):
                base = _look_up(builder, table, indexes[done : done + len(route)], route)
                done += len(route)
                continue
        base = element(builder, base, index, span)
        done += 1
    return base


def _chooses_table_by_turn(base: Value, indexes: Sequence[ReadSubscript]) -> bool:
    """Only once the turn is known can two further indexes be joined."""
    unknown = [at for at, _ in indexes if isinstance(at, Index) or _in_graph(at)]
    words = [at for at in unknown if isinstance(at, Word)]
    if len(words) < 2 or not isinstance(base, Array):
        return False
    if is_constant(base):
        return len(words) < len(unknown)
    return any(word.known is None and not word.data & DATA for word in words_in(base))


def _in_graph(index: Value) -> bool:
    return isinstance(index, Word) and index.ref != FOLDED


def _route(base: Array, indexes: Sequence[ReadSubscript]) -> Route:
    """What the leading indexes can reach. It ends before a wrong one, for `element` to refuse."""
    route = []
    for length, (index, _) in zip(shape_of(base.type)[0], indexes, strict=False):
        at = index.known if isinstance(index, Word) else index
        if isinstance(index, Word) and (index.data or _in_graph(index)) and length >> index.type:
            reach = range(1 << index.type)
            route.append(
                reach if _in_graph(index) or not isinstance(at, int) else range(at, at + 1)
            )
        elif isinstance(at, int) and 0 <= at < length and not _is_data(index):
            route.append(range(at, at + 1))
        else:
            break
    return tuple(route)


def _is_data(index: Value) -> bool:
    return isinstance(index, Word) and bool(index.data)


def _table(builder: Builder, base: Array, route: Route, span: Span) -> Array | None:
    """The elements that `route` reaches, in one row, if they are all constants."""
    if not holds_only_words(base.type):
        return None
    if base.tables is None:
        base.tables = {}
    if route not in base.tables:
        items: list[Value] = [base]
        for reach in route:
            items = [row.items[at] for row in items if isinstance(row, Array) for at in reach]
        table = array_of(items)
        builder.charge(2 * size_of(table.type), span)
        constant = all(word.known is not None for word in words_in(table))
        base.tables[route] = table if constant else None
    return base.tables[route]


def _look_up(
    builder: Builder, table: Array, indexes: Sequence[ReadSubscript], route: Route
) -> Value:
    span = indexes[-1][1]
    parts = [
        index
        for (index, _), reach in zip(indexes, route, strict=True)
        if isinstance(index, Word) and len(reach) > 1
    ]
    joined = parts[0]
    if len(parts) > 1:
        joined = builder.emit(Kind.CONCAT, sum(part.type for part in parts), parts[::-1], span)
    value = element(builder, table, joined, span)
    # An index that is fixed data has chosen its row already, and still makes the result data.
    return as_data(value) if not joined.data and any(_is_data(at) for at, _ in indexes) else value
