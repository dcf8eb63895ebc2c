"""Welch's t-test of traces with fixed inputs against traces with random ones, sample by sample.

Among thousands of samples some pass any threshold by chance. So, as Goodwill, Jun, Jaffe and
Rohatgi prescribe, there are two independent sets, and a sample leaks only if it does in both.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.leakage.bench import Bench, Campaign
from dfc.leakage.pool import Pool

THRESHOLD = 4.5

Floats = NDArray[np.float64]


def both_sets(pool: Pool, campaign: Campaign, traces: int, stage: str = "TVLA") -> Floats:
    return np.stack([t_values(pool, campaign, traces, f"{stage}, set {n}") for n in (1, 2)])


def confirmed(t: Floats) -> Floats:
    """For each sample, the |t| that both sets reach."""
    least: Floats = np.abs(t).min(axis=0)
    return least


def t_values(pool: Pool, campaign: Campaign, traces: int, name: str) -> Floats:
    totals = np.zeros((2, 2, len(campaign.bench.times_ns)))
    for _, sums in pool.map(name, partial(_sums, name), campaign, [traces]):
        totals += sums
    return welch(totals, traces - traces // 2, traces // 2)


def welch(totals: Floats, *counts: int) -> Floats:
    """From the sums and the sums of squares of two groups."""
    sizes = np.array(counts, np.float64)[:, None]
    means = totals[0] / sizes
    variances = (totals[1] - sizes * means**2) / (sizes - 1)
    # Without noise both groups may be constant. Taking one trace to be off by a bit keeps t finite.
    spread = np.maximum((variances / sizes).sum(axis=0), 1 / sizes.min() ** 2)
    t: Floats = (means[0] - means[1]) / np.sqrt(spread)
    return t


def _sums(name: str, bench: Bench, numbers: range) -> NDArray[np.uint32] | Floats:
    power = bench.campaign.power
    # Whole numbers are faster, and the squares of a job's bytes cannot overflow these.
    kind = np.uint32 if power.by_step and not power.noise else np.float64
    sums = np.zeros((2, 2, len(bench.times_ns)), kind)
    for number, run in zip(numbers, bench.runs(name, numbers, alternate=True), strict=True):
        samples: NDArray[Any] = run.samples.astype(kind)
        sums[0, number % 2] += samples
        samples *= samples
        sums[1, number % 2] += samples
    return sums
