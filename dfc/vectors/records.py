"""A record of a vector file, in whichever layout it was published."""

import re
from dataclasses import dataclass, field

from dfc.compiler.errors import DfcError, Span
from dfc.compiler.ir.values import hex_digits

CHAIN = "the Monte Carlo record"

_VERDICT = re.compile(r"(?i)(?:P|PASS|VALID|(?P<fails>F|FAIL|INVALID))(?:\s*\(.*)?")
_MODE = re.compile(r"(?<![0-9A-Z])T?(ECB|CBC|OFB|CFB[0-9]*)")


class NotForThisProgramError(Exception):
    """Says why a record is skipped."""


@dataclass(frozen=True, slots=True)
class Field:
    text: str
    span: Span
    paragraph: int = 0  # of its section

    @property
    def is_data(self) -> bool:
        return bool(hex_digits(self.text)) or self.text.startswith('"')

    def decimal(self, name: str) -> int:
        if not re.fullmatch("[0-9]{1,39}", self.text):
            raise DfcError(f"the value of {name} is not a decimal number", span=self.span)
        return int(self.text)


@dataclass(frozen=True, slots=True)
class MonteCarlo:
    """Marks a record whose answer ends a chain of operations."""

    seed: Field | None = None  # of a hash: the file's, or the answer before this one
    message_size: int | None = None  # in bytes, if each message is cut or padded to one size


@dataclass(slots=True)
class Record:
    span: Span
    fields: dict[str, Field] = field(default_factory=dict)  # by upper-case name
    settings: dict[str, Field] = field(default_factory=dict)  # from the headers above it
    title: str = ""  # what the file says that it tests, in upper case
    label: str = ""  # where its line does not tell it from others
    decrypts: bool | None = None
    monte_carlo: MonteCarlo | None = None
    in_binary: bool = False  # whether plaintext and ciphertext have a digit for each bit
    must_fail: bool = False
    unusable: str | None = None  # why it is for no program at all

    @property
    def place(self) -> str:
        kind = CHAIN if self.monte_carlo else "the record"
        return f"{kind} at {self.span.file}:{self.span.line}{self.label}"

    @property
    def mode(self) -> str | None:
        modes = _MODE.findall(self.title)
        return modes[-1] if modes else None

    def take_verdict(self, name: str, text: str) -> bool:
        """Whether a field says that the record is good or forged, and so holds no value."""
        match = _VERDICT.fullmatch(text) if name == "RESULT" else None
        self.must_fail |= bool(match and match["fails"])
        return bool(match)
