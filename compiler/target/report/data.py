"""A report as the JSON that its script reads. Names become indices, and times become ticks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from math import gcd

from dfc.compiler.target.report.excerpts import Excerpt, locate
from dfc.compiler.target.report.model import Bar, Link, Place, Report, Scene

_NONE = -1


def page_data(report: Report, source: Sequence[Excerpt]) -> dict[str, object]:
    offsets = list(accumulate((len(excerpt.lines) for excerpt in source), initial=0))

    @cache
    def line_of(place: Place | None) -> int:
        """Counted through all the excerpts."""
        found = locate(place, source) if place else None
        return offsets[found[0]] + found[1] if found else _NONE

    weights: Counter[str] = Counter()
    for part in report.parts:
        weights.update(part.layers)
    weights.update({row.place.layer: 0 for row in report.listing if row.place})
    layers = {name: index for index, (name, _) in enumerate(weights.most_common())}
    parts = {part.name: index for index, part in enumerate(report.parts)}
    return {
        "noun": report.noun,
        "grid": report.grid,
        "layers": list(layers),
        "source": [excerpt._asdict() for excerpt in source],
        "rowTimesHeading": report.row_times_heading,
        "listing": [
            [*row[:3], row.is_code, layers[row.place.layer] if row.place else _NONE]
            + [line_of(row.place)] * bool(row.place)
            for row in report.listing
        ],
        "parts": [
            {
                "name": part.name,
                "cell": part.cell,
                "caption": part.caption,
                "group": part.group,
                "facts": list(part.facts),
                "rows": list(part.rows),
                "layers": _shares([(layers[name], w) for name, w in part.layers.items()]),
                "lines": _shares([(line_of(place), w) for place, w in part.lines.items()]),
            }
            for part in report.parts
        ],
        "scenes": [_scene(scene, parts, layers, report.time_scale) for scene in report.scenes],
    }


def _shares(weighted: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    """Largest first. Without any weight, all have the same."""
    total = sum(weight for _, weight in weighted)
    shares: dict[int, float] = {}
    for key, weight in weighted:
        shares[key] = shares.get(key, 0) + (weight / total if total else 1 / len(weighted))
    shares.pop(_NONE, None)
    return [(key, round(shares[key], 4)) for key in sorted(shares, key=lambda key: -shares[key])]


def _scene(
    scene: Scene, parts: Mapping[str, int], layers: Mapping[str, int], scale: float
) -> dict[str, object]:
    tick = gcd(*(time for bars in scene.bars.values() for bar in bars for time in bar[:3])) or 1

    def ns(picoseconds: int) -> float:
        return round(picoseconds * scale / 1000, 3)

    def links(traffic: Mapping[Link, int]) -> list[tuple[int, int, int]]:
        return [(parts[a], parts[b], words) for (a, b), words in traffic.items()]

    path = scene.path and {
        "stays": [(parts[part], ns(start), ns(end)) for part, start, end in scene.path.stays],
        "running": [ns(scene.path.running.get(name, 0)) for name in parts],
        "traffic": links(scene.path.traffic),
    }
    breakdown = sorted(scene.breakdown.items(), key=lambda item: -item[1])
    return {
        "name": scene.name,
        "about": scene.about,
        "duration": ns(scene.duration),
        "barsUntil": ns(scene.duration if scene.bars_until is None else scene.bars_until),
        "tick": tick * scale / 1000,
        "busy": [ns(scene.busy.get(name, 0)) for name in parts],
        "bars": [list(_packed(scene.bars.get(name, ()), tick, parts)) for name in parts],
        "traffic": links(scene.traffic),
        "path": path,
        "breakdownTitle": scene.breakdown_title,
        "breakdown": [
            (name, layers.get(name, _NONE), ns(time)) for name, time in breakdown if time
        ],
        "breakdownNote": scene.breakdown_note,
        "grain": ns(scene.grain),
        "rowTimes": {row: ns(time) for row, time in scene.row_times.items()},
    }


def _packed(bars: Sequence[Bar], tick: int, parts: Mapping[str, int]) -> Iterator[int]:
    """Five small numbers for each bar, which `unpack` in state.js reads."""
    end = 0
    for bar in bars:
        yield (bar.start - end) // tick
        yield (bar.end - bar.start) // tick
        yield (bar.end - bar.start - bar.busy) // tick
        yield 0 if bar.row is None else bar.row + 1
        yield 0 if bar.after is None else 2 * (parts[bar.after.partner] + 1) + bar.after.to_send
        end = bar.end
