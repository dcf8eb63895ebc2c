"""Computes once each pair of values that several of a block's long XORs have in common.

`share_pairs` is for a graph that is compiled unrolled. `reroll/xors.py` applies the same search to
the blocks of a routine.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, rewrite

# The search grows with the square of both.
_MOST_TERMS = 32
_MOST_SUMS = 256


def common_pairs(sums: list[set[int]], first_name: int, least: int) -> Iterator[tuple[int, int]]:
    """Paar's heuristic: give the pair that most `sums` have in common the next name, and rewrite
    them with it, for as long as `least` of them have one. Yields each pair."""
    name = first_name
    counts = Counter(pair for terms in sums for pair in combinations(sorted(terms), 2))
    while counts:
        pair = max(counts, key=counts.__getitem__)
        if counts[pair] < least:
            return
        for terms in sums:
            if terms.issuperset(pair):
                counts.subtract(combinations(sorted(terms), 2))
                terms.symmetric_difference_update((*pair, name))
                counts.update(combinations(sorted(terms), 2))
        counts = +counts
        yield pair
        name += 1


def share_pairs(graph: Graph) -> Graph:
    """The graph itself, if there is no such pair."""
    ops, varies = graph.ops, varying(graph)
    live = [v for v, alive in enumerate(live_values(graph)) if alive and varies[v]]
    uses = Counter(arg for value in live for arg in ops[value].args)
    uses.update([*graph.outputs, *(state.next for state in graph.states)])
    terms: dict[Value, list[Value]] = {}
    for value in live:
        if ops[value].kind is Kind.XOR:
            terms[value] = []
            for arg in ops[value].args:
                joins = uses[arg] == 1 and 0 < len(terms.get(arg, ())) < _MOST_TERMS
                terms[value] += terms.pop(arg) if joins else [arg]
    sums = {
        value: {term for term, count in Counter(parts).items() if varies[term] and count % 2}
        for value, parts in terms.items()
    }
    long = [parts for parts in sums.values() if len(parts) > 1]
    pairs: dict[int, tuple[int, int]] = {}
    for start in range(0, len(long), _MOST_SUMS):
        name = len(ops) + len(pairs)
        pairs.update(enumerate(common_pairs(long[start : start + _MOST_SUMS], name, least=2), name))
    if not pairs:
        return graph
    made: dict[int, Value] = {}

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        def word(term: int) -> Value:
            if term in pairs and term not in made:
                made[term] = out.binary(Kind.XOR, *map(word, pairs[term]))
            return made[term] if term in pairs else new[term]

        if not any(term in pairs for term in sums.get(value, ())):
            return None
        total, *rest = map(
            word, [*sorted(sums[value]), *(t for t in terms[value] if not varies[t])]
        )
        for term in rest:
            total = out.binary(Kind.XOR, total, term)
        return total

    return rewrite(graph, rule)
