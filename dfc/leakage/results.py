"""What an assessment found, as objects and as JSON."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.target.protocol import Line
from dfc.identity import Identity
from dfc.leakage import tvla
from dfc.leakage.blame import Leak
from dfc.leakage.cpa import Guess
from dfc.leakage.power import Power, Samples
from dfc.leakage.timing import Timing
from dfc.origin import Origin
from dfc.outputs import FileSet, Guard, stem_of
from dfc.request import Request
from dfc.saving import guard_of
from dfc.source import Source

FAMILY = "dfc-leak"
FORMAT = f"{FAMILY}/1"

_SUMMARY = ".leak.json"
_CPA_PLOTS = (".cpa-time.png", ".cpa-traces.png", ".cpa-guesses.png", ".cpa-ranks.png")


@dataclass(frozen=True, slots=True)
class Assessed:
    """The cipher that results are about, and the files that it came from."""

    identity: Identity
    source: Path | None
    guard: Guard

    @staticmethod
    def of(request: Request, origin: Origin | None, source: Source | None) -> "Assessed":
        """`origin` is the image's, if there is one yet. It decides, since --source may name any
        copy of the program."""
        identity = Identity.of_source(request.target, source) if source else None
        if origin:
            stated = Identity.of_origin(request.target, origin)
            if identity and identity.params == stated.params:
                stated = replace(stated, defined=identity.defined)
            identity = stated
        assert identity
        path = source.program.paths[0] if source else None
        return Assessed(identity, path, guard_of(request, source))

    def sparing(self, inputs: Iterable[Path]) -> "Assessed":
        return replace(self, guard=replace(self.guard, inputs=(*self.guard.inputs, *inputs)))

    def files(
        self, folder: Path, name: str | None, force: bool, *, traces: bool, cpa: bool
    ) -> FileSet:
        plots = ((".power.png",) * traces + _CPA_PLOTS * cpa) * can_plot()
        stem, guard = stem_of(name, self.identity.file), replace(self.guard, force=force)
        return FileSet(folder, stem, _SUMMARY, FAMILY, plots, self.identity, self.source, guard)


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


@dataclass(frozen=True, slots=True)
class Assessment:
    """Made by `dfc.leak`."""

    target: str
    entry: str
    assessed: Assessed = field(repr=False, compare=False)
    masks: str | None  # "fresh" or "zero", if the image is masked
    vary: tuple[str, ...]
    fresh: tuple[str, ...]
    power: Power
    seed: int
    timing: Timing
    times_ns: NDArray[np.float64] | None = field(default=None, repr=False)  # of the samples
    example: Samples | None = field(default=None, repr=False)  # one trace
    tvla: Tvla | None = None
    cpa: Cpa | None = None

    @property
    def constant_time(self) -> bool | None:
        return self.timing.constant

    @property
    def max_t(self) -> float | None:
        return self.tvla.max_t if self.tvla else None

    @property
    def leaks(self) -> bool | None:
        return self.tvla.max_t > tvla.THRESHOLD if self.tvla else None

    @property
    def summary(self) -> dict[str, object]:
        return {
            "format": FORMAT,
            "target": self.target,
            "entry": self.entry,
            "constant_time": self.constant_time,
            "leaks": self.leaks,
            "max_t": self.max_t,
            "masks": self.masks,
            "vary": list(self.vary),
            "fresh": list(self.fresh),
            "seed": self.seed,
            "power": asdict(self.power),
            "samples": None if self.times_ns is None else len(self.times_ns),
            "timing": {
                "runs": self.timing.runs,
                "depends_on": list(self.timing.depends_on),
                "faults": list(self.timing.faults),
            },
            "tvla": _tvla_json(self.tvla) if self.tvla else None,
            "cpa": _cpa_json(self.cpa) if self.cpa else None,
        }

    def save(
        self, folder: str | PathLike[str] = ".", *, name: str | None = None, force: bool = False
    ) -> list[Path]:
        """Write the summary and, if matplotlib is installed, the plots."""
        traces, cpa = self.example is not None, self.cpa is not None
        files = self.assessed.files(Path(folder), name, force, traces=traces, cpa=cpa)
        contents: dict[str, str | bytes] = {_SUMMARY: json.dumps(self.summary, indent=2) + "\n"}
        if can_plot():
            from dfc.leakage.plots import plots

            contents |= plots(self)
        # Even one trace, or the size of a t, tells of the key.
        return files.write(contents, secret=traces)


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def _tvla_json(found: Tvla) -> dict[str, object]:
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


def _cpa_json(found: Cpa) -> dict[str, object]:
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
