"""Finds back ends through the entry-point group `dfc.backends`, and loads one when it is needed.

A plugin may fail in any way. That is reported under its name, and leaves the others working.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from importlib.metadata import EntryPoint, entry_points
from traceback import walk_tb
from typing import Any, get_args

from dfc.compiler.errors import DfcError, UsageError
from dfc.compiler.target.options import Objective, Option
from dfc.compiler.target.protocol import Backend

GROUP = "dfc.backends"

# What dfc's own commands and functions call their options.
RESERVED = frozenset(
    {
        *("target", "effort", "seed", "optimize", "layout", "save_layout", "name", "force"),
        *("path", "defines", "entry", "fix", "mask", "source", "key"),
        *("reference", "vectors", "trials", "arbitrations"),
        *("port", "baud", "timeout", "blocks", "raw"),
        *("folder", "output", "dump", "trace", "json", "help", "progress", "jobs", "scheduler"),
    }
)


def target_names() -> list[str]:
    return sorted({point.name.lower() for point in entry_points(group=GROUP)})


def working_backends(first: str | None = None) -> Iterator[tuple[str, Backend[Any, Any]]]:
    """Each target that loads, and only when it is reached."""
    for name in sorted(target_names(), key=lambda name: name != first):
        try:
            backend = load_backend(name)
        except DfcError:
            continue
        yield name, backend


def load_backend(name: str) -> Backend[Any, Any]:
    point = _entry_point(name)
    try:
        backend = point.load()()
        if not isinstance(backend, Backend):
            raise TypeError(f"{point.value} is not a subclass of dfc.plugin.Backend")
        _check_declarations(backend)
    except (Exception, SystemExit) as error:
        raise DfcError(
            f"the target `{name}` does not load: {type(error).__name__}: {error}",
            hint=f"reinstall or uninstall {package_of(name)}",
        ) from error
    return backend


def package_of(name: str) -> str:
    """The name and version of the package that provides a target."""
    return _package(_entry_point(name))


def plugin_failure(error: Exception) -> DfcError | None:
    """What to tell the user, if an unexpected exception came from a back end outside dfc."""
    plugins = {_top_module(point): point for point in entry_points(group=GROUP)}
    plugins.pop("dfc", None)
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if point := plugins.get(frame.f_globals.get("__name__", "").partition(".")[0]):
            return DfcError(
                f"the target `{point.name}` failed at {frame.f_code.co_filename}:{line}: "
                f"{type(error).__name__}: {error}",
                hint=f"this is a bug in {_package(point)}; the Python API gives the traceback",
            )
    return None


def _top_module(point: EntryPoint) -> str:
    return point.module.partition(".")[0]


def _entry_point(name: str) -> EntryPoint:
    points = (point for point in entry_points(group=GROUP) if point.name.lower() == name.lower())
    found = {point.value: point for point in points}
    if not found:
        names = target_names()
        near = get_close_matches(name.lower(), names, n=1)
        raise UsageError(
            f"there is no target `{name}`",
            hint=f"did you mean `{near[0]}`?"
            if near
            else f"installed: {', '.join(names) or 'none'}",
        )
    if len(found) > 1:
        claims = sorted(f"{_package(point)} ({value})" for value, point in found.items())
        others = sorted(_package(each) for each in found.values() if _top_module(each) != "dfc")
        raise DfcError(
            f"the target `{name}` is claimed by {' and '.join(claims)}",
            hint="uninstall all but one of them"
            if len(others) == len(found)
            else f"uninstall {' and '.join(others)}, or give its target another name",
        )
    return next(iter(found.values()))


def _package(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module


def _check_declarations(backend: Backend[Any, Any]) -> None:
    if not isinstance(getattr(backend, "description", None), str):
        raise TypeError("it has no `description`")
    if not backend.objectives or not set(backend.objectives) <= set(get_args(Objective)):
        raise ValueError(f"its `objectives` must be some of {', '.join(get_args(Objective))}")
    taken = set(RESERVED)
    for option in backend.options:
        if not (isinstance(option, Option) and re.fullmatch("[a-z][a-z0-9_]*", option.name)):
            raise TypeError("each of its `options` must be an `Option`, named like `max_nodes`")
        if option.name in taken:
            raise ValueError(f"the name of its option `{option.name}` is taken")
        taken.add(option.name)
