"""Ranks guesses by a linear model of the samples, after Schindler, Lemke and Paar.

The model is fitted on traces of the same image under random keys, as an attacker with a second
chip would. It says how much each bit of a target counts in each sample. A bit is taken less its
mean over all guesses, which leaves nothing that the known inputs alone could explain. So the
input, a public function of it, and a result that another key has changed all count for nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.ir.graph import Graph
from dfc.leakage import arrays, cpa
from dfc.leakage.basis import Basis
from dfc.leakage.bench import Campaign
from dfc.leakage.hypotheses import Target, input_bits
from dfc.leakage.inputs import Pinned, Values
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
    bias: Floats  # by guess: what a trace scores from leakage that is not the target's


def profiles_of(
    pool: Pool, campaign: Campaign, traces: int, graph: Graph, targets: Sequence[Target]
) -> dict[Target, Profile]:
    if not targets:
        return {}
    stream = _stream(pool, campaign, min(max(traces, _FEWEST_TRACES), _MOST_TRACES), {})
    bases = [Basis(graph, target, campaign.power.model) for target in targets]
    points = _points(bases, stream, len(campaign.bench.times_ns))
    rows, samples = _gathered(stream, points)
    return {
        basis.target: _fit(basis, rows, own, columns, campaign.power.noise)
        for basis, own, columns in zip(bases, points, samples, strict=True)
    }


def refined(
    pool: Pool, campaign: Campaign, graph: Graph, profile: Profile, keys: Values
) -> Profile:
    """Fitted again with the rest of the keys as guessed. An input that overwrites another word of
    a key is noise under random keys, but under one key it would pass for the target."""
    ports = graph.signature.inputs
    own = input_bits(graph, dict.fromkeys(profile.basis.target.guessed, 1))
    free = {ports[index].name: sum(1 << place for place in bits) for index, bits in own.items()}
    if not free:
        return profile  # a round key's bits cannot be changed alone
    pinned = {name: (key, free.get(name, 0)) for name, key in keys.items()}
    rows, (samples,) = _gathered(_stream(pool, campaign, _FEWEST_TRACES, pinned), [profile.points])
    return _fit(profile.basis, rows, profile.points, samples, campaign.power.noise)


def _stream(pool: Pool, campaign: Campaign, traces: int, pinned: Pinned) -> cpa.Stream:
    """Traces with every input random. Noise would only blur a fit, so there is none."""
    own = replace(
        campaign,
        inputs=replace(campaign.inputs, pinned=pinned),
        vary=tuple(name for name in campaign.inputs.held if name not in campaign.fresh),
        power=replace(campaign.power, noise=0),
    )
    return partial(cpa.batches, pool, own, traces, name="profile")


def _gathered(
    stream: cpa.Stream, points: Sequence[NDArray[np.intp]]
) -> tuple[list[Values], Iterator[cpa.Matrix]]:
    """Each trace's inputs, and the samples at each set of points."""
    wanted = np.unique(np.concatenate(points))
    batches = list(stream("profiling", wanted))
    samples = np.vstack([batch.samples for batch in batches])
    rows = [row for batch in batches for row in batch.known]
    return rows, (samples[:, wanted.searchsorted(own)] for own in points)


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
        guesses, bits = len(profile.bias), len(profile.gram)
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
        return self._fits - means - self.count * self.profile.bias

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
    noise: float,
) -> Profile:
    right = np.vstack([own for _, own in _bits(basis, rows)], dtype=np.float64)
    right -= right.mean(axis=0)
    centred = samples - samples.mean(axis=0, dtype=np.float64)
    factors = np.linalg.lstsq(right, centred, rcond=1e-6)[0]
    rest = centred - right @ factors
    covariance = rest.T @ rest / len(rows) + (noise**2 + _LEAST_VARIANCE) * np.eye(len(points))
    projection = np.linalg.solve(covariance, factors.T)
    # A sample may hold the input as well as the target.
    projected = np.split(rest @ projection, range(_TOGETHER, len(rows), _TOGETHER))
    bias = np.zeros(basis.target.guesses)
    for (bits, _), own in zip(_bits(basis, rows), projected, strict=True):
        bias += np.einsum("tgb,tb->g", bits, own) / len(rows)
    return Profile(basis, points, projection, factors @ projection, bias)


def _bits(basis: Basis, rows: Sequence[Values]) -> Iterator[tuple[cpa.Matrix, cpa.Matrix]]:
    for first in range(0, len(rows), _TOGETHER):
        yield basis.of_traces(rows[first : first + _TOGETHER])
