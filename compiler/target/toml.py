"""Reads a user's TOML file, such as a machine description, so that errors can point into it."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from typing import Any

from dfc.compiler.errors import Span, UsageError, printable
from dfc.compiler.target.options import TextFile

_SHOWN_CHARACTERS = 200


def read_toml(file: TextFile) -> dict[str, Any]:
    try:
        return tomllib.loads(file.text)
    except (ValueError, RecursionError) as error:
        lines = _lines(file)
        place = re.search(r" \(at (?:line (\d+), column (\d+)|end of document)\)$", str(error))
        reason = str(error)[: place.start()] if place else "a value is far too long or too deep"
        line, column = (int(place[1]), int(place[2])) if place and place[1] else (len(lines), 1)
        text = lines[line - 1]
        raise UsageError(
            f"this is not TOML: {reason}",
            span=Span(file.name, line, column, text=_shown(text)),
            hint=_lookalike(text[column - 1 : column]),
        ) from None


def toml_span(file: TextFile, key: Sequence[str]) -> Span:
    """The line that spells most of a dotted key. tomllib keeps no positions."""
    best, matched = Span(file.name, 1, 1), 0
    table: list[str] = []
    for number, line in enumerate(_lines(file), 1):
        found = re.match(r"\s*(\[*)\s*([^]=#\s][^]=#]*)[]=]", line)
        if not found:
            continue
        spelled = found[2].rstrip()
        path = [part.strip().strip("\"'") for part in spelled.split(".")]
        if found[1]:
            table = path
        else:
            path = table + path
        common = min(len(path), len(key))
        if common > matched and path[:common] == [*key[:common]]:
            best = Span(file.name, number, found.start(2) + 1, len(spelled), _shown(line))
            matched = common
    return best


def _lines(file: TextFile) -> list[str]:
    return file.text.replace("\r\n", "\n").split("\n")


def _shown(line: str) -> str:
    return printable(line[:_SHOWN_CHARACTERS], " ")


def _lookalike(character: str) -> str | None:
    """Text from a word processor has spaces and quotes that look right and are not."""
    if character.isascii():
        return None
    name = unicodedata.name(character, "character").lower()
    return f"type the {name} (U+{ord(character):04X}) again in ASCII"
