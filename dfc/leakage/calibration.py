"""Finds a masked image's `Window`, by least squares on traces of its own."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dfc.leakage import tvla
from dfc.leakage.bench import Bench, Campaign
from dfc.leakage.pool import Pool
from dfc.leakage.power import Power
from dfc.leakage.tvla import Floats
from dfc.leakage.window import Window

# Only steps that differ between fixed and random inputs need be fitted. A short test finds them.
# With too few traces it may overlook a plain word that is half a bit off, which TVLA then reports.
_FEWEST_PILOT_TRACES = 2048
_MOST_PILOT_TRACES = 8192
_SUSPECT_T = 3
# Enough for every factor to round to its true value, given what else such a step moves.
_TRACES = {"weight": 3072, "distance": 16384}
_SURE_SIGMAS = 6


def find_window(pool: Pool, campaign: Campaign, traces: int) -> Window:
    exact = replace(campaign, power=Power(campaign.power.model), masks=True)
    traces = min(max(traces, _FEWEST_PILOT_TRACES), _MOST_PILOT_TRACES)
    pilot = tvla.t_values(pool, exact, traces, "finding the window")
    steps = np.flatnonzero(np.abs(pilot) > _SUSPECT_T)
    count = 1 + exact.bench.terms.count
    if not len(steps):
        return Window.of(steps, np.zeros((count, 0)))
    everything = replace(exact, vary=tuple(campaign.inputs.held))
    total = count + _TRACES[campaign.power.model]
    sums = np.zeros((count + 1, count + len(steps)))
    for _, more in pool.map("fitting the window", partial(_sums, steps), everything, [total]):
        sums += more
    return Window.of(steps, fit(sums[:-1, :count], sums[:-1, count:], sums[-1, count:])[1:])


def fit(gram: Floats, products: Floats, squares: Floats) -> Floats:
    """Each term's factor in each step, or 0 if chance could explain it. The first term is always 1.

    A step whose level swings widely would else get factors by chance, and then seem to leak."""
    inverse = np.linalg.pinv(gram, hermitian=True, rtol=1e-10)
    factors = inverse @ products
    unexplained = (squares - (factors * products).sum(axis=0)) / (gram[0, 0] - len(gram))
    variances = np.outer(inverse.diagonal(), unexplained)
    return np.where(factors**2 > _SURE_SIGMAS**2 * variances, factors, 0)


def _sums(steps: NDArray[np.intp], bench: Bench, numbers: range) -> Floats:
    """Of the products of each term with every term and step, and lastly of their squares."""
    rows = [
        np.concatenate([[1], bench.plain_terms(run.inputs, run.result), run.samples[steps]])
        for run in bench.runs("window", numbers)
    ]
    matrix = np.stack(rows, dtype=np.float64)
    products = matrix[:, : 1 + bench.terms.count].T @ matrix
    return np.vstack([products, np.square(matrix).sum(axis=0)])
