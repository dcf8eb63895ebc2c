"""Graphs that leave out the middle of long loops, and so do not grow with trip counts.

An abridged loop keeps its first turns, two *stretches* of equal length, and its last turns. The
second stretch is the first again, reading from it what that read from the turns before, and it
stands for all the stretches that are left out. No other operation reads the first stretch.

Passes take such a graph like any other, as long as they keep scopes. A back end repeats a stretch
if both have the same code, turn for turn. That misses words which change places with no code, so
an image that fails verification is made again from the full graph. Plugins never get one.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple, TypeVar

from dfc.compiler.analysis import live_values
from dfc.compiler.graph import Graph, Op, Scope, Value

WARM_TURNS = 20  # before the stretches, and at least as many after them
STRETCH = 60  # turns; a multiple of the periods in which code usually reuses its registers
FEWEST_TURNS = 256

_FIRST = range(WARM_TURNS, WARM_TURNS + STRETCH)
_SECOND = range(_FIRST.stop, _FIRST.stop + STRETCH)

_Code = TypeVar("_Code", bound=Hashable)


@dataclass(frozen=True, slots=True, eq=False)
class Repeat:
    turns: tuple[Scope, ...]  # those that are kept
    omitted: int  # stretches


@dataclass(frozen=True, slots=True)
class Abridged(Graph):
    repeats: tuple[Repeat, ...] = ()


class TakesAbridged:
    """Marks a back end whose `compile` may be given an `Abridged` graph."""


class EveryTurnNeededError(Exception):
    """The back end wants the graph in full instead."""


class Stretches(NamedTuple):
    first: range  # of operations
    second: range
    omitted: int


class _Turn(NamedTuple):
    repeat: Repeat
    number: int  # among those that are kept


class Repeats:
    """The abridged loops of a graph, of which most graphs have none."""

    def __init__(self, graph: Graph) -> None:
        self._repeats = graph.repeats if isinstance(graph, Abridged) else ()
        self._own = {
            scope: _Turn(repeat, number)
            for repeat in self._repeats
            for number, scope in enumerate(repeat.turns)
        }
        self._around: dict[Scope, tuple[_Turn, ...]] = {}

    def __bool__(self) -> bool:
        return bool(self._repeats)

    def around(self, scope: Scope | None) -> tuple[_Turn, ...]:
        """The turns of abridged loops that a scope lies in, the outermost first."""
        if not self._repeats:
            return ()
        unseen = []  # scopes nest deeper than Python may recurse
        while scope and scope not in self._around:
            unseen.append(scope)
            scope = scope.parent
        turns = self._around[scope] if scope else ()
        for inner in reversed(unseen):
            turns += (self._own[inner],) if inner in self._own else ()
            self._around[inner] = turns
        return turns

    def times(self, op: Op) -> int:
        """How many operations of the full graph this one stands for."""
        if not (turns := self.around(op.scope)):
            return 1
        return prod(1 + turn.repeat.omitted for turn in turns if turn.number in _SECOND)

    def stretches(self, ops: Sequence[Op]) -> Iterator[Stretches]:
        """Those of each loop. Needs `ops` as the front end made them."""
        firsts: dict[Repeat, Value] = {}
        seconds: dict[Repeat, Value] = {}
        for value, op in enumerate(ops if self else ()):
            for repeat, number in self.around(op.scope):
                if number in _FIRST or number in _SECOND:
                    (firsts if number in _FIRST else seconds).setdefault(repeat, value)
        for repeat, second in seconds.items():
            first = range(firsts[repeat], second)
            yield Stretches(first, range(second, second + len(first)), repeat.omitted)

    def restored(
        self,
        codes: Sequence[_Code],
        origins: Sequence[Op],
        loop: Callable[[Sequence[_Code], int], _Code],
    ) -> Sequence[_Code]:
        """A list of steps in which each abridged loop has become one, with all its turns.

        Equal `codes` must do the same to the same places. `loop` repeats some so many times.
        Raises `EveryTurnNeededError` if the stretches of a loop differ.
        """
        chains = [self.around(op.scope) for op in origins] if self else []
        for depth in reversed(range(max(map(len, chains), default=0))):
            places: dict[Repeat, dict[int, int]] = defaultdict(dict)
            for at, chain in enumerate(chains):
                if len(chain) > depth:
                    places[chain[depth].repeat][at] = chain[depth].number
            runs = filter(None, [_run(codes, own, each.omitted) for each, own in places.items()])
            codes = list(codes)
            for run, times in sorted(runs, key=lambda found: -found[0].start):
                codes[run.start : run.stop] = [loop(codes[run.start : run.start + run.step], times)]
                del chains[run.start + 1 : run.stop]
        return codes


def is_evenly_live(graph: Graph) -> bool:
    """Whether the same operations matter in both stretches of each loop, and so in all."""
    live = live_values(graph)
    return all(
        live[first.start : first.stop] == live[second.start : second.stop]
        for first, second, _ in Repeats(graph).stretches(graph.ops)
    )


def _run(
    codes: Sequence[Hashable], numbers: dict[int, int], omitted: int
) -> tuple[range, int] | None:
    """The longest run of equal periods around a loop's stretches, and their true count.

    `numbers` gives the turn of each of the loop's steps. A step may lag into the next turn.
    """
    first, second = ([at for at in numbers if numbers[at] in each] for each in (_FIRST, _SECOND))
    if not first and not second:
        return None
    length = len(first)
    twins = [(at + length, numbers[at] + STRETCH) for at in first]
    if twins != [(at, numbers[at]) for at in second]:
        raise EveryTurnNeededError
    start, stop = first[0], second[-1] + 1

    def recurs(at: int, period: int) -> bool:
        return at in numbers and at + period in numbers and codes[at] == codes[at + period]

    for period in (n for n in range(1, length + 1) if length % n == 0):
        if all(recurs(at, period) for at in range(start, stop - period)):
            break
    else:
        raise EveryTurnNeededError
    while recurs(start - 1, period):
        start -= 1
    while recurs(stop - period, period):
        stop += 1
    kept = (stop - start) // period
    return range(start, start + kept * period, period), kept + omitted * length // period
