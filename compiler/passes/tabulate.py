"""Replaces long calculations on a single byte, or less, by a table of their results."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.ir.rewrite import Rewriter, rewrite
from dfc.compiler.ir.semantics import evaluate

_MOST_INDEX_BITS = 8
_MOST_RESULT_BITS = 32
_LEAST_WORK = 4  # operations that a lookup must replace
_MOST_TABLES = 16
_WORK = {Kind.SLICE: 0, Kind.CONCAT: 1, Kind.NOT: 0, Kind.LOOKUP: 2, Kind.GFMUL: 1, Kind.MUL: 2}


class _Function(NamedTuple):
    root: Value
    table: int  # its number
    work: int


def tabulate(graph: Graph) -> Graph:
    """Only the block's work is changed. If none is, the graph itself is returned."""
    functions, tables = _functions(graph)
    live = live_values(graph)
    wanted = {*graph.outputs, *(state.next for state in graph.states)}
    for value, op in enumerate(graph.ops):
        if live[value] and value not in functions:
            wanted.update(op.args)
    ends = {v: f for v, f in functions.items() if v in wanted and f.work >= _LEAST_WORK}
    if not 0 < len({function.table for function in ends.values()}) <= _MOST_TABLES:
        return graph

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        if value not in ends:
            return None
        return out.add(Kind.LOOKUP, op.width, new[ends[value].root], attr=tables[ends[value].table])

    return rewrite(graph, rule)


def _functions(graph: Graph) -> tuple[dict[Value, _Function], list[tuple[int, ...]]]:
    ops, varies = graph.ops, varying(graph)
    tables = [tuple(range(1 << bits)) for bits in range(_MOST_INDEX_BITS + 1)]
    numbers: dict[Hashable, int] = {}
    functions: dict[Value, _Function] = {}
    for value, op in enumerate(ops):
        unknown = [arg for arg in op.args if ops[arg].known is None]
        fits = op.width <= _MOST_RESULT_BITS and op.kind is not Kind.OPAQUE
        if not (varies[value] and unknown and fits):
            continue
        parts = {arg: functions.get(arg) or _Function(arg, ops[arg].width, 0) for arg in unknown}
        root = parts[unknown[0]].root
        if ops[root].width > _MOST_INDEX_BITS or any(f.root != root for f in parts.values()):
            continue
        widths = [ops[arg].width for arg in op.args]
        operands = [parts[arg].table if arg in parts else (ops[arg].known,) for arg in op.args]
        key = (op.kind, op.width, op.attr, *operands, *widths)
        if key not in numbers:
            size = 1 << ops[root].width
            columns = (
                tables[parts[arg].table] if arg in parts else (ops[arg].known or 0,) * size
                for arg in op.args
            )
            rows = zip(*columns, strict=True)
            numbers[key] = len(tables)
            tables.append(tuple(evaluate(op.kind, op.width, row, widths, op.attr) for row in rows))
        work = _WORK.get(op.kind, 1) + sum(function.work for function in parts.values())
        functions[value] = _Function(root, numbers[key], work)
    return functions, tables
