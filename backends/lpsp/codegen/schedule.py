"""Tries orders for each segment, keeps the fastest, and puts the program together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import IMMEDIATES, NoRoomError
from dfc.backends.lpsp.codegen.order import Ordering, list_schedule
from dfc.backends.lpsp.codegen.program import Flow, Place, Program, Segment, runs
from dfc.backends.lpsp.codegen.straight import too_long
from dfc.backends.lpsp.codegen.tags import Room, Tagged, allocate_tags
from dfc.backends.lpsp.codegen.tasks import Task, with_copies
from dfc.backends.lpsp.image import Field, Image
from dfc.backends.lpsp.isa import Call, Code, Command, Loop, Unit, stored_words
from dfc.backends.lpsp.machine import Machine
from dfc.compiler.graph import Signature


class Recipe(NamedTuple):
    ordering: Ordering
    margin: float  # the share of each buffer that is left unplanned


# In the order in which they are tried.
_RECIPES = tuple(
    Recipe(Ordering(rank, window), margin)
    for window, margin in ((8, 0.15), (32, 0.15), (0, 0.3), (8, 0.4), (100, 0.3), (3, 0.07))
    for rank in ("height", "depth", "source")
)
_THRIFTY = Recipe(Ordering("depth", 0), 0.15)
_MANY_SPILLS = 16


class Scheduler:
    def __init__(self, machine: Machine, seed: int, shuffle: int | None) -> None:
        self._machine = machine
        self._seed = seed
        self._shuffle = shuffle

    def schedule(self, program: Program, signature: Signature, work: int) -> Image:
        """`work` is about how many commands may be given tags, over all the block's trials."""
        in_block = runs(program.block)
        trials = max(int(work / max(sum(segment.commands for segment in in_block), 1)), 1)
        room = self._seat(program, 0)
        if in_block:
            main = max(in_block, key=lambda segment: segment.commands * in_block[segment])
            probe = self._tag(main, _RECIPES[0], room, False)
            if probe.spills > _MANY_SPILLS:
                room = self._seat(program, min(probe.spill_words, IMMEDIATES))
        ends = {flow[-1] for flow in (program.session, program.block) if flow}
        appearances = Counter(_appearances((*program.session, *program.block)))
        code = {}
        for segment in program.segments:
            drain = segment not in ends or appearances[segment] > 1
            recipes = _RECIPES[:trials] if segment in in_block else (_THRIFTY,)
            code[segment] = self._best(segment, recipes, room, drain).commands
        return self._link(program, signature, code, appearances)

    def _seat(self, program: Program, kept_low: int) -> Room:
        weights = Counter(dict.fromkeys((p.cell for p in (*program.inputs, *program.result)), 0))
        in_block = runs(program.block)
        for segment in program.segments:
            for cell in segment.cells():
                weights[cell] += in_block[segment]
        spare = program.storage.seat(sorted(weights, key=lambda cell: -weights[cell]), kept_low)
        return Room(program.storage.scratch, spare)

    def _best(self, segment: Segment, recipes: Sequence[Recipe], room: Room, drain: bool) -> Tagged:
        results = []
        for recipe in recipes:
            try:
                results.append(self._tag(segment, recipe, room, drain))
            except NoRoomError:
                if recipe is recipes[-1] and not results:
                    raise
        return min(results, key=lambda tagged: (tagged.time_ps, len(tagged.commands)))

    def _tag(self, segment: Segment, recipe: Recipe, room: Room, drain: bool) -> Tagged:
        machine = self._machine
        shuffle = None if self._shuffle is None else Random(self._shuffle)
        order: Sequence[Task] = list_schedule(segment.tasks, recipe.ordering, machine, shuffle)
        margin = max(round(recipe.margin * machine.entries), 1)
        return allocate_tags(with_copies(order, machine), machine, room, margin, drain)

    def _link(
        self,
        program: Program,
        signature: Signature,
        code: Mapping[Segment, Sequence[Command]],
        appearances: Mapping[Segment, int],
    ) -> Image:
        called = [segment for segment in code if appearances[segment] > 1 and code[segment]]
        calls = {segment: Call(number) for number, segment in enumerate(called)}

        def linked(flow: Flow) -> Code:
            items: list[Command | Loop | Call] = []
            for item in flow:
                if isinstance(item, Segment):
                    items += [calls[item]] if item in calls else code[item]
                elif body := linked(item.body):
                    items += [Loop(item.times, body)] if item.times > 1 else body
            return tuple(items)

        contents = program.storage.contents
        image = Image(self._machine, signature, linked(program.session), linked(program.block))
        image = replace(
            image,
            subroutines=tuple(tuple(code[segment]) for segment in called),
            memory=dict(sorted(contents[Unit.READREG].items())),
            sbox=dict(sorted(contents[Unit.READSBOX].items())),
            inputs=_fields(program.inputs),
            result=_fields(program.result),
        )
        if sum(map(stored_words, image.routines)) > self._machine.store_words:
            raise too_long(self._machine)
        return image


def _appearances(flow: Flow) -> Iterator[Segment]:
    for item in flow:
        yield from (item,) if isinstance(item, Segment) else _appearances(item.body)


def _fields(places: Sequence[Place]) -> tuple[Field, ...]:
    return tuple(Field(name, bit, width, cell.address) for name, bit, width, cell in places)
