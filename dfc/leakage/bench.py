"""Makes traces. Each depends only on the campaign, the name of its set and its number, so the
outcome is the same however the work is shared out."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from random import Random
from time import process_time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.errors import SimulationError, UsageError
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import Model, Trace, Tracer
from dfc.leakage.inputs import InputDrawer, Inputs, Values
from dfc.leakage.power import Power, Sampler, Samples
from dfc.leakage.window import Terms, Window
from dfc.request import request_of
from dfc.running.executable import Executable
from dfc.storage.origin import Origin

_TOGETHER = 16  # runs that a back end is given at once


@dataclass(frozen=True)
class Campaign:
    """All that decides the traces. It needs no file, so it can travel."""

    target: str
    images: tuple[str, ...]  # their files' text; each trace runs one, chosen at random
    origin: Origin
    inputs: Inputs
    vary: tuple[str, ...]
    fresh: tuple[str, ...]  # the program's own masks, which are random among fixed inputs too
    power: Power
    seed: int
    randomise: bool  # whether the simulator's own seed changes from trace to trace
    masks: bool  # or else all are zero
    window: Window | None = None

    @cached_property
    def packed(self) -> bytes:
        return pickle.dumps(Campaign(*(getattr(self, name) for name in self.__dataclass_fields__)))

    @property
    def bench(self) -> "Bench":
        return bench_of(self.packed)


class Order(NamedTuple):
    inputs: Values
    image: int
    session: Session
    seed: int
    rng: Random


class Run(NamedTuple):
    samples: Samples
    inputs: Values
    result: int


class Bench:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign
        self._drawer = InputDrawer(campaign.inputs)
        request = request_of(campaign.target, {})
        image = request.backend.read(campaign.images[0], "the image")
        self._for_image = Executable(request, image, campaign.origin).image_session
        sample = self._for_image(self._drawer.session([campaign.inputs.held]), None)
        self._tracers = _tracers(
            campaign.target, campaign.images, campaign.power.model, pickle.dumps(sample)
        )
        started = process_time()
        typical = [tracer.run(sample, campaign.seed) for tracer in self._tracers]
        self.seconds = (process_time() - started) / len(typical)  # a trace's, to plan the work
        times = [np.array(trace.times_ps, np.int64) - trace.block_ps for trace in typical]
        span_ps = (
            min(each.min(initial=0) for each in times),
            max(each.max(initial=0) for each in times),
        )
        self._samplers = [
            Sampler(campaign.power, tracer.steps, own, span_ps)
            for tracer, own in zip(self._tracers, times, strict=True)
        ]
        self.steps, self.step_times_ps = self._tracers[0].steps, times[0]
        self.sampler = self._samplers[0]
        self.times_ns = self.sampler.times_ns
        signature = campaign.inputs.signature
        self._plain = [port for port in signature.inputs if not port.once]
        self.terms = Terms([*self._plain, signature.result], campaign.power.model == "distance")

    def plain_terms(self, inputs: Values, result: int) -> NDArray[np.uint8]:
        return self.terms.of([*(inputs[port.name] for port in self._plain), result])

    def runs(self, name: str, numbers: range, *, alternate: bool = False) -> Iterator[Run]:
        """With `alternate`, even numbers hold the varied inputs fixed."""
        size = _TOGETHER * len(self._tracers)
        for first in range(0, len(numbers), size):
            orders = [self._order(name, number, alternate) for number in numbers[first:][:size]]
            made = [
                iter(_traces(tracer, [(o.session, o.seed) for o in orders if o.image == image]))
                for image, tracer in enumerate(self._tracers)
            ]
            for order in orders:
                yield self._sampled(order, next(made[order.image]))

    def _order(self, name: str, number: int, alternate: bool) -> Order:
        campaign = self.campaign
        rng = Random(f"{campaign.seed} {name} {number}")
        varied = () if alternate and number % 2 == 0 else campaign.vary
        values = self._drawer.draw((*varied, *campaign.fresh), rng)
        image = rng.randrange(len(self._tracers))
        seed = rng.getrandbits(64)
        session = self._for_image(self._drawer.session([values]), rng if campaign.masks else None)
        return Order(values, image, session, seed if campaign.randomise else campaign.seed, rng)

    def _sampled(self, order: Order, trace: Trace) -> Run:
        campaign = self.campaign
        if not len(trace.levels) == len(trace.times_ps) == len(self._tracers[order.image].steps):
            raise SimulationError(f"a trace from {campaign.target} does not have all its steps")
        levels = np.frombuffer(trace.levels, np.uint8)
        if campaign.window:
            levels = campaign.window.apply(levels, self.plain_terms(order.inputs, trace.result))
        samples = self._samplers[order.image](levels, trace, order.rng)
        return Run(samples, order.inputs, trace.result)


def _traces(tracer: Tracer, runs: Sequence[tuple[Session, int]]) -> Sequence[Trace]:
    return tracer.run_many(runs) if tracer.run_many else [tracer.run(*run) for run in runs]


@lru_cache(maxsize=2)
def _tracers(target: str, images: tuple[str, ...], model: Model, sample: bytes) -> list[Tracer]:
    """The benches of one assessment share these, which take long to make."""
    backend = request_of(target, {}).backend
    try:
        return [
            backend.tracer(backend.read(text, "the image"), model, pickle.loads(sample))
            for text in images
        ]
    except UsageError as error:
        hint = "; or ".join(filter(None, [error.hint, "check the timing alone with --no-tvla"]))
        raise UsageError(error.message, hint=hint) from None


@lru_cache(maxsize=2)
def bench_of(packed: bytes) -> Bench:
    return Bench(pickle.loads(packed))
