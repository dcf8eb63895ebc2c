"""Turns a small table applied to each column of bits into logic on whole words.

A standard may say "look up bit j of these four words, for every j". Done as written that is
hundreds of single-bit moves; as a Boolean circuit it is a few dozen operations for all columns.
"""

from collections.abc import Sequence

from dfc.compiler.analysis.origins import Bit, bit_origins
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, in_every_region, rewrite
from dfc.compiler.passes.xor_sharing import common_pairs

_MOST_INPUTS = 6
_FEWEST_COLUMNS = 4

Columns = tuple[tuple[int, ...], tuple[tuple[Value, int], ...]]
"""A table, and for each bit of its index the word, and the bit of it, where column 0 is."""


@in_every_region
def bitslice(graph: Graph) -> Graph:
    if graph.masked or not any(_is_small_lookup(graph, op) for op in graph.ops):
        return graph
    origins = bit_origins(graph)
    rows = {
        value: row
        for value, op in enumerate(graph.ops)
        if op.width >= _FEWEST_COLUMNS and (row := _row(graph, origins, origins[value]))
    }
    if not rows:
        return graph
    circuits: dict[tuple[Columns, int], list[Value]] = {}
    names: dict[tuple[int, ...], int] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if value not in rows:
            return None
        columns, output = rows[value]
        table, sources = columns
        if (columns, op.width) not in circuits:
            name = f"table {names.setdefault(table, len(names))} on u{op.width} columns"
            out.enter(op.scope, Construct.LAYER, name)
            words = [out.bits(new[word], offset, op.width) for word, offset in sources]
            circuits[columns, op.width] = _circuit(out, table, words)
        outputs = circuits[columns, op.width]
        return outputs[output] if output < len(outputs) else out.constant(0, op.width)

    return rewrite(graph, rule)


def _is_small_lookup(graph: Graph, op: Op) -> bool:
    return op.kind is Kind.LOOKUP and graph.ops[op.args[0]].width <= _MOST_INPUTS


def _row(
    graph: Graph, origins: Sequence[Sequence[Bit]], bits: Sequence[Bit]
) -> tuple[Columns, int] | None:
    """If each bit is the same output bit of one table applied to its own column, say which."""
    found = None
    for column, bit in enumerate(bits):
        if bit is None or not _is_small_lookup(graph, lookup := graph.ops[bit[0]]):
            return None
        index = origins[lookup.args[0]]
        sources = tuple((source[0], source[1] - column) for source in index if source)
        if len(sources) < len(index) or not isinstance(lookup.attr, tuple):
            return None
        if found is None:
            found = ((lookup.attr, sources), bit[1])
        elif found != ((lookup.attr, sources), bit[1]):
            return None
    return found


def _circuit(out: Rewriter, table: tuple[int, ...], words: Sequence[Value]) -> list[Value]:
    """The algebraic normal form of each output bit, sharing products and partial sums."""
    width = out.width(words[0])
    form = list(table)
    for bit in range(len(words)):
        for index in range(len(form)):
            if index >> bit & 1:
                form[index] ^= form[index ^ 1 << bit]
    products = {1 << bit: word for bit, word in enumerate(words)}

    def product(factors: int) -> Value:
        if factors not in products:
            singles = [1 << bit for bit in range(len(words)) if factors >> bit & 1]
            last = max(singles, key=lambda single: factors ^ single in products)
            products[factors] = out.binary(Kind.AND, product(factors ^ last), products[last])
        return products[factors]

    sums = [
        {product(factors) for factors in range(1, len(form)) if form[factors] >> bit & 1}
        for bit in range(max(table).bit_length())
    ]
    for pair in common_pairs(sums, len(out.ops), least=1):
        out.binary(Kind.XOR, *pair)
    outputs = [min(terms) if terms else out.constant(0, width) for terms in sums]
    return [
        out.add(Kind.NOT, width, word) if form[0] >> bit & 1 else word
        for bit, word in enumerate(outputs)
    ]
