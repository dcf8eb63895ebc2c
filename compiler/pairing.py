"""Computes once each pair of values that several of a block's long XORs have in common.

This is for a graph that is compiled unrolled. `roll/xors.py` has the search, and applies it to the
blocks of a routine instead. Neither gives the code of the other.
"""

from collections import Counter
from collections.abc import Sequence

from dfc.compiler.analysis import live_values, varying
from dfc.compiler.graph import Graph, Kind, Op, Value
from dfc.compiler.rewrite import Rewriter, rewrite
from dfc.compiler.roll.xors import common_pairs

# The search grows with the square of both.
_MOST_TERMS = 32
_MOST_SUMS = 256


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
