"""The cheapest formula in NAND, OR and XOR for each Boolean function of three words.

A function is its truth table, a byte. Every use of a word counts as a command, since a word with
many users needs a copy for each further one.
"""

from collections.abc import Sequence
from functools import cache
from heapq import heappop, heappush
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import Dag, mask, size_for
from dfc.backends.lpsp.codegen.gather import gather, gather_either
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.isa import Unit

TRUE = 0xFF
VARIABLES = (0xAA, 0xCC, 0xF0)

# In tenths of a command. Two XORs often share one XOR3, and a NOT is an XOR with a constant.
_USE, _GATE, _XOR, _NOT = 10, 10, 7, 8


class _Formula(NamedTuple):
    cost: int
    unit: Unit | None  # None for a variable or a constant
    left: int = 0
    right: int = 0


@cache
def _formulas() -> dict[int, _Formula]:
    """Dijkstra's algorithm: the cheapest unfinished function meets all the finished ones."""
    best = dict.fromkeys(VARIABLES, _Formula(_USE, None))
    best |= dict.fromkeys((0, TRUE), _Formula(_NOT, None))
    heap = sorted((formula.cost, truth) for truth, formula in best.items())
    done: dict[int, _Formula] = {}
    while heap:
        cost, a = heappop(heap)
        if a in done:
            continue
        done[a] = best[a]
        for b, other in done.items():
            gates = (
                (Unit.XOR2, a ^ b, _XOR),
                (Unit.NAND, a & b ^ TRUE, _GATE),
                (Unit.OR, a | b, _GATE),
            )
            for unit, truth, price in gates:
                if truth not in best or cost + other.cost + price < best[truth].cost:
                    best[truth] = _Formula(cost + other.cost + price, unit, b, a)
                    heappush(heap, (best[truth].cost, truth))
    return done


def substitute(truth: int, inputs: Sequence[int]) -> int:
    """The function of these functions."""
    rows = (sum((f >> row & 1) << n for n, f in enumerate(inputs)) for row in range(8))
    return sum((truth >> index & 1) << row for row, index in enumerate(rows))


def boolean(dag: Dag, truth: int, words: Sequence[Word]) -> Word:
    limbs = zip(*(word.limbs() for word in words), strict=True)
    return joined(_short_boolean(dag, truth, limb) for limb in limbs)


def _short_boolean(dag: Dag, truth: int, words: Sequence[Word]) -> Word:
    formulas, width = _formulas(), words[0].width
    operands = [gather_either(dag, word) for word in words]
    # Ties favour the first variable. As that, the word of middle age is the one whose XORs with
    # its neighbours the turns before and after may share.
    by_age = sorted(range(len(words)), key=lambda n: operands[n][0].number)
    variables = dict(zip([*by_age[1:], by_age[0]], VARIABLES, strict=False))
    truth = substitute(truth, [variables[n] ^ TRUE * operands[n][1] for n in range(len(words))])
    plain = {variables[n]: result_of(node, width) for n, (node, _) in enumerate(operands)}

    def build(function: int) -> Word:
        _, unit, left, right = formulas[function]
        if unit is None:
            return plain.get(function) or constant(-(function & 1), width)
        if unit is Unit.XOR2:
            return build(left) ^ build(right)
        args = (gather(dag, build(side), mask(width)) for side in (left, right))
        return result_of(dag.command(unit, size_for(width), *args), width)

    # Most users take an inverted word at no cost.
    inverse = truth ^ TRUE
    return ~build(inverse) if formulas[inverse].cost < formulas[truth].cost else build(truth)
