"""Runs the native search: a sketch on estimates, then annealing on real code."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import log

from dfc.backends.ga144 import _search
from dfc.backends.ga144.mapper.place import Start
from dfc.backends.ga144.mapper.problem import Problem

# A node is worth using if it saves this share of the latency.
NODE_PRICE = 0.004

_SKETCH_STAGES = 50
_ANNEAL_STAGES = 50
_MOVES_PER_SECOND = 500_000
_WORK_PER_SECOND = 130_000_000


@dataclass(frozen=True, slots=True)
class Budget:
    """Work, in what a typical core does in a second. No clock is ever read."""

    sketch: float
    anneal: float


class Trial:
    """One search from one start, which advances in short stages."""

    def __init__(self, problem: Problem, start: Start, budget: Budget, seed: int, fill: float):
        self.problem = problem
        self.start = start
        self.fill = fill
        self.plan: _search.Annealer
        self._budget = budget
        self._seed = seed % (1 << 64)

    def stages(self) -> Iterator[None]:
        sketch = _search.Sketch(self.problem.native, self.start.native, self._seed)
        moves = int(self._budget.sketch * _MOVES_PER_SECOND / _SKETCH_STAGES)
        for cooled in _ramp(_SKETCH_STAGES):
            sketch.run(moves, cooled(30, 1), cooled(1, 8), self.fill, NODE_PRICE)
            yield
        self.plan = _search.Annealer(self.problem.native, sketch.placement(), self._seed)
        yield from self.anneal(self._budget.anneal, hottest=1.5, overflow_price=2)

    def anneal(self, seconds: float, hottest: float, overflow_price: float) -> Iterator[None]:
        work = int(seconds * _WORK_PER_SECOND / _ANNEAL_STAGES)
        for cooled in _ramp(_ANNEAL_STAGES):
            price = cooled(overflow_price, 15 * overflow_price)
            self.plan.run(work, cooled(hottest, 0.1), price, 0.2, cooled(40, 10), NODE_PRICE)
            yield
        self.plan.recall_best()

    def repair(self, seconds: float) -> Iterator[None]:
        """Search for a plan that fits at almost any cost in time, and stop at the first."""
        work = int(seconds * _WORK_PER_SECOND / _ANNEAL_STAGES)
        for cooled in _ramp(_ANNEAL_STAGES):
            if not self.plan.fits():
                self.plan.run(work, cooled(20, 10), cooled(60, 300), 6, 10, NODE_PRICE)
                self.plan.recall_best()
            yield

    @property
    def cost(self) -> float:
        """Lower is better. A few words over are no reason to give up a fast plan."""
        score = self.plan.score()
        return log(score.latency) + NODE_PRICE * score.nodes + 12 * score.overflow / score.words


def _ramp(stages: int) -> Iterator[Callable[[float, float], float]]:
    for stage in range(stages):
        share = stage / (stages - 1)
        yield lambda first, last, share=share: _search.geometric(first, last, share)  # type: ignore[misc]


def run_side_by_side(jobs: Sequence[Iterator[None]], report: Callable[[float], None]) -> None:
    """Advance all jobs a stage at a time, so that progress shows and Ctrl-C is heard. They share
    nothing, so the number of cores makes no difference to any result."""
    done = object()
    stages = 0
    with ThreadPoolExecutor() as pool:
        while jobs:
            results = list(pool.map(lambda job: next(job, done), jobs))
            jobs = [job for job, result in zip(jobs, results, strict=True) if result is not done]
            stages += 1
            report(min(1, stages / (_SKETCH_STAGES + _ANNEAL_STAGES)))
