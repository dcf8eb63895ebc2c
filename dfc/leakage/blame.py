"""Names the places in the code that leak, and the source lines whose values they move.

An image says only which lines a node works for, and a relay works for none. Given the source, a
step is put down to the value of the program whose weight its power follows most closely.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.errors import short_name
from dfc.compiler.ir.graph import Graph
from dfc.compiler.target.protocol import Line, Site
from dfc.leakage import arrays, tvla
from dfc.leakage.bench import Campaign
from dfc.leakage.pool import Pool
from dfc.leakage.power import Power

_TRACES = 256
_LOCATING_TRACES = 1000
# Chance reaches about 0.3 in so many traces, and a quarter of a wide word gives 0.5.
_CLOSE = 0.35
_MOST_OPERATIONS = 60_000
_MOST_PAIRS = 30_000_000


@dataclass(frozen=True, slots=True)
class Leak:
    """A place in the code, which may have run many times."""

    node: str
    place: str
    max_t: float
    samples: int
    time_ns: float  # of the worst
    lines: tuple[Line, ...]
    traced: bool  # whether the lines are those of its values, and not all that it may work for


def leaks_of(
    pool: Pool, campaign: Campaign, t: tvla.Floats, traces: int, graph: Graph | None
) -> list[Leak]:
    """The worst first. `t` is the campaign's, and `graph` the source's."""
    strength = tvla.confirmed(t)
    if len(campaign.images) > 1 or strength.max() <= tvla.THRESHOLD:
        return []
    bench = campaign.bench
    steps = bench.sampler.steps
    by_step = replace(campaign, power=Power(campaign.power.model))
    if not campaign.power.by_step:
        # A sample sums many steps. Those that leak by themselves share its blame.
        own = tvla.both_sets(pool, by_step, min(traces, _LOCATING_TRACES), "locating")
        of_sample = np.pad(strength, 1)[bench.sampler.sample_at(bench.step_times_ps[steps])]
        strength = np.minimum(tvla.confirmed(own)[steps], of_sample)

    leaking: dict[Site, list[tuple[float, int]]] = defaultdict(list)
    for index in np.argsort(-strength, kind="stable")[: (strength > tvla.THRESHOLD).sum()]:
        leaking[bench.steps[steps[index]]].append((float(strength[index]), int(steps[index])))
    followed: Mapping[int, Line] = {}
    if leaking and graph and len(graph.ops) <= _MOST_OPERATIONS:
        each = max(1, _MOST_PAIRS // len(graph.ops) // len(leaking))
        chosen = [step for found in leaking.values() for _, step in found[:each]]
        followed = _followed(by_step, graph, chosen)

    def leak(site: Site, found: Sequence[tuple[float, int]]) -> Leak:
        traced = {followed[step] for _, step in found if step in followed}
        lines = traced or {
            line._replace(file=line.file or campaign.origin.file) for line in site.lines
        }
        worst, step = found[0]
        time_ns = int(bench.step_times_ps[step]) / 1000
        return Leak(*site[:2], worst, len(found), time_ns, tuple(sorted(lines)), bool(traced))

    return [leak(site, found) for site, found in leaking.items()]


def _followed(campaign: Campaign, graph: Graph, steps: Sequence[int]) -> dict[int, Line]:
    # Weights tell values apart better than distances do, and the steps are the same.
    bench = replace(campaign, power=Power(), window=None).bench
    rows, levels = [], []
    for run in bench.runs("blame", range(_TRACES)):
        rows.append({**run.inputs, **campaign.inputs.fixed})
        levels.append(run.samples[steps])
    order = arrays.cone(graph, [*graph.outputs, *(state.next for state in graph.states)])
    computed = arrays.run(graph, order, arrays.input_arrays(graph, rows))
    values = [value for value in order if len(computed[value]) == _TRACES]
    if not values:
        return {}
    model = _standard(np.hstack([arrays.weights(computed[value]) for value in values]))
    power = _standard(np.stack(levels))

    found = {}
    block = _MOST_PAIRS // 4 // len(values)
    for first in range(0, len(steps), block):
        closeness = np.abs(power[:, first : first + block].T @ model)
        best = closeness.max(axis=1)
        # A rotation or a copy has the weight of its operand, and the first of them made it.
        earliest = (closeness >= best[:, None] - 1e-4).argmax(axis=1)
        for index in np.flatnonzero(best > _CLOSE):
            op = graph.ops[values[earliest[index]]]
            line = Line(short_name(op.span.file), op.span.line, op.scope.layer)
            found[steps[first + int(index)]] = line
    return found


def _standard(columns: NDArray[np.number]) -> NDArray[np.float32]:
    """With mean 0 and length 1, so that a product of two is their correlation."""
    centred = columns.astype(np.float32)
    centred -= centred.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-6)
    return centred
