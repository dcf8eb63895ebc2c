"""Runs the native search: a sketch on estimates, then annealing on real code.

Temperatures and prices are in nanoseconds of the program's hottest block.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from math import log
from threading import Event

from dfc.backends.ga144 import _search
from dfc.backends.ga144.mapper.problem import Problem

# A node is worth using if it saves this share of the latency.
_NODE_PRICE = 0.002
# The sketch pays more, since a compact layout has short routes in ways that it cannot see.
_SKETCH_NODE_PRICE = 0.008

_STAGES = 40  # of the sketch, and again of the annealing
_SKETCH_SHARE = 0.5
_SKETCH_WORK_PER_SECOND = 12_000_000
_WORK_PER_SECOND = 140_000_000
_FILL = 56  # words that the sketch may plan for a node, which leaves some for what it cannot see
_FITS_BY = 0.5  # of the annealing
_DEAREST_WORD = 600.0

_between = _search.geometric


class Trial:
    """One search from one start, which advances in short stages.

    `seconds` is work, in what a typical core does in that time: no clock is ever read. `thrift` is
    how much words matter beside time: 1 where room is plentiful, and about 4 where it is short.
    """

    def __init__(
        self, problem: Problem, start: _search.Placement, seconds: float, thrift: float, seed: int
    ) -> None:
        self.thrift = thrift
        self.plan: _search.Annealer
        self.stages = self._from_the_start(problem, start, seconds, seed % (1 << 64))

    def extend(self, seconds: float) -> None:
        """Warm the plan up and cool it again, more slowly. The best so far is never lost."""
        self.stages = self._cool(seconds, 2 * _STAGES)

    def squeeze(self, seconds: float) -> None:
        """Anneal on size, with little regard for time, until the plan fits."""
        self.stages = self._shrink(seconds, 2 * _STAGES)

    def _from_the_start(
        self, problem: Problem, start: _search.Placement, seconds: float, seed: int
    ) -> Iterator[None]:
        thrift = self.thrift
        prices = (1.1 * thrift, min(1, 1 / thrift))  # of a word, and of a nanosecond
        sketch = _search.Sketch(problem.native, start, seed)
        work = int(seconds * _SKETCH_SHARE * _SKETCH_WORK_PER_SECOND / _STAGES)
        for done in _shares(_STAGES):
            temperature, overflow_price = (
                _between(20 + 20 * thrift, 0.7 * thrift, done),
                _between(3, 12, done) * max(1, 0.8 * thrift),
            )
            sketch.run(work, temperature, overflow_price, *prices, _FILL, _SKETCH_NODE_PRICE)
            yield
        self.plan = _search.Annealer(problem.native, sketch.placement(), seed)
        yield from self._cool(seconds * (1 - _SKETCH_SHARE), _STAGES)

    def _cool(self, seconds: float, stages: int) -> Iterator[None]:
        work = int(seconds * _WORK_PER_SECOND / stages)
        first_excess, price = max(self.plan.excess(), 20), 2.0
        for done in _shares(stages):
            # Overflow is cheap while it shrinks on schedule, which lets atoms pass each other.
            allowance = max(0, 1 - done / _FITS_BY)
            behind = self.plan.excess() > first_excess * allowance * allowance * allowance
            price = min(1.5 * price, _DEAREST_WORD) if behind else max(2 + 8 * done, 0.85 * price)
            self._anneal(work, _between(1, 0.1, done), price, _between(80, 15, done))
            yield
        self.plan.recall_best()
        # A near miss is worth more time than a new start would take.
        if self.plan.excess() < 30 + 0.01 * self.plan.score().words:
            yield from self._shrink(seconds / 2, stages // 2)

    def _shrink(self, seconds: float, stages: int) -> Iterator[None]:
        work = int(seconds * _WORK_PER_SECOND / stages)
        for done in _shares(stages):
            if self.plan.fits():
                return
            word = _DEAREST_WORD / 4
            self.plan.run(
                work, word * _between(0.7, 0.15, done), _DEAREST_WORD, word, 15, _NODE_PRICE
            )
            self.plan.recall_best()
            yield

    def _anneal(self, work: int, temperature: float, overflow_price: float, blur: float) -> None:
        # Where room is short, every word counts, and it takes heat to get past a full node.
        temperature = max(temperature, overflow_price / 60) if self.plan.excess() else temperature
        word_price = 0.2 * self.thrift + overflow_price / 50
        self.plan.run(work, temperature, overflow_price, word_price, blur, _NODE_PRICE)

    @property
    def cost(self) -> float:
        """Lower is better. A few words over are no reason to give up a fast plan."""
        score = self.plan.score()
        return (
            log(score.latency) + _NODE_PRICE * score.nodes + 30 * self.plan.excess() / score.words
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

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            jobs = [pool.submit(advance, index) for index in range(len(trials))]
            while wait(jobs, timeout=0.1).not_done:
                report(sum(min(1, count / (2 * _STAGES)) for count in stages) / len(trials))
            for job in jobs:
                job.result()
        finally:
            stop.set()  # so that Ctrl-C waits for one stage at most
