"""Rewrites a graph in the ways that may suit the machine, before any command is chosen."""

from collections import Counter
from collections.abc import Callable, Iterator

from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import SBOX_BITS, SIZES, WORD_BITS
from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import live_values, needed
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.ir.graph import Graph, Kind, Op
from dfc.compiler.passes.bitslice import bitslice
from dfc.compiler.passes.fuse_tables import Budget, fuse_tables
from dfc.compiler.passes.interleave import interleave
from dfc.compiler.passes.legalise import legalise_arithmetic
from dfc.compiler.passes.packing import pack_input_xors
from dfc.compiler.passes.state_bits import pack_state_bits
from dfc.compiler.passes.tabulate import tabulate
from dfc.compiler.passes.xor_sharing import share_pairs

_BLOCK_WEIGHT = 1000  # a command of the block matters as much as this many of the session
_CLEAR_WIN = 3  # if bitslicing leaves so many times fewer operations, the source is not tried
_TABLE_SHARE = 0.75  # of the block memory, at most, for fused tables


def polynomial(graph: Graph) -> int | None:
    """The field that gets the polynomial register. Products in any other are done by logic."""
    weights: Counter[int] = Counter()
    varies = varying(graph)
    for value in needed(graph):
        for _, op, times in executed(graph, [value]):
            if op.known is None and isinstance(op.attr, int) and op.width <= WORD_BITS:
                weight = times * (_BLOCK_WEIGHT if varies[value] else 1)
                if op.kind is Kind.GFMUL or _has_inverter(op):
                    weights[op.attr] += weight * (1 if op.kind is Kind.GFMUL else op.width)
    return max(weights, key=weights.__getitem__, default=None)


def _has_inverter(op: Op) -> bool:
    """Up to a byte, a table is faster than MULINV."""
    return op.kind is Kind.GFINV and op.width in SIZES and op.width > SBOX_BITS


def legalise(
    graph: Graph, poly: int | None, kept: Callable[[Op], bool] = lambda op: False
) -> Graph:
    """Expand the arithmetic that has no FU and is not `kept`, and join bits of state into words."""
    graph = pack_state_bits(graph, WORD_BITS)

    def native(op: Op) -> bool:
        if op.kind is Kind.ADDMOD:
            return op.width <= WORD_BITS
        return _has_inverter(op) and op.attr == poly

    return legalise_arithmetic(graph, WORD_BITS, lambda op: native(op) or kept(op))


def variants(graph: Graph, machine: Machine) -> Iterator[tuple[str, Graph]]:
    """Equal graphs, each with a name. A rewrite that changes nothing gives no variant."""
    if graph.masked:  # the rewrites know nothing of shares
        yield "as written", graph
        return
    budget = Budget(WORD_BITS, int(machine.memory_words * _TABLE_SHARE), machine.sbox_entries)
    for name, base in _bases(graph):
        fused = [base]
        for suffix, index_bits in (("fused", 0), ("fused in pairs", SBOX_BITS)):
            new = fuse_tables(base, budget, index_bits)
            if all(new.ops != other.ops for other in fused):
                fused.append(new)
                yield f"{name}, {suffix}", pack_input_xors(share_pairs(new), WORD_BITS)
        yield name, pack_input_xors(share_pairs(base), WORD_BITS)


def _bases(graph: Graph) -> Iterator[tuple[str, Graph]]:
    sliced = bitslice(graph)
    if sliced is not graph:
        yield "bitsliced", sliced
    if sum(live_values(sliced)) * _CLEAR_WIN < sum(live_values(graph)):
        graph = sliced
    else:
        yield "as written", graph
    for name, new in (
        ("tabulated", tabulate(graph)),
        ("interleaved", interleave(graph, WORD_BITS)),
    ):
        if new is not graph:
            yield name, new
