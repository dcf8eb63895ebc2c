"""The options of the commands that write files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

Name = Annotated[
    str | None, Option(metavar="STEM", help="What the files' names start with, not the source's.")
]
Force = Annotated[
    bool, Option("--force", help="Replace files that are edited, another cipher's or not dfc's.")
]


def value_files(words: Iterable[str] | None) -> list[Path]:
    """The files that words like `key=@FILE` name, which are inputs too."""
    values = (word.partition("=")[2].strip() for word in words or ())
    return [Path(value[1:]) for value in values if value.startswith("@")]
