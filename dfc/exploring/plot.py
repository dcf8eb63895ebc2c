"""Draws each figure against the first. Points are numbered as in the printed table."""

import io
from collections.abc import Sequence
from itertools import accumulate

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from dfc.exploring.results import Exploration
from dfc.units import label_of, more_is_better, unit_for

_FRONT, _BEATEN = "#1f62b4", "#909090"
_COLUMNS = 2
_WIDE_RANGE = 20  # an axis that spans more than this factor is logarithmic
_CROWDED = 0.04  # points closer than this share of both axes share a label


def plot(found: Exploration) -> bytes:
    """A PNG. Needs a verified point and two figures to trade."""
    across, *others = found.tradeoffs
    columns = min(len(others), _COLUMNS)
    rows = -(-len(others) // columns)
    figure = Figure(figsize=(5.4 * columns, 3.6 * rows + 0.7), layout="constrained")
    for index, name in enumerate(others, 1):
        _panel(figure.add_subplot(rows, columns, index), found, across, name)
    title = f"{found.entry} on {found.target}: {found.figures_heading}"
    figure.suptitle(title, parse_math=False)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=120, metadata={"Software": "dfc"})
    return png.getvalue()


def _panel(axes: Axes, found: Exploration, across: str, up: str) -> None:
    verified = [point for point in found.points if point.figures]
    xs = _scaled(axes, "x", across, [point.figures[across] for point in verified])
    ys = _scaled(axes, "y", up, [point.figures[up] for point in verified])
    count = len(found.front)
    axes.scatter(xs[:count], ys[:count], color=_FRONT, zorder=3, label="on the front")
    if xs[count:]:
        axes.scatter(xs[count:], ys[count:], color=_BEATEN, marker="x", label="beaten or equalled")
    best = accumulate(ys[:count], max if more_is_better(up) else min)
    axes.step(xs[:count], [*best], where="post", color=_FRONT, alpha=0.4, label="best so far")
    axes.margins(0.1)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    _number(axes, list(zip(xs[:count], ys[:count], strict=True)))


def _scaled(axes: Axes, which: str, name: str, values: Sequence[float]) -> list[float]:
    """Set up one axis, and give the values in its unit."""
    scale, unit = unit_for(name, min(values))
    axis = axes.xaxis if which == "x" else axes.yaxis
    if 0 < _WIDE_RANGE * min(values) < max(values):
        axes.set(**{f"{which}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    elif all(isinstance(value, int) for value in values) and not unit:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axis.set_label_text(f"{label_of(name)} ({unit})" if unit else label_of(name))
    return [value / scale for value in values]


def _number(axes: Axes, places: Sequence[tuple[float, float]]) -> None:
    axes.autoscale_view()
    to_share = axes.transScale + axes.transLimits
    groups: dict[tuple[float, float], list[str]] = {}
    for number, place in enumerate(places, 1):
        here = to_share.transform(place)
        near = (other for other in groups if abs(to_share.transform(other) - here).max() < _CROWDED)
        groups.setdefault(next(near, place), []).append(str(number))
    for place, numbers in groups.items():
        axes.annotate(",".join(numbers), place, (4, 5), textcoords="offset points", fontsize=8)
