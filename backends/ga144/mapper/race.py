"""Decides which candidates get how much of the search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from dfc.backends.ga144.mapper.candidates import Candidate, generations, table_copies
from dfc.backends.ga144.mapper.place import Region, Start, place
from dfc.backends.ga144.mapper.refusal import too_large
from dfc.backends.ga144.mapper.search import NODE_PRICE, Budget, Trial, run_side_by_side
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
    rescues: int  # further starts, when no plan fits


_AMBITIONS: dict[Effort, _Ambition] = {
    "quick": _Ambition(900, 2, 1, 3, 0, 0, 6),
    "normal": _Ambition(6000, 3, 6, 4.5, 40, 60, 8),
    "high": _Ambition(8000, 4, 12, 15, 300, 300, 16),
}
_SKETCH_SHARE = 0.3
_FILL = 56  # words that the sketch may plan for a node
_CROWDED = 0.8  # of the room, past which a candidate is unlikely to fit
_HOPELESS = 1.15
_OUTCLASSED = 2.0  # times the best estimate of latency


@dataclass(frozen=True, slots=True)
class _Entry:
    candidate: Candidate
    trial: Trial


class Race:
    def __init__(self, graph: Graph, region: Region, options: Options, progress: Progress) -> None:
        self._graph = graph
        self._region = region
        self._options = options
        self._progress = progress
        self._ambition = _AMBITIONS[options.effort]
        self._room = min(len(region.distances) + 1, options.max_nodes or len(region.distances) + 1)
        self._generations = generations(graph, self._room, self._ambition.largest)
        self._candidates: list[Candidate] = []
        self._trials = 0

    def run(self) -> tuple[Candidate, Trial]:
        self._consider(self._ambition.generations)
        entries = self._heats()
        if not any(entry.trial.plan.fits() for entry in entries):
            entries += self._rescue()
        if self._ambition.final:
            entries += self._final(entries)
        best = min((e for e in entries if e.trial.plan.fits()), key=lambda e: e.trial.cost)
        return best.candidate, best.trial

    def _consider(self, count: int | None) -> None:
        self._candidates += [c for group in islice(self._generations, count) for c in group]

    def _enter(
        self, candidate: Candidate, generosity: float, seconds: float, fill: float
    ) -> _Entry | None:
        copies = table_copies(candidate, self._room, generosity)
        start = place(candidate.problem, self._region, copies, self._options)
        return start and self._restart(candidate, start, seconds, fill)

    def _restart(self, candidate: Candidate, start: Start, seconds: float, fill: float) -> _Entry:
        self._trials += 1
        budget = Budget(seconds * _SKETCH_SHARE, seconds * (1 - _SKETCH_SHARE))
        seed = self._options.seed * 1000 + self._trials
        return _Entry(candidate, Trial(candidate.problem, start, budget, seed, fill))

    def _advance(
        self, jobs: Sequence[Iterator[None]], name: str, first: float, last: float
    ) -> None:
        run_side_by_side(jobs, lambda done: self._progress(name, first + (last - first) * done))

    def _run(self, entries: list[_Entry], seconds: list[float], name: str, *span: float) -> None:
        def job(trial: Trial, seconds: float) -> Iterator[None]:
            yield from trial.stages()
            yield from trial.repair(seconds)

        self._advance([job(e.trial, s) for e, s in zip(entries, seconds, strict=True)], name, *span)

    def _promise(self, candidate: Candidate) -> float:
        """Estimated cost. A larger program also gets less of the search for each atom."""
        crowding = max(0.0, candidate.nodes / self._room - _CROWDED)
        return candidate.latency * (1 + 2 * NODE_PRICE * candidate.nodes) * (1 + 20 * crowding)

    def _heat_seconds(self, candidate: Candidate) -> float:
        return self._ambition.heat * (len(candidate.problem.program.atoms) + 20) / 1000

    def _heats(self) -> list[_Entry]:
        hopeful = [c for c in self._candidates if c.nodes <= _HOPELESS * self._room]
        ranked = sorted(hopeful, key=self._promise)
        ranked = [c for c in ranked if self._promise(c) <= _OUTCLASSED * self._promise(ranked[0])]
        # Each candidate starts with the usual number of tables; the best also with more and fewer.
        wishes = [(c, 1.6) for c in ranked[:3]]
        wishes += [(c, g) for c in ranked[:2] for g in (1.1, 2.4)] + [(c, 1.6) for c in ranked[3:]]
        distinct = {
            (c, *table_copies(c, self._room, g).values()): (c, g) for c, g in reversed(wishes)
        }
        chosen = sorted(distinct.values(), key=wishes.index)
        entries = [
            entry
            for c, generosity in chosen[: self._ambition.entrants]
            if (entry := self._enter(c, generosity, self._heat_seconds(c), _FILL))
        ]
        seconds = [self._heat_seconds(entry.candidate) / 2 for entry in entries]
        self._run(entries, seconds, "trying layouts", 0.05, 0.3 if self._ambition.final else 1)
        return entries

    def _rescue(self) -> list[_Entry]:
        """Trade speed for room: smaller candidates, spread more thinly, with more patience."""
        self._consider(None)
        ranked = sorted(self._candidates, key=lambda c: c.nodes + len(c.problem.program.runs) / 3)
        hopeful = [c for c in ranked if c.nodes <= _HOPELESS * self._room][:2]
        for attempt in range(self._ambition.rescues // 2 if hopeful else 0):
            entries, seconds = [], []
            for candidate in (hopeful * 2)[:2]:
                patience = min(2 * (attempt + 1) * self._heat_seconds(candidate), 20)
                needed = _FILL * candidate.nodes / self._room
                fill = max(_FILL - 8 * (attempt + 1), min(needed + 8, _FILL + 4 * attempt))
                if entry := self._enter(candidate, 0, patience, fill):
                    entries.append(entry)
                    seconds.append(patience)
            self._run(entries, seconds, "making room", 0.3, 0.3)
            if any(entry.trial.plan.fits() for entry in entries):
                return entries
            scores = [entry.trial.plan.score() for entry in entries]
            if all(score.overflow > 0.05 * score.words + 30 for score in scores):
                break
        raise too_large(
            self._graph, min(ranked, key=lambda c: c.nodes, default=None), self._room, self._options
        )

    def _final(self, entries: list[_Entry]) -> list[_Entry]:
        ranked = sorted(entries, key=lambda entry: entry.trial.cost)
        # A runner-up that is close may yet win; otherwise the leader gets two chances.
        close = len(ranked) > 1 and ranked[1].trial.cost < ranked[0].trial.cost + 0.08
        finalists, seconds = [], []
        for entry in (ranked[0], ranked[1] if close else ranked[0]):
            atoms = len(entry.candidate.problem.program.atoms) + 20
            budget = min(self._ambition.final * atoms / 1000, self._ambition.longest)
            trial = entry.trial
            finalists.append(self._restart(entry.candidate, trial.start, budget, trial.fill))
            seconds.append(budget / 5)
        self._run(finalists, seconds, "improving the layout", 0.3, 1)
        return finalists
