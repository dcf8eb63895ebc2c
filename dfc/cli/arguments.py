"""From what the commands are given to what the API takes, refusing whatever makes no sense."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

from dfc import api
from dfc.cli import options as opt
from dfc.cli.secrets import without_keys
from dfc.cli.suffixes import expect
from dfc.cli.target_options import given_to_target
from dfc.compiler.errors import DfcError, UsageError
from dfc.compiler.target.protocol import DEFAULT_TIMEOUT, Dump, Link

if TYPE_CHECKING:
    from dfc.compiled import Compiled
    from dfc.request import Request
    from dfc.running.cipher import Cipher
    from dfc.storage.layout import Layout

INTERPRETER = "the interpreter; add --target"


def no_strays(context: Context) -> None:
    if context.args:
        raise UsageError(
            f"`dfc {context.info_name}` takes one file, not {len(context.args) + 1} arguments",
            hint="put quotes round a value that has spaces",
        )


def refuse(what: str, /, **options: object) -> None:
    """Refuse options that would otherwise be ignored in silence."""
    for name, value in options.items():
        if value not in (None, [], False):
            flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
            raise UsageError(f"{flag} does not apply to {what}")


def refuse_compiling(
    what: str, context: Context, program: opt.ProgramOptions, search: opt.Search
) -> None:
    """Refuse the options that mean something only where a program is compiled."""
    refuse(what, optimize=search.optimize, mask=program.mask, **given_to_target(context))


def refuse_choosing(what: str, program: opt.ProgramOptions) -> None:
    """Refuse the options that mean something only where a program is read."""
    refuse(what, D=program.defines, entry=program.entry, fix=program.fix)


def is_image(file: str) -> bool:
    return file.lower().endswith(".json")


def say_if_bundled(file: str) -> None:
    from dfc import bundled

    expect(file, "a program", ".df")
    if "=" in file and not (lexists(file) or file.lower().endswith(".df")):
        raise UsageError(
            "the file is missing: an input stands in its place",
            hint="name a program or an image first, as in dfc run FILE.df NAME=HEX",
        )
    if example := bundled.standing_in_for(file):
        print(f"note: there is no {file} here; using the bundled {example.name}", file=sys.stderr)


def source(file: str, program: opt.ProgramOptions, layout: "Layout | None" = None) -> "Cipher":
    from dfc.running.cipher import Cipher

    say_if_bundled(file)
    if layout is None:
        return Cipher(file, program.selection())
    from dfc.driver import source_for  # slow to import, and the interpreter does without it

    return source_for(layout, file, program.selection())


def source_behind(
    loaded: "Compiled", file: str | None, program: opt.ProgramOptions
) -> "Cipher | None":
    """What --source names. The image decides whether it is masked."""
    if file is None:
        refuse_choosing("an image without --source", program)
        return None
    from dfc.running.cipher import cipher_behind

    say_if_bundled(file)
    return cipher_behind(loaded.origin, file, replace(program, mask=None).selection())


def program_file(context: Context, file: str | None, layout: "Layout | None") -> str:
    if file := file or (Path(layout.origin.file).name if layout else None):
        return file
    raise UsageError(f"`dfc {context.info_name}` needs a program", hint="`dfc examples` lists some")


def image(file: str, target: str | None) -> "Compiled":
    loaded = api.load(file)
    if target is not None and target.lower() != loaded.target:
        raise UsageError(f"{file} is an image for {loaded.target}, not for {target}")
    return loaded


def given(context: Context, search: opt.Search) -> dict[str, Any]:
    """The options for a target, as the API takes them."""
    optimize, effort = search.optimize, search.effort
    shared = {"optimize": optimize and optimize.value, "effort": effort and effort.value}
    return {**shared, "seed": search.seed, **given_to_target(context)}


def request(
    context: Context, target: str | None, search: opt.Search, layout: "Layout | None" = None
) -> "Request":
    from dfc.request import request_of

    if layout:
        return layout.request(target, given(context, search))
    if target is None:
        raise needs_target(context)
    return request_of(target, given(context, search))


def link(board: opt.Board) -> Link | None:
    if board.port is None:
        refuse("a run without --port", baud=board.baud, timeout=board.timeout)
        return None
    return Link(board.port, board.baud, DEFAULT_TIMEOUT if board.timeout is None else board.timeout)


def needs_target(context: Context) -> UsageError:
    from dfc.targets import target_names

    choices = " or ".join(f"--target {name}" for name in target_names())
    return UsageError(f"`dfc {context.info_name}` needs a target", hint=f"add {choices}")


def dumper(wanted: Sequence[str], request: "Request", as_json: bool) -> Dump:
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
def failure_as_json(as_json: bool, verdict: str) -> Iterator[None]:
    """A script that asked for JSON gets one object on stdout, whatever happens."""
    try:
        yield
    except DfcError as error:
        if as_json:
            print(json.dumps({verdict: False, **failure_json(error)}))
        raise


def failure_json(error: DfcError) -> dict[str, str | None]:
    shown = without_keys(error)
    place = str(shown.span) if shown.span else None
    return {"error": shown.message, "place": place, "hint": shown.hint}
