"""Reads `NAME = value` lines, as NIST's CAVP, NESSIE and the cipher contests publish them.

Blank lines mean nothing, since publishers differ on them. A record ends where the next one's
counter stands, or where a name comes round again. Prose is passed over, but a line that holds data
and cannot be read is an error, so that no record is lost.
"""

import re
from pathlib import Path

from dfc.compiler.errors import DfcError, Span, printable
from dfc.compiler.ir.values import hex_digits
from dfc.vectors.names import LENGTHS, role_of
from dfc.vectors.records import Field, MonteCarlo, Record

_BEFORE_COMMENT = re.compile(r'(?:"[^"]*"|(?<=(?i:vector))#|/(?!/)|[^#/])*+')
_QUOTED_OR_INVISIBLE = re.compile('("[^"]*")|[\ufeff\u200b-\u200f\u2060\u00ad\x1a\0]')
_FIELD = re.compile(r"([A-Za-z][\w .\[\]-]{0,39}?)\s*+=\s*(.*)")
_COLON_FIELD = re.compile(r"([A-Za-z][\w -]{0,39}?)\s*+:\s*(.*)")
_SETTING = re.compile(r"\s*([A-Za-z]\w*)\s*=(.*)")
_NUMBERED = re.compile(r"(?i)Set \d+, vector# *\d+:?")  # how NESSIE starts a record
_HEX_LINE = re.compile(r"[0-9A-Fa-f]{2}[0-9A-Fa-f\s]*")
_HEX_WORD = re.compile(r"(?:0[xX])?(?:[0-9A-Fa-f]{2})+")
_MONTE_CARLO = re.compile(r"(?i)(?<![A-Z])(?:MCT|MONTE)(?![A-Z])")
_NIST_FILE_NAME = re.compile(r"(?i)(?:ECB|CBC|OFB|CFB[0-9]+)(?:MCT[0-9]{3}|MONTE[0-9])")
_STEPS_OF_A_HASH = ("I", "M", "MDI")
_MOST_TITLE = 2000


def read_lines(path: Path, text: str) -> list[Record]:
    reader = _Reader(path)
    for number, raw in enumerate(text.split("\n"), 1):
        shown = printable(raw.rstrip()[:100], " ")
        reader.read(raw, Span(str(path), number, 1, len(shown), shown))
    reader.end_section()
    return reader.records


class _Reader:
    def __init__(self, path: Path) -> None:
        self.records: list[Record] = []
        self._section: list[Record] = []
        self._counted_from: int | None = None
        self._settings: dict[str, Field] = {}
        self._title = path.name.upper() if _NIST_FILE_NAME.match(path.name) else ""
        self._is_monte_carlo = bool(self._title)
        self._first_seed: Field | None = None
        self._seed: Field | None = None  # of the next chain of a hash
        self._decrypts: bool | None = None
        self._counts_by_name = False  # once COUNT is seen, `i` is no counter, but a tweak
        self._last: str | None = None  # the field that a line of bare hex continues
        self._more: list[str] = []  # those lines
        self._follows_data = False

    def read(self, raw: str, span: Span) -> None:
        visible = _QUOTED_OR_INVISIBLE.sub(lambda match: match[1] or "", raw)
        code = _BEFORE_COMMENT.match(visible)
        line = code[0].strip() if code else ""
        if line and not self._continues(line, raw):
            self._end_field()
            self._follows_data = self._read_data(line, span)
            if not self._follows_data:
                self._refuse_if_data(line, span)
        elif not line:
            self._follows_data = False
        if not (self._follows_data or self.records or self._section):
            self._title = f"{self._title} {visible.upper()}"[-_MOST_TITLE:]
            self._is_monte_carlo |= bool(_MONTE_CARLO.search(visible))

    def _continues(self, line: str, raw: str) -> bool:
        if self._last and (self._follows_data or raw[0].isspace()) and _HEX_LINE.fullmatch(line):
            self._more.append(line)
            self._follows_data = True
            return True
        return False

    def _end_field(self) -> None:
        if self._last and self._more:
            start = self._section[-1].fields[self._last]
            self._section[-1].fields[self._last] = Field(
                start.text + "".join(self._more), start.span
            )
        self._last, self._more = None, []

    def _read_data(self, line: str, span: Span) -> bool:
        if line.startswith("["):
            self._header(line.strip("[]"), span)
        elif _NUMBERED.fullmatch(line):
            self._start_record(span, counted=True)
        elif line.upper() == "FAIL" and self._section:
            self._section[-1].must_fail = True
        elif match := _FIELD.fullmatch(line) or self._colon_field(line):
            self._field(match[1].upper(), Field(match[2], span))
        else:
            return False
        return True

    def _colon_field(self, line: str) -> re.Match[str] | None:
        """`Key: 00 01` is a field, and `Key size: 128 bits` is prose."""
        match = _COLON_FIELD.fullmatch(line)
        if match is None:
            return None
        name, value = match[1].upper(), match[2]
        is_hex = bool(hex_digits(value))
        if _is_known(name):
            is_field = is_hex or not value or value.startswith('"') or self._follows_data
        else:
            is_field = is_hex and " " not in name and all(map(_HEX_WORD.fullmatch, value.split()))
        return match if is_field else None

    def _refuse_if_data(self, line: str, span: Span) -> None:
        words = re.findall(r"[0-9A-Za-z_]+", line)
        values = [word for word in words if _HEX_WORD.fullmatch(word)]
        if not values:
            return
        names = [word for word in words if not _HEX_WORD.fullmatch(word) and not word.isdigit()]
        is_long = max(map(len, values)) >= 8 or len(values) > 2
        if (
            (not names and (is_long or len(values) > 1))
            or (names and all(_is_known(name.upper()) for name in names))
            or (len(names) <= 2 and is_long and (self._section or self.records))
        ):
            raise DfcError(
                "this line holds data, but has no `=` after a name",
                span=span,
                hint="write each value after its name and `=`, or start a comment with `#`",
            )

    def _header(self, text: str, span: Span) -> None:
        self.end_section()
        if text.strip().upper() in ("ENCRYPT", "DECRYPT"):
            self._decrypts = "DE" in text.upper()
        for match in filter(None, map(_SETTING.fullmatch, text.split(","))):
            self._settings = self._settings | {match[1].upper(): Field(match[2].strip(), span)}

    def _field(self, name: str, field: Field) -> None:
        if name.startswith("INTERMEDIATE") or (self._is_monte_carlo and self._is_step(name)):
            return
        if name == "KEYSIZE":
            self._header(f"{name}={field.text}", field.span)
        elif name == "COUNT" or (name == "I" and not self._counts_by_name and len(field.text) < 8):
            self._counts_by_name |= name == "COUNT"
            self._start_record(field.span, counted=True)
        elif not (self._section and self._section[-1].take_verdict(name, field.text)):
            if not self._section or name in self._section[-1].fields:
                self._start_record(field.span, counted=False)
            self._section[-1].fields[name] = field
            self._last = name

    def _is_step(self, name: str) -> bool:
        """NIST's longer files for a hash list the first steps of a chain inside its record."""
        return name in _STEPS_OF_A_HASH and self._counts_by_name

    def _start_record(self, span: Span, *, counted: bool) -> None:
        if counted and self._counted_from is None:
            self._counted_from = len(self._section)
        self._section.append(Record(span, settings=self._settings, decrypts=self._decrypts))

    def end_section(self) -> None:
        self._end_field()
        section, counted_from = self._section, self._counted_from
        self._section, self._counted_from = [], None
        if (
            len(section) == 1
            and counted_from is None
            and section[0].fields.keys() <= LENGTHS.keys()
        ):
            self._settings = self._settings | section[0].fields  # they hold for the sections below
            return
        if counted_from == 1 and not _is_whole(section[0], section[1]):
            shared, *section = section
            for record in section:
                record.fields = shared.fields | record.fields
        for record in section:
            record.title = self._title
            record.in_binary = record.mode == "CFB1" and all(
                re.fullmatch("[01]*", field.text)
                for name, field in record.fields.items()
                if role_of(name) in ("plaintext", "ciphertext")
            )
            self._mark_chain(record)
        self.records += section

    def _mark_chain(self, record: Record) -> None:
        """A seed with digests is a Monte Carlo test even where no title says so."""
        fields = record.fields
        if "SEED" in fields and fields.keys() - {"J"} == {"SEED", "MD"}:
            seed = fields.pop("SEED")
            if seed is not self._first_seed:
                self._first_seed = self._seed = seed
        elif not self._is_monte_carlo and not (self._seed and fields.keys() - {"J"} == {"MD"}):
            return
        record.monte_carlo = MonteCarlo(self._seed)
        self._seed = self._seed and fields.get("MD")
        if record.decrypts is None and "DECRYPTION" in self._title:
            record.decrypts = True


def _is_known(name: str) -> bool:
    return bool(role_of(name)) or name in LENGTHS or name in ("COUNT", "SEED")


def _is_whole(first: Record, second: Record) -> bool:
    """Whether the fields before a section's first counter are a record that lacks its own counter.
    If not, they belong to all of the section's records."""
    ours, theirs = ([role_of(name) or name for name in each.fields] for each in (first, second))
    again = [name for name in theirs if name in ours]
    return len(again) > 1 or (bool(again) and again == theirs[-1:])
