"""Finds a masked image's `Window`, by least squares on traces of its own."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dfc.leakage import tvla
from dfc.leakage.bench import Bench, Campaign
from dfc.leakage.pool import Pool
from dfc.leakage.power import Power
from dfc.leakage.window import Window

# Only steps that differ between fixed and random inputs need be fitted. A short test finds them.
_MOST_PILOT_TRACES = 8192
_SUSPECT_T = 3
# Enough for every factor to round to its true value, given what else such a step moves.
_TRACES = {"weight": 3072, "distance": 16384}


def find_window(pool: Pool, campaign: Campaign, traces: int) -> Window:
    exact = replace(campaign, power=Power(campaign.power.model), masks=True)
    pilot = tvla.t_values(pool, exact, min(traces, _MOST_PILOT_TRACES), "finding the window")
    steps = np.flatnonzero(np.abs(pilot) > _SUSPECT_T)
    count = 1 + exact.bench.terms.count
    products = np.zeros((count, count + len(steps)))
    if len(steps):
        everything = replace(exact, vary=tuple(campaign.inputs.held))
        total = [count + _TRACES[campaign.power.model]]
        for _, sums in pool.map("fitting the window", partial(_sums, steps), everything, total):
            products += sums
    fitted, *_ = np.linalg.lstsq(products[:, :count], products[:, count:])
    return Window.of(steps, fitted[1:])


def _sums(steps: NDArray[np.intp], bench: Bench, numbers: range) -> NDArray[np.float32]:
    rows = [
        np.concatenate([[1], bench.plain_terms(run.inputs, run.result), run.samples[steps]]).astype(
            np.uint8
        )
        for run in bench.runs("window", numbers)
    ]
    matrix = np.stack(rows, dtype=np.float32)  # exact: a job's sums stay below 2^24
    return matrix[:, : 1 + bench.terms.count].T @ matrix
