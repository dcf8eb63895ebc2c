"""Finds back ends through the entry-point group `dfc.backends`, and loads one when it is needed."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from importlib.metadata import entry_points
from typing import Any

from dfc.compiler.backend import Backend
from dfc.compiler.errors import DfcError, UsageError

GROUP = "dfc.backends"


def target_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def working_backends(first: str | None = None) -> Iterator[tuple[str, Backend[Any, Any]]]:
    """Each target that loads, and only when it is reached."""
    for name in sorted(target_names(), key=lambda name: name != first):
        with suppress(DfcError):
            yield name, load_backend(name)


def load_backend(name: str) -> Backend[Any, Any]:
    found = {point.value: point for point in entry_points(group=GROUP, name=name.lower())}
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
        raise DfcError(
            f"the target `{name}` is claimed by both {' and '.join(sorted(found))}",
            hint="uninstall one of them",
        )
    (point,) = found.values()
    try:
        backend: Backend[Any, Any] = point.load()()
    except Exception as error:  # a plugin may fail in any way, and must not take dfc with it
        raise DfcError(
            f"the target `{name}` does not load: {type(error).__name__}: {error}",
            hint=f"reinstall {point.dist.name if point.dist else 'its package'}",
        ) from error
    return backend
