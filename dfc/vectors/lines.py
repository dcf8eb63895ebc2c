"""Reads `NAME = value` lines, as NIST's CAVP, NESSIE and the cipher contests publish them.

Prose is passed over, but a line that holds data and cannot be read is an error, so that no record
is lost.
"""

import re
from dataclasses import replace
from pathlib import Path

from dfc.compiler.errors import DfcError, Span, printable
from dfc.compiler.ir.values import hex_digits
from dfc.vectors.grouping import COUNTER, FAIL, Entry, group
from dfc.vectors.names import LENGTHS, role_of
from dfc.vectors.records import Field, MonteCarlo, Record

_BEFORE_COMMENT = re.compile(r'(?:"[^"]*"|(?<=(?i:vector))#|/(?!/)|[^#/])*+')
_QUOTED_OR_INVISIBLE = re.compile('("[^"]*")|[\ufeff\u200b-\u200f\u2060\u00ad\x1a\0]')
_FIELD = re.compile(r"([A-Za-z][\w .\[\]-]{0,39}?)\s*+=\s*(.*)")
_COLON_FIELD = re.compile(r"([A-Za-z][\w -]{0,39}?)\s*+:\s*(.*)")
_SETTING = re.compile(r"\s*([A-Za-z]\w*)\s*=(.*)")
_HEADERS = re.compile(r"(?:\[[^\[\]]*+\]\s*+)++")
_SECOND_FIELD = re.compile(
    r"""(?ix) (?: "[^"]*+" | (?:[\s,;|]*+(?:0x)?[0-9a-f]++\b)++ ) [\s,;|]++ [a-z][\w ]*+ [=:]"""
)
_NUMBERED = re.compile(r"(?i)Set \d+, vector# *\d+:?")  # how NESSIE starts a record
_HEX_LINE = re.compile(r"[0-9A-Fa-f]{2}[0-9A-Fa-f\s]*")
_HEX_WORD = re.compile(r"(?:0[xX])?(?:[0-9A-Fa-f]{2})+")
# A label, perhaps with a remark in parentheses, and the word after it.
_LABELLED = re.compile(r"\b(\w++)\s*+(?:\([^()]*+\))?(?=[^\w(]*+(\w++))")
_LAST_VALUE = re.compile(r"([=:])\s*+([^=:]*+)$")
_PLAIN = re.compile(r"[1-9][0-9]{0,7}|[A-Za-z]{1,7}")  # a number or a word, as prose has them
# A whole line that is the title of such a test, and no sentence that mentions one.
_MONTE_CARLO = re.compile(
    r"""(?ix) \W*+ (?: (?!(?:no|not|non|without)\b) [\w/-]++ \W++ ){0,2}
    (?: MCT | Monte (?:\W?Carlo)? ) (?: \W++ (?:modes|tests?|data|vectors|information|MCT) )*+
    (?: \W++ for \W.* | \W*+ )"""
)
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
        self._section: list[Entry] = []
        self._gap = 0
        self._settings: dict[str, Field] = {}
        self._title = path.name.upper() if _NIST_FILE_NAME.match(path.name) else ""
        self._is_monte_carlo = bool(self._title)
        self._first_seed: Field | None = None
        self._seed: Field | None = None  # of the next chain of a hash
        self._decrypts: bool | None = None
        self._counts_by_name = False  # once COUNT is seen, `i` is no counter, but a tweak
        self._is_open = False  # whether a line of bare hex continues the last entry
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
        self._gap = 0 if self._follows_data else self._gap + 1
        if not (self._follows_data or self.records or self._section):
            self._title = f"{self._title} {visible.upper()}"[-_MOST_TITLE:]
            self._is_monte_carlo |= bool(_MONTE_CARLO.fullmatch(visible))

    def _continues(self, line: str, raw: str) -> bool:
        if self._is_open and (self._follows_data or raw[0].isspace()) and _HEX_LINE.fullmatch(line):
            self._more.append(line)
            self._follows_data = True
            return True
        return False

    def _end_field(self) -> None:
        if self._more:
            last = self._section[-1]
            whole = Field(last.field.text + "".join(self._more), last.field.span)
            self._section[-1] = replace(last, field=whole)
        self._is_open, self._more = False, []

    def _read_data(self, line: str, span: Span) -> bool:
        if line.startswith("["):
            if _names_a_value(line):
                raise _unreadable(span)
            if not _HEADERS.fullmatch(line):
                self._refuse_if_data(line, span)
            self._header(re.sub(r"\]\s*\[", ",", line.strip("[]")), span)
        elif _NUMBERED.fullmatch(line):
            self._add(COUNTER, Field("", span))
        elif line.upper() == FAIL and self._section:
            self._add(FAIL, Field("", span))
        elif match := _FIELD.fullmatch(line) or self._colon_field(line):
            if _SECOND_FIELD.match(match[2]):
                raise _unreadable(span)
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
        has_begun = bool(self._section or self.records)
        longs = [word for word in values if len(word) >= 8]
        last = _LAST_VALUE.search(line)
        ends_in_value = (
            last
            and all(map(_HEX_WORD.fullmatch, last[2].split() or [""]))
            and ((has_begun and last[1] == "=") or not _PLAIN.fullmatch(last[2]))
            and not re.search(r"[0-9]:[0-9]{2}$", line)  # a time of day
        )
        if (
            (not names and len(values) > 1)
            or (names and all(_is_known(name.upper()) for name in names))
            or (has_begun and len(names) <= 2 and (longs or len(values) > 2))
            or (longs and not names)
            or ends_in_value
            or _names_a_value(line)
        ):
            raise _unreadable(span)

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
            self._add(COUNTER, field)
        else:
            self._add(name, field)
            self._is_open = True

    def _add(self, name: str, field: Field) -> None:
        self._section.append(Entry(name, field, self._gap))

    def _is_step(self, name: str) -> bool:
        """NIST's longer files for a hash list the first steps of a chain inside its record."""
        return name in _STEPS_OF_A_HASH and self._counts_by_name

    def end_section(self) -> None:
        self._end_field()
        section, for_later = group(self._section, self._settings)
        self._section = []
        for record in section:
            record.settings, record.decrypts = self._settings, self._decrypts
            record.title = self._title
            record.in_binary = record.mode == "CFB1" and all(
                re.fullmatch("[01]*", field.text)
                for name, field in record.fields.items()
                if role_of(name) in ("plaintext", "ciphertext")
            )
            self._mark_chain(record)
        self.records += section
        self._settings = self._settings | for_later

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


def _names_a_value(line: str) -> bool:
    """Whether a line has hex that is no word or number of prose, and is long or follows the name
    of a field."""

    def is_value(word: str) -> bool:
        return bool(_HEX_WORD.fullmatch(word) and not _PLAIN.fullmatch(word))

    return any(is_value(word) for word in re.findall(r"\w{8,}", line)) or any(
        role_of(name) and is_value(word) for name, word in _LABELLED.findall(line)
    )


def _unreadable(span: Span) -> DfcError:
    return DfcError(
        "this line holds data, but is not one `NAME = value`",
        span=span,
        hint="give each value a line, after a plain name and `=`, or start a comment with `#`",
    )
