"""Rolling, for a back end that wants loops kept as loops and needs no say in how."""

from collections.abc import Callable, Iterator
from math import inf

from dfc.compiler.ir.graph import Graph, Op
from dfc.compiler.ir.routine import Routine
from dfc.compiler.reroll import Style, reroll
from dfc.compiler.reroll.choose import rollings


def routines(
    graph: Graph,
    weigh: Callable[[Op], float] = lambda op: 1,
    memory_words: int = 256,
    room: float = inf,
) -> Iterator[Routine]:
    """Ever smaller routines for a graph, from the one with no loop to the one with most.

    `weigh` estimates an operation's code, in words. `memory_words`, a power of two, is the size of
    the largest memory that a routine may ask for. Those estimated at more than `room` words come
    after the others, the smallest first.
    """
    for bodies, _ in sorted(
        rollings(graph, lambda _, op: weigh(op)), key=lambda each: max(each[1], room)
    ):
        if routine := reroll(graph, bodies, Style(), memory_words):
            yield routine
