"""Moves values that wait long from the registers to *spill nodes*: memory nodes above the head.

A value leaves its register wherever more than so many steps pass between two of its uses. That
treats all turns of a loop alike, so they still fold.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import accumulate, pairwise

from dfc.backends.ga144.systolic.cells import limbs_of
from dfc.backends.ga144.systolic.lower import Job
from dfc.backends.ga144.systolic.steps import Do, RowStep, held_by_loops

# Longer than any value waits for the mask that clears its high bits, which a spill node would lose.
_WAITS = (1024, 256, 96, 48, 24, 12, 6, 3)
_FEWEST_RELOADS = 3  # for which a value may keep a register that is left over

_Uses = Mapping[
    RowStep, Sequence[int]
]  # where each value is made, and then each place that reads it


def spill(job: Job, registers: int) -> Job:
    """A job that needs at most so many registers, or else as few as can be."""
    steps = [*job.session, *job.block]
    uses = {step: [index] for index, step in enumerate(steps)}
    for index, step in enumerate(steps):
        for arg in dict.fromkeys(step.args):
            if arg.do is not Do.CONST:
                uses[arg].append(index)
    start = len(job.session)
    kept = {step.args[1] for step in steps if step.do is Do.ASSIGN} | held_by_loops(steps).keys()
    for wait in _WAITS:
        reloads = {
            value: {b for a, b in pairwise(places) if b - a > wait or a < start <= b}
            for value, places in uses.items()
            if value not in kept
        }
        if (spare := registers - len(kept) - _most_held(uses, reloads, len(steps))) >= 0:
            break
    worth = Counter(
        {v: len(at) * v.width for v, at in reloads.items() if len(at) >= _FEWEST_RELOADS}
    )
    kept.update(value for value, _ in worth.most_common(max(spare, 0)))
    spilled = {value: at for value, at in reloads.items() if at and value not in kept}
    return Job(job.limbs, *_with_spills(job, spilled))


def _most_held(uses: _Uses, reloads: Mapping[RowStep, Collection[int]], count: int) -> int:
    changes = [0] * (count + 2)
    for value, places in reloads.items():
        for before, place in pairwise(uses[value]):
            # A reloaded value is held from just before its use.
            changes[place - 1 if place in places else before] += 1
            changes[place] -= 1
    return max(accumulate(changes)) + 1


def _with_spills(job: Job, spilled: Mapping[RowStep, Collection[int]]) -> Iterator[list[RowStep]]:
    """A value takes the lowest free place of its size."""
    free: dict[int, list[int]] = defaultdict(list)
    places: dict[RowStep, int] = {}
    last = {value: max(reloads) for value, reloads in spilled.items()}
    last.update((value, -1) for value in job.session if last.get(value, 0) >= len(job.session))
    current: dict[RowStep, RowStep] = {}
    end = 0
    for start, phase in ((0, job.session), (len(job.session), job.block)):
        steps = []
        for index, old in enumerate(phase, start):
            for arg in dict.fromkeys(old.args):
                if index in spilled.get(arg, ()):
                    current[arg] = RowStep(Do.RELOAD, arg.width, (), places[arg], old.origin)
                    steps.append(current[arg])
                    if index == last[arg]:
                        heappush(free[limbs_of(arg.width)], places[arg])
            current[old] = old.with_args(current.get(arg, arg) for arg in old.args)
            steps.append(current[old])
            if old in spilled:
                if free[size := limbs_of(old.width)]:
                    places[old] = heappop(free[size])
                else:
                    places[old], end = end, end + size
                steps.append(RowStep(Do.SPILL, old.width, (current[old],), places[old], old.origin))
        yield steps
