"""Makes traces. Each depends only on the campaign, the name of its set and its number, so the
outcome is the same however the work is shared out."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from random import Random
from time import process_time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.compiled import Compiled
from dfc.compiler.errors import SimulationError, UsageError
from dfc.leakage.inputs import Drawer, Inputs, Values
from dfc.leakage.power import Power, Sampler, Samples
from dfc.leakage.window import Terms, Window
from dfc.origin import Origin
from dfc.request import request_of


@dataclass(frozen=True)
class Campaign:
    """All that decides the traces. It needs no file, so it can travel."""

    target: str
    images: tuple[str, ...]  # their files' text; each trace runs one, chosen at random
    origin: Origin
    inputs: Inputs
    vary: tuple[str, ...]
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


class Run(NamedTuple):
    samples: Samples
    inputs: Values
    result: int


class Bench:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign
        self._drawer = Drawer(campaign.inputs)
        request = request_of(campaign.target, {})
        backend = request.backend
        images = [backend.read(text, "the image") for text in campaign.images]
        compiled = Compiled(request, images[0], campaign.origin)
        self._for_image = compiled.image_session
        sample = self._for_image(self._drawer.session([campaign.inputs.held]), None)
        try:
            self._tracers = [backend.tracer(each, campaign.power.model, sample) for each in images]
        except UsageError as error:
            hint = "; or ".join(filter(None, [error.hint, "check the timing alone with --no-tvla"]))
            raise UsageError(error.message, hint=hint) from None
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
        """With `alternate`, even numbers hold every input fixed."""
        campaign = self.campaign
        for number in numbers:
            rng = Random(f"{campaign.seed} {name} {number}")
            values = self._drawer.draw(() if alternate and number % 2 == 0 else campaign.vary, rng)
            which = rng.randrange(len(self._tracers))
            tracer = self._tracers[which]
            seed = rng.getrandbits(64) if campaign.randomise else campaign.seed
            session = self._for_image(
                self._drawer.session([values]), rng if campaign.masks else None
            )
            trace = tracer.run(session, seed)
            if not len(trace.levels) == len(trace.times_ps) == len(tracer.steps):
                raise SimulationError(f"a trace from {campaign.target} does not have all its steps")
            levels = np.frombuffer(trace.levels, np.uint8)
            if campaign.window:
                levels = campaign.window.apply(levels, self.plain_terms(values, trace.result))
            yield Run(self._samplers[which](levels, trace, rng), values, trace.result)


@lru_cache(maxsize=2)
def bench_of(packed: bytes) -> Bench:
    return Bench(pickle.loads(packed))
