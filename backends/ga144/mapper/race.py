"""Decides which variants get how much of the search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt

from dfc.backends.ga144.mapper import variants
from dfc.backends.ga144.mapper.candidates import Catalogue
from dfc.backends.ga144.mapper.layout import Instance
from dfc.backends.ga144.mapper.pipeline import place_pipeline
from dfc.backends.ga144.mapper.place import place
from dfc.backends.ga144.mapper.refusal import too_large
from dfc.backends.ga144.mapper.region import Region
from dfc.backends.ga144.mapper.search import CRAMPED, Trial, run_side_by_side
from dfc.backends.ga144.mapper.variants import SPRAWL_COST, Variant
from dfc.backends.ga144.settings import Settings
from dfc.compiler.backend import Progress
from dfc.compiler.options import Effort


@dataclass(frozen=True, slots=True)
class Ambition:
    largest: float  # words; a larger rolling is a last resort
    generations: int  # of candidates, to start with
    entrants: int
    heat: float  # seconds of work for each entrant, per thousand atoms
    final: float  # and for each of two finalists, after a rematch
    least: float  # thousands of atoms that a smaller program is given the time for
    longest: float  # seconds of work in a final, however large the program
    rescues: int  # rounds of further starts, when no plan fits


AMBITIONS: dict[Effort, Ambition] = {
    "quick": Ambition(2500, 2, 1, 3, 0, 0, 6, 3),
    "normal": Ambition(7000, 3, 6, 7, 45, 0.25, 24, 3),
    "high": Ambition(9000, 4, 10, 20, 150, 0.3, 120, 6),
}

_MODEST_NODES = 48
_OUTCLASSED = 1.5  # times the best promise
_CLOSE = 0.08
_CRAMPED_PATIENCE = 2  # times the work, where size comes first
_FIRST_PLAN = 0.4  # seconds of sketching for it, per thousand atoms
_ROOM_TO_CONSTRUCT = 2  # times the estimate
_SMALL_LOAD, _MIDDLING_LOAD = 0.2, 0.7  # of the room, by the estimate


@dataclass(frozen=True, slots=True)
class _Entry:
    variant: Variant
    trial: Trial

    @property
    def fits(self) -> bool:
        return self.trial.plan.fits()


class Race:
    def __init__(
        self, catalogue: Catalogue, region: Region, settings: Settings, progress: Progress
    ) -> None:
        self._catalogue = catalogue
        self._region = region
        self._settings = settings
        self._progress = progress
        self._ambition = AMBITIONS[settings.effort]
        self._room = region.room(settings)
        modest = settings.optimize == "latency" and not settings.max_nodes
        self._modest = min(self._room, _MODEST_NODES) if modest else self._room
        self._trials = 0
        self._seated = False

    def run(self, polishes: bool = True) -> Instance:
        """A plan that fits comes first. Nothing after it can make the result worse."""
        first = self._first_plan()
        entries = self._heats()
        if not any(entry.fits for entry in entries):
            entries += self._rescue(entries, hopeful=not first)
        if not first and not any(entry.fits for entry in entries):
            smallest = min(self._catalogue.all(), key=lambda c: c.nodes, default=None)
            graph = self._catalogue.graph
            raise too_large(graph, smallest, self._room, self._settings, self._seated)
        entries += first
        if self._ambition.final and polishes:
            entries += self._rematch(entries)
            self._final(entries)
        winner = min((entry for entry in entries if entry.fits), key=self._cost)
        return Instance(winner.variant.candidate, winner.trial.plan)

    def _cost(self, entry: _Entry) -> float:
        sprawls = entry.trial.plan.score().nodes > self._modest < entry.variant.most_nodes
        return entry.trial.cost + SPRAWL_COST * sprawls

    def _start(self, variant: Variant) -> list[_Entry]:
        """An entry, unless the variant's tables cannot be seated."""
        problem, copies, most = variant.candidate.problem, variant.copies, variant.most_nodes
        self._trials += 1
        seed = self._settings.seed * 1000 + self._trials
        if variant.pipelined:
            start = place_pipeline(problem, self._region, self._settings.io, copies, most)
        else:
            start = place(problem, self._region, copies, most, variant.aloof, seed)
        self._seated |= start is not None
        return [_Entry(variant, Trial(problem, start, variant.thrift, seed))] if start else []

    def _enter(self, variant: Variant, seconds: float) -> list[_Entry]:
        entries = self._start(variant)
        for entry in entries:
            entry.trial.search(seconds)
        return entries

    def _run(self, entries: list[_Entry], name: str, first: float, last: float) -> list[_Entry]:
        run_side_by_side(
            [entry.trial for entry in entries],
            lambda done: self._progress(name, first + (last - first) * done),
        )
        return entries

    def _seconds(self, variant: Variant, rate: float) -> float:
        rate *= _CRAMPED_PATIENCE if variant.thrift >= CRAMPED else 1
        return min(rate * max(variant.size, self._ambition.least), self._ambition.longest)

    def _first_plan(self) -> list[_Entry]:
        """One that fits by construction. That wastes room, so it needs some to spare."""
        candidates = self._catalogue.first(self._ambition.generations)
        for variant in variants.smallest(candidates, self._room):
            if _ROOM_TO_CONSTRUCT * variant.candidate.nodes <= self._room:
                for entry in self._start(replace(variant, aloof=(), thrift=1)):
                    if entry.trial.construct(_FIRST_PLAN * variant.size):
                        return [entry]
        return []

    def _heats(self) -> list[_Entry]:
        candidates = self._catalogue.first(self._ambition.generations)
        ranked = variants.ranked(candidates, self._room, self._modest, self._settings)
        # Where size comes first, few variants have a chance, and much depends on luck.
        if ranked and ranked[0].thrift >= CRAMPED:
            ranked = [*ranked, *ranked[:2] * (self._ambition.entrants // 2)]
        entries: list[_Entry] = []
        spent = 0.0
        for variant in ranked:
            seconds = self._seconds(variant, self._ambition.heat)
            affordable = len(entries) < 2 or spent + seconds < 1.7 * self._ambition.longest
            rival = len(entries) < 2 or variant.promise <= _OUTCLASSED * ranked[0].promise
            if affordable and rival and len(entries) < self._ambition.entrants:
                spent += seconds
                entries += self._enter(variant, seconds)
        if self._ambition.final and self._modest < self._room:
            for variant in variants.dark_horses(ranked, [entry.variant for entry in entries]):
                # It takes longest, so it starts first.
                entries[:0] = self._enter(variant, self._seconds(variant, self._ambition.heat))
        # A short pipeline can lose to one host, by more than the estimates know.
        if all(e.variant.pipelined for e in entries):
            for variant in [variant for variant in ranked if not variant.pipelined][:1]:
                entries += self._enter(variant, self._seconds(variant, self._ambition.heat))
        self._run(entries, "trying layouts", 0.05, 0.3 if self._ambition.final else 1)
        return entries if any(e.fits for e in entries) else [self._sprawl(e) for e in entries]

    def _sprawl(self, entry: _Entry) -> _Entry:
        """Give up modesty, which may be all that keeps a plan from fitting."""
        entry.trial.plan.limit_nodes(self._room)
        return _Entry(replace(entry.variant, most_nodes=self._room), entry.trial)

    def _rescue(self, misses: Sequence[_Entry], hopeful: bool) -> list[_Entry]:
        """Trade speed for room: the nearest miss goes on, beside the smallest candidates. Without
        another plan in hand, all the candidates are looked at and the rescue is more patient."""
        catalogue = self._catalogue
        candidates = catalogue.all() if hopeful else catalogue.first(self._ambition.generations)
        starts = variants.smallest(candidates, self._room)
        found = self._late_heats(starts[0], misses) if starts and hopeful else []
        if any(entry.fits for entry in found):
            return found
        for attempt in range(1, 1 + (self._ambition.rescues if hopeful else 1)):
            entries = sorted([*misses, *found], key=lambda entry: entry.trial.plan.excess())[:1]
            entries = [entry for entry in entries if _is_near(entry, attempt)]
            if attempt > 1 and not entries:
                break
            for entry in entries:
                entry.trial.squeeze(self._patience(entry.variant, attempt))
            for start in (2 * starts[:2])[attempt % 2 - 1 :][: 2 - len(entries)]:
                variant = self._eased(start, attempt, last=len(entries) == 1)
                found += (new := self._enter(variant, self._patience(variant, attempt)))
                entries += new
            if any(entry.fits for entry in self._run(entries, "making room", 0.3, 0.3)):
                break
        return found

    def _eased(self, variant: Variant, attempt: int, last: bool) -> Variant:
        """A program with room to spare that did not fit was too cramped, not too large: it is
        routes that fill its nodes. For a middling one that is in doubt, so both ways are tried."""
        load = variant.candidate.nodes / self._room
        if load < _SMALL_LOAD:
            return replace(variant, thrift=1 / attempt)
        return replace(variant, thrift=1) if last and load < _MIDDLING_LOAD else variant

    def _late_heats(self, variant: Variant, misses: Sequence[_Entry]) -> list[_Entry]:
        """For a candidate that had none. Several short starts fit more often than a long one."""
        if not self._ambition.final or variant.candidate in (e.variant.candidate for e in misses):
            return []
        seconds = self._seconds(variant, self._ambition.heat)
        count = min(self._ambition.entrants, int(1.7 * self._ambition.longest / seconds))
        # An aloof server saves code but wastes a node's words, so either way may be the one to fit.
        starts = [variant if n % 3 == 2 else replace(variant, aloof=()) for n in range(count)]
        entries = [entry for start in starts for entry in self._enter(start, seconds)]
        return self._run(entries, "making room", 0.3, 0.3)

    def _patience(self, variant: Variant, attempt: int) -> float:
        """Seconds of work for an attempt to make a plan fit."""
        rate = max(12, 4 * self._ambition.heat)
        return min(attempt * (rate * variant.size + 0.5), max(22, self._ambition.longest / 2))

    def _rematch(self, entries: list[_Entry]) -> list[_Entry]:
        """Much depends on the luck of the sketch, so the leader gets two more; or one, beside a
        runner-up that is close. A large program cannot afford any that would outdo its heat."""
        first, *others = sorted(entries, key=self._cost)
        close = others and self._cost(others[0]) < self._cost(first) + _CLOSE
        rivals = (first.variant, others[0].variant if close else first.variant)
        seconds = [self._seconds(rival, self._ambition.final) / 3 for rival in rivals]
        if seconds[0] < self._seconds(first.variant, self._ambition.heat):
            return []
        again = [e for pair in zip(rivals, seconds, strict=True) for e in self._enter(*pair)]
        return self._run(again, "trying layouts", 0.3, 0.5)

    def _final(self, entries: list[_Entry]) -> None:
        finalists = sorted(entries, key=self._cost)[:2]
        for entry in finalists:
            entry.trial.extend(self._seconds(entry.variant, self._ambition.final))
        self._run(finalists, "improving the layout", 0.5, 1)


def _is_near(entry: _Entry, attempt: int) -> bool:
    plan = entry.trial.plan
    return plan.excess() <= (0.1 * plan.score().words + 40) / sqrt(attempt)
