"""From the bits that each step moves to the samples that an instrument would record."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from random import Random
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.errors import UsageError
from dfc.compiler.target.protocol import MAX_STEPS, Model, Site, Trace

Levels = NDArray[np.uint8]
Samples = NDArray[np.uint8] | NDArray[np.float32]
Times = NDArray[np.int64]

# Arbitration may make a run longer than the one that the length of a trace is taken from.
_SPARE = 0.02
_JITTER_SIGMAS = 4
_LARGEST = 1e12


@dataclass(frozen=True, slots=True)
class Power:
    model: Model = "weight"
    rate: float = 0  # samples a microsecond; 0 for one sample for each step
    noise: float = 0  # a standard deviation, in bits
    jitter: float = 0  # that of the trigger, in nanoseconds
    nodes: tuple[str, ...] = ()  # none for the whole machine
    start: float | None = None  # nanoseconds from the start of the block
    until: float | None = None
    average: bool = False

    def __post_init__(self) -> None:
        if self.model not in get_args(Model):
            raise UsageError(f"there is no model `{self.model}`", hint="use weight or distance")
        for name in ("rate", "noise", "jitter", "start", "until"):
            value = getattr(self, name) or 0
            least = -_LARGEST if name in ("start", "until") else 0
            if not (isinstance(value, int | float) and least <= value <= _LARGEST):
                raise UsageError(f"--{name} must be a number from {least:g} to {_LARGEST:g}")
        if self.start is not None and self.until is not None and self.until <= self.start:
            raise UsageError("--until must be later than --start")
        if self.rate and self.average:
            raise UsageError("--average makes one sample, so --rate does not apply")
        if self.jitter and self.by_step:
            raise UsageError("--jitter moves samples in time", hint="add --rate, such as 500")

    @property
    def by_step(self) -> bool:
        return not self.rate and not self.average


class Sampler:
    """For one image. `times_ps` are those of a typical run, and `span_ps` covers all images."""

    def __init__(
        self, power: Power, steps: Sequence[Site], times_ps: Times, span_ps: tuple[int, int]
    ) -> None:
        self.power = power
        first_ps, last_ps = span_ps
        spare_ps = (last_ps - first_ps) * _SPARE + _JITTER_SIGMAS * power.jitter * 1000
        self.start_ps: float = floor((first_ps - spare_ps) / 1000) * 1000
        until_ps = last_ps + spare_ps + 1
        if power.start is not None:
            self.start_ps = max(self.start_ps, power.start * 1000)
        if power.until is not None:
            until_ps = min(until_ps, power.until * 1000)
        watched = _on_nodes(steps, power.nodes)
        timely = watched & (times_ps >= self.start_ps) & (times_ps < until_ps)
        if not timely.any():
            raise UsageError(
                "nothing runs in the time and on the nodes chosen",
                hint=f"a trace runs from {first_ps / 1000:.0f} to {last_ps / 1000:.0f} ns",
            )
        chosen = timely if power.by_step else watched
        self.steps = np.flatnonzero(chosen)
        self._chosen = slice(None) if chosen.all() else self.steps
        self._latest: tuple[object, float, NDArray[np.intp]] | None = None
        if power.by_step:
            self.times_ns = times_ps[self.steps] / 1000
            return
        whole_ps = until_ps - self.start_ps
        self.period_ps = min(1e6 / power.rate, whole_ps) if power.rate else whole_ps
        count = ceil(whole_ps / self.period_ps)
        if count > MAX_STEPS:
            raise UsageError(
                f"a trace would have {count:,} samples, and may have {MAX_STEPS:,}",
                hint="lower --rate, or end it sooner with --until",
            )
        self.times_ns = (self.start_ps + np.arange(count) * self.period_ps) / 1000

    def sample_at(self, times_ps: Times, shift_ps: float = 0) -> NDArray[np.intp]:
        """Counted from 1, with what is too early at 0 and what is too late past the last."""
        places = (times_ps + (shift_ps - self.start_ps + self.period_ps)) / self.period_ps
        return places.clip(0, len(self.times_ns) + 1).astype(np.intp)

    def _places(self, times_ps: Sequence[int], shift_ps: float) -> NDArray[np.intp]:
        """A machine with no arbiters gives all traces the very same times."""
        if not (self._latest and self._latest[0] is times_ps and self._latest[1] == shift_ps):
            places = self.sample_at(np.asarray(times_ps)[self._chosen], shift_ps)
            self._latest = times_ps, shift_ps, places
        return self._latest[2]

    def __call__(self, levels: Levels, trace: Trace, rng: Random) -> Samples:
        power, count = self.power, len(self.times_ns)
        samples: Samples = levels[self._chosen]
        if not power.by_step:
            shift_ps = rng.gauss(0, power.jitter * 1000) - trace.block_ps
            places = self._places(trace.times_ps, shift_ps)
            samples = np.bincount(places, samples, count + 2)[1:-1].astype(np.float32)
        if not power.noise:
            return samples
        noise = np.random.default_rng(rng.getrandbits(64)).standard_normal(count, np.float32)
        return noise * np.float32(power.noise) + samples


def _on_nodes(steps: Sequence[Site], nodes: Sequence[str]) -> NDArray[np.bool_]:
    def plain(name: str) -> str:
        return name.strip().upper().lstrip("0")

    parts = {step.part for step in steps}
    wanted = set() if nodes else parts
    for node in nodes:
        named = {part for part in parts if plain(part) == plain(node)}
        if not named:
            raise UsageError(
                f"nothing runs on `{node}`", hint=f"--nodes takes {', '.join(sorted(parts))}"
            )
        wanted |= named
    return np.array([step.part in wanted for step in steps], dtype=bool)
