"""Reads files of known answers: `NAME = value` lines, as NIST and the cipher contests publish them.

Blank lines mean nothing, since publishers differ on them. A record ends where the next one's
counter stands, or where a name comes round again. Prose between records is passed over.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from dfc.compiler.errors import DfcError, Span
from dfc.files import read_stored

COUNTERS = ("COUNT", "I")

_FIELD = re.compile(r"([A-Za-z][\w ]{0,39}?)\s*=\s*(.*)")
_NUMBERED = re.compile(r"Set \d+, vector# *\d+:?")  # how NESSIE starts a record
_HEX_LINE = re.compile(r"[0-9A-Fa-f]{2}[0-9A-Fa-f ]*")
_MONTE_CARLO = re.compile(r"(?<![A-Za-z])MCT(?![A-Za-z])|Monte")


@dataclass(frozen=True, slots=True)
class Field:
    text: str
    span: Span


@dataclass(slots=True)
class Record:
    span: Span
    fields: dict[str, Field] = field(default_factory=dict)  # by upper-case name
    counted: bool = False
    must_fail: bool = False


def read_records(path: Path) -> list[Record]:
    records: list[Record] = []
    section: list[Record] = []
    last: str | None = None  # the field on the line before, which a line of bare hex continues
    text = read_stored(path, "a vector file")
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        line = re.split(r"#(?! *\d+:$)|//", raw.strip().lstrip("\ufeff"), maxsplit=1)[0].strip()
        span = Span(str(path), number, 1, len(raw.rstrip()[:100]), raw.rstrip()[:100])
        match = _FIELD.fullmatch(line)
        name = match[1].upper() if match else None
        if not records and not section and not match and _MONTE_CARLO.search(raw):
            raise _monte_carlo(span)
        if line.startswith("[") or name == "KEYSIZE":
            records += _with_shared_fields(section)
            section = []
        elif name in COUNTERS or _NUMBERED.fullmatch(line):
            section.append(Record(span, counted=True))
        elif match and name:
            if not section or name in section[-1].fields:
                section.append(Record(span))
            section[-1].fields[name] = Field(match[2], span)
            last = name
            continue
        elif last and _HEX_LINE.fullmatch(line):
            start = section[-1].fields[last]
            section[-1].fields[last] = Field(start.text + line, start.span)
            continue
        elif section and line.upper() == "FAIL":
            section[-1].must_fail = True
        elif section and re.fullmatch(r"\w+[\s:]+(0x)?[0-9A-Fa-f]{8,}", line):
            raise DfcError("this line has no `=`", span=span, hint="write it as NAME = value")
        last = None
    records += _with_shared_fields(section)
    if not records:
        raise DfcError(f"{path} holds no records", hint="a record is lines of NAME = value")
    if list(records[0].fields) == ["SEED"] or {*records[0].fields} == {"SEED", "MD"}:
        raise _monte_carlo(records[0].span)
    return records


def _with_shared_fields(section: list[Record]) -> list[Record]:
    """Fields that stand before a section's first counter belong to all of its records."""
    section = [record for record in section if record.fields]
    if len(section) < 2 or section[0].counted or not section[1].counted:
        return section
    shared, *records = section
    if shared.fields.keys() >= records[0].fields.keys():  # a whole record that lacks its counter
        return section
    for record in records:
        record.fields = shared.fields | record.fields
    return records


def _monte_carlo(span: Span) -> DfcError:
    return DfcError(
        "this is a Monte Carlo file: each answer comes from thousands of chained operations",
        span=span,
        hint="dfc checks single answers; use the known-answer and message files published with it",
    )
