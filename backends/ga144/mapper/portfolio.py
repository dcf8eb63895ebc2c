"""The portfolio search: rounds that decide which variants get how much of the budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt

from dfc.backends.ga144.mapper.candidates import Catalogue
from dfc.backends.ga144.mapper.layout import Instance
from dfc.backends.ga144.mapper.pipeline import place_pipeline
from dfc.backends.ga144.mapper.place import place
from dfc.backends.ga144.mapper.refusal import too_large
from dfc.backends.ga144.mapper.region import Region
from dfc.backends.ga144.mapper.search import Trial, run_side_by_side
from dfc.backends.ga144.mapper.tuning import Tuning
from dfc.backends.ga144.mapper.variants import Ranker, Variant
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import CompileError
from dfc.compiler.target.protocol import Progress


@dataclass(frozen=True, slots=True)
class _Entry:
    variant: Variant
    trial: Trial

    @property
    def fits(self) -> bool:
        return self.trial.plan.fits()


class Portfolio:
    def __init__(
        self,
        catalogue: Catalogue,
        region: Region,
        settings: Settings,
        progress: Progress,
        tuning: Tuning,
    ) -> None:
        self._catalogue = catalogue
        self._region = region
        self._settings = settings
        self._progress = progress
        self._tuning = tuning
        self._rounds = tuning.rounds
        self._budget = tuning.budget(settings.effort)
        self._room = region.room(settings)
        self._ranker = Ranker(self._room, tuning)
        self._preferred_nodes = self._room
        if settings.optimize == "latency" and not settings.max_nodes:
            self._preferred_nodes = min(self._room, tuning.ranking.preferred_nodes)
        self._trials = 0
        self._placed = False

    def run(self, improves: bool = True) -> Instance | None:
        """None if no plan fits. One that does comes first, and no later round can lose it."""
        constructed = self._construct()
        entries = self._first_round()
        if not any(entry.fits for entry in entries):
            entries += self._fitting_rounds(entries, hopeful=not constructed)
        entries += constructed
        if not any(entry.fits for entry in entries):
            return None
        if self._budget.final_rate and improves:
            entries += self._second_round(entries)
            self._final_round(entries)
        winner = min((entry for entry in entries if entry.fits), key=self._cost)
        return Instance(winner.variant.candidate, winner.trial.plan)

    def refusal(self) -> CompileError:
        """Why `run` found nothing."""
        smallest = min(self._catalogue.all(), key=lambda c: c.nodes, default=None)
        return too_large(self._catalogue.graph, smallest, self._room, self._settings, self._placed)

    def _cost(self, entry: _Entry) -> float:
        sprawls = entry.trial.plan.score().nodes > self._preferred_nodes < entry.variant.most_nodes
        return entry.trial.cost + self._tuning.ranking.sprawl_cost * sprawls

    def _start(self, variant: Variant) -> list[_Entry]:
        """An entry, unless there is no place for the variant's tables."""
        problem, copies, most = variant.candidate.problem, variant.copies, variant.most_nodes
        region, tuning = self._region, self._tuning
        self._trials += 1
        seed = self._settings.seed * 1000 + self._trials
        if variant.pipelined:
            start = place_pipeline(problem, region, self._settings.io, copies, most, tuning)
        else:
            start = place(problem, region, copies, most, variant.dedicated, seed, tuning)
        if start is None:
            return []
        self._placed = True
        return [_Entry(variant, Trial(problem, start, variant.size_weight, seed, tuning))]

    def _enter(self, variant: Variant, seconds: float) -> list[_Entry]:
        entries = self._start(variant)
        for entry in entries:
            entry.trial.search(seconds)
        return entries

    def _run(self, entries: list[_Entry], name: str, first: float, last: float) -> list[_Entry]:
        """The entries that have a plan afterwards: one that proves unroutable drops out."""
        run_side_by_side(
            [entry.trial for entry in entries],
            lambda done: self._progress(f"portfolio search: {name}", first + (last - first) * done),
        )
        return [entry for entry in entries if entry.trial.routed]

    def _size(self, variant: Variant) -> float:
        """In thousands of atoms."""
        atoms = variant.candidate.problem.program.atoms
        return (len(atoms) + self._tuning.ranking.fixed_atoms) / 1000

    def _seconds(self, variant: Variant, rate: float) -> float:
        rate *= self._rounds.cramped_patience if self._tuning.is_cramped(variant.size_weight) else 1
        return min(rate * max(self._size(variant), self._budget.least), self._budget.longest)

    def _construct(self) -> list[_Entry]:
        """A plan that fits by construction. That wastes room, so it needs some to spare."""
        candidates = self._catalogue.first(self._budget.generations)
        for variant in self._ranker.smallest(candidates):
            if self._rounds.construction_room * variant.candidate.nodes <= self._room:
                for entry in self._start(replace(variant, dedicated=(), size_weight=1)):
                    if entry.trial.construct(self._rounds.construction_rate * self._size(variant)):
                        return [entry]
        return []

    def _first_round(self) -> list[_Entry]:
        budget, rounds = self._budget, self._rounds
        candidates = self._catalogue.first(budget.generations)
        ranked = self._ranker.ranked(candidates, self._preferred_nodes, self._settings)
        # Where size comes first, few variants have a chance, and much depends on luck.
        if ranked and self._tuning.is_cramped(ranked[0].size_weight):
            ranked = [*ranked, *ranked[:2] * (budget.entrants // 2)]
        entries: list[_Entry] = []
        spent = 0.0
        for variant in ranked:
            seconds = self._seconds(variant, budget.first_rate)
            affordable = spent + seconds < rounds.round_seconds * budget.longest
            rival = variant.estimated_cost <= rounds.outclassed * ranked[0].estimated_cost
            if (len(entries) < 2 or (affordable and rival)) and len(entries) < budget.entrants:
                spent += seconds
                entries += self._enter(variant, seconds)
        if budget.final_rate and self._preferred_nodes < self._room:
            for variant in self._ranker.far_faster(ranked, [entry.variant for entry in entries]):
                # It takes longest, so it starts first.
                entries[:0] = self._enter(variant, self._seconds(variant, budget.first_rate))
        # A short pipeline can lose to one host, by more than the estimates know.
        if all(e.variant.pipelined for e in entries):
            for variant in [variant for variant in ranked if not variant.pipelined][:1]:
                entries += self._enter(variant, self._seconds(variant, budget.first_rate))
        entries = self._run(entries, "first round", 0.05, 0.3 if budget.final_rate else 1)
        return entries if any(e.fits for e in entries) else [self._sprawl(e) for e in entries]

    def _sprawl(self, entry: _Entry) -> _Entry:
        """Give up the preference for few nodes, which may be all that keeps a plan from fitting."""
        entry.trial.plan.limit_nodes(self._room)
        return _Entry(replace(entry.variant, most_nodes=self._room), entry.trial)

    def _fitting_rounds(self, misses: Sequence[_Entry], hopeful: bool) -> list[_Entry]:
        """Trade speed for room: the nearest miss goes on, beside the smallest candidates. Without
        another plan in hand, all the candidates are looked at and there are more rounds."""
        catalogue = self._catalogue
        candidates = catalogue.all() if hopeful else catalogue.first(self._budget.generations)
        starts = self._ranker.smallest(candidates)
        found = self._late_first_round(starts[0], misses) if starts and hopeful else []
        if any(entry.fits for entry in found):
            return found
        for attempt in range(1, 1 + (self._budget.fitting_rounds if hopeful else 1)):
            old = sorted([*misses, *found], key=lambda entry: entry.trial.plan.excess())[:1]
            old = [entry for entry in old if self._is_near(entry, attempt)]
            if attempt > 1 and not old:
                break
            for entry in old:
                entry.trial.squeeze(self._patience(entry.variant, attempt))
            new: list[_Entry] = []
            for start in (2 * starts[:2])[attempt % 2 - 1 :][: 2 - len(old)]:
                variant = self._eased(start, attempt, last=len(old + new) == 1)
                new += self._enter(variant, self._patience(variant, attempt))
            entries = self._run(old + new, "round for a fit", 0.3, 0.3)
            found += entries[len(old) :]
            if any(entry.fits for entry in entries):
                break
        return found

    def _is_near(self, entry: _Entry, attempt: int) -> bool:
        plan, rounds = entry.trial.plan, self._rounds
        near = rounds.near_share * plan.score().words + rounds.near_words
        return plan.excess() <= near / sqrt(attempt)

    def _eased(self, variant: Variant, attempt: int, last: bool) -> Variant:
        """A program with room to spare that did not fit was too cramped, not too large: it is
        routes that fill its nodes. For a middling one that is in doubt, so both ways are tried."""
        load = variant.candidate.nodes / self._room
        if load < self._rounds.small_load:
            return replace(variant, size_weight=1 / attempt)
        in_doubt = last and load < self._rounds.middling_load
        return replace(variant, size_weight=1) if in_doubt else variant

    def _late_first_round(self, variant: Variant, misses: Sequence[_Entry]) -> list[_Entry]:
        """For a candidate that had none. Several short starts fit more often than a long one."""
        budget = self._budget
        if not budget.final_rate or variant.candidate in (e.variant.candidate for e in misses):
            return []
        seconds = self._seconds(variant, budget.first_rate)
        count = min(budget.entrants, int(self._rounds.round_seconds * budget.longest / seconds))
        # A dedicated server saves code but wastes a node's words, so either way may be what fits.
        starts = [variant if n % 3 == 2 else replace(variant, dedicated=()) for n in range(count)]
        entries = [entry for start in starts for entry in self._enter(start, seconds)]
        return self._run(entries, "round for a fit", 0.3, 0.3)

    def _patience(self, variant: Variant, attempt: int) -> float:
        """Seconds of work for an attempt to make a plan fit."""
        budget, rounds = self._budget, self._rounds
        rate = max(rounds.least_fitting_rate, rounds.fitting_patience * budget.first_rate)
        seconds = attempt * (rate * self._size(variant) + rounds.fitting_extra_seconds)
        return min(seconds, max(rounds.longest_fitting_seconds, budget.longest / 2))

    def _second_round(self, entries: list[_Entry]) -> list[_Entry]:
        """Much depends on the luck of global placement, so the leader gets two more starts; or one,
        beside a close runner-up. A large program cannot afford any that would outdo its first."""
        budget, rounds = self._budget, self._rounds
        first, *others = sorted(entries, key=self._cost)
        close = others and self._cost(others[0]) < self._cost(first) + rounds.close
        rivals = (first.variant, others[0].variant if close else first.variant)
        seconds = [
            self._seconds(rival, budget.final_rate) / rounds.second_round_divisor
            for rival in rivals
        ]
        if seconds[0] < self._seconds(first.variant, budget.first_rate):
            return []
        again = [e for pair in zip(rivals, seconds, strict=True) for e in self._enter(*pair)]
        return self._run(again, "second round", 0.3, 0.5)

    def _final_round(self, entries: list[_Entry]) -> None:
        finalists = sorted(entries, key=self._cost)[:2]
        for entry in finalists:
            entry.trial.extend(self._seconds(entry.variant, self._budget.final_rate))
        self._run(finalists, "final round", 0.5, 1)
