"""Runs the native search: a sketch on rough estimates, annealing on drafts of each node's code,
then annealing on the real code.

Temperatures and prices are in nanoseconds of the program's hottest block.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain
from math import log
from statistics import fmean
from threading import Event

from dfc.backends.ga144 import _search
from dfc.backends.ga144.mapper.place import Start
from dfc.backends.ga144.mapper.problem import Problem
from dfc.compiler.cores import cores

# A node is worth using if it saves this share of the goal.
_NODE_PRICE = 0.001
# The sketch pays more, since a compact layout has short routes in ways that it cannot see.
_SKETCH_NODE_PRICE = 0.008

_STAGES = 40  # of each kind of annealing
_SKETCH_WORK_PER_SECOND = 12_000_000
_WORK_PER_SECOND = 450_000_000
_FILL = 56  # words that the sketch may plan for a node, which leaves some for what it cannot see
_FILL_IF_CRAMPED = 60  # where folding will have to do the rest
_FITS_BY = 0.5  # of the annealing on real code
_DEAREST_WORD = 600.0
_DRAFT_OVERFLOW = 0.05  # of the words, as drafting starts
# Heat frees a plan from its sketch, but a large one has no time to settle again.
_HEAT = (3.0, 9.0)
_HEAT_PER_EFFORT = 150.0  # for each second and atom
_WORD = 100.0  # its price, where size comes first
_ROUND = 0.06  # seconds between changes of the grudges, per thousand atoms
_GRUDGE = (1.0, 0.04)  # its growth and its fading in a round

CRAMPED = 3.0
"""The thrift from which a search looks for a fit first, and for speed only after."""

_between = _search.geometric


class Trial:
    """One search from one start, which advances in short stages.

    `seconds` is work, in what a typical core does in that time: no clock is ever read. `thrift` is
    how much words matter beside time: 1 where room is plentiful, and about 4 where it is short.
    """

    def __init__(self, problem: Problem, start: Start, thrift: float, seed: int) -> None:
        self.thrift = thrift
        self.plan: _search.Annealer
        self.stages: Iterator[None] = iter(())
        self.stage_count = 1
        self._problem, self._start, self._seed = problem, start, seed % (1 << 64)
        self._price = 2.0  # of a word past the 64th

    def construct(self, seconds: float) -> bool:
        """Build a plan that fits, near a short and loose sketch, if there is room to."""
        for _ in self._sketch(seconds, 0.7 * _FILL):
            pass
        plan = _search.construct(self._problem.native, self._sketched.placement(), self._seed)
        if plan:
            self.plan = plan
        return plan is not None

    def search(self, seconds: float) -> None:
        self.stages, self.stage_count = self._from_the_start(seconds), 3 * _STAGES

    def extend(self, seconds: float) -> None:
        """Warm the plan up and cool it again, more slowly. The best so far is never lost."""
        self.stages, self.stage_count = self._improve(seconds, 2 * _STAGES, 0.6), 4 * _STAGES

    def squeeze(self, seconds: float) -> None:
        """Anneal on size, with little regard for time, until the plan fits."""
        self.stages = chain(
            self._shrink(seconds / 4, _STAGES), self._negotiate(0.75 * seconds, _STAGES)
        )
        self.stage_count = 2 * _STAGES

    def _sketch(self, seconds: float, fill: float) -> Iterator[None]:
        thrift, start = self.thrift, self._start
        self._sketched = sketch = _search.Sketch(
            self._problem.native, start.placement, start.stretches, self._seed
        )
        node_price = 0 if start.stretches else _SKETCH_NODE_PRICE
        work = int(seconds * _SKETCH_WORK_PER_SECOND / _STAGES)
        for done in _shares(_STAGES):
            if thrift < CRAMPED:
                temperature = _between(20 + 20 * thrift, 0.7 * thrift, done)
                overflow_price = _between(3, 12, done) * max(1, 0.8 * thrift)
                prices = (overflow_price, 1.1 * thrift, min(1, 1 / thrift))  # then word and time
            else:
                temperature, prices = _between(30, 2, done), (_between(1, 2, done), 4, 0.05)
            # Tables that wander while all is hot end up in the way, which takes room to get round.
            moves_tables = thrift < CRAMPED or done > 0.45
            sketch.run(work, temperature, *prices, fill, node_price, moves_tables)
            yield

    def _from_the_start(self, seconds: float) -> Iterator[None]:
        cramped = self.thrift >= CRAMPED
        yield from self._sketch(seconds / 4, _FILL_IF_CRAMPED if cramped else _FILL)
        try:
            placement = self._sketched.placement()
            self.plan = _search.Annealer(self._problem.native, placement, self._seed)
        except RuntimeError:
            # Routes may not cross aloof servers, and a crowd of them can wall a node in.
            if self._start.sociable is None:
                raise
            self._start = Start(self._start.sociable)
            yield from self._from_the_start(seconds)
            return
        if cramped:
            yield from self._draft_for_size(seconds / 4)
        yield from self._improve(seconds * (0.5 if cramped else 0.75), _STAGES, 1)

    def _improve(self, seconds: float, stages: int, warmth: float) -> Iterator[None]:
        plan = self.plan
        if self.thrift < CRAMPED:
            yield from self._draft(0.6 * seconds, stages, warmth)
            yield from self._polish(0.4 * seconds, stages, 1)
            # A near miss is worth more time than a new start would take.
            if plan.excess() < 30 + 0.01 * plan.score().words:
                yield from self._shrink(seconds / 2, stages // 2)
            return
        left = stages
        for _ in self._shrink(seconds, stages):
            left -= 1
            yield
        if 0 < plan.excess() < 10 + 0.05 * plan.score().words:
            left = stages
            for _ in self._negotiate(1.5 * seconds, stages):
                left -= 1
                yield
        if plan.fits():
            self._price = 0.4 * _WORD
            yield from self._polish(seconds * max(left / stages, 0.2), stages, 4)

    def _draft(self, seconds: float, stages: int, warmth: float) -> Iterator[None]:
        heat = _HEAT_PER_EFFORT * seconds / len(self._problem.program.atoms)
        heat = warmth * min(max(_HEAT[0], heat), _HEAT[1])
        for done in _shares(stages):
            share = 0.005 + _DRAFT_OVERFLOW * (1 - done) ** 2
            self._adjust_price(self.plan.score().words * share, 2)
            self._anneal(seconds / stages, _between(heat, 0.5, done), _between(80, 20, done), True)
            yield

    def _polish(self, seconds: float, stages: int, heat: float) -> Iterator[None]:
        first_excess = max(self.plan.excess(), 20 if self.thrift < CRAMPED else 6)
        for done in _shares(stages):
            self._adjust_price(first_excess * max(0, 1 - done / _FITS_BY) ** 3, 2 + 8 * done)
            temperature = _between(heat, heat / 10, done)
            self._anneal(seconds / stages, temperature, _between(20, 10, done), False)
            yield
        self.plan.recall_best()

    def _adjust_price(self, allowance: float, least: float) -> None:
        """Overflow is cheap while it shrinks on schedule, which lets atoms pass each other."""
        behind = self.plan.excess() > allowance
        self._price = max(least, min(self._price * (1.4 if behind else 0.8), _DEAREST_WORD))

    def _anneal(self, seconds: float, temperature: float, blur: float, drafts: bool) -> None:
        # Where room is short, every word counts, and it takes heat to get past a full node.
        price = self._price
        temperature = max(temperature, price / 60) if self.plan.excess() else temperature
        word_price = self.thrift**2 * (0.05 + price / 250)
        work = int(seconds * _WORK_PER_SECOND)
        self.plan.run(work, temperature, price, word_price, blur, _NODE_PRICE, drafts)

    def _draft_for_size(self, seconds: float) -> Iterator[None]:
        for done in _shares(_STAGES):
            self._resize(seconds / _STAGES, _between(2, 0.4, done), _between(0.6, 1.2, done), True)
            yield

    def _shrink(self, seconds: float, stages: int) -> Iterator[None]:
        for done in _shares(stages):
            if self.plan.fits():
                return
            self._resize(
                seconds / stages, _between(0.55, 0.15, done), _between(1.3, 8, done), False
            )
            self.plan.recall_best()
            yield

    def _negotiate(self, seconds: float, stages: int) -> Iterator[None]:
        """Shrinking sticks where a node's neighbours are full too. Here overflow grows dearer for
        as long as it stays in one node, which drives it on until it finds room."""
        plan, work = self.plan, int(_WORK_PER_SECOND * seconds / stages)
        rounds = max(1, round(1000 * seconds / stages / _ROUND / len(self._problem.program.atoms)))
        for done in _shares(stages):
            if plan.fits():
                break
            for _ in range(rounds):
                plan.run(work // rounds, 0.2 * _WORD, 0.6 * _WORD, 0.2 * _WORD, 15, 0, False)
                plan.recall_best()
                # Overflow that is on the move settles at the end, so that misses can be compared.
                if done < 0.9:
                    plan.bear_grudges(*_GRUDGE)
            yield
        plan.bear_grudges(0, 1)

    def _resize(self, seconds: float, heat: float, overflow: float, drafts: bool) -> None:
        """The heat and the price of overflow are in words."""
        work = int(seconds * _WORK_PER_SECOND)
        self.plan.run(work, heat * _WORD, overflow * _WORD, _WORD, 15, 0, drafts)

    @property
    def cost(self) -> float:
        """Lower is better. A few words over are no reason to give up a fast plan."""
        plan, score = self.plan, self.plan.score()
        return log(plan.goal()) + _NODE_PRICE * score.nodes + 30 * plan.excess() / score.words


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
