"""`dfc leak`: reads its options and runs the assessment."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from dfc.cli import arguments as args
from dfc.cli import options as opt
from dfc.cli import report
from dfc.cli.groups import with_groups
from dfc.cli.leak_report import assessment_text
from dfc.cli.saving import Force, Name, value_files
from dfc.compiler.errors import UsageError


class ModelChoice(StrEnum):
    WEIGHT = "weight"
    DISTANCE = "distance"


def _test(*flags: str, **described: Any) -> Any:
    return Option(*flags, **described, rich_help_panel="Tests")


def _power(*flags: str, **described: Any) -> Any:
    return Option(*flags, **described, rich_help_panel="Power")


@with_groups
def leak(
    context: Context,
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="FILE.df|IMAGE.json ... [NAME=HEX ...]",
            help="A program, or images to choose among at random; then any inputs' fixed values.",
        ),
    ] = None,
    target: opt.Target = None,
    vary: Annotated[
        list[str] | None,
        _test(metavar="NAME|none", help="The inputs to make random; by default the block's."),
    ] = None,
    fresh: Annotated[
        list[str] | None,
        _test(metavar="NAME", help="The program's own masks: random in every trace, and unknown."),
    ] = None,
    traces: Annotated[
        int | None, _test(metavar="N", help="For each set of TVLA, and for CPA; usually 5000.")
    ] = None,
    no_tvla: Annotated[bool, _test("--no-tvla", help="Leave out the t-test.")] = False,
    cpa: Annotated[
        str | None, _test(metavar="LAYER|LINE", help="Guess the key from what this first computes.")
    ] = None,
    zero_masks: Annotated[
        bool, _test("--zero-masks", help="Run a masked program with every mask zero.")
    ] = False,
    no_randomise: Annotated[
        bool, _test("--no-randomise", help="Start arbiters and undefined state alike each time.")
    ] = False,
    export: Annotated[
        Path | None, _test(metavar="FILE.npz|FILE.trs", help="Write traces of random inputs.")
    ] = None,
    model: Annotated[
        ModelChoice, _power(help="Count the bits set in each word, or those that it flips.")
    ] = ModelChoice.WEIGHT,
    rate: Annotated[
        float | None,
        _power(metavar="MHZ", help="The sample rate, or 0 for each step; 500 with --cpa, else 0."),
    ] = None,
    noise: Annotated[float, _power(metavar="BITS", help="Gaussian noise on each sample.")] = 0,
    jitter: Annotated[float, _power(metavar="NS", help="Gaussian error in the trigger.")] = 0,
    nodes: Annotated[
        list[str] | None, _power(metavar="NODE[,NODE]", help="Measure only these nodes or units.")
    ] = None,
    start: Annotated[
        float | None, _power(metavar="NS", help="When a trace starts; the block does at 0.")
    ] = None,
    until: Annotated[float | None, _power(metavar="NS", help="When it ends.")] = None,
    average: Annotated[bool, _power("--average", help="Make all of it one sample.")] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Write JSON and plots here.")
    ] = None,
    name: Name = None,
    force: Force = False,
    source_file: Annotated[
        str | None, Option("--source", metavar="FILE.df", help="The program behind an image.")
    ] = None,
    layout: Annotated[
        Path | None, Option(metavar="FILE", help="Rebuild a saved layout, with its options.")
    ] = None,
    *,
    program: opt.ProgramOptions,
    search: opt.Search,
    jobs: Annotated[
        int | None, Option("-j", "--jobs", metavar="N", help="Processes; by default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Check that timing is constant, and test simulated power for leaks by TVLA and CPA.

    The exit status is 0 whatever is found.
    """
    from dfc.driver import build
    from dfc.leakage.assess import assess
    from dfc.leakage.assessment import Assessed, can_plot
    from dfc.leakage.export import check_export
    from dfc.leakage.plan import Asked, plan_of
    from dfc.storage.layout import load_layout
    from dfc.storage.outputs import check_apart

    with args.failure_as_json(as_json, "ok"), report.progress_bar() as progress:
        files, inputs = _files_and_inputs(words or [])
        asked = Asked(
            inputs=inputs,
            vary=vary,
            fresh=fresh or (),
            traces=traces,
            tvla=not no_tvla,
            cpa=cpa,
            export=export,
            force=force,
            model="distance" if model is ModelChoice.DISTANCE else "weight",
            rate=rate,
            noise=noise,
            jitter=jitter,
            nodes=nodes or (),
            start=start,
            until=until,
            average=average,
            randomise=not no_randomise,
            zero_masks=zero_masks,
            seed=search.seed or 0,
            jobs=jobs,
            scheduler=scheduler,
        )
        if output is None:
            args.refuse("a run without -o", name=name, force=force and not export)
        images, source, origin = [], None, None
        if files and args.is_image(files[0]):
            args.refuse("an image", layout=layout)
            args.refuse_compiling("an image", context, program, search)
            images = [args.image(file, target) for file in files]
            request, origin = images[0].request, images[0].origin
            source = args.source_behind(images[0], source_file, program)
            if source is None and origin.requires:
                print("note: without --source, inputs may break a `require`", file=sys.stderr)
            signature = (source or images[0]).open_signature
        else:
            args.refuse("a program, only to an image", source=source_file)
            stored = None if layout is None else load_layout(layout)
            file = args.program_file(context, files[0] if files else None, stored)
            request = args.request(context, target, search, stored)
            source = args.source(file, program, stored)
            signature = source.open_signature
        plan = plan_of(asked, signature, source)
        read = [*filter(None, [layout]), *value_files([*(words or ()), *(program.fix or ())])]
        assessed = Assessed.of(request, origin, source)
        assessed = assessed.sparing([*map(Path, files), *read], asked.inputs.values())
        outputs = []
        if output:
            results = assessed.files(
                output, name, force, traces=asked.makes_traces, cpa=cpa is not None
            )
            results.check()
            outputs = results.paths
        if export:
            check_apart([export, *outputs])
            check_export(export, replace(assessed.guard, force=force))
        if source and not images:
            images = [build(source, request, progress=progress)]
        found = assess(images, source, plan, progress)
        saved = found.save(output, name=name, force=force) if output else ()
        written = [str(path) for path in filter(None, [*saved, export])]
    if output and not can_plot():
        print("note: plots need matplotlib: `pip install matplotlib`", file=sys.stderr)
    if as_json:
        print(json.dumps({"ok": True, **found.summary, "files": written}))
    else:
        print("\n".join(assessment_text(found, written)))


def _files_and_inputs(words: Sequence[str]) -> tuple[list[str], dict[str, str | bytes]]:
    def is_input(word: str) -> bool:
        return "=@" in word or ("=" in word and not word.lower().endswith((".df", ".json")))

    count = next((index for index, word in enumerate(words) if is_input(word)), len(words))
    files, inputs = list(words[:count]), opt.read_inputs(words[count:])
    if len(files) > 1 and not all(map(args.is_image, files)):
        raise UsageError(
            "`dfc leak` takes one program, or several images", hint="write inputs as NAME=HEX"
        )
    if any(len(values) > 1 for values in inputs.values()):
        raise UsageError("an input is given two values", hint="a trace has one block")
    return files, {name: values[0] for name, values in inputs.items()}
