"""Decides which candidates get how much of the search."""

from dataclasses import dataclass
from itertools import islice

from dfc.backends.ga144 import _search
from dfc.backends.ga144.mapper.candidates import Candidate, generations, table_copies
from dfc.backends.ga144.mapper.place import Region, place
from dfc.backends.ga144.mapper.refusal import too_large
from dfc.backends.ga144.mapper.search import NODE_PRICE, Trial, run_side_by_side
from dfc.compiler.backend import Effort, Options, Progress
from dfc.compiler.graph import Graph


@dataclass(frozen=True, slots=True)
class _Ambition:
    largest: float  # words; a larger rolling is a last resort
    generations: int  # of candidates, to start with
    entrants: int
    heat: float  # seconds of work for each entrant, per thousand atoms
    final: float  # and for each of two finalists
    longest: float  # seconds of work in a final, however large the program
    rescues: int  # rounds of further starts, when no plan fits


_AMBITIONS: dict[Effort, _Ambition] = {
    "quick": _Ambition(900, 2, 1, 2, 0, 0, 3),
    "normal": _Ambition(6000, 3, 6, 4.5, 36, 50, 3),
    "high": _Ambition(8000, 4, 12, 15, 300, 300, 6),
}
_FILL = 56  # words that the sketch may plan for a node
_CROWDED = 0.6  # of the room, past which a candidate has little space for its routes
_HOPELESS = 1.15
_OUTCLASSED = 1.8  # times the best estimate
_USUAL, _FEWER, _MORE = 1.5, 1.1, 2.1  # copies of a table, for each that is busy on average


@dataclass(frozen=True, slots=True)
class Entry:
    candidate: Candidate
    trial: Trial


class Race:
    def __init__(self, graph: Graph, region: Region, options: Options, progress: Progress) -> None:
        self._graph = graph
        self._region = region
        self._options = options
        self._progress = progress
        self._ambition = _AMBITIONS[options.effort]
        reachable = len(region.distances) + 1
        self._room = min(reachable, options.max_nodes or reachable)
        self._generations = generations(graph, self._room, self._ambition.largest)
        self._candidates: list[Candidate] = []
        self._trials = 0

    def run(self) -> Entry:
        """A plan that fits comes first. Nothing after it can make the result worse."""
        self._consider(self._ambition.generations)
        entries = self._heats()
        if not any(entry.trial.plan.fits() for entry in entries):
            entries += self._rescue()
        if self._ambition.final:
            entries += self._final(entries)
        return min((e for e in entries if e.trial.plan.fits()), key=lambda e: e.trial.cost)

    def _consider(self, count: int | None) -> None:
        self._candidates += [c for group in islice(self._generations, count) for c in group]

    def _hopeful(self) -> list[Candidate]:
        return [c for c in self._candidates if c.nodes <= _HOPELESS * self._room + 1]

    def _enter(
        self, candidate: Candidate, generosity: float, seconds: float, fill: float
    ) -> list[Entry]:
        """An entry, unless the candidate's tables cannot be seated."""
        copies = table_copies(candidate, self._room, generosity)
        start = place(candidate.problem, self._region, copies, self._options)
        return [self._start(candidate, start, seconds, fill)] if start else []

    def _start(
        self, candidate: Candidate, start: _search.Placement, seconds: float, fill: float
    ) -> Entry:
        self._trials += 1
        seed = self._options.seed * 1000 + self._trials
        return Entry(candidate, Trial(candidate.problem, start, seconds, fill, seed))

    def _run(self, entries: list[Entry], name: str, first: float, last: float) -> list[Entry]:
        run_side_by_side(
            [entry.trial for entry in entries],
            lambda done: self._progress(name, first + (last - first) * done),
        )
        return entries

    def _promise(self, candidate: Candidate) -> float:
        """Estimated cost. A larger program also gets less of the search for each atom."""
        crowding = max(0.0, candidate.nodes / self._room - _CROWDED)
        return candidate.latency * (1 + 2 * NODE_PRICE * candidate.nodes) * (1 + crowding)

    def _heats(self) -> list[Entry]:
        ranked = sorted(self._hopeful(), key=self._promise)
        ranked = [c for c in ranked if self._promise(c) <= _OUTCLASSED * self._promise(ranked[0])]
        wishes = [(c, _USUAL) for c in ranked[:3]]
        wishes += [(c, generosity) for c in ranked[:2] for generosity in (_FEWER, _MORE)]
        wishes += [(c, _USUAL) for c in ranked[3:]]
        distinct: dict[object, tuple[Candidate, float]] = {}
        for c, generosity in wishes:
            distinct.setdefault((c, *table_copies(c, self._room, generosity).values()), (c, generosity))
        entries: list[Entry] = []
        spent = 0.0
        for candidate, generosity in islice(distinct.values(), self._ambition.entrants):
            seconds = self._ambition.heat * _size(candidate)
            spent += seconds
            if len(entries) < 2 or spent < self._ambition.longest:
                entries += self._enter(candidate, generosity, seconds, _FILL)
        return self._run(entries, "trying layouts", 0.05, 0.3 if self._ambition.final else 1)

    def _rescue(self) -> list[Entry]:
        """Trade speed for room: the smallest candidates, spread more thinly, with more patience."""
        self._consider(None)
        # Each block costs its nodes control and pointers, which the estimate leaves out.
        ranked = sorted(self._hopeful(), key=lambda c: c.nodes + len(c.problem.program.runs) / 2)
        for attempt in range(1, self._ambition.rescues + 1 if ranked else 0):
            entries: list[Entry] = []
            for second, candidate in enumerate((ranked * 2)[:2]):
                seconds = min(attempt * (5 * _size(candidate) + 0.5), 20)
                tight = candidate.nodes > _CROWDED * self._room / 2
                fill = _FILL + 4 * second * attempt if tight else _FILL - 6 * (attempt + second)
                entries += self._enter(candidate, 0, seconds, max(fill, 24))
            plans = [entry.trial.plan for entry in self._run(entries, "making room", 0.3, 0.3)]
            if any(plan.fits() for plan in plans):
                return entries
            if all(plan.excess() > 0.05 * plan.score().words + 30 for plan in plans):
                break
        smallest = min(self._candidates, key=lambda c: c.nodes, default=None)
        raise too_large(self._graph, smallest, self._room, self._options)

    def _final(self, entries: list[Entry]) -> list[Entry]:
        ranked = sorted(entries, key=lambda entry: entry.trial.cost)
        # A runner-up that is close may yet win; otherwise the leader gets two chances.
        close = len(ranked) > 1 and ranked[1].trial.cost < ranked[0].trial.cost + 0.08
        finalists = []
        for entry in (ranked[0], ranked[1] if close else ranked[0]):
            seconds = min(self._ambition.final * _size(entry.candidate), self._ambition.longest)
            finalists.append(self._start(entry.candidate, entry.trial.start, seconds, entry.trial.fill))
        return self._run(finalists, "improving the layout", 0.3, 1)


def _size(candidate: Candidate) -> float:
    """In thousands of atoms."""
    return (len(candidate.problem.program.atoms) + 20) / 1000
