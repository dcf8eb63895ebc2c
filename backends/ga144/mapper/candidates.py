"""The ways to roll and lower a graph that are worth trying on the chip."""

from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass
from itertools import islice
from typing import get_args

from dfc.backends.ga144.chip import RAM_WORDS
from dfc.backends.ga144.mapper.estimate import least_nodes
from dfc.backends.ga144.mapper.lower import lower
from dfc.backends.ga144.mapper.lower.words import LIMB_BITS
from dfc.backends.ga144.mapper.problem import Problem, make_problem
from dfc.compiler.errors import Span
from dfc.compiler.graph import Graph, Kind, Op
from dfc.compiler.regroup import regroup
from dfc.compiler.rewrite import significant_bits
from dfc.compiler.roll import Oddities, Style, roll
from dfc.compiler.roll.choose import rollings
from dfc.compiler.roll.routine import Routine

# Past either of these, only the plain styles are tried.
_LONG_TRACE = 40_000  # operations
_LARGE_ROLLING = 2500  # words
_NEVER_LOWERED = 13_000  # words, by an estimate that may be twice too high
_SMALL_MEMORY = 16
_TURNS = (2, 3, 4, 8)
_GROUPED_SHARE = 0.3  # of the largest rolling wanted, for a loop with several turns in a step
_TIGHT = 0.6  # of the room, past which smaller code is better than faster

_WORDS_PER_LIMB = {
    Kind.SLICE: 0.5,
    Kind.CONCAT: 0.5,
    Kind.ADD: 5,
    Kind.SUB: 6,
    Kind.SELECT: 7,
    Kind.LOOKUP: 5,
    **dict.fromkeys((Kind.SHL, Kind.SHR), 6),
    **dict.fromkeys((Kind.ROL, Kind.ROR), 9),
    **dict.fromkeys((Kind.EQ, Kind.LT), 7),
}


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    family: Hashable  # candidates of one family differ only in details
    routine: Routine
    problem: Problem
    nodes: float  # estimated, with one copy of each table


def weigh(graph: Graph, op: Op) -> float:
    """Roughly the words of an operation's code."""
    limbs = -(-max(op.width, graph.ops[op.args[0]].width * (op.width == 1)) // LIMB_BITS)
    on_data = graph.ops[op.args[-1]].known is None
    constants = [known for arg in op.args if (known := graph.ops[arg].known) is not None]
    if op.kind is Kind.MUL:
        digits = -(-min(significant_bits(graph.ops, arg) for arg in op.args) // LIMB_BITS)
        return 14 * digits * (limbs - (digits - 1) / 2)
    if op.kind is Kind.PICK:
        return 6 * limbs * min(len(op.args), 16)
    if op.kind is Kind.GFMUL:
        return 12 * op.width if not constants else 0.5 + constants[0].bit_length()
    if op.kind in (Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR) and on_data:
        return limbs * (14 + 6 * limbs.bit_length())
    if op.kind is Kind.AND and constants:
        return 0.5 * limbs
    if op.kind is Kind.SLICE:
        return 2.5 if op.width < 8 else 0.5 * -(-op.width // LIMB_BITS)
    return limbs * _WORDS_PER_LIMB.get(op.kind, 2)


def generations(graph: Graph, room: int, largest: float) -> Iterator[list[Candidate]]:
    """The styles of one rolling after another, each with more bodies rolled than the last.

    Rollings of more than `largest` words, or too many for `room` nodes, come after the rest.
    """
    everything = list(rollings(graph, lambda op: weigh(graph, op)))
    limit = max(min(largest, 1.3 * room * RAM_WORDS), everything[-1][1])
    small = [rolling for rolling in everything if rolling[1] <= limit]
    large = [r for r in reversed(everything) if limit < r[1] <= 2 * room * RAM_WORDS]
    for bodies, size in small + large:
        if size > _NEVER_LOWERED:
            continue
        yield [
            _candidate(graph, (bodies, style.sink), routine, room)
            for style in _styles(graph, bodies, size, largest)
            if (routine := roll(graph, bodies, style, RAM_WORDS))
        ]


def last_resorts(graph: Graph, room: int) -> Iterator[Candidate]:
    """Candidates that even change their word size in a loop, and keep memories small enough to
    need no banks. They are slow, but take the crowd away from the host."""
    graph, loops = regroup(graph)
    choices = rollings(graph, lambda op: weigh(graph, op)) if loops else ()
    for bodies, _ in islice((r for r in choices if r[1] <= room * RAM_WORDS), 2):
        if routine := roll(graph, bodies | loops, Style(), _SMALL_MEMORY):
            yield _candidate(graph, bodies | loops, routine, room)


def _styles(graph: Graph, bodies: Set[Span], size: float, largest: float) -> Iterator[Style]:
    plain = len(graph.ops) > _LONG_TRACE or size > _LARGE_ROLLING
    for sink in (False, True) if bodies else (False,):
        for oddities in get_args(Oddities) if bodies and not plain else ("guard",):
            yield Style(sink, oddities)
        for turns in () if plain else _TURNS:
            if size * turns <= largest * _GROUPED_SHARE:
                yield Style(sink, "guard", turns)


def _candidate(graph: Graph, family: Hashable, routine: Routine, room: int) -> Candidate:
    problem = make_problem(lower(routine, False, graph.span))
    if _TIGHT * room < least_nodes(problem) < 2 * room:
        problem = make_problem(lower(routine, True, graph.span))
    return Candidate(family, routine, problem, least_nodes(problem))
