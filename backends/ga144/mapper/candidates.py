"""The ways to roll and lower a graph that are worth trying on the chip."""

import sys
from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import get_args

from dfc.backends.ga144 import _search
from dfc.backends.ga144.machine.chip import RAM_WORDS
from dfc.backends.ga144.mapper.estimate import least_nodes
from dfc.backends.ga144.mapper.lower import lower
from dfc.backends.ga144.mapper.lower.foresight import find_grain
from dfc.backends.ga144.mapper.lower.words import LIMB_BITS
from dfc.backends.ga144.mapper.problem import Goal, Problem, make_problem
from dfc.compiler.analysis.nesting import every_op
from dfc.compiler.analysis.ranges import significant_bits
from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Graph, Kind, Op, Scope
from dfc.compiler.ir.loop_tree import runs
from dfc.compiler.ir.routine import Routine
from dfc.compiler.passes.regroup import regroup
from dfc.compiler.passes.repeats import is_repeat
from dfc.compiler.reroll import Irregular, Style, reroll
from dfc.compiler.reroll.choose import deeper, rollings
from dfc.compiler.reroll.coalesce import coalesce
from dfc.compiler.reroll.pairs import pair_bytes
from dfc.compiler.reroll.trace import AMOUNTS

_STYLING_WORK = 400_000  # operations that may be rerolled for the styles of one rolling
_LARGE_ROLLING = 2500  # words, past which only the plain styles are tried
_NEVER_LOWERED = 13_000  # words, by an estimate that may be twice too high
_SMALL_MEMORY = 16
_TURNS = (2, 3, 4, 8)
_GROUPED_SHARE = 0.3  # of the largest rolling wanted, for a loop with several turns in a step
_TIGHT = 0.6  # of the room, past which smaller code is better than faster
_HOPELESS = 2.2  # times the room, past which no lowering will help

_WORDS_PER_LIMB = {
    Kind.SLICE: 0.5,
    Kind.CONCAT: 0.5,
    Kind.ADD: 5,
    Kind.SUB: 6,
    Kind.SELECT: 7,
    Kind.CARRY: 10,
    Kind.LOOKUP: 5,
    **dict.fromkeys((Kind.SHL, Kind.SHR), 6),
    **dict.fromkeys((Kind.ROL, Kind.ROR), 9),
    **dict.fromkeys((Kind.EQ, Kind.LT), 7),
}


@dataclass(frozen=True, slots=True)
class Recipe:
    """How to make a candidate from a graph."""

    bodies: tuple[int, ...]  # that stay rolled, counted in the order in which they first run
    style: Style
    # A last resort: even changes of word size are loops, and memories are too small to need banks.
    # That is slow, but takes the crowd away from the host.
    regrouped: bool = False
    paired: bool = False  # two bytes to a word
    pieced: bool = False  # words stay in the pieces that tables give
    compact: bool = False  # smaller code rather than faster

    @property
    def family(self) -> Hashable:
        """Candidates of one family differ only in details."""
        return self.bodies, self.style.sink, self.paired, self.pieced


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    recipe: Recipe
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
    if op.kind is Kind.PICK and graph.masked and len(op.args) > _SMALL_MEMORY:
        return 6 * limbs * -(-(len(op.args) - 1) // RAM_WORDS)  # a load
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


class Catalogue:
    """The candidates for `room` nodes, made as they are asked for.

    A generation has the styles of one rolling, and each has more bodies rolled than the last.
    Rollings of more than `largest` words, or too many for the room, come after the rest.
    """

    def __init__(self, graph: Graph, goal: Goal, room: int, largest: float) -> None:
        self.graph, self._goal, self._room, self._largest = graph, goal, room, largest
        self._coming = self._generations()
        self._made: list[list[Candidate]] = []

    def first(self, generations: int) -> list[Candidate]:
        self._made += islice(self._coming, max(0, generations - len(self._made)))
        return [candidate for group in self._made[:generations] for candidate in group]

    def all(self) -> list[Candidate]:
        return self.first(sys.maxsize)

    def _generations(self) -> Iterator[list[Candidate]]:
        graph, words = self.graph, self._room * RAM_WORDS
        everything = list(rollings(graph, weigh))
        limit = max(min(self._largest, 1.3 * words), everything[-1][1])
        small = [rolling for rolling in everything if rolling[1] <= limit]
        large = [r for r in reversed(everything) if limit < r[1] <= 2 * words]
        for bodies, size in small + large:
            if size <= _NEVER_LOWERED:
                yield list(self._styles(bodies, size))
        inner = [candidate for bodies, _ in small[-3:] for candidate in self._deeper(bodies)]
        yield [*inner, *self._last_resorts()]

    def _styles(self, bodies: Set[Span], size: float) -> Iterator[Candidate]:
        numbers = _numbers_of(self.graph, bodies)
        plain = size > _LARGE_ROLLING
        sinks = (False, True) if bodies else (False,)
        each = max(1, _STYLING_WORK // (len(sinks) * len(self.graph.ops)))
        styles = get_args(Irregular)[: each if bodies and not plain else 1]
        for sink in sinks:
            share = _GROUPED_SHARE
            for irregular in styles:
                for candidate in self._lowerings(Recipe(numbers, Style(sink, irregular))):
                    # With enough turns in a step, amounts that repeat become constants.
                    share = 1 if _shifts_by_data(candidate.routine) else share
                    yield candidate
            for turns in () if plain else _TURNS[: each - len(styles)]:
                if size * turns <= self._largest * share:
                    yield from self._lowerings(Recipe(numbers, Style(sink, "guard", turns)))

    def _deeper(self, bodies: Set[Span]) -> Iterator[Candidate]:
        if found := deeper(self.graph, weigh, bodies):
            yield from self._lowerings(Recipe(_numbers_of(self.graph, found[0]), Style()))

    def _last_resorts(self) -> Iterator[Candidate]:
        graph, loops = regroup(self.graph)
        choices = rollings(graph, weigh) if loops else ()
        for bodies, _ in islice((r for r in choices if r[1] <= self._room * RAM_WORDS), 2):
            numbers = _numbers_of(graph, bodies | loops)
            yield from self._lowerings(Recipe(numbers, Style(), regrouped=True))

    def _lowerings(self, recipe: Recipe) -> Iterator[Candidate]:
        routine = _rolled(self.graph, recipe)
        if routine is None or runs(routine.session + routine.block).total() > _search.MOST_RUNS:
            return

        lowered = partial(_lowered, self.graph, self._goal)
        plain = lowered(recipe, routine)
        if plain.nodes <= _TIGHT * self._room:
            yield plain
            if not routine.masked and find_grain(routine):
                yield lowered(replace(recipe, pieced=True), routine)
        elif plain.nodes > _HOPELESS * self._room:
            yield plain
        else:
            yield lowered(replace(recipe, compact=True), routine)
            if paired := pair_bytes(routine):
                yield lowered(replace(recipe, compact=True, paired=True), paired)


def follow(graph: Graph, goal: Goal, recipe: Recipe) -> Candidate | None:
    """None if the recipe does not apply to this graph."""
    routine = _rolled(graph, recipe)
    routine = pair_bytes(routine) if routine and recipe.paired else routine
    return _lowered(graph, goal, recipe, routine) if routine else None


def _bodies(graph: Graph) -> list[Span]:
    """In the order in which they first run, which a change of comments or names leaves alone.
    Those that are not in the source come last."""
    seen: set[Scope] = set()
    bodies: dict[Span, None] = {}
    for op in every_op(graph):
        scope: Scope | None = op.scope
        while scope and scope not in seen:
            seen.add(scope)
            bodies[scope.body] = None
            scope = scope.parent
    return sorted(bodies, key=is_repeat)


def _numbers_of(graph: Graph, bodies: Set[Span]) -> tuple[int, ...]:
    return tuple(number for number, body in enumerate(_bodies(graph)) if body in bodies)


def _rolled(graph: Graph, recipe: Recipe) -> Routine | None:
    graph = regroup(graph)[0] if recipe.regrouped else graph
    bodies = {body for number, body in enumerate(_bodies(graph)) if number in recipe.bodies}
    return reroll(graph, bodies, recipe.style, _SMALL_MEMORY if recipe.regrouped else RAM_WORDS)


def _lowered(graph: Graph, goal: Goal, recipe: Recipe, routine: Routine) -> Candidate:
    routine = coalesce(routine) if recipe.compact else routine
    grain = find_grain(routine) if recipe.pieced else None
    problem = make_problem(lower(routine, recipe.compact, grain, graph.span), goal)
    return Candidate(recipe, routine, problem, least_nodes(problem))


def _shifts_by_data(routine: Routine) -> bool:
    return any(
        instruction.kind in AMOUNTS and block[instruction.args[1]].kind is not Kind.CONST
        for block in routine.blocks
        for instruction in block
    )
