"""Ranks the ways to search: a candidate, with so many copies of its tables, on so many nodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import exp

from dfc.backends.ga144.mapper import estimate
from dfc.backends.ga144.mapper.candidates import Candidate
from dfc.backends.ga144.mapper.pipeline import can_be_pipelined, stagings, track_nodes
from dfc.backends.ga144.mapper.place import dedicated_tables
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.tuning import Tuning
from dfc.backends.ga144.settings import Settings


@dataclass(frozen=True, slots=True)
class Variant:
    candidate: Candidate
    copies: estimate.Copies
    most_nodes: int
    size_weight: float
    estimated_cost: float = 0
    dedicated: Sequence[int] = ()  # the tables whose servers are
    pipelined: bool = False


class Ranker:
    """Makes and orders the variants for `room` nodes."""

    def __init__(self, room: int, tuning: Tuning) -> None:
        self._room, self._tuning, self._tuned = room, tuning, tuning.ranking

    def ranked(
        self, candidates: Sequence[Candidate], preferred: int, settings: Settings
    ) -> list[Variant]:
        """The cheapest first. `preferred` is how many nodes it is better to keep to."""
        hopeful = self._hopeful(candidates)
        found = [variant for c in hopeful for variant in self._with_one_host(c, preferred)]
        if settings.instances == 1 and len(settings.io) != 1:
            found += [variant for c in hopeful for variant in self._pipelines(c)]
        # Estimates are rough, so a family's later variants yield to another's first.
        seen: Counter[object] = Counter()
        order = []
        for variant in sorted(found, key=lambda variant: variant.estimated_cost):
            kin = ((variant.candidate.recipe.family, variant.most_nodes), variant.candidate)
            handicap = 1 + self._tuned.kinship_cost * sum(seen[k] for k in kin)
            order.append((variant.estimated_cost * handicap, variant))
            seen.update(kin)
        return [variant for _, variant in sorted(order, key=lambda pair: pair[0])]

    def far_faster(self, order: Sequence[Variant], entered: Sequence[Variant]) -> list[Variant]:
        """A variant that only its size ranks low, if it could be far faster than any entered."""

        def bare(variant: Variant) -> float:
            return estimate.goal(variant.candidate.problem, variant.copies)

        others = [
            v
            for v in order
            if not self._tuning.is_cramped(v.size_weight)
            and all(v.candidate is not e.candidate for e in entered)
        ]
        limit = self._tuned.far_faster * min(map(bare, entered), default=0)
        return [variant for variant in sorted(others, key=bare)[:1] if bare(variant) < limit]

    def smallest(self, candidates: Sequence[Candidate]) -> list[Variant]:
        """The likeliest to fit first."""
        room, tuned = self._room, self._tuned

        def variant(candidate: Candidate) -> Variant:
            # More than one copy of a table can pay in words too, by sparing long routes.
            spare = max(0, room - tuned.copies_after * candidate.nodes)
            spare = min(spare, tuned.copies_share * room)
            choices = estimate.replications(candidate.problem)
            copies = [copies for copies in choices if estimate.extra_nodes(copies) <= spare][-1]
            dedicated = dedicated_tables(candidate.problem, tuned.busy_table)
            return Variant(candidate, copies, room, tuned.snug_size_weight, dedicated=dedicated)

        order = sorted(
            self._hopeful(candidates),
            key=lambda c: c.nodes + tuned.block_nodes * len(c.routine.blocks),
        )
        return [variant(candidate) for candidate in order[: tuned.smallest]]

    def _hopeful(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        most = self._tuned.hopeless_load * self._room + 1
        return [
            c
            for c in candidates
            if c.nodes <= most and estimate.fewest_nodes(c.problem) <= self._room
        ]

    def _size_weight(self, load: float) -> float:
        tuned = self._tuned
        if load >= tuned.snug_load:
            return tuned.snug_size_weight
        weight = tuned.size_weight_slope * load - tuned.size_weight_offset
        return min(max(1, weight), tuned.most_roomy_size_weight)

    def _with_one_host(self, candidate: Candidate, preferred: int) -> Iterator[Variant]:
        problem, room, tuned = candidate.problem, self._room, self._tuned
        choices = list(estimate.replications(problem))
        spare = preferred - candidate.nodes / tuned.fast_load
        most_extra = max((n for n in map(estimate.extra_nodes, choices) if n <= spare), default=0)
        for copies in choices:
            extra = estimate.extra_nodes(copies)
            nodes = candidate.nodes + extra
            load = nodes / room
            if extra and load > (tuned.hopeless_load if preferred == room else tuned.fast_load):
                return
            cost = estimate.goal(problem, copies) * (1 + tuned.distance_cost * nodes)
            cost *= 1 + len(problem.program.atoms) / tuned.hard_to_search
            variant = Variant(candidate, copies, room, self._size_weight(load), cost)
            roomy_need = candidate.nodes / tuned.fast_load + extra
            if roomy_need <= preferred < room:
                # Queues at tables cost more than the estimate thinks, so spare nodes go to copies.
                if extra == most_extra:
                    dedicated = dedicated_tables(problem) if extra else []
                    yield replace(variant, most_nodes=preferred, dedicated=dedicated)
                # Without tables to copy, more nodes may still mean more work side by side.
                if roomy_need < preferred / 2 or extra:
                    continue
            # Past half the chip, routes are long and the search spends its time on making room.
            crowding = 2 * roomy_need / room - 1 if preferred < room else load / tuned.snug_load
            overload = max(0, load - tuned.likely_load)
            risk = exp(tuned.risk * overload + tuned.sprawl_cost * (preferred < room))
            dedicated = (
                dedicated_tables(problem, tuned.busy_table) if load > tuned.fast_load else []
            )
            cost = cost * max(1.0, crowding) * risk
            yield replace(variant, estimated_cost=cost, dedicated=dedicated)

    def _pipelines(self, candidate: Candidate) -> Iterator[Variant]:
        problem, room, tuned = candidate.problem, self._room, self._tuned
        if problem.goal is not Goal.PERIOD or not can_be_pipelined(problem):
            return
        for copies in stagings(problem):
            nodes = candidate.nodes + estimate.extra_nodes(copies) + 1
            if nodes > tuned.snug_load * room:
                return
            stages = max(1.0, track_nodes(problem, copies, room, self._tuning) / tuned.stage_nodes)
            cost = estimate.latency(problem, copies) / stages
            weight = min(self._size_weight(nodes / room), tuned.most_pipeline_size_weight)
            yield Variant(candidate, copies, room, weight, cost, pipelined=True)
