"""What is asked of `dfc leak`, and all that can be settled or refused before there is an image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from dfc.compiler.errors import UsageError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import Given, input_named, read_value
from dfc.compiler.target.protocol import Model
from dfc.leakage.export import check_export
from dfc.leakage.hypotheses import Target, targets_of, unmasked
from dfc.leakage.inputs import InputDrawer, Inputs
from dfc.leakage.power import Power
from dfc.running.cipher import Cipher
from dfc.storage.outputs import Guard

FEWEST_TRACES = 40  # below this, t is too far from normal for its threshold to mean anything
CPA_RATE = 500

Names = str | int | Sequence[str | int]


@dataclass(frozen=True, slots=True)
class Asked:
    """The options of `dfc.leak`. docs/leakage.md describes them."""

    inputs: Mapping[str, Given] = field(default_factory=dict, repr=False)
    vary: Names | None = None
    fresh: Names = ()
    traces: int | None = None
    tvla: bool = True
    cpa: str | int | None = None
    export: str | PathLike[str] | None = None
    force: bool = False
    model: Model = "weight"
    rate: float | None = None
    noise: float = 0
    jitter: float = 0
    nodes: Names = ()
    start: float | None = None
    until: float | None = None
    average: bool = False
    randomise: bool = True
    zero_masks: bool = False
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None

    @property
    def makes_traces(self) -> bool:
        return bool(self.tvla or self.cpa is not None or self.export)

    @staticmethod
    def of(options: Mapping[str, Any]) -> "Asked":
        names = [each.name for each in fields(Asked)]
        if unknown := [name for name in options if name not in names]:
            raise UsageError(
                f"`dfc.leak` has no option `{unknown[0]}`", hint=f"it has {', '.join(names)}"
            )
        return Asked(**{name: value for name, value in options.items() if value is not None})


class LeakPlan(NamedTuple):
    asked: Asked
    power: Power
    inputs: Inputs
    vary: tuple[str, ...]
    fresh: tuple[str, ...]
    targets: Sequence[Target]


def plan_of(asked: Asked, signature: Signature, source: Cipher | None) -> LeakPlan:
    for name, least in (("traces", FEWEST_TRACES), ("jobs", 1), ("seed", 0)):
        value = getattr(asked, name)
        if value is not None and not (isinstance(value, int) and value >= least):
            raise UsageError(f"--{name} must be a whole number, at least {least}")
    if not isinstance(asked.inputs, Mapping):
        raise UsageError("`inputs` must be a dictionary of values, by name")
    if asked.jobs and asked.scheduler:
        raise UsageError("--jobs does not apply to a cluster")
    if asked.export:
        check_export(Path(asked.export), Guard(force=asked.force))
    power = _power(asked)
    if power != Power() and not asked.makes_traces:
        raise UsageError(
            "the options for power do not apply to the timing check",
            hint="add --cpa or --export, or leave out --no-tvla",
        )
    fresh = _named(signature, asked.fresh)
    vary = _varied(signature, asked.vary, fresh)
    if clash := next((name for name in fresh if name in (*vary, *asked.inputs)), None):
        raise UsageError(f"`{clash}` is --fresh in every trace, so it takes no value and no --vary")
    plan = LeakPlan(asked, power, _inputs(asked, signature, source), vary, fresh, ())
    if asked.cpa is None:
        return plan
    if source is None:
        raise UsageError("--cpa needs the image's program", hint="add --source FILE.df")
    if not vary:
        raise UsageError("--cpa needs an input that varies")
    graph = unmasked(source.graph, fresh)
    return plan._replace(targets=targets_of(graph, str(asked.cpa), vary))


def _power(asked: Asked) -> Power:
    usual = CPA_RATE if asked.cpa is not None and not asked.average else 0
    return Power(
        asked.model,
        usual if asked.rate is None else asked.rate,
        asked.noise,
        asked.jitter,
        tuple(_listed(asked.nodes)),
        asked.start,
        asked.until,
        asked.average,
    )


def _inputs(asked: Asked, signature: Signature, source: Cipher | None) -> Inputs:
    fixed = source.fixed if source else {}
    if clash := next((name for name in asked.inputs if name in fixed), None):
        raise UsageError(f"`{clash}` was fixed with --fix, so it takes no value here")
    given = {n: read_value(input_named(signature, n), value) for n, value in asked.inputs.items()}
    guarded = source.graph if source and source.graph.requirements else None
    inputs = Inputs(signature, given, fixed, guarded)
    others = [port.name for port in signature.inputs if port.name not in given]
    return replace(inputs, held=InputDrawer(inputs).draw(others, Random(f"{asked.seed} held")))


def _varied(signature: Signature, vary: Names | None, fresh: Sequence[str]) -> tuple[str, ...]:
    ports = [port for port in signature.inputs if port.count and port.name not in fresh]
    if vary is None:
        return tuple(port.name for port in [port for port in ports if not port.once] or ports)
    if _listed(vary) == ["none"] and all(port.name != "none" for port in ports):
        return ()
    return _named(signature, vary)


def _named(signature: Signature, names: Names) -> tuple[str, ...]:
    return tuple(dict.fromkeys(input_named(signature, name).name for name in _listed(names)))


def _listed(names: Names) -> list[str]:
    items = [names] if isinstance(names, str | int) else names
    return [name.strip() for item in items for name in str(item).split(",")]
