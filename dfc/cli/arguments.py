"""From what the commands are given to what the API takes, refusing whatever makes no sense."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from typer import Context

import dfc
from dfc.cli import options as opt
from dfc.cli.suffixes import expect
from dfc.cli.target_options import given_to_target
from dfc.compiler.backend import DEFAULT_TIMEOUT, Dump, Link
from dfc.compiler.errors import DfcError, UsageError

if TYPE_CHECKING:
    from dfc.request import Request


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


def is_image(file: str) -> bool:
    return file.lower().endswith(".json")


def say_if_bundled(file: str) -> None:
    from dfc import bundled

    expect(file, "a program", ".df")
    if example := bundled.standing_in_for(file):
        print(f"note: there is no {file} here; using the bundled {example.name}", file=sys.stderr)


def source(
    file: str,
    defines: list[str] | None,
    entry: str | None,
    fix: list[str] | None,
    mask: int | None = None,
) -> "dfc.Source":
    say_if_bundled(file)
    return dfc.Source(
        file, entry=entry, defines=opt.read_defines(defines), fix=opt.read_fixed(fix), mask=mask
    )


def image(file: str, target: str | None) -> "dfc.Compiled":
    loaded = dfc.load(file)
    if target is not None and target.lower() != loaded.target:
        raise UsageError(f"{file} is an image for {loaded.target}, not for {target}")
    return loaded


def given(
    context: Context,
    optimize: opt.ObjectiveChoice | None,
    effort: opt.EffortChoice | None,
    seed: int | None,
) -> dict[str, Any]:
    """The options for a target, as the API takes them."""
    shared = {"optimize": optimize and optimize.value, "effort": effort and effort.value}
    return {**shared, "seed": seed, **given_to_target(context)}


def link(port: str | None, baud: int | None, timeout: float | None) -> Link | None:
    if port is None:
        refuse("a run without --port", baud=baud, timeout=timeout)
        return None
    return Link(port, baud, DEFAULT_TIMEOUT if timeout is None else timeout)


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
            place = str(error.span) if error.span else None
            failure = {"error": error.message, "place": place, "hint": error.hint}
            print(json.dumps({verdict: False, **failure}))
        raise
