"""Lines the records of a vector file up with a program's inputs and result.

A field goes to the input of the same name, else to an input whose name means the same, else to the
next free input. A record that is meant for another size or kind of program is skipped, and counted
under its reason.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dfc.compiler.backend import Session
from dfc.compiler.errors import DfcError
from dfc.compiler.graph import Port, Signature
from dfc.compiler.values import fits, hex_digits, signature_text, size_of
from dfc.compiler.verify import Case
from dfc.references.base import Reference
from dfc.references.hashes import hash_of_shape
from dfc.vectors.records import Field, Record, read_records

# Names that mean the same. Free inputs are filled in the order of this table.
_ROLES = {
    "key": "KEY KEYS K",
    "iv": "IV NONCE NPUB N TWEAK",
    "counter": "COUNTER CTR",
    "ad": "AD AAD ADATA ASSOCIATED_DATA",
    "plaintext": "BLOCK PLAINTEXT PT PLAIN PAYLOAD IN INPUT MSG MESSAGE",
    "ciphertext": "CIPHERTEXT CT CIPHER",
    "output": "KEYSTREAM MD DIGEST HASH OUT OUTPUT RESULT",
    "tag": "TAG MAC",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
# Fields that describe a record, or repeat it, and are neither input nor result.
_REMARK = re.compile(r"\w*LEN|ROUNDS|ITERATED .*|DECRYPTED|ENCRYPTED|INTERMEDIATE.*|COMMENT")


class _NotForThisProgramError(Exception):
    """Says why a record does not apply."""


@dataclass(frozen=True, slots=True)
class Subject:
    """What is known of the program that the records are for."""

    signature: Signature
    params: Mapping[str, int]
    fixed: Mapping[str, int]
    decrypts: bool
    chained: bool  # whether it may be a compression function, whose messages need padding
    reference: Reference | None = None


def read_vectors(paths: Sequence[Path], subject: Subject) -> tuple[list[Case], dict[str, int]]:
    """The cases that apply, and how many records were skipped for each reason."""
    cases: list[Case] = []
    skipped: Counter[str] = Counter()
    for record in (record for path in paths for record in read_records(path)):
        try:
            cases.append(_case(record, subject))
        except _NotForThisProgramError as reason:
            skipped[str(reason)] += 1
    if paths and not cases:
        reasons = "; ".join(f"{count}: {reason}" for reason, count in skipped.most_common(3))
        files = " or ".join(map(str, paths))
        raise DfcError(
            f"no record of {files} fits {signature_text(subject.signature)} ({reasons})",
            hint="set the sizes with -D, choose the cipher with --entry, "
            "or name the fields like the inputs and RESULT",
        )
    return cases, dict(skipped.most_common())


def _case(record: Record, subject: Subject) -> Case:
    signature = subject.signature
    fields = _value_fields(record, subject)
    verdict = _verdict(record, fields, subject)
    if record.must_fail and not verdict:
        raise _NotForThisProgramError("marked FAIL")
    texts = {name: field.text for name, field in fields.items()}
    if subject.reference and (names := subject.reference.field_names(texts)) is not None:
        if not names:
            raise _NotForThisProgramError("a key of another form")
        fields = {name: fields[own] for name, own in names.items()}
    if verdict:
        result_names, (fields, expected) = ["the plaintext"], verdict
    else:
        result_names = _result_names(fields, subject)
        expected = b"".join(_bytes(name, fields.pop(name)) for name in result_names)
    bound = _bind(fields, signature)

    once: dict[str, int] = {}
    columns: dict[str, list[int]] = {}
    size = size_of(signature.result)
    count = max(1, len(expected) // size) if size else 1
    results: list[int | None] = []
    for port in signature.inputs:
        name = bound.get(port.name, port.name)
        data = _input_bytes(port, name, fields[name]) if port.name in bound else b""
        if name in ("MSG", "MESSAGE") and port.name in bound:
            data, padded = _message(data, record, port, subject)
            if padded:
                count = len(data) // size_of(port)
                results = [None] * (count - 1)
        values = _split(name, data, port, 1 if port.once else count)
        if port.once:
            once[port.name] = values[0]
        else:
            columns[port.name] = values
    results += _split("+".join(result_names), expected, signature.result, count - len(results))
    if any(once[name] != value for name, value in subject.fixed.items()):
        raise _NotForThisProgramError("another value than the fixed one")
    blocks = tuple({name: column[i] for name, column in columns.items()} for i in range(count))
    place = f"the record at {record.span.file}:{record.span.line}"
    return Case(place, Session(once, blocks), tuple(results))


def _value_fields(record: Record, subject: Subject) -> dict[str, Field]:
    """The fields that are inputs or results. One named like a `param` must agree with it."""
    params = {name.upper(): (name, value) for name, value in subject.params.items()}
    inputs = {port.name.upper() for port in subject.signature.inputs}
    fields = {}
    for name, field in record.fields.items():
        if name in inputs:
            fields[name] = field
        elif name in params and name not in _ROLE_OF and name != "LEN":
            param, value = params[name]
            if (wanted := _decimal(name, field)) != value:
                raise _NotForThisProgramError(f"needs -D {param}={wanted}")
        elif not _REMARK.fullmatch(name):
            fields[name] = field
    if "BLOCK" in fields:  # the message, already padded
        fields.pop("MSG", None)
    parts = [name for name in ("KEY1", "KEY2", "KEY3") if name in fields]
    if parts and not inputs.intersection(parts):
        joined = b"".join(_bytes(name, fields[name]) for name in parts)
        fields["KEY"] = Field(joined.hex(), fields[parts[0]].span)
        fields = {name: field for name, field in fields.items() if name not in parts}
    return fields


def _verdict(
    record: Record, fields: Mapping[str, Field], subject: Subject
) -> tuple[dict[str, Field], bytes] | None:
    """The inputs and the result, if the program decrypts, takes a tag, and gives one byte more
    than the plaintext to say whether the tag is right."""
    ports = {_ROLE_OF.get(port.name.upper()): port for port in subject.signature.inputs}
    names = {_ROLE_OF.get(name): name for name in fields}
    if not (subject.decrypts and {"ciphertext", "tag"} <= ports.keys() and "ciphertext" in names):
        return None
    size, inputs = size_of(ports["ciphertext"]), dict(fields)
    if size_of(subject.signature.result) != size + 1:
        return None
    if "tag" not in names:  # it follows the ciphertext
        field = fields[names["ciphertext"]]
        both = _bytes(names["ciphertext"], field)
        inputs[names["ciphertext"]] = Field(both[:size].hex(), field.span)
        inputs["TAG"] = Field(both[size:].hex(), field.span)
    name = names.get("plaintext", "")
    plaintext = inputs.pop(name, None)
    if record.must_fail:
        return inputs, bytes(size + 1)
    if plaintext is None:
        return None
    data = _bytes(name, plaintext)
    if len(data) != size:
        raise _NotForThisProgramError(f"{name} is not {size} bytes")
    return inputs, data + b"\1"


def _result_names(fields: Mapping[str, Field], subject: Subject) -> list[str]:
    def having(*roles: str) -> list[str]:
        return [name for role in roles for name in fields if _ROLE_OF.get(name) == role]

    if subject.decrypts and having("ciphertext"):
        return having("plaintext")[:1] or _incomplete(fields)
    if names := having("ciphertext", "output", "tag"):
        return names
    # Unknown names: the result is the last field, or last few, that no input is named after.
    inputs = {port.name.upper() for port in subject.signature.inputs}
    spare = [name for name in fields if name not in inputs and name not in _ROLE_OF]
    for start in reversed(range(len(spare))):
        size = sum(len(_bytes(name, fields[name])) for name in spare[start:])
        if size >= size_of(subject.signature.result):
            return spare[start:]
    return _incomplete(fields)


def _incomplete(fields: Mapping[str, Field]) -> list[str]:
    raise _NotForThisProgramError(f"no result among {', '.join(fields) or 'its fields'}")


def _bind(fields: Mapping[str, Field], signature: Signature) -> dict[str, str]:
    """For each input's name, the name of its field."""
    order = [*_ROLES, None]
    free = sorted(fields, key=lambda name: order.index(_ROLE_OF.get(name)))
    ports = sorted(signature.inputs, key=lambda port: not port.once)
    bound: dict[str, str] = {}

    def same_name(port: Port, name: str) -> bool:
        return port.name.upper() == name

    def same_role(port: Port, name: str) -> bool:
        return name in _ROLE_OF and _ROLE_OF.get(port.name.upper()) == _ROLE_OF[name]

    def in_turn(port: Port, name: str) -> bool:
        # With a field to spare, one would land on the wrong input.
        filled = [other for other in free if fields[other].text]
        wanting = [other for other in ports if other.name not in bound and size_of(other)]
        return name in filled and port in wanting and len(filled) <= len(wanting)

    for rule in (same_name, same_role, in_turn):
        for port in ports:
            name = next((name for name in free if rule(port, name)), None)
            if name and port.name not in bound:
                bound[port.name] = name
                free.remove(name)
    # Fields of unknown meaning may be left over, like the factors beside a modulus.
    if unused := [name for name in free if name in _ROLE_OF and fields[name].text]:
        raise _NotForThisProgramError(f"the program takes no {unused[0]}")
    for port in ports:
        if port.name not in bound and size_of(port):
            raise _NotForThisProgramError(f"no value for `{port.name}`")
    return bound


def _message(data: bytes, record: Record, port: Port, subject: Subject) -> tuple[bytes, bool]:
    """A hash's message cut to its `Len`, and whether it then had to be padded."""
    length = record.fields.get("LEN")
    bits = _decimal("Len", length) if length else 8 * len(data)
    if length and bits > 8 * len(data):
        raise DfcError(f"the message has only {8 * len(data)} bits", span=length.span)
    function = hash_of_shape(size_of(port), size_of(subject.signature.result))
    if function and subject.chained and len(subject.signature.inputs) == 1:
        return function.pad(data, bits), True
    if bits % 8:
        raise _NotForThisProgramError("Len is not a whole number of bytes")
    return data[: bits // 8], False


def _input_bytes(port: Port, name: str, field: Field) -> bytes:
    """Numbers may lack their leading zeros. Keys and data never do: their length is their size."""
    if not port.shape and _ROLE_OF.get(name, "counter") == "counter":
        field = Field((hex_digits(field.text) or field.text).zfill(2 * size_of(port)), field.span)
    return _bytes(name, field)


def _split(name: str, data: bytes, port: Port, count: int) -> list[int]:
    size = size_of(port)
    if len(data) != size * count:
        raise _NotForThisProgramError(f"{name} is not {size} bytes")
    values = [int.from_bytes(data[i * size : (i + 1) * size]) for i in range(count)]
    if not all(fits(port, value) for value in values):
        raise _NotForThisProgramError(f"{name} does not fit words of {port.width} bits")
    return values


def _bytes(name: str, field: Field) -> bytes:
    digits = hex_digits(field.text.strip("\"'"))
    if digits is None or len(digits) % 2:
        problem = "is not hex" if digits is None else "has an odd number of hex digits"
        raise DfcError(f"the value of {name} {problem}", span=field.span)
    return bytes.fromhex(digits)


def _decimal(name: str, field: Field) -> int:
    if not re.fullmatch("[0-9]{1,18}", field.text):
        raise DfcError(f"the value of {name} is not a decimal number", span=field.span)
    return int(field.text)
