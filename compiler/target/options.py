"""The options of a compile: three that all targets share, and those that a target declares.

A target's own options travel as text, whether they come from the command line, from Python or
from a stored layout. So each is checked in one place, the back end's `settings`.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Literal, TypeAlias, TypeVar

from dfc.compiler.errors import UsageError

Effort = Literal["quick", "normal", "high"]
Objective = Literal["latency", "throughput", "energy", "nodes"]
Json: TypeAlias = "bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None"

MAX_NUMBER = (1 << 31) - 1

_Word = TypeVar("_Word", bound=str)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, slots=True)
class Option:
    """`Option("max_nodes", ...)` is `--max-nodes` to the command and `max_nodes=` to Python."""

    name: str
    metavar: str  # what the help calls its value; empty for a switch, which takes none
    help: str
    is_list: bool = False  # if so, repeats of it and Python's lists are joined by commas


@dataclass(frozen=True, slots=True)
class FileOption(Option):
    """Names a text file. dfc reads it, and a layout holds its text. With `is_list`, it names
    several, each as KEY=FILE."""

    bundled: Mapping[str, Path] = field(default_factory=dict)  # names that need no path


@dataclass(frozen=True, slots=True)
class TextFile:
    name: str  # for messages only: the file may not exist on this machine
    text: str


def bundle(files: Mapping[str, TextFile]) -> TextFile:
    """Several files, to travel as one option's value. `Options.files` takes them apart."""
    members = {key: [PurePath(file.name).name, file.text] for key, file in sorted(files.items())}
    return TextFile(
        ",".join(f"{k}={name}" for k, (name, _) in members.items()), json.dumps(members)
    )


@dataclass(frozen=True, slots=True)
class Options:
    effort: Effort = "normal"
    seed: int = 0
    optimize: Objective = "latency"
    # The target's own options that were given. The methods below read them.
    own: Mapping[str, str | TextFile] = field(default_factory=dict)
    # What `Backend.layout` once gave, perhaps for another program or version, perhaps damaged.
    layout: Json = None

    def switch(self, name: str) -> bool:
        return name in self.own

    def text(self, name: str) -> str | None:
        value = self.own.get(name)
        return value.text if isinstance(value, TextFile) else value

    def file(self, name: str) -> TextFile | None:
        value = self.own.get(name)
        return value if isinstance(value, TextFile) else None

    def files(self, name: str) -> dict[str, TextFile]:
        try:
            members = json.loads(self.text(name) or "{}").items()
            return {key: TextFile(str(file), str(text)) for key, (file, text) in members}
        except (AttributeError, RecursionError, TypeError, ValueError):
            raise UsageError(f"the files of {flag_of(name)} are damaged") from None

    def words(self, name: str) -> list[str]:
        return [word for word in re.split(r"[,\s]+", self.text(name) or "") if word]

    def number(self, name: str, least: int = 0, most: int = MAX_NUMBER) -> int | None:
        if (text := self.text(name)) is None:
            return None
        if not (re.fullmatch(r"-?[0-9]{1,30}", text) and least <= int(text) <= most):
            raise UsageError(f"{flag_of(name)} must be a whole number from {least} to {most}")
        return int(text)

    def choice(self, name: str, choices: Sequence[_Word]) -> _Word | None:
        if (text := self.text(name)) is None:
            return None
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise UsageError(f"{flag_of(name)} must be one of {', '.join(choices)}")
