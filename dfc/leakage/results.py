"""What TVLA and CPA found, as objects and as JSON."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.target.protocol import Line
from dfc.leakage import tvla
from dfc.leakage.blame import Leak
from dfc.leakage.cpa import Guess


@dataclass(frozen=True, slots=True)
class Tvla:
    traces: int  # in each of the two sets
    t: NDArray[np.float64] = field(repr=False)  # by set and sample
    places: tuple[Leak, ...] = field(repr=False)  # the worst first
    plain_steps: int | None  # of a masked image: those whose plain bits were taken off

    @property
    def max_t(self) -> float:
        """The largest |t| that a sample reaches in both sets."""
        return float(tvla.confirmed(self.t).max())

    @property
    def leaking_samples(self) -> int:
        return int((tvla.confirmed(self.t) > tvla.THRESHOLD).sum())

    @property
    def nodes(self) -> dict[str, list[Leak]]:
        nodes = defaultdict(list)
        for leak in self.places:
            nodes[leak.node].append(leak)
        return dict(nodes)

    @property
    def lines(self) -> dict[Line, list[Leak]]:
        """Those that are sure, or if no value was traced, all that the places may work for."""
        lines = defaultdict(list)
        sure = [leak for leak in self.places if leak.traced or len(leak.lines) == 1]
        for leak in sure if any(leak.traced for leak in sure) else self.places:
            for line in leak.lines:
                lines[line].append(leak)
        return dict(lines)


@dataclass(frozen=True, slots=True)
class Cpa:
    layer: str
    checkpoints: tuple[int, ...]  # numbers of traces
    guesses: tuple[Guess, ...]
    recovered: Mapping[str, str] = field(repr=False)  # by input, in hex

    @property
    def found(self) -> int:
        return sum(guess.ranks[-1] == 1 for guess in self.guesses)

    def traces_needed(self, *guesses: Guess) -> int | None:
        """The checkpoint from which the right guess stays first: for these targets, or for all."""
        needed = None
        for index, traces in reversed(list(enumerate(self.checkpoints))):
            if any(guess.ranks[index] > 1 for guess in guesses or self.guesses):
                break
            needed = traces
        return needed


def tvla_json(found: Tvla) -> dict[str, object]:
    def totals(leaks: list[Leak]) -> dict[str, object]:
        return {"max_t": round(leaks[0].max_t, 2), "samples": sum(leak.samples for leak in leaks)}

    return {
        "traces_per_set": found.traces,
        "threshold": tvla.THRESHOLD,
        "max_t_by_set": np.abs(found.t).max(axis=1).round(2).tolist(),
        "leaking_samples": found.leaking_samples,
        "plain_steps": found.plain_steps,
        "nodes": [{"node": node, **totals(leaks)} for node, leaks in found.nodes.items()],
        "lines": [
            {
                **line._asdict(),
                "max_t": round(leaks[0].max_t, 2),
                # Not samples, since a place may move the values of several lines.
                "places": len(leaks),
                "nodes": sorted({leak.node for leak in leaks}),
            }
            for line, leaks in found.lines.items()
        ],
        "places": [
            {
                **asdict(leak),
                **totals([leak]),
                "lines": [f"{line.file}:{line.line}" for line in leak.lines],
            }
            for leak in found.places
        ],
    }


def cpa_json(found: Cpa) -> dict[str, object]:
    return {
        "layer": found.layer,
        "traces": found.checkpoints[-1],
        "found": found.found,
        "traces_needed": found.traces_needed(),
        "recovered": dict(found.recovered),
        "checkpoints": list(found.checkpoints),
        "targets": [
            {
                "name": guess.name,
                "bits": guess.bits,
                "guess": guess.best,
                "correlation": round(guess.correlation, 4),
                "time_ns": guess.time_ns,
                "rank": guess.ranks[-1],
                "rank_by_peak": guess.rank_by_peak,
                "ranks": list(guess.ranks),
                "traces_needed": found.traces_needed(guess),
            }
            for guess in found.guesses
        ],
    }
