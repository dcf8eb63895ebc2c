"""The options that commands share, and how their text becomes values.

No error here repeats the value of a `NAME=HEX`, because it may be a key.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dfc.cli.streams import name_of, opened, reading
from dfc.compiler.errors import UsageError
from dfc.running.selection import Selection


class EffortChoice(StrEnum):
    QUICK = "quick"
    NORMAL = "normal"
    HIGH = "high"


class ObjectiveChoice(StrEnum):
    LATENCY = "latency"
    THROUGHPUT = "throughput"
    ENERGY = "energy"
    NODES = "nodes"


_PROGRAM, _TARGET, _BOARD = "Program", "Target", "Board"
_MOST_VALUE_BYTES = 16 << 20

SourceOrImage = Annotated[
    str, Argument(metavar="FILE.df|IMAGE.json", help="A program, or an image compiled from one.")
]
Defines = Annotated[
    list[str] | None,
    Option("-D", metavar="NAME=INT", help="Set a param.", rich_help_panel=_PROGRAM),
]
Entry = Annotated[
    str | None,
    Option(metavar="NAME", help="The cipher; by default the first.", rich_help_panel=_PROGRAM),
]
Fix = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=HEX",
        help="Make a once input a constant; NAME=@FILE reads its bytes. The image then holds it.",
        rich_help_panel=_PROGRAM,
    ),
]
Mask = Annotated[
    int | None,
    Option(
        metavar="1",
        help="Split every secret word into two random shares, against power analysis.",
        rich_help_panel=_PROGRAM,
    ),
]
Target = Annotated[
    str | None,
    Option(metavar="NAME", help="The machine; see `dfc targets`.", rich_help_panel=_TARGET),
]
Effort = Annotated[
    EffortChoice | None,
    Option(help="How much to search; by default normal.", rich_help_panel=_TARGET),
]
Seed = Annotated[
    int | None,
    Option(metavar="N", help="Seeds the search and the random inputs.", rich_help_panel=_TARGET),
]
Optimize = Annotated[
    ObjectiveChoice | None,
    Option(help="What to make best; by default latency.", rich_help_panel=_TARGET),
]
Port = Annotated[
    str | None,
    Option(metavar="DEVICE", help="A board's serial port or pyserial URL.", rich_help_panel=_BOARD),
]
Baud = Annotated[
    int | None,
    Option(metavar="N", help="The line's speed; for ga144 460800.", rich_help_panel=_BOARD),
]
Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="The wait for an answer; by default 5.", rich_help_panel=_BOARD),
]
Output = Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write to.")]
Json = Annotated[bool, Option("--json", help="Print the outcome as one JSON object.")]


@dataclass(frozen=True, slots=True)
class ProgramOptions:
    """What chooses a cipher in a file."""

    defines: Defines = None
    entry: Entry = None
    fix: Fix = None
    mask: Mask = None

    def selection(self) -> Selection:
        return Selection(self.entry, read_defines(self.defines), read_fixed(self.fix), self.mask)


@dataclass(frozen=True, slots=True)
class Search:
    """What every target takes."""

    optimize: Optimize = None
    effort: Effort = None
    seed: Seed = None


@dataclass(frozen=True, slots=True)
class Board:
    port: Port = None
    baud: Baud = None
    timeout: Timeout = None


def read_defines(texts: Sequence[str] | None) -> dict[str, int]:
    defines: dict[str, int] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        try:
            number = int(value, 10 if value.isdecimal() else 0)
        except ValueError:
            raise UsageError(f"-D {name} needs a whole number", hint="write -D NAME=INT") from None
        if defines.setdefault(name, number) != number:
            raise UsageError(f"-D gives `{name}` two values")
    return defines


def read_inputs(words: Sequence[str]) -> dict[str, list[str | bytes]]:
    """Each name's values: hex, or the bytes of the file that it names after an `@`."""
    return {name: [*map(_value_in, texts)] for name, texts in named_values(words).items()}


def named_values(words: Sequence[str]) -> dict[str, list[str]]:
    """Hex with spaces, typed without quotes, arrives as several words."""
    inputs: dict[str, list[str]] = {}
    latest: list[str] | None = None
    for word in words:
        name, equals, value = word.partition("=")
        if equals:
            latest = inputs.setdefault(name.strip(), [])
            latest.append(value)
        elif latest:
            latest[-1] += f" {word}"
        else:
            raise UsageError("a value has no name", hint="write it as NAME=HEX")
    return inputs


def read_fixed(texts: Sequence[str] | None) -> dict[str, str | bytes]:
    fixed: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise UsageError("--fix needs a name and a value", hint="write --fix NAME=HEX")
        if fixed.setdefault(name.strip(), value) != value:
            raise UsageError(f"--fix gives `{name}` two values")
    return {name: _value_in(value) for name, value in fixed.items()}


def _value_in(text: str) -> str | bytes:
    if not text.startswith("@"):
        return text
    if not (file := text[1:]):
        raise UsageError("an `@` needs a file after it", hint="write NAME=@FILE, or NAME=@-")
    with opened(file) as stream, reading(file):
        if stream.isatty():
            raise UsageError(
                f"{name_of(file)} is a terminal, and `@` takes bytes", hint="pipe them in"
            )
        data = stream.read(_MOST_VALUE_BYTES + 1)
    if len(data) > _MOST_VALUE_BYTES:
        raise UsageError(
            f"{name_of(file)} passes the limit of {_MOST_VALUE_BYTES >> 20} MiB for one value",
            hint="`dfc run --blocks FILE --raw` takes a file of many blocks",
        )
    return data
