"""Runs the native search: a sketch on estimates, then annealing on real code.

Temperatures and prices are in nanoseconds of the program's hottest block.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import log

from dfc.backends.ga144 import _search
from dfc.backends.ga144.mapper.problem import Problem

# A node is worth using if it saves this share of the latency.
NODE_PRICE = 0.004

_STAGES = 40  # of the sketch, and again of the annealing
_SKETCH_SHARE = 0.35
_MOVES_PER_SECOND = 600_000
_WORK_PER_SECOND = 140_000_000
_FITS_BY = 0.5  # of the annealing
_DEAREST_WORD = 600.0


class Trial:
    """One search from one start, which advances in short stages.

    `seconds` is work, in what a typical core does in that time: no clock is ever read. `fill` is
    how many words the sketch may plan for each node.
    """

    def __init__(
        self, problem: Problem, start: _search.Placement, seconds: float, fill: float, seed: int
    ) -> None:
        self.problem = problem
        self.start = start
        self.fill = fill
        self.plan: _search.Annealer
        self._seconds = seconds
        self._seed = seed % (1 << 64)

    def stages(self) -> Iterator[None]:
        between = _search.geometric
        sketch = _search.Sketch(self.problem.native, self.start, self._seed)
        moves = int(self._seconds * _SKETCH_SHARE * _MOVES_PER_SECOND / _STAGES)
        for done in _shares():
            temperature, overflow_price = between(40, 0.7, done), between(3, 12, done)
            sketch.run(moves, temperature, overflow_price, 1.2, self.fill, 2 * NODE_PRICE)
            yield
        self.plan = _search.Annealer(self.problem.native, sketch.placement(), self._seed)
        work = int(self._seconds * (1 - _SKETCH_SHARE) * _WORK_PER_SECOND / _STAGES)
        first_excess, price = max(self.plan.excess(), 20), 2.0
        for done in _shares():
            # Overflow is cheap while it shrinks on schedule, which lets atoms pass each other.
            behind = self.plan.excess() > first_excess * max(0, 1 - done / _FITS_BY) ** 3
            price = min(1.5 * price, _DEAREST_WORD) if behind else max(2 + 8 * done, 0.85 * price)
            self._anneal(work, between(1, 0.1, done), price, between(80, 15, done))
            yield
        self.plan.recall_best()
        # A near miss is worth more time than a new start would take.
        for _ in range(_STAGES):
            score = self.plan.score()
            if self.plan.fits() or self.plan.excess() > 30 + 0.01 * score.words:
                return
            self._anneal(work, 1, _DEAREST_WORD, 15)
            self.plan.recall_best()
            yield

    def _anneal(self, work: int, temperature: float, overflow_price: float, blur: float) -> None:
        # Where room is short, every word counts, and it takes heat to get past a full node.
        temperature = max(temperature, overflow_price / 60) if self.plan.excess() else temperature
        word_price = 0.2 + overflow_price / 50
        self.plan.run(work, temperature, overflow_price, word_price, blur, NODE_PRICE)

    @property
    def cost(self) -> float:
        """Lower is better. A few words over are no reason to give up a fast plan."""
        score = self.plan.score()
        return log(score.latency) + NODE_PRICE * score.nodes + 30 * self.plan.excess() / score.words


def _shares() -> Iterator[float]:
    return (stage / (_STAGES - 1) for stage in range(_STAGES))


def run_side_by_side(trials: Sequence[Trial], report: Callable[[float], None]) -> None:
    """Advance all trials a stage at a time, so that progress shows and Ctrl-C is heard. They share
    nothing, so the number of cores makes no difference to any result."""
    jobs = [trial.stages() for trial in trials]
    finished = object()
    stages = 0
    with ThreadPoolExecutor() as pool:
        while jobs:
            results = list(pool.map(lambda job: next(job, finished), jobs))
            jobs = [job for job, end in zip(jobs, results, strict=True) if end is not finished]
            stages += 1
            report(min(1, stages / (2 * _STAGES)))
