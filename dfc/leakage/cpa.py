"""Correlation power analysis, after Brier, Clavier and Olivier.

`attack` sees samples and the inputs that vary, and nothing else. `ranked` then compares its guesses
with the secrets.

The highest peak is often a wrong guess's: a table that keeps two entries in a word moves both. But
only the right one goes on through the program. So every sample counts towards the rank.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.graph import Graph, Kind
from dfc.compiler.values import size_of
from dfc.leakage import arrays, hypotheses
from dfc.leakage.bench import Bench, Campaign
from dfc.leakage.hypotheses import Target
from dfc.leakage.inputs import Values
from dfc.leakage.pool import Pool

Matrix = NDArray[np.float32]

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


@dataclass(frozen=True, slots=True)
class Batch:
    samples: Matrix
    known: Sequence[Values]
    results: list[int]


Stream = Callable[[str, slice], Iterable[Batch]]
"""Given a stage's name and which samples are wanted, the same traces each time."""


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
    pool: Pool, campaign: Campaign, traces: int, stage: str, columns: slice
) -> Iterator[Batch]:
    widest = len(campaign.bench.times_ns[columns])
    size = min(max(_MOST_IN_BATCH // widest, 1), _BATCH_TRACES)
    for _, batch in pool.map(stage, partial(_batch, columns), campaign, checkpoints(traces), size):
        yield batch


def _batch(columns: slice, bench: Bench, numbers: range) -> Batch:
    samples, known, results = [], [], []
    for run in bench.runs("random", numbers):
        samples.append(run.samples[columns].astype(np.float32))
        known.append({name: run.inputs[name] for name in bench.campaign.vary})
        results.append(run.result)
    return Batch(np.stack(samples), known, results)


class Correlator:
    """Running sums, from which Pearson's coefficient follows for each prediction and sample."""

    def __init__(self, predictions: int, samples: int) -> None:
        self.count = 0
        self._products = np.zeros((predictions, samples), np.float32)
        self._sums = [np.zeros((2, predictions)), np.zeros((2, samples))]
        self._centres: list[Matrix] = []

    def add(self, predictions: Matrix, samples: Matrix) -> None:
        # Taking off rough means keeps the sums small enough for single precision.
        self._centres = self._centres or [predictions.mean(axis=0), samples.mean(axis=0)]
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

    def __init__(self, checkpoints: int, guesses: int) -> None:
        self.peaks = np.zeros((checkpoints, guesses), np.float32)
        self._evidence = np.zeros((checkpoints, guesses))

    def add(self, checkpoint: int, correlations: Matrix, traces: int) -> None:
        sizes = np.maximum(correlations, -_NEGATIVE_WORTH * correlations)
        self.peaks[checkpoint] = np.maximum(self.peaks[checkpoint], sizes.max(axis=1))
        sizes *= sizes
        sizes -= NOISE_SIGMAS**2 / traces
        self._evidence[checkpoint] += traces * sizes.clip(min=0, out=sizes).sum(axis=1)

    @property
    def scores(self) -> NDArray[np.float64]:
        """The peak decides among guesses that have no evidence."""
        return self._evidence + self.peaks


def attack(
    graph: Graph, targets: Sequence[Target], stream: Stream, samples: int, traces: int
) -> tuple[list[Tally], Matrix]:
    """For each target, its tally and the whole curve of its best guess."""

    def predicted(batch: Batch, guesses: Sequence[Sequence[int]]) -> Matrix:
        known = arrays.input_arrays(graph, batch.known)
        columns = map(
            partial(hypotheses.predictions, graph), targets, [known] * len(targets), guesses
        )
        return np.hstack(list(columns), dtype=np.float32)

    stops = checkpoints(traces)
    every = [range(target.guesses) for target in targets]
    rows = [slice(*ends) for ends in pairwise([0, *accumulate(map(len, every))])]
    tallies = [Tally(len(stops), target.guesses) for target in targets]
    for stage, columns in _stretches("CPA", samples, rows[-1].stop):
        sums = Correlator(rows[-1].stop, columns.stop - columns.start)
        for batch in stream(stage, columns):
            sums.add(predicted(batch, every), batch.samples)
            if sums.count in stops:
                for own, tally in zip(rows, tallies, strict=True):
                    tally.add(stops.index(sums.count), sums.correlations(own), sums.count)

    best = [[int(tally.scores[-1].argmax())] for tally in tallies]
    if columns.start == 0:
        # The one pass's sums have every curve, so the traces need not be made again.
        chosen = (own.start + guess for own, (guess,) in zip(rows, best, strict=True))
        return tallies, np.vstack([sums.correlations(slice(row, row + 1)) for row in chosen])
    curves = []
    for stage, columns in _stretches("CPA's curves", samples, len(targets)):
        sums = Correlator(len(targets), columns.stop - columns.start)
        for batch in stream(stage, columns):
            sums.add(predicted(batch, best), batch.samples)
        curves.append(sums.correlations(slice(None)))
    return tallies, np.hstack(curves)


def _stretches(stage: str, samples: int, predictions: int) -> Iterator[tuple[str, slice]]:
    starts = range(0, samples, _MOST_SUMS // predictions)
    for number, start in enumerate(starts, 1):
        name = f"{stage}, pass {number} of {len(starts)}" if len(starts) > 1 else stage
        yield name, slice(start, min(start + starts.step, samples))


def ranked(
    graph: Graph,
    target: Target,
    tally: Tally,
    curve: Matrix,
    times_ns: NDArray[np.float64],
    secrets: Values,
) -> Guess:
    right = hypotheses.right_guess(graph, target, secrets)
    # A tie counts against the right guess, since the attacker could not have told them apart.
    scores, peaks = tally.scores, tally.peaks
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
    found: dict[int, dict[int, int]] = {}
    for target, guess in zip(targets, guesses, strict=True):
        for index, (value, bit) in enumerate(target.guessed):
            op = graph.ops[value]
            if op.kind is Kind.INPUT and isinstance(op.attr, tuple):
                place = graph.signature.inputs[op.attr[0]].bit_of(op.attr[1]) + bit
                found.setdefault(op.attr[0], {}).setdefault(place, guess.best >> index & 1)
    texts = {}
    for index, bits in found.items():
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
