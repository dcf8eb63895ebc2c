"""A whole assessment: its summary, and the files that it saves."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dfc.leakage import tvla
from dfc.leakage.power import Power, Samples
from dfc.leakage.results import Cpa, Tvla, cpa_json, tvla_json
from dfc.leakage.timing import Timing
from dfc.request import Request
from dfc.running.cipher import Cipher
from dfc.saving import guard_of, identity_of
from dfc.storage.identity import Identity
from dfc.storage.origin import Origin
from dfc.storage.outputs import FileSet, Guard, stem_of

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
    def of(request: Request, origin: Origin | None, source: Cipher | None) -> "Assessed":
        """`origin` is the image's, if there is one yet. It decides, since --source may name any
        copy of the program."""
        identity = identity_of(request.target, source) if source else None
        if origin:
            stated = Identity.of_origin(request.target, origin)
            if identity and identity.params == stated.params:
                stated = replace(stated, defined=identity.defined)
            identity = stated
        assert identity
        path = source.program.paths[0] if source else None
        return Assessed(identity, path, guard_of(request, source))

    def sparing(self, inputs: Iterable[Path], values: Iterable[object] = ()) -> "Assessed":
        guard = replace(
            self.guard,
            inputs=(*self.guard.inputs, *inputs),
            input_values=(*self.guard.input_values, *(v for v in values if isinstance(v, bytes))),
        )
        return replace(self, guard=guard)

    def files(
        self, folder: Path, name: str | None, force: bool, *, traces: bool, cpa: bool
    ) -> FileSet:
        plots = ((".power.png",) * traces + _CPA_PLOTS * cpa) * can_plot()
        stem, guard = stem_of(name, self.identity.file), replace(self.guard, force=force)
        return FileSet(folder, stem, _SUMMARY, FAMILY, plots, self.identity, self.source, guard)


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
            "tvla": tvla_json(self.tvla) if self.tvla else None,
            "cpa": cpa_json(self.cpa) if self.cpa else None,
        }

    def save(
        self, folder: str | PathLike[str] = ".", *, name: str | None = None, force: bool = False
    ) -> list[Path]:
        """Write the summary and, if matplotlib is installed, the plots."""
        traces, cpa = self.example is not None, self.cpa is not None
        files = self.assessed.files(Path(folder), name, force, traces=traces, cpa=cpa)
        contents: dict[str, str | bytes] = {_SUMMARY: json.dumps(self.summary, indent=2) + "\n"}
        if can_plot() and self.times_ns is not None and self.example is not None:
            from dfc.leakage.plots import plots

            title = f"{self.entry} on {self.target}: simulated power, Hamming {self.power.model}"
            contents |= plots(title, self.times_ns, self.example, self.tvla, self.cpa)
        # Even one trace, or the size of a t, tells of the key.
        return files.write(contents, secret=traces)


def can_plot() -> bool:
    return find_spec("matplotlib") is not None
