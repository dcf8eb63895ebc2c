"""From a file's bytes, saved by any editor, to clean text that knows its own places."""

import re
from bisect import bisect_right
from pathlib import Path

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.text import text_of
from dfc.dsl.limits import MAX_FILE_BYTES

_LINE_BREAK = re.compile(r"\r\n?")
_BLANK = re.compile(r"[^\S\n]")
# Text pasted from a page or a PDF brings these along; 1a is the end mark of DOS.
_INVISIBLE = re.compile("[\ufeff\u200b-\u200f\u2060\u00ad\x1a]")
# What would steer a terminal, or could not be written to one, when an error quotes the line.
UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_QUOTED_LINE = 2000


class Source:
    """`text` is the program as it looks: every blank is a space, and nothing is invisible."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        if len(text) > MAX_FILE_BYTES:
            raise _too_long(text[:MAX_FILE_BYTES], name)
        self._typed = _LINE_BREAK.sub("\n", text)
        invisible = _INVISIBLE.finditer(self._typed)
        self._gaps = [match.start() - earlier for earlier, match in enumerate(invisible)]
        self.text = UNPRINTABLE.sub("\ufffd", _BLANK.sub(" ", _INVISIBLE.sub("", self._typed)))
        self._lines = self.text.split("\n")

    def as_typed(self, start: int, length: int) -> str:
        """What the file holds for a stretch of `text`. Between quotes, every character counts."""
        first, last = (at + bisect_right(self._gaps, at) for at in (start, start + length - 1))
        return self._typed[first : last + 1]

    def span(self, line: int, column: int, length: int) -> Span:
        text = self._lines[line - 1]
        length = max(1, min(length, len(text) - column + 1))
        return Span(self.name, line, column, length, text * (len(text) <= _LONGEST_QUOTED_LINE))


def read_source(path: Path) -> Source:
    """Raises OSError if the file cannot be read."""
    with path.open("rb") as file:
        raw = file.read(MAX_FILE_BYTES + 1)
    text = text_of(raw)
    if len(raw) > MAX_FILE_BYTES:
        raise _too_long(text, str(path))
    if "\0" in text.rstrip("\0"):
        raise CompileError(
            "this is not a text file",
            span=Span(str(path), text.count("\n", 0, text.index("\0")) + 1, 1),
            hint="save the program as plain text, in UTF-8",
        )
    return Source(text.rstrip("\0"), str(path))


def _too_long(head: str, name: str) -> CompileError:
    return CompileError(
        f"the file passes the limit of {MAX_FILE_BYTES >> 20} MiB here",
        span=Span(name, head.count("\n") + 1, 1),
        hint="compute large tables in a `const`, or move them to an imported file",
    )


def through(first: Span, last: Span) -> Span:
    """From the start of one span to the end of another, or of its line if that comes first."""
    end = last.column + last.length if last.line == first.line else len(first.text.rstrip()) + 1
    return Span(first.file, first.line, first.column, max(end - first.column, 1), first.text)
