"""How much of a long computation can be checked in a time that a user will wait."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from dfc.compiler.analysis.nesting import executed, steps_run
from dfc.compiler.ir.graph import Graph, Kind, Op, Signature
from dfc.compiler.verify.simulation import Case, up_to
from dfc.verification.drawing import BLOCKS, EDGES, RANDOM

# How many products of 16-bit limbs a simulator gets through in about twenty seconds.
SIMULATED_WORK = 20_000_000
INTERPRETED_WORK = 30 * SIMULATED_WORK  # and the interpreter in about ten
INTERPRETED_STEPS = 20_000_000  # or operations on narrow words
FEWEST_DRAWN = 3
# From this width, any operation costs about as much for each limb as a product of limbs does.
WIDE_BITS = 256
# And at any width as much as so many products, which tells in a very long trace.
WORK_OF_AN_OPERATION = 10
_PASSES = {Kind.MUL: 1, Kind.MONTMUL: 1, Kind.GFMUL: 8}  # over all pairs of limbs


def affordable(cases: Sequence[Case], graph: Graph | None, signature: Signature) -> list[Case]:
    """If the cases would take long to simulate, fewer; otherwise none.

    All known answers stay. Drawn sessions are cut to one block, but for one that keeps two, and
    random ones alternate with edge values.
    """
    count = affordable_blocks(graph, signature)
    kinds = [[case for case in cases if case.origin == origin] for origin in (RANDOM, EDGES)]
    drawn = list(filter(None, chain.from_iterable(zip_longest(*kinds))))
    if sum(len(case.session.blocks) for case in drawn) <= count:
        return []
    longest = max(drawn, key=lambda case: len(case.results))
    drawn.sort(key=lambda case: case is not longest)
    kept = [case for case in cases if case.origin not in (RANDOM, EDGES)]
    for index, case in enumerate(drawn[: count - 1]):
        last = 0 if index else 1
        kept.append(
            replace(case, session=up_to(case.session, last), results=case.results[: last + 1])
        )
    return kept


def affordable_trials(graph: Graph) -> int:
    by_steps = INTERPRETED_STEPS // (1 + BLOCKS * steps_run(graph))
    return max(min(INTERPRETED_WORK // _work(graph, graph.signature), by_steps), 1)


def affordable_blocks(graph: Graph | None, signature: Signature) -> int:
    return max(SIMULATED_WORK // _work(graph, signature), FEWEST_DRAWN)


def _work(graph: Graph | None, signature: Signature) -> int:
    """Products of limbs in a block. With no graph, those of an exponentiation on the result."""
    if graph is None:
        return 20 * (signature.result.width // 16) ** 3 + 1
    return 1 + sum(_work_of(op) * times for _, op, times in executed(graph, range(len(graph.ops))))


def _work_of(op: Op) -> int:
    limbs = op.width // 16
    passes = 8 * op.width if op.kind is Kind.GFINV else _PASSES.get(op.kind, 0)
    is_wide = op.width >= WIDE_BITS and bool(op.args)
    return WORK_OF_AN_OPERATION + limbs**2 * passes + limbs * is_wide
