"""A target with its options, from values as a user gives them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from os.path import lexists
from pathlib import Path
from typing import Any, cast, get_args

from dfc.compiler.errors import UsageError
from dfc.compiler.target.options import (
    MAX_NUMBER,
    Effort,
    FileOption,
    Json,
    Option,
    Options,
    TextFile,
    bundle,
    flag_of,
)
from dfc.compiler.target.protocol import Backend
from dfc.compiler.text import text_of
from dfc.targets import load_backend, working_backends

SHARED = ("effort", "seed", "optimize")
MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Request:
    """Everything in it has been checked, so no long work starts on a senseless option."""

    target: str
    backend: Backend[Any, Any]
    options: Options
    settings: object

    @property
    def given(self) -> dict[str, object]:
        """What `request_of` makes this request from again, on any machine."""
        return {**{name: getattr(self.options, name) for name in SHARED}, **self.options.own}


def request_of(target: str, given: Mapping[str, object], layout: Json = None) -> Request:
    """An option whose value is None counts as not given."""
    backend, target = load_backend(target), target.lower()
    given = {name: value for name, value in given.items() if value is not None}

    effort = given.pop("effort", "normal")
    if effort not in get_args(Effort):
        raise UsageError(f"the effort must be one of {', '.join(get_args(Effort))}")
    seed = given.pop("seed", 0)
    if not (isinstance(seed, int) and 0 <= seed <= MAX_NUMBER):
        raise UsageError(f"--seed must be between 0 and {MAX_NUMBER}")
    optimize = given.pop("optimize", backend.objectives[0])
    if optimize not in backend.objectives:
        raise UsageError(
            f"{target} cannot optimize `{optimize}`",
            hint=f"it offers --optimize {'|'.join(backend.objectives)}",
        )

    declared = {option.name: option for option in backend.options}
    own = {}
    for name in sorted(given):
        if name not in declared:
            raise _not_an_option(name, target, declared)
        if (value := _value(declared[name], given[name])) is not None:
            own[name] = value
    options = Options(cast(Effort, effort), int(seed), optimize, own, layout)
    return Request(target, backend, options, backend.settings(options))


def _not_an_option(name: str, target: str, declared: Iterable[str]) -> UsageError:
    owners = [
        other
        for other, backend in working_backends()
        if any(option.name == name for option in backend.options)
    ]
    if owners:
        hint = f"it is an option of {' and '.join(owners)}"
    elif near := get_close_matches(name, [*declared, *SHARED], n=1):
        hint = f"did you mean {flag_of(near[0])}?"
    else:
        hint = "`dfc targets` lists each target's options"
    return UsageError(f"{flag_of(name)} does not apply to {target}", hint=hint)


def _value(option: Option, value: object) -> str | TextFile | None:
    flag = flag_of(option.name)
    if isinstance(option, FileOption):
        if isinstance(value, TextFile):
            return value
        if option.is_list:
            return _read_several(option, value)
        if isinstance(value, str | PathLike):
            return _read(option, Path(value))
        raise UsageError(f"{flag} takes the name of a file")
    if not option.metavar:
        if value not in (True, False, ""):
            raise UsageError(f"{flag} is a switch: it takes True or False")
        return None if value is False else ""
    if isinstance(value, str | int | float | PathLike):
        return str(value)
    if option.is_list and isinstance(value, Iterable):
        words = [str(word) for word in value]
        return ",".join(sorted(words) if isinstance(value, set | frozenset) else words) or None
    raise UsageError(f"{flag} takes {option.metavar}, not a {type(value).__name__}")


def _read_several(option: FileOption, value: object) -> TextFile | None:
    if isinstance(value, Mapping):
        value = [f"{key}={path}" for key, path in value.items()]
    files: dict[str, TextFile] = {}
    for entry in value if isinstance(value, list | tuple) else [value]:
        key, _, path = str(entry).partition("=")
        if not path:
            raise UsageError(f"{flag_of(option.name)} takes {option.metavar}")
        if key in files:
            raise UsageError(f"{flag_of(option.name)} gives `{key}` two files")
        files[key] = _read(option, Path(path))
    return bundle(files) if files else None


def _read(option: FileOption, path: Path) -> TextFile:
    name, flag = str(path), flag_of(option.name)
    if not lexists(path):
        path = option.bundled.get(name, path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        hint = f"the bundled ones are {', '.join(option.bundled)}" if option.bundled else None
        raise UsageError(f"{flag}: cannot read {name}: {error.strerror}", hint=hint) from error
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{flag}: {name} passes the limit of {MAX_FILE_BYTES >> 20} MiB")
    return TextFile(name, text_of(data))
