"""Ranks the ways to search: a candidate, with so many copies of its tables, on so many nodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import exp

from dfc.backends.ga144.mapper import estimate
from dfc.backends.ga144.mapper.candidates import Candidate
from dfc.backends.ga144.mapper.pipeline import can_be_pipelined, stagings, track_nodes
from dfc.backends.ga144.mapper.place import aloof_tables
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.search import CRAMPED
from dfc.backends.ga144.settings import Settings

SPRAWL_COST = 0.22
"""Unless --max-nodes says how many there are to spend, a program keeps to a third of the chip
where it can, and takes more only if that makes it a quarter faster."""

# These are in nodes by the estimate, for each node of room. Folding and patience make real code
# smaller than the estimate, and speed makes it larger.
_FAST = 0.74  # up to here, there is room for a fast layout
_SNUG = 0.9  # from here, size comes first
_LIKELY = 1.15  # and from here a fit is ever less likely
_HOPELESS = 1.45

_DISTANCE_COST = 0.008  # of the goal, for each node that makes the routes longer
_HARD_TO_SEARCH = 3000  # atoms, at which a plan comes out twice as slow as it might
_BUSY_TABLE = 12  # lookups; an aloof server wastes most of its words, which fewer do not repay
_SMALLEST = 4
_FAR_FASTER = 0.7
_KINSHIP = 0.08
_STAGE_NODES = 12  # of a pipeline


@dataclass(frozen=True, slots=True)
class Variant:
    candidate: Candidate
    copies: estimate.Copies
    most_nodes: int
    thrift: float
    promise: float = 0  # lower is better
    aloof: Sequence[int] = ()  # tables
    pipelined: bool = False

    @property
    def size(self) -> float:
        """In thousands of atoms."""
        return (len(self.candidate.problem.program.atoms) + 20) / 1000


def ranked(
    candidates: Sequence[Candidate], room: int, modest: int, settings: Settings
) -> list[Variant]:
    """The most promising first. `modest` is how many nodes it is better to keep to."""
    hopeful = _hopeful(candidates, room)
    found = [variant for c in hopeful for variant in _with_one_host(c, room, modest)]
    if settings.instances == 1 and len(settings.io) != 1:
        found += [variant for c in hopeful for variant in _pipelines(c, room)]
    # Estimates are rough, so a family's later variants yield to another's first.
    seen: Counter[object] = Counter()
    order = []
    for variant in sorted(found, key=lambda variant: variant.promise):
        kin = ((variant.candidate.recipe.family, variant.most_nodes), variant.candidate)
        order.append((variant.promise * (1 + _KINSHIP * sum(seen[k] for k in kin)), variant))
        seen.update(kin)
    return [variant for _, variant in sorted(order, key=lambda pair: pair[0])]


def dark_horses(order: Sequence[Variant], entered: Sequence[Variant]) -> list[Variant]:
    """A variant that only its size ranks low, if it could be far faster than any entered."""

    def bare(variant: Variant) -> float:
        return estimate.goal(variant.candidate.problem, variant.copies)

    others = [
        v
        for v in order
        if v.thrift < CRAMPED and all(v.candidate is not e.candidate for e in entered)
    ]
    best = min(map(bare, entered), default=0)
    return [
        variant for variant in sorted(others, key=bare)[:1] if bare(variant) < _FAR_FASTER * best
    ]


def smallest(candidates: Sequence[Candidate], room: int) -> list[Variant]:
    """The likeliest to fit first."""

    def thrifty_copies(candidate: Candidate) -> estimate.Copies:
        """More than one copy of a table can pay in words too, by sparing long routes."""
        spare = min(max(0, room - 1.5 * candidate.nodes), room / 8)
        choices = estimate.replications(candidate.problem)
        return [copies for copies in choices if estimate.extra_nodes(copies) <= spare][-1]

    # Each block costs its nodes control and pointers, which the estimate leaves out.
    order = sorted(_hopeful(candidates, room), key=lambda c: c.nodes + len(c.routine.blocks) / 4)
    return [
        Variant(c, thrifty_copies(c), room, CRAMPED + 1, aloof=aloof_tables(c.problem, _BUSY_TABLE))
        for c in order[:_SMALLEST]
    ]


def _hopeful(candidates: Sequence[Candidate], room: int) -> list[Candidate]:
    return [
        c
        for c in candidates
        if c.nodes <= _HOPELESS * room + 1 and estimate.fewest_nodes(c.problem) <= room
    ]


def _thrift(load: float) -> float:
    return CRAMPED + 1 if load >= _SNUG else min(max(1, 6 * load - 2.5), CRAMPED - 0.5)


def _with_one_host(candidate: Candidate, room: int, modest: int) -> Iterator[Variant]:
    problem = candidate.problem
    choices = list(estimate.replications(problem))
    spare = modest - candidate.nodes / _FAST
    most_modest = max((n for n in map(estimate.extra_nodes, choices) if n <= spare), default=0)
    for copies in choices:
        extra = estimate.extra_nodes(copies)
        nodes = candidate.nodes + extra
        load = nodes / room
        if extra and load > (_HOPELESS if modest == room else _FAST):
            return
        promise = estimate.goal(problem, copies) * (1 + _DISTANCE_COST * nodes)
        promise *= 1 + len(problem.program.atoms) / _HARD_TO_SEARCH
        variant = Variant(candidate, copies, room, _thrift(load), promise)
        roomy_need = candidate.nodes / _FAST + extra
        if roomy_need <= modest < room:
            # Queues at tables cost more than the estimate thinks, so spare nodes go to copies.
            if extra == most_modest:
                aloof = aloof_tables(problem) if extra else []
                yield replace(variant, most_nodes=modest, aloof=aloof)
            # Without tables to copy, more nodes may still mean more work side by side.
            if roomy_need < modest / 2 or extra:
                continue
        # Past half the chip, routes are long and the search spends its time on making room.
        crowding = max(1.0, 2 * roomy_need / room - 1) if modest < room else max(1.0, load / _SNUG)
        risk = exp(4 * max(0, load - _LIKELY) + SPRAWL_COST * (modest < room))
        aloof = aloof_tables(problem, _BUSY_TABLE) if load > _FAST else []
        yield replace(variant, promise=promise * crowding * risk, aloof=aloof)


def _pipelines(candidate: Candidate, room: int) -> Iterator[Variant]:
    problem = candidate.problem
    if problem.goal is not Goal.PERIOD or not can_be_pipelined(problem):
        return
    for copies in stagings(problem):
        nodes = candidate.nodes + estimate.extra_nodes(copies) + 1
        if nodes > _SNUG * room:
            return
        stages = max(1.0, track_nodes(problem, copies, room) / _STAGE_NODES)
        promise = estimate.latency(problem, copies) / stages
        yield Variant(
            candidate, copies, room, min(_thrift(nodes / room), 1.5), promise, pipelined=True
        )
