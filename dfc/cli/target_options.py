"""Gives a command the options that back ends declare.

Back ends are loaded only for a command's own help, or when it meets an option that it does not
know. Those of every target are then accepted, so that the API can say whose a misplaced one is.
"""

from collections.abc import Iterator, Sequence
from inspect import Parameter
from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from dfc.cli import groups
from dfc.compiler.errors import UsageError
from dfc.compiler.target.options import Option, flag_of

_KEY = "dfc.target_options"
_PREFIX = "target_option_"


class TargetCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        known = {flag for param in self.params for flag in param.opts}
        # The help's flags are never among the known, nor satisfied, so it gets every option.
        wanted = {arg.partition("=")[0] for arg in args if arg.startswith("--") or arg == "-h"}
        declared = list(_declared(wanted - known, _target_in(args), known))
        self.params = [*self.params, *_parameters(declared)]
        rest = super().parse_args(ctx, args)
        ctx.meta[_KEY] = {
            option.name: _value(option, value)
            for _, option in declared
            if (value := ctx.params.pop(_PREFIX + option.name, None))
        }
        return rest


def given_to_target(context: typer.Context) -> dict[str, object]:
    """The back ends' options on the command line of a `TargetCommand`, by name."""
    return dict(context.meta[_KEY])


def _target_in(args: Sequence[str]) -> str | None:
    words = [word for arg in args for word in arg.split("=", 1)]
    return next((b.lower() for a, b in pairwise(words) if a == "--target"), None)


def _declared(wanted: set[str], first: str | None, known: set[str]) -> Iterator[tuple[str, Option]]:
    """Options with their targets, until all that are wanted are found. The first to declare a
    name decides how it is parsed."""
    if not wanted:
        return
    from dfc.targets import load_backend, working_backends

    if first and not wanted & {"-h", "--help"}:
        load_backend(first)  # its own failure says more than that an option is unknown
    taken = set(known)
    for target, backend in working_backends(first):
        for option in backend.options:
            if flag_of(option.name) not in taken:
                taken.add(flag_of(option.name))
                yield target, option
        if wanted <= taken:
            return


def _parameters(declared: Sequence[tuple[str, Option]]) -> list[Any]:
    if not declared:
        return []
    from rich.markup import escape

    parameters = []
    for target, option in declared:
        described = typer.Option(
            flag_of(option.name),
            metavar=option.metavar or None,
            help=escape(option.help),
            rich_help_panel=f"Target {target}",
        )
        kind = list[str] | None if option.metavar else bool | None
        name, annotation = _PREFIX + option.name, Annotated[kind, described]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    app = typer.Typer(add_completion=False)
    app.command()(groups.declared(lambda: None, parameters))
    return list(typer.main.get_command(app).params)


def _value(option: Option, given: Any) -> object:
    if not option.metavar or option.is_list:
        return given
    if len(set(given)) > 1:
        raise UsageError(f"{flag_of(option.name)} is given two values")
    return given[0]
