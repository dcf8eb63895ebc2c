"""What an exploration found, and its forms as JSON and CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from dfc.compiler.target.protocol import Figures
from dfc.exploring.points import OWN, Status
from dfc.units import label_of, more_is_better, shown

FAMILY = "dfc-explore"
FORMAT = f"{FAMILY}/1"


@dataclass(frozen=True, slots=True)
class Point:
    name: str
    options: Mapping[str, str]  # those that differ from the user's
    status: Status
    on_front: bool
    figures: Figures  # empty unless verified
    layout: Path | None
    reason: str | None  # why it was refused, or failed


@dataclass(frozen=True, slots=True)
class Exploration:
    target: str
    entry: str
    figures_heading: str
    tradeoffs: tuple[str, ...]  # the figures that decide the front
    points: tuple[Point, ...]  # the front first, then the other verified ones, then the rest
    ranked_by: str | None = None  # the figure that decides the ranking
    resumed: int = 0  # how many an earlier run had finished
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def front(self) -> tuple[Point, ...]:
        return tuple(point for point in self.points if point.on_front)

    @property
    def verified(self) -> bool:
        """Whether some point was verified, and none failed."""
        return bool(self.front) and all(point.status != "failed" for point in self.points)

    @property
    def ranking(self) -> tuple[tuple[Point, float], ...]:
        """Each other verified point with its gain over the user's own options, the best first."""
        verified = {point.name: point for point in self.points if point.status == "verified"}
        if self.ranked_by is None or OWN not in verified:
            return ()
        (own,) = costs(verified.pop(OWN).figures, [self.ranked_by])
        gains = ((p, own - costs(p.figures, [self.ranked_by])[0]) for p in verified.values())
        return tuple(sorted(gains, key=lambda pair: -pair[1]))

    def ranking_rows(self) -> list[tuple[str, ...]]:
        """For people, with a heading. The point's name comes last."""
        if not (name := self.ranked_by):
            return []
        own = next(point.figures[name] for point in self.points if point.name == OWN)
        others = [other for other in self.tradeoffs if other != name]
        rows = [(f"gain in {label_of(name)}", "", *map(label_of, others), "layout")]
        for point, gain in self.ranking:
            cells = ["-" * (gain < 0) + shown(name, abs(gain)), f"{gain / (own or 1):.0%}"]
            rows.append((*cells, *(shown(n, point.figures[n]) for n in others), point.name))
        return rows


def costs(figures: Figures, tradeoffs: Sequence[str]) -> tuple[float, ...]:
    return tuple(-figures[name] if more_is_better(name) else figures[name] for name in tradeoffs)


def front_of(points: Mapping[str, Figures], tradeoffs: Sequence[str]) -> set[str]:
    """The points that no other equals or beats in every figure. Of equal ones, the first."""
    front: dict[str, tuple[float, ...]] = {}
    # In this order, whatever beats a point comes before it.
    for name in sorted(points, key=lambda name: costs(points[name], tradeoffs)):
        own = costs(points[name], tradeoffs)
        if not any(all(a <= b for a, b in zip(o, own, strict=True)) for o in front.values()):
            front[name] = own
    return set(front)


def as_json(found: Exploration, base: Path | None = None) -> dict[str, object]:
    """With paths from `base`, if it is given, so that the folder can be moved."""
    return {
        "format": FORMAT,
        "target": found.target,
        "entry": found.entry,
        "verified": found.verified,
        "tradeoffs": found.tradeoffs,
        "front": [point.name for point in found.front],
        "ranked_by": found.ranked_by,
        "ranking": [{"name": point.name, "gain": gain} for point, gain in found.ranking],
        "points": [{**asdict(p), "layout": _layout_path(p, base)} for p in found.points],
    }


def as_csv(found: Exploration, base: Path) -> str:
    options = dict.fromkeys(name for point in found.points for name in point.options)
    figures = dict.fromkeys(name for point in found.points for name in point.figures)
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    # An option may share its name with a figure.
    headings = [f"option_{name}" for name in options]
    rows.writerow(["name", "status", "on_front", *figures, *headings, "layout", "reason"])
    for point in found.points:
        cells = [point.name, point.status, int(point.on_front)]
        cells += [point.figures.get(name) for name in figures]
        cells += [point.options.get(name) for name in options]
        cells += [_layout_path(point, base), point.reason]
        rows.writerow(map(_inert, cells))
    return text.getvalue()


def _layout_path(point: Point, base: Path | None) -> str | None:
    if point.layout is None:
        return None
    return point.layout.relative_to(base).as_posix() if base else str(point.layout)


def _inert(cell: object) -> object:
    """A spreadsheet would take text that starts like a formula for one."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
