"""Draws an assessment, in the manner of the papers' figures."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from math import ceil, sqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dfc.leakage.cpa import NOISE_SIGMAS, Guess
from dfc.leakage.power import Samples
from dfc.leakage.results import Cpa, Tvla
from dfc.leakage.tvla import THRESHOLD

_BLUE, _RED, _GREY = "#1f62b4", "#c62828", "#b0b0b0"
_MOST_POINTS = 4000
_MOST_PANELS = 32
_MOST_GREY_LINES = 256


def plots(
    title: str, times_ns: NDArray[np.float64], example: Samples, tvla: Tvla | None, cpa: Cpa | None
) -> dict[str, bytes]:
    """PNGs, by suffix."""
    micros = times_ns / 1000
    figures = {}
    if len(micros) > 1:
        figures["power"] = _power(micros, example, tvla)
    if cpa:
        if len(micros) > 1:
            figures["cpa-time"] = _panels(
                cpa, "time (µs)", "correlation of the best guess", partial(_curve, cpa, micros)
            )
        figures["cpa-traces"] = _panels(
            cpa, "traces", "peak correlation; the right guess in red", partial(_evolution, cpa)
        )
        figures["cpa-guesses"] = _panels(
            cpa, "guess", "peak correlation; the right guess in red", _by_guess
        )
        figures["cpa-ranks"] = _panels(
            cpa, "traces", "rank of the right guess", partial(_ranks, cpa)
        )
    return {f".{name}.png": _png(figure, title) for name, figure in figures.items()}


def _png(figure: Figure, title: str) -> bytes:
    figure.suptitle(title, parse_math=False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110, metadata={"Software": "dfc"})
    return png.getvalue()


def _power(micros: NDArray[np.float64], example: Samples, tvla: Tvla | None) -> Figure:
    rows = 3 if tvla else 1
    figure = Figure(figsize=(11, 0.8 + 2.4 * rows), layout="constrained")
    trace, *tests = figure.subplots(rows, sharex=True, squeeze=False)[:, 0]
    _signal(trace, micros, example)
    trace.set_ylabel("one trace (bits)")
    if tvla:
        _tests(tests, micros, tvla)
    figure.supxlabel("time (µs)")
    return figure


def _tests(panels: Sequence[Axes], micros: NDArray[np.float64], tvla: Tvla) -> None:
    for number, (axes, t) in enumerate(zip(panels, tvla.t, strict=True), 1):
        _signal(axes, micros, t)
        _bounds(axes, THRESHOLD)
        axes.set_ylabel(f"t, set {number} of {tvla.traces:,} traces")


def _signal(axes: Axes, times: NDArray[np.float64], values: NDArray[Any]) -> None:
    """A long one is drawn as its extremes, so that no peak is lost."""
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    if len(times) > _MOST_POINTS:
        starts = np.arange(0, len(times), ceil(2 * len(times) / _MOST_POINTS))
        extremes = [np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
        times, values = times[starts].repeat(2), np.stack(extremes, axis=1).ravel()
    axes.plot(times, values, color=_BLUE, linewidth=0.5)


def _bounds(axes: Axes, level: float) -> None:
    for sign in (1, -1):
        axes.axhline(sign * level, color=_RED, linewidth=0.7, linestyle="--")


def _panels(cpa: Cpa, across: str, up: str, draw: Callable[[Axes, Guess], None]) -> Figure:
    guesses = cpa.guesses[:_MOST_PANELS]
    columns = min(ceil(sqrt(len(guesses))), 4)
    rows = ceil(len(guesses) / columns)
    figure = Figure(figsize=(4 + 2.2 * columns, 2.4 + 1.6 * rows), layout="constrained")
    for number, guess in enumerate(guesses, 1):
        axes = figure.add_subplot(rows, columns, number, sharey=next(iter(figure.axes), None))
        axes.set_title(guess.name[:40], fontsize=9, parse_math=False)
        axes.tick_params(labelsize=8)
        draw(axes, guess)
    figure.supxlabel(across)
    figure.supylabel(up)
    return figure


def _curve(cpa: Cpa, micros: NDArray[np.float64], axes: Axes, guess: Guess) -> None:
    _signal(axes, micros, guess.curve)
    _bounds(axes, NOISE_SIGMAS / sqrt(cpa.checkpoints[-1]))


def _evolution(cpa: Cpa, axes: Axes, guess: Guess) -> None:
    highest = np.argsort(-guess.peaks[-1])[:_MOST_GREY_LINES]
    lines = [np.column_stack([cpa.checkpoints, guess.peaks[:, each]]) for each in highest]
    axes.add_collection(LineCollection(lines, colors=_GREY, linewidths=0.4))
    axes.plot(cpa.checkpoints, guess.peaks[:, guess.right], color=_RED)


def _by_guess(axes: Axes, guess: Guess) -> None:
    axes.plot(guess.peaks[-1], color=_BLUE, linewidth=0.6)
    axes.plot(guess.right, guess.peaks[-1, guess.right], "o", color=_RED, markersize=4)


def _ranks(cpa: Cpa, axes: Axes, guess: Guess) -> None:
    axes.semilogy(cpa.checkpoints, guess.ranks, color=_BLUE)
