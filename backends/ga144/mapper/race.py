"""Decides which candidates get how much of the search."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import exp

from dfc.backends.ga144.mapper import estimate
from dfc.backends.ga144.mapper.candidates import Candidate, generations, last_resorts
from dfc.backends.ga144.mapper.place import place
from dfc.backends.ga144.mapper.refusal import too_large
from dfc.backends.ga144.mapper.region import Region
from dfc.backends.ga144.mapper.search import Trial, run_side_by_side
from dfc.backends.ga144.settings import Settings
from dfc.compiler.backend import Progress
from dfc.compiler.graph import Graph
from dfc.compiler.options import Effort


@dataclass(frozen=True, slots=True)
class _Ambition:
    largest: float  # words; a larger rolling is a last resort
    generations: int  # of candidates, to start with
    entrants: int
    heat: float  # seconds of work for each entrant, per thousand atoms
    final: float  # and for each of two finalists, who have had half that in a rematch
    least: float  # thousands of atoms that a smaller program is given the time for
    longest: float  # seconds of work in a final, however large the program
    rescues: int  # rounds of further starts, when no plan fits


_AMBITIONS: dict[Effort, _Ambition] = {
    "quick": _Ambition(2500, 2, 1, 2, 0, 0, 6, 3),
    "normal": _Ambition(7000, 3, 6, 5, 21, 0.25, 19.5, 3),
    "high": _Ambition(9000, 4, 12, 15, 200, 0.25, 200, 6),
}

# Unless --max-nodes says how many there are to spend, a program keeps to a third of the chip
# where it can, and takes more only if that makes it a quarter faster.
_MODEST_NODES = 48
_SPRAWL_COST = 0.22

_SLACK = 1.35  # nodes that a fast layout needs, for each in the estimate
_HOPELESS = 1.4  # times the room, by the estimate
_OUTCLASSED = 1.6  # times the best promise
_DISTANCE_COST = 0.006  # of the latency, for each node that makes the routes longer
_HARD_TO_SEARCH = 3000  # atoms, at which a plan comes out twice as slow as it might
_CLOSE = 0.08


@dataclass(frozen=True, slots=True)
class _Variant:
    candidate: Candidate
    copies: estimate.Copies
    most_nodes: int
    promise: float  # lower is better

    @property
    def size(self) -> float:
        """In thousands of atoms."""
        return (len(self.candidate.problem.program.atoms) + 20) / 1000


@dataclass(frozen=True, slots=True)
class Entry:
    variant: _Variant
    trial: Trial


class Race:
    def __init__(self, graph: Graph, region: Region, options: Settings, progress: Progress) -> None:
        self._graph = graph
        self._region = region
        self._options = options
        self._progress = progress
        self._ambition = _AMBITIONS[options.effort]
        reachable = len(region.distances) + 1
        self._room = min(reachable, options.max_nodes or reachable)
        self._modest = self._room if options.max_nodes else min(self._room, _MODEST_NODES)
        self._generations = generations(graph, self._room, self._ambition.largest)
        self._candidates: list[Candidate] = []
        self._trials = 0
        self._seated = False

    def run(self) -> Entry:
        """A plan that fits comes first. Nothing after it can make the result worse."""
        self._consider(self._ambition.generations)
        entries = self._heats()
        if not any(entry.trial.plan.fits() for entry in entries):
            entries += self._rescue()
        if self._ambition.final:
            entries += self._rematch(entries)
            self._final(entries)
        return min((entry for entry in entries if entry.trial.plan.fits()), key=self._cost)

    def _cost(self, entry: Entry) -> float:
        sprawls = entry.trial.plan.score().nodes > self._modest < entry.variant.most_nodes
        return entry.trial.cost + _SPRAWL_COST * sprawls

    def _consider(self, count: int | None) -> None:
        self._candidates += [c for group in islice(self._generations, count) for c in group]

    def _hopeful(self) -> list[Candidate]:
        return [
            c
            for c in self._candidates
            if c.nodes <= _HOPELESS * self._room + 1
            and estimate.fewest_nodes(c.problem) <= self._room
        ]

    def _variants(self, candidate: Candidate) -> Iterator[_Variant]:
        for copies in estimate.replications(candidate.problem):
            extra = estimate.extra_nodes(copies)
            nodes = _SLACK * candidate.nodes + extra
            if extra and nodes > 0.9 * self._room:
                return
            # Past this, routes are long and the search spends its time on making room.
            crowding = max(1.0, 2 * nodes / self._room - 1) if self._modest < self._room else 1
            promise = estimate.latency(candidate.problem, copies) * (1 + _DISTANCE_COST * nodes)
            promise *= 1 + len(candidate.problem.program.atoms) / _HARD_TO_SEARCH
            if nodes <= self._modest < self._room:
                yield _Variant(candidate, copies, self._modest, promise)
                # Without tables to copy, more nodes may still mean more work side by side.
                if nodes < self._modest / 2 or extra:
                    continue
            penalty = exp(_SPRAWL_COST) if self._modest < self._room else 1
            yield _Variant(candidate, copies, self._room, promise * crowding * penalty)

    def _enter(self, variant: _Variant, seconds: float, thrift: float = 0) -> list[Entry]:
        """An entry, unless the variant's tables cannot be seated."""
        problem = variant.candidate.problem
        thrift = thrift or min(max(1, 10 * variant.candidate.nodes / self._room - 1), 4)
        self._trials += 1
        seed = self._options.seed * 1000 + self._trials
        start = place(problem, self._region, variant.copies, variant.most_nodes, seed)
        self._seated |= start is not None
        return [Entry(variant, Trial(problem, start, seconds, thrift, seed))] if start else []

    def _run(self, entries: list[Entry], name: str, first: float, last: float) -> list[Entry]:
        run_side_by_side(
            [entry.trial for entry in entries],
            lambda done: self._progress(name, first + (last - first) * done),
        )
        return entries

    def _heats(self) -> list[Entry]:
        # Estimates are rough, so a family's later variants yield to another's first.
        variants = [variant for c in self._hopeful() for variant in self._variants(c)]
        seen: Counter[object] = Counter()
        ranked = []
        for variant in sorted(variants, key=lambda variant: variant.promise):
            kin = ((variant.candidate.family, variant.most_nodes), variant.candidate)
            siblings = sum(seen[group] for group in kin)
            ranked.append((variant.promise * (1 + _CLOSE * siblings), variant))
            seen.update(kin)
        ranked.sort(key=lambda pair: pair[0])
        entries: list[Entry] = []
        spent = 0.0
        for _, variant in ranked[: self._ambition.entrants]:
            seconds = self._seconds(variant, self._ambition.heat)
            affordable = len(entries) < 2 or spent + seconds < 2 * self._ambition.longest
            if affordable and (len(entries) < 3 or variant.promise <= _OUTCLASSED * ranked[0][0]):
                spent += seconds
                entries += self._enter(variant, seconds)
        return self._run(entries, "trying layouts", 0.05, 0.3 if self._ambition.final else 1)

    def _rescue(self) -> list[Entry]:
        """Trade speed for room: the smallest candidates, with more thrift and more patience."""
        self._consider(None)
        self._candidates += last_resorts(self._graph, self._room)
        # Each block costs its nodes control and pointers, which the estimate leaves out.
        ranked = sorted(self._hopeful(), key=lambda c: c.nodes + len(c.problem.program.runs) / 2)
        closest: list[Entry] = []
        for attempt in range(1, self._ambition.rescues + 1 if ranked else 0):
            # The nearest miss so far goes on, beside a new start.
            entries = closest[:1]
            for entry in entries:
                entry.trial.squeeze(_patience(entry.variant, attempt))
            for second, candidate in enumerate((ranked * 2)[: 2 - len(entries)]):
                variant = _Variant(candidate, self._thrifty_copies(candidate), self._room, 0)
                # A small program that did not fit was too cramped, not too large.
                thrift = 1 / attempt if candidate.nodes < self._room / 5 else 3.5 + second
                entries += self._enter(variant, _patience(variant, attempt), thrift)
            self._run(entries, "making room", 0.3, 0.3)
            closest = sorted(entries, key=lambda entry: entry.trial.plan.excess())
            if not closest:
                break
            plan = closest[0].trial.plan
            if plan.fits():
                return entries
            if plan.excess() > (0.05 * plan.score().words + 30) / attempt:
                break
        smallest = min(self._candidates, key=lambda c: c.nodes, default=None)
        raise too_large(self._graph, smallest, self._room, self._options, self._seated)

    def _thrifty_copies(self, candidate: Candidate) -> estimate.Copies:
        """More than one copy of a table can pay in words too, by sparing long routes."""
        affordable = [
            copies
            for copies in estimate.replications(candidate.problem)
            if estimate.extra_nodes(copies) <= max(0, self._room - 1.5 * candidate.nodes)
            and estimate.extra_nodes(copies) <= self._room / 8
        ]
        return affordable[-1]

    def _seconds(self, variant: _Variant, rate: float) -> float:
        return min(rate * max(variant.size, self._ambition.least), self._ambition.longest)

    def _rematch(self, entries: list[Entry]) -> list[Entry]:
        """Much depends on the luck of the sketch, so the leader gets two more; or one, beside a
        runner-up that is close."""
        first, *others = sorted(entries, key=self._cost)
        close = others and self._cost(others[0]) < self._cost(first) + _CLOSE
        again = [
            entry
            for rival in (first, others[0] if close else first)
            for entry in self._enter(
                rival.variant,
                self._seconds(rival.variant, self._ambition.final) / 2,
                rival.trial.thrift,
            )
        ]
        return self._run(again, "trying layouts", 0.3, 0.55)

    def _final(self, entries: list[Entry]) -> None:
        finalists = sorted(entries, key=self._cost)[:2]
        for entry in finalists:
            entry.trial.extend(self._seconds(entry.variant, self._ambition.final))
        self._run(finalists, "improving the layout", 0.55, 1)


def _patience(variant: _Variant, attempt: int) -> float:
    """Seconds of work for an attempt to make a plan fit."""
    return min(attempt * (10 * variant.size + 0.5), 22)
