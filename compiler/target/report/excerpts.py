"""Cuts the layers and ciphers that a graph came from out of their files.

Nothing else of a file reaches a report: its tests hold keys, and so may the constants and the
comments around them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dfc.compiler.analysis.nesting import every_op
from dfc.compiler.errors import Span, short_name
from dfc.compiler.ir.graph import Construct, Graph, Scope
from dfc.compiler.target.report.model import Place

_TOKEN = re.compile(r'#.*|[xX]"[^"]*"|"(?:\\.|[^"\\\n])*"|\w+|\S')
_OPENING = re.compile(r"\b(?:layer|cipher)\b")
_NEXT_DECLARATION = re.compile(
    r"(?:assert|cipher|const|import|layer|param|test)\b|reference\s+\w+\s*=\s*\""
)


class Excerpt(NamedTuple):
    layer: str
    file: str
    first_line: int
    lines: Sequence[str]


def excerpts(graph: Graph | None, texts: Mapping[str, str]) -> list[Excerpt]:
    """The entry's file comes first, and each file is in its own order."""
    if graph is None:
        return []
    declared = dict(_declarations(graph))
    files = list(dict.fromkeys(span.file for span in declared if span.file in texts))
    found = []
    for file in files:
        text = texts[file]
        starts = [0, *(match.end() for match in re.finditer("\n", text))]
        for span in sorted((s for s in declared if s.file == file), key=lambda s: s.line):
            if cut := _cut(text, starts, span):
                line, body = cut
                found.append(Excerpt(declared[span], short_name(file), line, body.split("\n")))
    return found


def locate(place: Place, found: Sequence[Excerpt]) -> tuple[int, int] | None:
    """Which excerpt has the line, and how far down. Two files can have the same short name."""
    having = [
        (excerpt.layer != place.layer, index, place.line - excerpt.first_line)
        for index, excerpt in enumerate(found)
        if place.file in ("", excerpt.file)
        and 0 <= place.line - excerpt.first_line < len(excerpt.lines)
    ]
    return min(having)[1:] if having else None


def _declarations(graph: Graph) -> Iterator[tuple[Span, str]]:
    yield graph.span, graph.signature.name
    seen: set[Scope] = set()
    for op in every_op(graph):
        scope: Scope | None = op.scope
        while scope and scope not in seen:
            seen.add(scope)
            if scope.construct in (Construct.LAYER, Construct.CIPHER):
                yield scope.body, scope.layer
            scope = scope.parent


def _cut(text: str, line_starts: Sequence[int], name: Span) -> tuple[int, str] | None:
    """From a declaration's keyword to its last token, and the line where that starts."""
    if not 0 < name.line <= len(line_starts):
        return None
    line_start = line_starts[name.line - 1]
    at = line_start + name.column - 1
    if not text.startswith(name.text, line_start):
        return None  # the file has changed since it was compiled
    start = max((m.start() for m in _OPENING.finditer(text, line_start, at)), default=at)
    end, depth = at, 0
    for token in _TOKEN.finditer(text, at):
        if token[0].startswith("#"):
            continue
        if depth == 0 and token.start() > at and _NEXT_DECLARATION.match(text, token.start()):
            break
        end = token.end()
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
    return name.line, text[start:end]
