"""The options of the commands that write files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from dfc.cli.streams import STDIN, path_of

Name = Annotated[
    str | None, Option(metavar="STEM", help="What the files' names start with, not the source's.")
]
Force = Annotated[
    bool, Option("--force", help="Replace files that are edited, another cipher's or not dfc's.")
]


def value_files(words: Iterable[str] | None) -> list[Path]:
    """The files that words like `key=@FILE` name, which are inputs too."""
    values = (word.partition("=")[2].strip() for word in words or ())
    return [path_of(v[1:]) for v in values if v.startswith("@") and v[1:] != STDIN]
