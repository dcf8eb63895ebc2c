"""The commands. Each reads its options, calls the Python API, and prints what comes back."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from dfc import api
from dfc.cli import arguments as args
from dfc.cli import completion, hardware, report
from dfc.cli import options as opt
from dfc.cli.groups import with_groups
from dfc.cli.leak import leak
from dfc.cli.run import run
from dfc.cli.saving import Force, Name, value_files
from dfc.cli.target_options import TargetCommand
from dfc.compiler.errors import DfcError
from dfc.compiler.target.options import flag_of
from dfc.version import __version__

app = Typer(
    help="Compile ciphers, written as dataflow programs, and verify them on a simulator.",
    epilog="Try: dfc compile aes.df --target ga144 -o out",
    no_args_is_help=True,
    add_completion=False,
    # typer's own tracebacks can show local variables, and so keys.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

# The parser would repeat a stray argument, which may be part of a key: `no_strays` does not.
_OWN_STRAYS = {"allow_extra_args": True}

SourceFile = Annotated[
    str, Argument(metavar="FILE.df", help="A program, or the name of a bundled example.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dfc {__version__}")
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
    with args.failure_as_json(as_json, "ok"):
        args.no_strays(context)
        args.say_if_bundled(file)
        checked = api.check(file, defines=opt.read_defines(defines), entry=entry)
    print(json.dumps({"ok": True, **asdict(checked)}) if as_json else report.checked(file, checked))


@app.command("compile", cls=TargetCommand, context_settings=_OWN_STRAYS)
@with_groups
def compile_(
    context: Context,
    file: Annotated[
        str | None,
        Argument(
            metavar="FILE.df",
            help="A program, or the name of a bundled example. A layout names its own.",
        ),
    ] = None,
    target: opt.Target = None,
    output: opt.Output = Path(),
    name: Name = None,
    force: Force = False,
    *,
    program: opt.ProgramOptions,
    search: opt.Search,
    layout: Annotated[
        Path | None, Option(metavar="FILE", help="Rebuild a saved layout, with its options.")
    ] = None,
    save_layout: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the layout, for --layout.")
    ] = None,
    dump: Annotated[
        list[str] | None, Option(metavar="STAGE", help="Print a stage of the compiler, or `all`.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Compile a program, verify it on the simulator, write its files and print a summary."""
    from dfc.driver import build
    from dfc.saving import check_layout_file, guard_of, image_files
    from dfc.storage.layout import load_layout
    from dfc.storage.outputs import check_apart

    with args.failure_as_json(as_json, "verified"):
        args.no_strays(context)
        stored = None if layout is None else load_layout(layout)
        file = args.program_file(context, file, stored)
        request = args.request(context, target, search, stored)
        dumper = args.dumper(dump or [], request, as_json)
        source = args.source(file, program, stored)
        inputs = [*filter(None, [layout]), *value_files(program.fix)]
        guard = guard_of(request, source, inputs, force)
        outputs = image_files(request, source, output, name, guard)
        outputs.check()

        def check_layout(others: list[Path]) -> None:
            if save_layout:
                check_apart([save_layout, *others])
                check_layout_file(save_layout, guard)

        check_layout(outputs.paths)
        with report.progress_bar() as progress:
            compiled = build(source, request, progress=progress, dump=dumper)
            progress("measuring and writing", 1)
            contents = compiled.files(name)
            # A back end need not have declared its suffixes.
            check_layout([outputs.path(suffix) for suffix in contents])
            files = [str(path) for path in outputs.write(contents, secret=bool(compiled.fixed))]
        if save_layout:
            files.append(str(compiled.save_layout(save_layout, force=force)))
    if as_json:
        print(json.dumps({**compiled.summary, "files": files}))
    else:
        report.print_compiled(compiled, files)


app.command(cls=TargetCommand)(run)


@app.command(cls=TargetCommand, context_settings=_OWN_STRAYS)
@with_groups
def verify(
    context: Context,
    file: opt.SourceOrImage,
    target: opt.Target = None,
    reference: Annotated[
        str | None,
        Option(metavar="NAME|FILE.py:FUNCTION", help="A built-in reference, or your own."),
    ] = None,
    vectors: Annotated[
        list[Path] | None, Option(metavar="FILE.rsp", help="A file of known answers.")
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="How many random sessions to try; by default 100.")
    ] = None,
    arbitrations: Annotated[
        int, Option(metavar="N", help="Run the simulator at least N times, each from its own seed.")
    ] = 0,
    source_file: Annotated[
        str | None, Option("--source", metavar="FILE.df", help="The program behind an image.")
    ] = None,
    *,
    program: opt.ProgramOptions,
    search: opt.Search,
    board: opt.Board,
    as_json: opt.Json = False,
) -> None:
    """Check a program or an image against tests, a reference and files of known answers.

    A program is checked in the interpreter and, if --target is given, compiled and simulated.
    With --port, a board must then give the same answers.
    """
    from dfc.verification.checks import checks_of
    from dfc.verification.verify import verify_compiled, verify_source

    with args.failure_as_json(as_json, "verified"), report.progress_bar() as progress:
        args.no_strays(context)
        link = args.link(board)
        checks = checks_of(reference, vectors or (), trials, search.seed or 0, arbitrations, link)
        if args.is_image(file):
            args.refuse_compiling("an image", context, program, search)
            image = args.image(file, target)
            source = args.source_behind(image, source_file, program)
            outcome = verify_compiled(image, source, checks, progress)
        else:
            args.refuse("a program, only to an image", source=source_file)
            source = args.source(file, program)
            if target is None:
                args.refuse_compiling(args.INTERPRETER, context, program, search)
                args.refuse(args.INTERPRETER, arbitrations=arbitrations, port=board.port)
                outcome = verify_source(source, checks, progress)
            else:
                from dfc.driver import build

                request = args.request(context, target, search)
                built = build(source, request, checks, progress).verification
                assert built
                outcome = built
    print(
        json.dumps({"verified": True, **asdict(outcome)}) if as_json else report.verified(outcome)
    )


@app.command(cls=TargetCommand, context_settings=_OWN_STRAYS)
@with_groups
def explore(
    context: Context,
    file: SourceFile,
    target: opt.Target = None,
    output: opt.Output = Path(),
    name: Name = None,
    force: Force = False,
    *,
    program: opt.ProgramOptions,
    search: opt.Search,
    jobs: Annotated[
        int | None,
        Option("-j", "--jobs", metavar="N", help="Points to try at once; by default one a core."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Find the trade-offs of time, size and energy, each verified and saved as a layout.

    Run it again to resume after an interruption.
    """
    from dfc.exploring import results

    with args.failure_as_json(as_json, "verified"), report.progress_bar() as progress:
        args.no_strays(context)
        if target is None:
            raise args.needs_target(context)
        args.say_if_bundled(file)
        found = api.explore(
            file,
            target,
            folder=output,
            name=name,
            force=force,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            **asdict(program.selection()),
            **args.given(context, search),
        )
    for note in found.notes:
        print(f"note: {note}", file=sys.stderr)
    if as_json:
        files = [str(path) for path in found.files]
        print(json.dumps({**results.as_json(found), "resumed": found.resumed, "files": files}))
    else:
        print(report.explored(found, file))
    if not found.verified:
        failed = [point for point in found.points if point.status == "failed"]
        if failed:
            hint = "run this again to retry; the finished points are kept"
            raise DfcError(f"{report.counted(len(failed), 'point')} failed", hint=hint)
        raise DfcError(f"{found.target} refused every point")


app.command(cls=TargetCommand)(leak)
for command in (hardware.board, hardware.sim, hardware.disasm):
    app.command()(command)


@app.command()
def targets(as_json: opt.Json = False) -> None:
    """List the machines that dfc can compile for, with their options."""
    from dfc.targets import load_backend, target_names

    backends = {}
    for name in target_names():
        try:
            backends[name] = load_backend(name)
        except DfcError as error:
            print(error, file=sys.stderr)
    described = {
        name: {
            "description": backend.description,
            "optimize": backend.objectives,
            "options": {flag_of(option.name): option.help for option in backend.options},
        }
        for name, backend in backends.items()
    }
    print(json.dumps(described) if as_json else report.targets(backends))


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
        args.refuse("the list; name an example", output=output)
        described = bundled.descriptions()
        print(json.dumps(described) if as_json else report.table(described))
    elif output is None:
        print(bundled.named(name).read_text(encoding="utf-8"), end="")
    else:
        print(bundled.copy(name, output))


app.command()(completion.completion)
