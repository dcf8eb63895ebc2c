"""Where the bits of a word come from, if operations only move them.

Slices and joins are followed as runs of bits, at a cost that does not grow with a word's width.
Masks and merges can scatter a word, so `bit_origins` follows each bit by itself.
"""

from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from dfc.compiler.ir.graph import Graph, Kind, Op, Value

_Source = TypeVar("_Source")


class Run(NamedTuple, Generic[_Source]):
    """Consecutive bits of one word."""

    source: _Source
    offset: int
    width: int


def joined(runs: Iterable[Run[_Source]]) -> list[Run[_Source]]:
    """Lowest first. A run that goes on where the last one ended becomes part of it."""
    found: list[Run[_Source]] = []
    for run in runs:
        last = found[-1] if found else None
        if last and last.source == run.source and last.offset + last.width == run.offset:
            found[-1] = last._replace(width=last.width + run.width)
        else:
            found.append(run)
    return found


def sliced(runs: Iterable[Run[_Source]], offset: int, width: int) -> list[Run[_Source]]:
    """Empty if the slice reaches past the runs."""
    found = []
    for run in runs:
        low, high = max(offset, 0), min(offset + width, run.width)
        if low < high:
            found.append(Run(run.source, run.offset + low, high - low))
        offset -= run.width
    return found if sum(run.width for run in found) == width else []


Bit = tuple[Value, int] | None
"""A bit of the operation that computed it, rather than moved it. None is a zero."""


def bit_origins(graph: Graph) -> list[Sequence[Bit]]:
    """For each operation, lowest bit first."""
    origins: list[Sequence[Bit]] = []
    for value, op in enumerate(graph.ops):
        origins.append(_origins(graph, origins, value, op))
    return origins


def _origins(graph: Graph, known: Sequence[Sequence[Bit]], value: Value, op: Op) -> Sequence[Bit]:
    own = [(value, bit) for bit in range(op.width)]
    if op.known is not None:
        return [bit if op.known >> bit[1] & 1 else None for bit in own]
    args = [known[arg] for arg in op.args]
    amount = graph.ops[op.args[-1]].known if op.args else None
    zeros: list[Bit] = [None] * op.width
    match op.kind:
        case Kind.CONCAT:
            return [bit for arg in args for bit in arg]
        case Kind.SLICE | Kind.SHR if amount is not None:
            return [*args[0][amount : amount + op.width], *zeros][: op.width]
        case Kind.SHL if amount is not None:
            return [*zeros[:amount], *args[0]][: op.width]
        case Kind.AND if amount is not None:
            return [bit if amount >> i & 1 else None for i, bit in enumerate(args[0])]
        case Kind.OR | Kind.XOR if not any(a and b for a, b in zip(*args, strict=True)):
            return [a or b for a, b in zip(*args, strict=True)]
    return own
