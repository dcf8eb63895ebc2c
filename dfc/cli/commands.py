"""The commands. Each reads its options, calls the Python API, and prints what comes back."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

import dfc
from dfc.cli import options as opt
from dfc.cli import report
from dfc.cli.target_options import TargetCommand, given_to_target
from dfc.compiler.backend import Dump
from dfc.compiler.errors import DfcError, UsageError

if TYPE_CHECKING:
    from dfc.request import Request

app = Typer(
    help="Compile ciphers, written as dataflow programs, and verify them on a simulator.",
    epilog="Try: dfc compile aes.df --target ga144 -o out",
    no_args_is_help=True,
    add_completion=False,
    # typer's own tracebacks can show local variables, and so keys.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

# The parser would repeat a stray argument, which may be part of a key: `_no_strays` does not.
_OWN_STRAYS = {"allow_extra_args": True}

SourceFile = Annotated[
    str, Argument(metavar="FILE.df", help="A program, or the name of a bundled example.")
]
SourceOrImage = Annotated[
    str, Argument(metavar="FILE.df|IMAGE.json", help="A program, or an image compiled from one.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dfc {dfc.__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Takes the options that come before a command."""


@app.command(context_settings=_OWN_STRAYS)
def check(
    context: Context,
    file: SourceFile,
    defines: opt.Defines = None,
    entry: opt.Entry = None,
    as_json: opt.Json = False,
) -> None:
    """Parse and type-check a program, and run its tests in the interpreter."""
    with _failure_as_json(as_json, "ok"):
        _no_strays(context)
        _say_if_bundled(file)
        checked = dfc.check(file, defines=opt.read_defines(defines), entry=entry)
    print(json.dumps({"ok": True, **asdict(checked)}) if as_json else report.checked(file, checked))


@app.command("compile", cls=TargetCommand, context_settings=_OWN_STRAYS)
def compile_(
    context: Context,
    file: SourceFile,
    target: opt.Target = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The folder to write to.")
    ] = Path(),
    defines: opt.Defines = None,
    entry: opt.Entry = None,
    fix: opt.Fix = None,
    optimize: opt.Optimize = None,
    effort: opt.Effort = None,
    seed: opt.Seed = None,
    dump: Annotated[
        list[str] | None, Option(metavar="STAGE", help="Print a stage of the compiler, or `all`.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Compile a program, verify it on the simulator, write its files and print a summary."""
    from dfc.driver import build
    from dfc.files import check_folder, check_replaceable
    from dfc.targets import target_names

    with _failure_as_json(as_json, "verified"):
        _no_strays(context)
        if target is None:
            choices = " or ".join(f"--target {name}" for name in target_names())
            raise UsageError("`dfc compile` needs a target", hint=f"add {choices}")
        request = _request(context, target, optimize, effort, seed)
        dumper = _dumper(dump or [], request, as_json)
        source = _source(file, defines, entry, fix)
        check_folder(output)
        check_replaceable(output / f"{source.path.stem}.json")
        with report.progress_bar() as progress:
            compiled, _ = build(source, request, progress=progress, dump=dumper)
        files = [str(path) for path in compiled.save(output)]
    if as_json:
        print(json.dumps({**compiled.summary, "files": files}))
    else:
        report.print_compiled(compiled, files)


@app.command(cls=TargetCommand)
def run(
    context: Context,
    file: SourceOrImage,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="NAME=HEX ...", help="The inputs. Repeat a name for further blocks."),
    ] = None,
    target: opt.Target = None,
    defines: opt.Defines = None,
    entry: opt.Entry = None,
    fix: opt.Fix = None,
    optimize: opt.Optimize = None,
    effort: opt.Effort = None,
    seed: opt.Seed = None,
    trace: Annotated[
        bool, Option("--trace", help="List every call of a layer, with its values, on stderr.")
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Run one session, and print each block's result.

    An image runs on its simulator. A program runs in the interpreter, unless --target is given.
    """
    values = opt.read_inputs(inputs or [])
    if _is_image(file):
        _refuse("an image", D=defines, entry=entry, fix=fix, trace=trace)
        _refuse("an image", optimize=optimize, **given_to_target(context))
        results = _image(file, target).run_blocks(values)
    else:
        source = _source(file, defines, entry, fix)
        # Even for a target: this finds a wrong value before the compile and not after it.
        results = source.run_blocks(values)
        if trace:
            print(source.trace(values), file=sys.stderr)
        if target is None:
            _refuse("the interpreter; add --target", optimize=optimize, **given_to_target(context))
        else:
            from dfc.driver import build

            request = _request(context, target, optimize, effort, seed)
            with report.progress_bar() as progress:
                compiled, _ = build(source, request, progress=progress)
            results = compiled.run_blocks(values)
    lines = [result.hex() for result in results]
    print(json.dumps({"results": lines}) if as_json else "\n".join(lines))


@app.command(cls=TargetCommand, context_settings=_OWN_STRAYS)
def verify(
    context: Context,
    file: SourceOrImage,
    target: opt.Target = None,
    reference: Annotated[
        str | None,
        Option(metavar="NAME|FILE.py:FUNCTION", help="A built-in reference, or your own."),
    ] = None,
    vectors: Annotated[
        list[Path] | None, Option(metavar="FILE.rsp", help="A file of known answers.")
    ] = None,
    trials: Annotated[int, Option(metavar="N", help="How many random sessions to try.")] = 100,
    arbitrations: Annotated[
        int, Option(metavar="N", help="Run the simulator at least N times, each from its own seed.")
    ] = 0,
    source_file: Annotated[
        str | None, Option("--source", metavar="FILE.df", help="The program behind an image.")
    ] = None,
    defines: opt.Defines = None,
    entry: opt.Entry = None,
    fix: opt.Fix = None,
    optimize: opt.Optimize = None,
    effort: opt.Effort = None,
    seed: opt.Seed = None,
    as_json: opt.Json = False,
) -> None:
    """Check a program or an image against tests, a reference and files of known answers.

    A program is checked in the interpreter and, if --target is given, compiled and simulated.
    """
    from dfc.verification import Checks, verify_compiled, verify_source

    with _failure_as_json(as_json, "verified"), report.progress_bar() as progress:
        _no_strays(context)
        checks = Checks(reference, tuple(vectors or ()), trials, seed or 0, arbitrations)
        if _is_image(file):
            _refuse("an image", optimize=optimize, **given_to_target(context))
            image = _image(file, target)
            if source_file is None:
                _refuse("an image without --source", D=defines, entry=entry, fix=fix)
                source = None
            else:
                _say_if_bundled(source_file)
                fixed, params = opt.read_fixed(fix), opt.read_defines(defines)
                source = image.source_at(source_file, entry=entry, defines=params, fix=fixed)
            outcome = verify_compiled(image, source, checks, progress)
        else:
            _refuse("a program, only to an image", source=source_file)
            source = _source(file, defines, entry, fix)
            if target is None:
                _refuse(
                    "the interpreter; add --target", optimize=optimize, **given_to_target(context)
                )
                _refuse("the interpreter; add --target", arbitrations=arbitrations)
                outcome = verify_source(source, checks, progress)
            else:
                from dfc.driver import build

                request = _request(context, target, optimize, effort, seed)
                _, outcome = build(source, request, checks, progress)
    print(
        json.dumps({"verified": True, **asdict(outcome)}) if as_json else report.verified(outcome)
    )


@app.command()
def targets(as_json: opt.Json = False) -> None:
    """List the machines that dfc can compile for."""
    from dfc.targets import load_backend, target_names

    described = {}
    for name in target_names():
        try:
            described[name] = load_backend(name).description
        except DfcError as error:
            print(error, file=sys.stderr)
    print(json.dumps(described) if as_json else report.table(described))


@app.command()
def examples(
    name: Annotated[str | None, Argument(help="An example to print.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Copy it to this folder instead.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """List the bundled programs, or print or copy one."""
    from dfc import bundled

    if name is None:
        _refuse("the list; name an example", output=output)
        described = bundled.descriptions()
        print(json.dumps(described) if as_json else report.table(described))
    elif output is None:
        print(bundled.named(name).read_text(encoding="utf-8"), end="")
    else:
        print(bundled.copy(name, output))


def _no_strays(context: Context) -> None:
    if context.args:
        raise UsageError(
            f"`dfc {context.info_name}` takes one file, not {len(context.args) + 1} arguments",
            hint="put quotes round a value that has spaces",
        )


def _refuse(what: str, **given: object) -> None:
    """Refuse options that would otherwise be ignored in silence."""
    for name, value in given.items():
        if value not in (None, [], False):
            flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
            raise UsageError(f"{flag} does not apply to {what}")


def _is_image(file: str) -> bool:
    return file.lower().endswith(".json")


def _say_if_bundled(file: str) -> None:
    from dfc import bundled

    if example := bundled.standing_in_for(file):
        print(f"note: there is no {file} here; using the bundled {example.name}", file=sys.stderr)


def _source(
    file: str, defines: list[str] | None, entry: str | None, fix: list[str] | None
) -> "dfc.Source":
    _say_if_bundled(file)
    return dfc.Source(file, entry=entry, defines=opt.read_defines(defines), fix=opt.read_fixed(fix))


def _image(file: str, target: str | None) -> "dfc.Compiled":
    image = dfc.load(file)
    if target is not None and target.lower() != image.target:
        raise UsageError(f"{file} is an image for {image.target}, not for {target}")
    return image


def _request(
    context: Context,
    target: str,
    optimize: opt.ObjectiveChoice | None,
    effort: opt.EffortChoice | None,
    seed: int | None,
) -> "Request":
    from dfc.request import request_of

    shared = {"optimize": optimize and optimize.value, "effort": effort and effort.value}
    return request_of(target, {**shared, "seed": seed, **given_to_target(context)})


def _dumper(wanted: Sequence[str], request: "Request", as_json: bool) -> Dump:
    from dfc.driver import stages_of

    stages = stages_of(request)
    if unknown := [stage for stage in wanted if stage not in (*stages, "all")]:
        raise UsageError(
            f"there is no stage `{unknown[0]}`",
            hint=f"the stages are {', '.join(stages)}; `all` prints each",
        )

    def dump(stage: str, text: Callable[[], str]) -> None:
        if stage in wanted or "all" in wanted:
            print(f"== {stage} ==\n{text().rstrip()}\n", file=sys.stderr if as_json else sys.stdout)

    return dump


@contextmanager
def _failure_as_json(as_json: bool, verdict: str) -> Iterator[None]:
    """A script that asked for JSON gets one object on stdout, whatever happens."""
    try:
        yield
    except DfcError as error:
        if as_json:
            place = str(error.span) if error.span else None
            failure = {"error": error.message, "place": place, "hint": error.hint}
            print(json.dumps({verdict: False, **failure}))
        raise
