"""Tries orders for each segment, and keeps the one that the simulator runs fastest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import IMMEDIATES, NoRoomError
from dfc.backends.lpsp.codegen.order import Ordering, list_schedule
from dfc.backends.lpsp.codegen.program import Segment, SelectedProgram, appearances
from dfc.backends.lpsp.codegen.solver import solved_order
from dfc.backends.lpsp.codegen.tags import Room, Tagged, allocate_tags
from dfc.backends.lpsp.codegen.tasks import Task, with_copies
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.isa import SIZES, Command, Unit, stored_words
from dfc.backends.lpsp.machine.simulate import measure
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.ir.loop_tree import runs
from dfc.compiler.target.options import Effort


class _Recipe(NamedTuple):
    ordering: Ordering
    margin: float  # the share of each buffer that is left unplanned


class _Trial(NamedTuple):
    recipe: _Recipe
    order: Sequence[Task]
    commands: Sequence[Command]
    time_ps: int


class _Budget(NamedTuple):
    commands: int  # that are given tags, over all the block's trials
    trials: int
    solver_work: float


# In the order in which they are tried. Later trials repeat the best one, with noise.
_RECIPES = tuple(
    _Recipe(Ordering(rank, window), margin)
    for window, margin in ((8, 0.15), (32, 0.15), (0, 0.3), (8, 0.4), (100, 0.3), (3, 0.07))
    for rank in ("height", "depth", "source")
)
_THRIFTY = _Recipe(Ordering("depth", 0), 0.15)
_BUDGETS = {
    "quick": _Budget(3_000, 3, 0),
    "normal": _Budget(50_000, 30, 0.1),
    "high": _Budget(400_000, 200, 2),
}
_NO_PORTS = Signature("segment", (), Port("result", 1, ()))
_SMALL_VALUES = 1 << 2 * min(SIZES)
_MANY_SPILLS = 16
_MOST_SOLVED_TASKS = 100


class Scheduler:
    def __init__(self, machine: Machine, effort: Effort, seed: int, shuffle: int | None) -> None:
        self._machine = machine
        self._budget = _BUDGETS[effort]
        self._seed = seed
        self._shuffle = shuffle

    def schedule(self, program: SelectedProgram) -> dict[Segment, Sequence[Command]]:
        """Also gives the program's cells their addresses."""
        in_block = runs(program.block)
        least = program.minor_share * sum(s.commands * number for s, number in in_block.items())
        major = {s for s, number in in_block.items() if s.commands * number >= least}
        size = max(sum(segment.commands for segment in in_block if segment in major), 1)
        trials = min(max(int(self._budget.commands / size), 1), self._budget.trials)
        room = _seat(program, 0)
        main = max(in_block, key=lambda segment: segment.commands * in_block[segment])
        probe = self._tag(self._order(main, _THRIFTY), _THRIFTY, room, drain=False)
        if probe.spills > _MANY_SPILLS:
            room = _seat(program, min(probe.spill_words, IMMEDIATES))
        # The host waits for the end of a run, so nothing need prove that it has come.
        places = appearances((*program.session, *program.block))
        last = {flow[-1] for flow in (program.session, program.block)}
        code = {}
        for segment in program.segments:
            drain = segment not in last or places[segment] > 1
            code[segment] = self._best(segment, trials if segment in major else 0, room, drain)
        return code

    def _best(self, segment: Segment, trials: int, room: Room, drain: bool) -> Sequence[Command]:
        results: list[_Trial] = []

        def best() -> _Trial:
            return min(results, key=lambda trial: (trial.time_ps, len(trial.commands)))

        def proposals() -> Iterator[tuple[Sequence[Task], _Recipe]]:
            for recipe in islice(_RECIPES, trials):
                yield self._order(segment, recipe), recipe
            if not results:
                yield self._order(segment, _THRIFTY), _THRIFTY
            noise = Random(f"{self._seed} {self._shuffle}")
            for _ in range(trials - len(_RECIPES)):
                recipe = best().recipe
                yield list_schedule(segment.tasks, recipe.ordering, self._machine, noise), recipe
            # The solver would find the same order for every shuffle.
            solves = trials and self._budget.solver_work and self._shuffle is None
            if solves and 1 < len(segment.tasks) <= _MOST_SOLVED_TASKS:
                recipe, order, _, _ = best()
                yield (
                    solved_order(order, self._machine, self._seed, self._budget.solver_work),
                    recipe,
                )

        for order, recipe in proposals():
            try:
                commands = self._tag(order, recipe, room, drain).commands
            except NoRoomError:
                if recipe is _THRIFTY and not results:
                    raise
            else:
                time = self._time(commands) if trials > 1 else 0
                results.append(_Trial(recipe, order, commands, time))
        return best().commands

    def _time(self, commands: Sequence[Command]) -> int:
        """Alone, a segment computes on noise. No time depends on data, so it is simulated with
        values too small for any address to be out of range."""
        machine = replace(self._machine, memory_words=_SMALL_VALUES, sbox_entries=_SMALL_VALUES)
        block = tuple(map(_shrunk, commands))
        # Whether the code fits is asked later, of the trial that wins.
        machine = replace(machine, store_words=stored_words(()) + stored_words(block))
        return measure(Image(machine, _NO_PORTS, (), block))[1].time_ps

    def _order(self, segment: Segment, recipe: _Recipe) -> Sequence[Task]:
        noise = None if self._shuffle is None else Random(self._shuffle)
        return list_schedule(segment.tasks, recipe.ordering, self._machine, noise)

    def _tag(self, order: Sequence[Task], recipe: _Recipe, room: Room, drain: bool) -> Tagged:
        machine = self._machine
        margin = max(round(recipe.margin * machine.entries), 1)
        return allocate_tags(with_copies(order, machine), machine, room, margin, drain)


def _shrunk(command: Command) -> Command:
    unit, immediate = command.unit, command.immediate
    size = command.size if unit is Unit.MULINV else min(SIZES)
    return Command(unit, command.tag, size, command.destinations, immediate and 0)


def _seat(program: SelectedProgram, kept_low: int) -> Room:
    """The cells that the block uses most get the addresses that an immediate reaches."""
    weights = Counter(dict.fromkeys((p.cell for p in (*program.inputs, *program.result)), 0))
    in_block = runs(program.block)
    for segment in program.segments:
        for cell in segment.cells():
            weights[cell] += in_block[segment]
    spare = program.storage.seat(sorted(weights, key=lambda cell: -weights[cell]), kept_low)
    return Room(program.storage.scratch, spare)
