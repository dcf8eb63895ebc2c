"""Runs one native search: global placement on rough estimates, then detailed placement, first on
estimates of each node's code and then on the exact code. `tuning.py` has the numbers and units."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain
from math import log
from statistics import fmean
from threading import Event

from dfc.backends.ga144 import _search
from dfc.backends.ga144.mapper.place import Start
from dfc.backends.ga144.mapper.problem import Problem
from dfc.backends.ga144.mapper.tuning import TUNING, Tuning
from dfc.compiler.cores import cores

_between = _search.geometric


class Trial:
    """One search from one start, which advances in short stages.

    `size_weight` is how much words matter beside time: 1 where room is plentiful, and about 4 where
    it is short. There is a `plan` once `routed` is true. A trial whose placement is unroutable ends
    without one.
    """

    def __init__(
        self, problem: Problem, start: Start, size_weight: float, seed: int, tuning: Tuning = TUNING
    ) -> None:
        self.plan: _search.Annealer
        self.routed = False
        self.stages: Iterator[None] = iter(())
        self.stage_count = 1
        self._problem, self._start, self._seed = problem, start, seed % (1 << 64)
        self._size_weight, self._cramped = size_weight, tuning.is_cramped(size_weight)
        self._tuning, self._native_tuning = tuning, _search.Tuning(tuning)
        self._stages = tuning.work.stages
        self._price = tuning.detailed_placement.least_price  # of a word past the 64th

    def construct(self, seconds: float) -> bool:
        """Build a plan that fits, near a short and loose global placement, if there is room to."""
        tuned, placer = self._tuning.global_placement, self._placer()
        for _ in self._place_globally(placer, seconds, tuned.construction_fill * tuned.fill):
            pass
        return self._adopt(_search.construct, placer)

    def search(self, seconds: float) -> None:
        self.stages, self.stage_count = self._from_the_start(seconds), 3 * self._stages

    def extend(self, seconds: float) -> None:
        """Warm the plan up and cool it again, more slowly. The best so far is never lost."""
        warmth = self._tuning.detailed_placement.extension_warmth
        self.stages = self._improve(seconds, 2 * self._stages, warmth)
        self.stage_count = 4 * self._stages

    def squeeze(self, seconds: float) -> None:
        """Anneal on size, with little regard for time, until the plan fits."""
        share = self._tuning.fitting.exact_share
        self.stages = chain(
            self._size_on_exact_code(share * seconds, self._stages),
            self._negotiate((1 - share) * seconds, self._stages),
        )
        self.stage_count = 2 * self._stages

    @property
    def cost(self) -> float:
        """Lower is better. A few words over are no reason to give up a fast plan."""
        plan, score = self.plan, self.plan.score()
        nodes = self._tuning.detailed_placement.node_price * score.nodes
        excess = self._tuning.rounds.excess_cost * plan.excess() / score.words
        return log(plan.goal()) + nodes + excess

    def _from_the_start(self, seconds: float) -> Iterator[None]:
        tuned, placer = self._tuning.global_placement, self._placer()
        fill = tuned.cramped_fill if self._cramped else tuned.fill
        yield from self._place_globally(placer, tuned.share * seconds, fill)
        if not self._adopt(_search.route, placer):
            return
        left = 1 - tuned.share
        if self._cramped:
            share = self._tuning.fitting.estimated_share
            yield from self._size_on_estimates(share * seconds)
            left -= share
        yield from self._improve(left * seconds, self._stages, 1)

    def _placer(self) -> _search.GlobalPlacer:
        start = self._start
        return _search.GlobalPlacer(
            self._problem.native, self._native_tuning, start.placement, start.stretches, self._seed
        )

    def _adopt(
        self, make: Callable[..., _search.Annealer | None], placer: _search.GlobalPlacer
    ) -> bool:
        if plan := make(self._problem.native, self._native_tuning, placer.placement(), self._seed):
            self.plan, self.routed = plan, True
        return plan is not None

    def _place_globally(
        self, placer: _search.GlobalPlacer, seconds: float, fill: float
    ) -> Iterator[None]:
        tuned, weight = self._tuning.global_placement, self._size_weight
        node_price = 0 if self._start.stretches else tuned.node_price
        work = int(seconds * self._tuning.work.global_per_second / self._stages)
        for done in _shares(self._stages):
            if self._cramped:
                temperature = _between(*tuned.cramped_temperature, done)
                overflow_price = _between(*tuned.cramped_overflow_price, done)
                word_price, time_price = tuned.cramped_word_price, tuned.cramped_time_price
            else:
                hottest = tuned.first_temperature + tuned.first_temperature * weight
                temperature = _between(hottest, tuned.last_temperature * weight, done)
                overflow_price = _between(*tuned.overflow_price, done)
                overflow_price *= max(1, tuned.overflow_weight * weight)
                word_price, time_price = tuned.word_price * weight, min(1, 1 / weight)
            moves_tables = not self._cramped or done > tuned.cramped_tables_move_after
            prices = (overflow_price, word_price, time_price)
            placer.run(work, temperature, *prices, fill, node_price, moves_tables)
            yield

    def _improve(self, seconds: float, stages: int, warmth: float) -> Iterator[None]:
        if self._cramped:
            return self._size_first(seconds, stages)
        return self._speed_first(seconds, stages, warmth)

    def _speed_first(self, seconds: float, stages: int, warmth: float) -> Iterator[None]:
        tuned = self._tuning.detailed_placement
        share = tuned.estimated_share
        yield from self._speed_on_estimates(share * seconds, stages, warmth)
        yield from self._speed_on_exact_code(
            (1 - share) * seconds, stages, tuned.exact_heat, tuned.allowed_words
        )
        if self.plan.excess() < tuned.near_words + tuned.near_share * self.plan.score().words:
            yield from self._size_on_exact_code(seconds / 2, stages // 2)

    def _size_first(self, seconds: float, stages: int) -> Iterator[None]:
        plan, tuned, left = self.plan, self._tuning.fitting, stages
        for _ in self._size_on_exact_code(seconds, stages):
            left -= 1
            yield
        if 0 < plan.excess() < tuned.near_words + tuned.near_share * plan.score().words:
            left = stages
            for _ in self._negotiate(tuned.negotiation_patience * seconds, stages):
                left -= 1
                yield
        if plan.fits():
            self._price = tuned.speed_overflow_price * tuned.word
            seconds *= max(left / stages, tuned.speed_share)
            yield from self._speed_on_exact_code(
                seconds, stages, tuned.speed_heat, tuned.speed_allowed_words
            )

    def _speed_on_estimates(self, seconds: float, stages: int, warmth: float) -> Iterator[None]:
        tuned = self._tuning.detailed_placement
        heat = tuned.heat_per_effort * seconds / len(self._problem.program.atoms)
        heat = warmth * min(max(tuned.least_heat, heat), tuned.most_heat)
        for done in _shares(stages):
            share = tuned.last_overflow + tuned.first_overflow * (1 - done) ** 2
            self._adjust_price(self.plan.score().words * share, tuned.least_price)
            temperature = _between(heat, tuned.last_heat, done)
            blur = _between(*tuned.estimated_blur, done)
            self._anneal_for_speed(seconds / stages, temperature, blur, estimated=True)
            yield

    def _speed_on_exact_code(
        self, seconds: float, stages: int, heat: float, allowed_words: int
    ) -> Iterator[None]:
        tuned = self._tuning.detailed_placement
        first_excess = max(self.plan.excess(), allowed_words)
        for done in _shares(stages):
            self._adjust_price(
                first_excess * max(0, 1 - done / tuned.fits_by) ** 3,
                tuned.least_price + tuned.least_price_growth * done,
            )
            temperature = _between(heat, heat / tuned.exact_cooling, done)
            blur = _between(*tuned.exact_blur, done)
            self._anneal_for_speed(seconds / stages, temperature, blur, estimated=False)
            yield
        self.plan.recall_best()

    def _adjust_price(self, allowance: float, least: float) -> None:
        """Overflow is cheap while it shrinks on schedule, which lets atoms pass each other."""
        tuned = self._tuning.detailed_placement
        factor = tuned.price_rise if self.plan.excess() > allowance else tuned.price_fall
        self._price = max(least, min(self._price * factor, tuned.most_price))

    def _anneal_for_speed(
        self, seconds: float, temperature: float, blur: float, estimated: bool
    ) -> None:
        tuned, price = self._tuning.detailed_placement, self._price
        if self.plan.excess():
            temperature = max(temperature, price / tuned.price_per_heat)
        word_price = self._size_weight**2 * (tuned.word_price + price / tuned.price_per_word_price)
        work = int(seconds * self._tuning.work.detailed_per_second)
        self.plan.run(work, temperature, price, word_price, blur, tuned.node_price, estimated)

    def _size_on_estimates(self, seconds: float) -> Iterator[None]:
        tuned = self._tuning.fitting
        work = int(seconds / self._stages * self._tuning.work.detailed_per_second)
        for done in _shares(self._stages):
            heat = _between(*tuned.estimated_heat, done)
            price = _between(*tuned.estimated_overflow_price, done)
            self._anneal_for_size(work, heat, price, 1, estimated=True)
            yield

    def _size_on_exact_code(self, seconds: float, stages: int) -> Iterator[None]:
        tuned = self._tuning.fitting
        work = int(seconds / stages * self._tuning.work.detailed_per_second)
        for done in _shares(stages):
            if self.plan.fits():
                return
            heat = _between(*tuned.exact_heat, done)
            price = _between(*tuned.exact_overflow_price, done)
            self._anneal_for_size(work, heat, price, 1, estimated=False)
            self.plan.recall_best()
            yield

    def _negotiate(self, seconds: float, stages: int) -> Iterator[None]:
        """Annealing on size sticks where a node's neighbours are full too. Here a history cost
        makes overflow dearer while it stays in one node, which drives it on until it finds room."""
        plan, tuned = self.plan, self._tuning.fitting
        work = int(self._tuning.work.detailed_per_second * seconds / stages)
        atoms = len(self._problem.program.atoms)
        updates = max(1, round(1000 * seconds / stages / tuned.history_rate / atoms))
        prices = (tuned.negotiation_overflow_price, tuned.negotiation_word_price)
        for done in _shares(stages):
            if plan.fits():
                break
            for _ in range(updates):
                self._anneal_for_size(
                    work // updates, tuned.negotiation_heat, *prices, estimated=False
                )
                plan.recall_best()
                if done < tuned.history_until:
                    plan.update_history(tuned.history_growth, tuned.history_fading)
            yield
        plan.update_history(0, 1)

    def _anneal_for_size(
        self, work: int, heat: float, overflow_price: float, word_price: float, estimated: bool
    ) -> None:
        """The heat and the prices are in words."""
        word, blur = self._tuning.fitting.word, self._tuning.fitting.blur
        self.plan.run(
            work, heat * word, overflow_price * word, word_price * word, blur, 0, estimated
        )


def _shares(stages: int) -> Iterator[float]:
    return (stage / (stages - 1) for stage in range(stages))


def run_side_by_side(trials: Sequence[Trial], report: Callable[[float], None]) -> None:
    """Trials share nothing, so the number of cores makes no difference to any result."""
    stop = Event()
    stages = [0] * len(trials)

    def advance(index: int) -> None:
        for _ in trials[index].stages:
            stages[index] += 1
            if stop.is_set():
                return

    with ThreadPoolExecutor(cores()) as pool:
        try:
            jobs = [pool.submit(advance, index) for index in range(len(trials))]
            while wait(jobs, timeout=0.1).not_done:
                report(
                    fmean(min(1, n / t.stage_count) for n, t in zip(stages, trials, strict=True))
                )
            for job in jobs:
                job.result()
        finally:
            stop.set()  # so that Ctrl-C waits for one stage at most
