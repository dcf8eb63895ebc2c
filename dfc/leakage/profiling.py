"""Ranks guesses by a linear model of the samples, after Schindler, Lemke and Paar.

The model is fitted on traces of the same image under random keys, as an attacker with a second
chip would. It says how much each bit of a target counts in each sample. A bit is taken less its
mean over all guesses, which leaves nothing that the known inputs alone could explain. So the
input, a public function of it, and a result that another key has changed all count for nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.graph import Graph
from dfc.leakage import arrays, cpa
from dfc.leakage.basis import Basis
from dfc.leakage.bench import Campaign
from dfc.leakage.hypotheses import Target
from dfc.leakage.inputs import Values
from dfc.leakage.pool import Pool
from dfc.leakage.tvla import Floats

_FEWEST_TRACES = 2048
_MOST_TRACES = 16384
_MOST_POINTS = 32  # of interest, for one target
_NEIGHBOURS = 4  # on each side of a point
_SURE_SIGMAS = 6
# In bits squared. Without it, a sample that the model explains wholly would have no bound on its
# weight.
_LEAST_VARIANCE = 0.1
_TOGETHER = 256  # traces, whose bits are held for every guess


class Profile(NamedTuple):
    basis: Basis
    points: NDArray[np.intp]  # the samples that count
    projection: Floats  # by point and bit: the bit's factor, over the covariance of all else
    gram: Floats  # by bit and bit: what the bits project to
    keyless: Floats  # by guess: what a trace scores from leakage that needs no key


def profiles_of(
    pool: Pool, campaign: Campaign, traces: int, graph: Graph, targets: Sequence[Target]
) -> dict[Target, Profile]:
    if not targets:
        return {}
    # Noise would only blur the fit, and its variance is known.
    rekeyed = replace(
        campaign,
        vary=tuple(name for name in campaign.inputs.held if name not in campaign.fresh),
        power=replace(campaign.power, noise=0),
    )
    traces = min(max(traces, _FEWEST_TRACES), _MOST_TRACES)
    stream = partial(cpa.batches, pool, rekeyed, traces, name="profile")
    bases = [Basis(graph, target, campaign.power.model) for target in targets]
    points = _points(bases, stream, len(campaign.bench.times_ns))
    wanted = np.unique(np.concatenate(points))
    batches = list(stream("profiling", wanted))
    samples = np.vstack([batch.samples for batch in batches])
    rows = [row for batch in batches for row in batch.known]
    variance = campaign.power.noise**2 + _LEAST_VARIANCE
    return {
        basis.target: _fit(basis, rows, own, samples[:, wanted.searchsorted(own)], variance)
        for basis, own in zip(bases, points, strict=True)
    }


def scores_of(
    graph: Graph, profiles: Mapping[Target, Profile], stream: cpa.Stream, traces: int
) -> dict[Target, Floats]:
    """Log-likelihoods, by checkpoint and guess."""
    if not profiles:
        return {}
    wanted = np.unique(np.concatenate([profile.points for profile in profiles.values()]))
    sums = {target: _Likelihood(profile) for target, profile in profiles.items()}
    scores: dict[Target, list[Floats]] = {target: [] for target in profiles}
    stops = cpa.checkpoints(traces)
    for batch in stream("CPA with the profile", wanted):
        known = arrays.input_arrays(graph, batch.known)
        for target, own in sums.items():
            samples = batch.samples[:, wanted.searchsorted(own.profile.points)]
            own.add(own.profile.basis.of_guesses(known, target.assumed), samples)
            if own.count in stops:
                scores[target].append(own.scores())
    return {target: np.stack(own) for target, own in scores.items()}


class _Likelihood:
    """Running sums. Means are taken off at the end, since the key's own weight shifts them."""

    def __init__(self, profile: Profile) -> None:
        self.profile, self.count = profile, 0
        guesses, bits = len(profile.keyless), len(profile.gram)
        self._fits, self._bits = np.zeros(guesses), np.zeros((guesses, bits))
        self._projected = np.zeros(bits)

    def add(self, bits: cpa.Matrix, samples: cpa.Matrix) -> None:
        projected = samples @ self.profile.projection
        self._fits += self._fit(bits, projected[:, None]).sum(axis=0)
        self._bits += bits.sum(axis=0)
        self._projected += projected.sum(axis=0)
        self.count += len(samples)

    def scores(self) -> Floats:
        means = self._fit(self._bits, self._projected) / self.count
        return self._fits - means - self.count * self.profile.keyless

    def _fit(self, bits: cpa.Matrix | Floats, projected: Floats) -> Floats:
        fit: Floats = np.einsum("...b,...b", bits, projected - bits @ (self.profile.gram / 2))
        return fit


def _points(bases: Sequence[Basis], stream: cpa.Stream, samples: int) -> list[NDArray[np.intp]]:
    """For each target, the samples that follow its bits best."""
    rows = cpa.rows_of(basis.size for basis in bases)
    sigmas = np.empty((len(bases), samples), np.float32)
    for stage, columns in cpa.stretches("finding points of interest", samples, rows[-1].stop):
        sums = cpa.Correlator()
        for batch in stream(stage, columns):
            bits = [basis.of_traces(batch.known)[1] for basis in bases]
            sums.add(np.hstack(bits), batch.samples)
        for index, own in enumerate(rows):
            chi_squared = sums.count * np.square(sums.correlations(own)).sum(axis=0)
            freedom = own.stop - own.start
            sigmas[index, columns] = (chi_squared - freedom) / np.sqrt(2 * freedom)
    return list(map(_with_neighbours, sigmas))


def _with_neighbours(sigmas: cpa.Matrix) -> NDArray[np.intp]:
    """Neighbours show what else the best samples hold, such as other keys, so that it cancels."""
    count = np.clip((sigmas > _SURE_SIGMAS).sum(), 1, _MOST_POINTS)
    best = np.argsort(-sigmas, kind="stable")[:count]
    near = best + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)[:, None]
    return np.unique(near.clip(0, len(sigmas) - 1))


def _fit(
    basis: Basis,
    rows: Sequence[Values],
    points: NDArray[np.intp],
    samples: cpa.Matrix,
    variance: float,
) -> Profile:
    parts = [slice(first, first + _TOGETHER) for first in range(0, len(rows), _TOGETHER)]
    right = np.vstack([basis.of_traces(rows[part])[1] for part in parts], dtype=np.float64)
    right -= right.mean(axis=0)
    centred = samples - samples.mean(axis=0, dtype=np.float64)
    factors = np.linalg.lstsq(right, centred, rcond=1e-6)[0]
    rest = centred - right @ factors
    covariance = rest.T @ rest / len(rows) + variance * np.eye(len(points))
    projection = np.linalg.solve(covariance, factors.T)
    # A sample may hold the input as well as the target.
    keyless = np.zeros(basis.target.guesses)
    for part in parts:
        bits, _ = basis.of_traces(rows[part])
        keyless += np.einsum("tgb,tb->g", bits, rest[part] @ projection) / len(rows)
    return Profile(basis, points, projection, factors @ projection, keyless)
