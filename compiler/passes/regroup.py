"""Spells a change of word size, `split(join(words), n)`, as a loop over the wider words.

As one long join and many slices it is straight-line code, which for a state of hundreds of bytes
can be as large as the cipher. As a loop it can be kept rolled.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Scope, Value
from dfc.compiler.ir.rewrite import Rewriter, rewrite

_FEWEST_SLICES = 12


def regroup(graph: Graph) -> tuple[Graph, set[Span]]:
    """The new graph, and the bodies of the loops that it has gained."""
    slices = Counter(op.args[0] for op in graph.ops if op.kind is Kind.SLICE)
    starts = {
        value: list(accumulate((graph.ops[part].width for part in op.args), initial=0))
        for value, op in enumerate(graph.ops)
        if op.kind is Kind.CONCAT and slices[value] >= _FEWEST_SLICES
    }
    turns: dict[tuple[Value, int], Scope] = {}
    counts: Counter[Value] = Counter()

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        offset = graph.ops[op.args[1]].known if op.kind is Kind.SLICE else None
        if offset is None or (whole := op.args[0]) not in starts:
            return None
        edges, parts = starts[whole], [new[part] for part in graph.ops[whole].args]
        first, last = (bisect_right(edges, bit) - 1 for bit in (offset, offset + op.width - 1))
        aligned = last < len(parts) and (edges[first], edges[last + 1]) == (
            offset,
            offset + op.width,
        )
        if last >= len(parts) or (aligned and first == last) or (not aligned and first != last):
            return None
        name = f"u{out.width(parts[first])} to u{op.width}"
        out.enter(op.scope, Construct.LOOP, name, counts[whole])
        counts[whole] += (whole, first) not in turns
        out.scope = turns.setdefault((whole, first), out.scope)
        if first == last:
            return out.bits(parts[first], offset - edges[first], op.width)
        return out.add(Kind.CONCAT, op.width, *parts[first : last + 1])

    return rewrite(graph, rule) if starts else graph, {scope.body for scope in turns.values()}
