"""Correlation power analysis, after Brier, Clavier and Olivier.

`attack` sees samples and the inputs that vary, and nothing else. `ranked` then compares its guesses
with the secrets.

The highest peak is often a wrong guess's: a table that keeps two entries in a word moves both. But
only the right one goes on through the program. So every sample counts towards the rank.

A target may have controls: weights that need no key, and that some guess would take for its own.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.ir.graph import Graph
from dfc.compiler.ir.values import size_of
from dfc.leakage import arrays, hypotheses
from dfc.leakage.bench import Bench, Campaign
from dfc.leakage.hypotheses import Target
from dfc.leakage.inputs import Values
from dfc.leakage.pool import Pool

Matrix = NDArray[np.float32]
Columns = slice | NDArray[np.intp]

CHECKPOINTS = 20
# The sums for every guess at every sample may not fit in memory. Samples are then taken a stretch
# at a time, and the traces made again for each.
_MOST_SUMS = 1 << 24
_MOST_IN_BATCH = 1 << 22
_BATCH_TRACES = 256
# After an XOR, a guess and its complement correlate alike but for the sign. Power rises with
# weight, so the positive one wins.
_NEGATIVE_WORTH = 0.999
# In N traces, chance seldom takes a correlation past this over √N.
NOISE_SIGMAS = 4
# More evidence than the few samples give that pass that level by chance.
_SURE_EVIDENCE = 20


@dataclass(frozen=True, slots=True)
class Batch:
    samples: Matrix
    known: Sequence[Values]
    results: list[int]


Stream = Callable[[str, Columns], Iterable[Batch]]
"""Given a stage's name and which samples are wanted, the same traces each time."""


class Controls(NamedTuple):
    public: int  # how many are functions of the known inputs; the others are words of the result
    weights: Callable[[Batch], Matrix]  # by trace and control


class Outcome(NamedTuple):
    scores: NDArray[np.float64]  # by checkpoint and guess
    peaks: Matrix  # likewise
    curve: Matrix  # the best guess's correlation, by sample


@dataclass(frozen=True, slots=True)
class Guess:
    name: str
    bits: int
    best: int = field(repr=False)
    correlation: float  # the best guess's
    time_ns: float
    right: int = field(repr=False)
    ranks: tuple[int, ...]  # of the right guess, from 1, at each checkpoint
    rank_by_peak: int  # what it would be at the end, by the highest correlation alone
    peaks: Matrix = field(repr=False, compare=False)  # by checkpoint and guess
    curve: Matrix = field(repr=False, compare=False)  # the best guess's correlation, by sample


def checkpoints(traces: int) -> list[int]:
    return sorted({max(2, traces * n // CHECKPOINTS) for n in range(1, CHECKPOINTS + 1)})


def batches(
    pool: Pool, campaign: Campaign, traces: int, stage: str, columns: Columns, name: str = "random"
) -> Iterator[Batch]:
    widest = len(campaign.bench.times_ns[columns])
    size = min(max(_MOST_IN_BATCH // widest, 1), _BATCH_TRACES)
    job = partial(_batch, name, columns)
    for _, batch in pool.map(stage, job, campaign, checkpoints(traces), size):
        yield batch


def _batch(name: str, columns: Columns, bench: Bench, numbers: range) -> Batch:
    samples, known, results = [], [], []
    for run in bench.runs(name, numbers):
        samples.append(run.samples[columns].astype(np.float32))
        known.append({each: run.inputs[each] for each in bench.campaign.vary})
        results.append(run.result)
    return Batch(np.stack(samples), known, results)


class Correlator:
    """Running sums, from which Pearson's coefficient follows for each prediction and sample."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, predictions: Matrix, samples: Matrix) -> None:
        if not self.count:
            sizes = predictions.shape[1], samples.shape[1]
            self._products = np.zeros(sizes, np.float32)
            self._sums = [np.zeros((2, size)) for size in sizes]
            # Taking off rough means keeps the sums small enough for single precision.
            self._centres = predictions.mean(axis=0), samples.mean(axis=0)
        pair = predictions - self._centres[0], samples - self._centres[1]
        self._products += pair[0].T @ pair[1]
        for sums, centred in zip(self._sums, pair, strict=True):
            sums[0] += centred.sum(axis=0, dtype=np.float64)
            sums[1] += np.square(centred).sum(axis=0, dtype=np.float64)
        self.count += len(samples)

    def correlations(self, rows: slice) -> Matrix:
        means, scales = [], []
        for total, squares in (self._sums[0][:, rows], self._sums[1]):
            spread = squares - total**2 / self.count
            means.append((total / np.sqrt(self.count)).astype(np.float32))
            # What never varies correlates with nothing.
            scale = np.where(spread > 1e-6 * squares, np.maximum(spread, 1e-12) ** -0.5, 0)
            scales.append(scale.astype(np.float32))
        result: Matrix = self._products[rows] - np.outer(*means)
        result *= scales[0][:, None]
        result *= scales[1]
        return result


class Tally:
    """What the samples so far say of one target, by checkpoint and guess."""

    def __init__(self, checkpoints: int, guesses: int, public: int = 0) -> None:
        self._public = public
        self.peaks = np.zeros((checkpoints, guesses), np.float32)
        self._evidence = np.zeros((checkpoints, guesses))
        self._beyond_controls = np.zeros((checkpoints, guesses))

    def add(self, checkpoint: int, correlations: Matrix, traces: int) -> None:
        """Rows after those of the guesses are of controls."""
        correlations, controls = np.split(correlations, [self.peaks.shape[1]])
        sizes = np.maximum(correlations, -_NEGATIVE_WORTH * correlations)
        self.peaks[checkpoint] = np.maximum(self.peaks[checkpoint], sizes.max(axis=1))

        def beyond(others: Matrix) -> Matrix:
            # With its sign, or the complement of a public word could never score.
            return _evidence((correlations - others.max(axis=0, initial=0)).clip(min=0), traces)

        if len(controls):
            self._evidence[checkpoint] += beyond(controls[self._public :])
            self._beyond_controls[checkpoint] += beyond(controls)
        else:
            self._evidence[checkpoint] += _evidence(sizes, traces)

    @property
    def scores(self) -> NDArray[np.float64]:
        """The peak decides among guesses that have no evidence. What a public word explains too
        decides only if no guess does better than that: a key of zero leaves a word as it was."""
        plain = self._evidence + self.peaks
        sure = self._beyond_controls > _SURE_EVIDENCE
        return np.where(sure, self._beyond_controls + plain.max(axis=1, keepdims=True), plain)


def _evidence(sizes: Matrix, traces: int) -> Matrix:
    """Overwrites `sizes`, which is large."""
    sizes *= sizes
    sizes -= NOISE_SIGMAS**2 / traces
    evidence: Matrix = traces * sizes.clip(min=0, out=sizes).sum(axis=1)
    return evidence


def attack(
    graph: Graph,
    targets: Sequence[Target],
    stream: Stream,
    samples: int,
    traces: int,
    controls: Mapping[Target, Controls],
    scored: Mapping[Target, NDArray[np.float64]],
) -> list[Outcome]:
    """Targets that are `scored` already get only their correlations here."""

    def predicted(batch: Batch, guesses: Sequence[Sequence[int]]) -> list[Matrix]:
        known = arrays.input_arrays(graph, batch.known)
        return [
            hypotheses.predictions(graph, target, known, own).astype(np.float32)
            for target, own in zip(targets, guesses, strict=True)
        ]

    stops = checkpoints(traces)
    every = [range(target.guesses) for target in targets]
    tallies = [
        Tally(len(stops), target.guesses, controls[target].public if target in controls else 0)
        for target in targets
    ]
    for stage, columns in stretches("CPA", samples, sum(map(len, every))):
        sums = Correlator()
        for batch in stream(stage, columns):
            parts = [
                np.hstack([own, controls[target].weights(batch)]) if target in controls else own
                for target, own in zip(targets, predicted(batch, every), strict=True)
            ]
            rows = rows_of(part.shape[1] for part in parts)
            sums.add(np.hstack(parts), batch.samples)
            if sums.count in stops:
                for own, tally in zip(rows, tallies, strict=True):
                    tally.add(stops.index(sums.count), sums.correlations(own), sums.count)

    scores = [scored.get(each, tally.scores) for each, tally in zip(targets, tallies, strict=True)]
    best = [[int(each[-1].argmax())] for each in scores]
    if columns.start == 0:
        # The one pass's sums have every curve, so the traces need not be made again.
        chosen = (own.start + guess for own, (guess,) in zip(rows, best, strict=True))
        curves = np.vstack([sums.correlations(slice(row, row + 1)) for row in chosen])
    else:
        curves = np.empty((len(targets), samples), np.float32)
        for stage, columns in stretches("CPA's curves", samples, len(targets)):
            sums = Correlator()
            for batch in stream(stage, columns):
                sums.add(np.hstack(predicted(batch, best)), batch.samples)
            curves[:, columns] = sums.correlations(slice(None))
    return list(map(Outcome, scores, (tally.peaks for tally in tallies), curves))


def rows_of(counts: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise([0, *accumulate(counts)])]


def stretches(stage: str, samples: int, predictions: int) -> Iterator[tuple[str, slice]]:
    starts = range(0, samples, _MOST_SUMS // predictions)
    for number, start in enumerate(starts, 1):
        name = f"{stage}, pass {number} of {len(starts)}" if len(starts) > 1 else stage
        yield name, slice(start, min(start + starts.step, samples))


def ranked(
    graph: Graph, target: Target, outcome: Outcome, times_ns: NDArray[np.float64], secrets: Values
) -> Guess:
    right = hypotheses.right_guesses(
        target, hypotheses.secret_words(graph, target, [secrets])
    ).item()
    scores, peaks, curve = outcome
    # A tie counts against the right guess, since the attacker could not have told them apart.
    ranks = (scores >= scores[:, right, None]).sum(axis=1)
    at = np.abs(curve).argmax()
    return Guess(
        hypotheses.name_of(graph, target),
        len(target.guessed),
        int(scores[-1].argmax()),
        float(curve[at]),
        float(times_ns[at]),
        right,
        tuple(map(int, ranks)),
        int((peaks[-1] >= peaks[-1, right]).sum()),
        peaks,
        curve,
    )


def recovered(graph: Graph, targets: Sequence[Target], guesses: Sequence[Guess]) -> dict[str, str]:
    """The best guesses at inputs, in hex, with `?` for a digit that was not wholly guessed."""
    found: dict[hypotheses.Bit, int] = {}
    for target, guess in zip(targets, guesses, strict=True):
        for index, bit in enumerate(target.guessed):
            found.setdefault(bit, guess.best >> index & 1)
    texts = {}
    for index, bits in hypotheses.input_bits(graph, found).items():
        port = graph.signature.inputs[index]
        digits = []
        for low in range(0, 8 * size_of(port), 4):
            own = [
                bits.get(at) if at % port.stride < port.width else 0 for at in range(low, low + 4)
            ]
            digits.append(
                "?" if None in own else f"{sum((b or 0) << i for i, b in enumerate(own)):x}"
            )
        texts[port.name] = "".join(reversed(digits))
    return texts
