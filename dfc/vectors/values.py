"""The bits that a record's fields stand for, given their notation and the lengths beside them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from dfc.compiler.errors import DfcError
from dfc.compiler.ir.values import hex_digits
from dfc.vectors.names import BITS, BYTES, LENGTHS, MESSAGES, SECTOR_NUMBERS, role_of
from dfc.vectors.records import Field, NotForThisProgramError, Record

# A message that is described, and not written out, could otherwise fill the memory.
LONGEST_DESCRIBED = 2 << 20
_TWEAK_SIZE = 16

_QUOTED = re.compile(r"""(?:"(?P<double>.*)"|'(?P<single>.*)')(?:\s*\(.*\))?""")
# NESSIE's ways to describe a message.
_REPEATED = re.compile(r'(?i)([0-9]{1,12})\s+(million\s+)?times\s+"(.*)"')
_ZEROS = re.compile(r"(?i)([0-9]{1,12})\s+zero\s+(bit|byte)s?")
_RUNS = re.compile(r"(?i)([0-9]{1,12})-bit\s+string:(.*)")
_RUN = re.compile(r"\s*(?:([0-9]{1,12})\*)?([0-9A-Fa-f]{2})\s*")
_ALPHABETS = re.compile(r"(?:A\.\.\.Z|a\.\.\.z|0\.\.\.9)+")


@dataclass(frozen=True, slots=True)
class Bits:
    """The first `count` bits of `data`, which has no byte to spare."""

    data: bytes
    count: int

    @classmethod
    def of(cls, data: bytes, count: int | None = None) -> "Bits":
        count = 8 * len(data) if count is None else count
        return cls(data[: -(-count // 8)], count)

    def whole_bytes(self, name: str) -> bytes:
        if self.count % 8:
            raise NotForThisProgramError(f"{name} is not a whole number of bytes")
        return self.data

    def one_to_a_byte(self) -> "Bits":
        """As the hex form of `u1` words."""
        return Bits.of(bytes(self.data[i // 8] >> (7 - i % 8) & 1 for i in range(self.count)))


class Values:
    """Reads a record's fields on demand, since those that a program has no use for may hold
    anything."""

    def __init__(self, record: Record, fields: Mapping[str, Field]) -> None:
        self._record = record
        self._all_quoted = all(_QUOTED.fullmatch(field.text) for field in fields.values())
        stated = {**record.settings, **record.fields}
        self._lengths = {
            LENGTHS[name][0]: (name, field)
            for name, field in stated.items()
            if name in LENGTHS and (name in record.settings or name not in fields)
        }
        if "KEY1" in record.fields:  # beside these, a length counts keys
            self._lengths.pop("key", None)
        self._roles = {role_of(name) for name in fields}

    def stated_bits(self, role: str) -> int | None:
        if role not in self._lengths:
            return None
        name, field = self._lengths[role]
        return field.decimal(name) * LENGTHS[name][1]

    def may_have(self, role: str, size: int) -> bool:
        """Whether no length, in bits or in bytes, says that a value is not of this size."""
        if role not in self._lengths:
            return True
        name, field = self._lengths[role]
        return self.stated_bits(role) == 8 * size or field.decimal(name) == size

    def check_shortened(self, name: str, field: Field, full_size: int) -> None:
        """A tag is never cut to a length in bits that could as well be one in bytes: a damaged
        record would pass on its first few digits."""
        length_name, length = self._lengths["tag"]
        stated, unit = length.decimal(length_name), LENGTHS[length_name][1]
        written = self._written(name, field, is_message=False)
        if len(written.data) < stated <= full_size and written.count != stated * unit:
            raise DfcError(
                f"{length_name} is {stated}, but {name} has {len(written.data)} bytes",
                span=length.span,
                hint="write the whole tag, or give its length as Tlen in bytes or TagLen in bits",
            )

    def read(self, name: str, field: Field) -> Bits:
        role = role_of(name)
        if name in SECTOR_NUMBERS:  # IEEE 1619 makes a tweak of it
            return Bits.of((field.decimal(name) % (1 << 128)).to_bytes(_TWEAK_SIZE, "little"))
        if self._record.in_binary and role in ("plaintext", "ciphertext"):
            return _binary(field.text)
        bits = self._written(name, field, is_message=role in ("plaintext", "ad"))
        if role == "ciphertext" and role not in self._lengths:
            return self._ciphertext(bits)
        if role not in self._lengths or name == "BLOCK":  # which is a message with its padding
            return bits
        return _cut(name, bits, *self._lengths[role])

    def _ciphertext(self, bits: Bits) -> Bits:
        """It is as long as the plaintext, unless it has a tag or padding too."""
        stated = self.stated_bits("plaintext")
        if stated is None:
            return bits
        is_empty = stated == 0 and bits.data == b"\0" and "tag" in self._roles
        return Bits.of(bits.data, stated) if is_empty or 0 < bits.count - stated < 8 else bits

    def _written(self, name: str, field: Field, *, is_message: bool) -> Bits:
        text = field.text
        if match := _QUOTED.fullmatch(text):
            text = match["single"] if match["double"] is None else match["double"]
            # Where even the answer is in quotes, they are only punctuation.
            if not self._all_quoted and (is_message or hex_digits(text) is None):
                return Bits.of(_ascii(name, field, text))
        elif is_message and (described := _described(name, field)):
            return described
        return Bits.of(hex_bytes(name, Field(text, field.span)))


def hex_bytes(name: str, field: Field) -> bytes:
    digits = hex_digits(field.text)
    if digits is None or len(digits) % 2:
        problem = "is not hex" if digits is None else "has an odd number of hex digits"
        raise DfcError(f"the value of {name} {problem}", span=field.span)
    return bytes.fromhex(digits)


def _cut(name: str, bits: Bits, length_name: str, length: Field) -> Bits:
    stated, unit = length.decimal(length_name), LENGTHS[length_name][1]
    # NIST uses both units, and others follow either. A hash's `Len` is always bits.
    is_either = length_name != "LEN" or name not in MESSAGES
    if is_either and bits.count in (stated * BITS, stated * BYTES):
        return bits
    if role_of(name) == "key" and stated and bits.count == 2 * stated * unit:
        return bits  # XTS has two keys of that length
    if stated * unit > bits.count:
        units = "bits" if unit == BITS else "bytes"
        raise DfcError(
            f"{length_name} is {stated}, but {name} has only {bits.count // unit} {units}",
            span=length.span,
        )
    return Bits.of(bits.data, stated * unit)


def _binary(digits: str) -> Bits:
    count = len(digits)
    return Bits((int(digits or "0", 2) << -count % 8).to_bytes(-(-count // 8)), count)


def _ascii(name: str, field: Field, text: str) -> bytes:
    if not text.isascii():
        message = f"the text of {name} is not ASCII, so its bytes are not known"
        raise DfcError(message, span=field.span, hint="write it in hex")
    if _ALPHABETS.fullmatch(text):
        ends = zip(text[::5], text[4::5], strict=True)
        return b"".join(bytes(range(ord(first), ord(last) + 1)) for first, last in ends)
    return text.encode()


def _described(name: str, field: Field) -> Bits | None:
    count = None
    if match := _REPEATED.fullmatch(field.text):
        runs = [(int(match[1]) * (10**6 if match[2] else 1), _ascii(name, field, match[3]))]
    elif match := _ZEROS.fullmatch(field.text):
        count = int(match[1]) * (BYTES if match[2].lower() == "byte" else BITS)
        runs = [(-(-count // 8), b"\0")]
    elif match := _RUNS.fullmatch(field.text):
        parts = [_RUN.fullmatch(part) for part in match[2].split(",")]
        runs = [(int(part[1] or 1), bytes.fromhex(part[2])) for part in parts if part]
        count = int(match[1])
        if not all(parts) or sum(times for times, _ in runs) != -(-count // 8):
            raise DfcError(f"the bytes of {name} do not make {count} bits", span=field.span)
    else:
        return None
    if sum(times * len(part) for times, part in runs) > LONGEST_DESCRIBED:
        raise NotForThisProgramError(f"{name} is longer than {LONGEST_DESCRIBED >> 20} MiB")
    return Bits.of(b"".join(times * part for times, part in runs), count)
