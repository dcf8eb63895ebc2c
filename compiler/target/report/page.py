"""Puts a report's data, style and script into one page.

A user's text is escaped where it is written as HTML, and the script only ever makes text nodes of
it. Behind both stands a policy that lets the page run its own script alone, and load nothing.
"""

import json
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from dfc.compiler.errors import printable, short_name
from dfc.compiler.target.protocol import Subject
from dfc.compiler.target.report.data import page_data
from dfc.compiler.target.report.excerpts import excerpts
from dfc.compiler.target.report.model import Report
from dfc.units import label_of, shown

_SCRIPTS = ("state.js", "grid.js", "breakdown.js", "timeline.js", "inspector.js", "main.js")


def html(report: Report, subject: Subject) -> str:
    """The page, with the subject's figures and the source of the layers in its graph."""
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    data = page_data(report, excerpts(subject.graph, subject.texts))
    figures = (
        f"<div><dt>{_text(label_of(name))}</dt><dd>{_text(shown(name, value))}</dd></div>"
        for name, value in subject.figures.items()
    )
    notes = list(report.notes)
    if subject.fixed:
        notes.append(f"This page holds the value of {', '.join(subject.fixed)}: keep it secret.")
    return Template(_asset("page.html")).substitute(
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
        title=_text(report.title),
        file=_text(short_name(subject.graph.span.file) if subject.graph else subject.file),
        figures_heading=_text(report.figures_heading),
        figures="\n".join(figures),
        notes="\n".join(f'<p class="warning">{_text(note)}</p>' for note in notes),
        style=style,
        # Without `<`, no string can end the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _text(text: str) -> str:
    return escape(printable(text))


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
