"""`dfc.leak`: runs each test that is asked for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dfc.compiled import Compiled
from dfc.compiler.errors import UsageError, VerificationError
from dfc.compiler.ir.graph import Graph
from dfc.compiler.ir.values import input_named
from dfc.compiler.target.protocol import Progress
from dfc.leakage import cpa
from dfc.leakage.assessment import Assessed, Assessment
from dfc.leakage.bench import Campaign
from dfc.leakage.blame import leaks_of
from dfc.leakage.calibration import find_window
from dfc.leakage.export import export
from dfc.leakage.hypotheses import unmasked
from dfc.leakage.inputs import InputDrawer
from dfc.leakage.plan import Asked, LeakPlan, plan_of
from dfc.leakage.pool import Pool
from dfc.leakage.recovery import recover
from dfc.leakage.results import Cpa, Tvla
from dfc.leakage.timing import check_timing
from dfc.leakage.tvla import both_sets
from dfc.running.cipher import Cipher
from dfc.storage.outputs import Guard

TRACES = 5000
# By default a long program gets fewer traces: as many as have this many steps, but not too few.
_USUAL_STEPS = 500_000_000
_FEWEST_BY_DEFAULT = 200


def leak(
    compiled: Compiled | Sequence[Compiled],
    *,
    source: Cipher | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Assessment:
    """Check an image's timing, and test its simulated power. Given several images of one program,
    each trace runs one of them at random."""
    images = list(compiled) if isinstance(compiled, Sequence) else [compiled]
    if not images or not all(isinstance(image, Compiled) for image in images):
        raise UsageError("`dfc.leak` takes what `dfc.compile` or `dfc.load` gives")
    source = source or images[0].source
    plan = plan_of(Asked.of(options), images[0].open_signature, source)
    return assess(images, source, plan, progress or (lambda stage, done: None))


def assess(
    images: Sequence[Compiled], source: Cipher | None, plan: LeakPlan, progress: Progress
) -> Assessment:
    first, asked = images[0], plan.asked
    _check_images(images, source, plan)
    graph = source.graph if source else None
    # Made before any long work, since it may refuse the options.
    campaign = _campaign(images, plan) if asked.makes_traces else None
    bench = campaign.bench if campaign else None
    drawer = InputDrawer(plan.inputs)
    timings = [check_timing(image, graph, drawer, asked.seed, progress) for image in images]
    found = Assessment(
        first.target,
        first.open_signature.name,
        Assessed.of(first.request, first.origin, source),
        ("zero" if asked.zero_masks else "fresh") if first.masking else None,
        plan.vary,
        plan.fresh,
        plan.power,
        asked.seed,
        next((timing for timing in timings if not timing.constant), timings[0]),
    )
    if not (campaign and bench):
        return found

    traces = asked.traces or max(min(TRACES, _USUAL_STEPS // len(bench.steps)), _FEWEST_BY_DEFAULT)
    (example,) = bench.runs("random", range(1))
    found = replace(found, times_ns=bench.times_ns, example=example.samples)
    with Pool(asked.jobs, asked.scheduler, progress) as pool:
        if asked.tvla:
            found = replace(found, tvla=_tvla(pool, campaign, traces, bool(found.masks), graph))
        if graph and plan.targets:
            found = replace(found, cpa=_cpa(pool, campaign, traces, graph, plan))
        if asked.export:
            signature = plan.inputs.signature
            ports = [*(input_named(signature, name) for name in plan.vary), signature.result]
            batches = cpa.batches(pool, campaign, traces, "exporting", slice(None))
            path, guard = Path(asked.export), Guard(force=asked.force)
            export(path, batches, traces, ports, bench.times_ns, plan.power.rate, guard)
    return found


def _campaign(images: Sequence[Compiled], plan: LeakPlan) -> Campaign:
    return Campaign(
        images[0].target,
        tuple(image.backend.write(image.image, image.origin.as_json()) for image in images),
        images[0].origin,
        plan.inputs,
        plan.vary,
        plan.fresh,
        plan.power,
        plan.asked.seed,
        plan.asked.randomise,
        masks=not plan.asked.zero_masks,
    )


def _check_images(images: Sequence[Compiled], source: Cipher | None, plan: LeakPlan) -> None:
    first = images[0]
    for image in images:
        image.refuse_if_damaged()
    if source and source.open_signature != first.open_signature:
        raise UsageError(
            f"the image is {first.signature}, but {source.path} has {source.signature}",
            hint="give the --fix, -D and --entry that it was compiled with",
        )
    if plan.asked.zero_masks and not first.masking:
        raise UsageError("--zero-masks applies only to a masked program", hint="add --mask 1")
    if len(images) > 1:
        if len({(image.target, image.open_signature) for image in images}) > 1:
            raise UsageError("the images must be of one cipher, for one target")
        if any(image.masking for image in images):
            raise UsageError("masked images are assessed one at a time")
        if plan.power.by_step and plan.asked.makes_traces:
            raise UsageError(
                "several images have no steps in common", hint="add --rate, such as 500"
            )
    # Guesses made from another program would be wrong, and the image would seem safe.
    for image in images:
        inputs = plan.inputs.held
        if source and source is not image.source and image.run(**inputs) != source.run(**inputs):
            raise VerificationError(
                f"the image does not compute what {source.path} does",
                hint="give the program, --fix and -D that it was compiled from",
            )


def _tvla(pool: Pool, campaign: Campaign, traces: int, masked: bool, graph: Graph | None) -> Tvla:
    if masked:
        campaign = replace(campaign, window=find_window(pool, campaign, traces))
    t = both_sets(pool, campaign, traces)
    places = tuple(leaks_of(pool, campaign, t, traces, graph))
    return Tvla(traces, t, places, len(campaign.window.steps) if campaign.window else None)


def _cpa(pool: Pool, campaign: Campaign, traces: int, graph: Graph, plan: LeakPlan) -> Cpa:
    times_ns, targets = campaign.bench.times_ns, plan.targets
    graph = unmasked(graph, plan.fresh)
    outcomes = recover(pool, campaign, traces, graph, targets)
    secrets = {**plan.inputs.held, **plan.inputs.fixed}
    guesses = tuple(
        cpa.ranked(graph, target, outcomes[target], times_ns, secrets) for target in targets
    )
    checkpoints = tuple(cpa.checkpoints(traces))
    return Cpa(str(plan.asked.cpa), checkpoints, guesses, cpa.recovered(graph, targets, guesses))
