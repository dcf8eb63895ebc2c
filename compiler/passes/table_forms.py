"""Trades work for tables, for a back end with wide words and memory to spare."""

from collections.abc import Iterator

from dfc.compiler.ir.graph import Graph
from dfc.compiler.passes.fuse_tables import Budget, fuse_tables
from dfc.compiler.passes.tabulate import tabulate

_BYTE = 8


def table_forms(graph: Graph, word_bits: int, words: int) -> Iterator[Graph]:
    """Equal graphs whose blocks do more by tables. Fusion adds at most `words` entries that are
    wider than a byte, and as many others. None of the graphs can be rolled."""
    budget = Budget(word_bits, words, words)
    seen = [graph.ops]
    tabulated = tabulate(graph)
    for base in (graph,) if tabulated is graph else (graph, tabulated):
        for form in (base, *(fuse_tables(base, budget, bits) for bits in (0, _BYTE))):
            if form.ops not in seen:
                seen.append(form.ops)
                yield form
