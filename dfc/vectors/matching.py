"""Lines a record up with a program's inputs and result.

A field goes to the input of the same name, else to an input whose name means the same, else to the
next free input. A record that is meant for another size or kind of program raises
`NotForThisProgramError`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.ir.values import Session, fits, hex_digits, size_of
from dfc.compiler.verify.simulation import Case
from dfc.references.base import Reference
from dfc.references.hashes import Hash, HashReference, hash_of_shape
from dfc.vectors.names import (
    ANSWERS,
    DIGESTS,
    LENGTHS,
    MESSAGES,
    REMARK,
    ROLES,
    RSA_FIELDS,
    SECTOR_NUMBERS,
    role_of,
)
from dfc.vectors.records import Field, NotForThisProgramError, Record
from dfc.vectors.values import Bits, Values, hex_bytes


@dataclass(frozen=True, slots=True)
class Subject:
    """What is known of the program that the records are for."""

    signature: Signature
    params: Mapping[str, int]
    fixed: Mapping[str, int]
    decrypts: bool
    has_state: bool | None  # an image does not say
    reference: Reference | None = None

    @property
    def hash(self) -> Hash | None:
        """The hash whose padding its messages need, if it is a compression function."""
        inputs = self.signature.inputs
        is_hash = self.has_state is not False or isinstance(self.reference, HashReference)
        if not is_hash or len(inputs) != 1:
            return None
        return hash_of_shape(size_of(inputs[0]), size_of(self.signature.result))


@dataclass(frozen=True, slots=True)
class Answer:
    case: Case
    unknown_bits: int = 0  # at the end of the last result, where the record has a shortened tag
    unused: tuple[str, ...] = ()  # the names of fields that are neither input nor result


@dataclass(frozen=True, slots=True)
class Binding:
    """A record's values, each with the name of its field."""

    inputs: Mapping[str, tuple[str, Bits]]  # by the program's names
    result_names: Sequence[str]
    result: bytes
    unused: tuple[str, ...] = ()


def answer_of(record: Record, subject: Subject) -> Answer:
    signature = subject.signature
    binding, unknown_bits = bind(record, subject)
    if (padded := _padded(binding, subject)) is None:
        count = _block_count(binding, signature)
        session = session_of(binding, subject, count)
        results: Sequence[int | None] = split_result(binding, signature, count)
    else:
        session = padded
        results = [*[None] * (len(padded.blocks) - 1), *split_result(binding, signature, 1)]
    return Answer(Case(record.place, session, tuple(results)), unknown_bits, binding.unused)


def bind(record: Record, subject: Subject) -> tuple[Binding, int]:
    """Also gives how many bits of the result the record leaves out."""
    signature = subject.signature
    fields = _value_fields(record, subject)
    values = Values(record, fields)
    is_bitwise = record.mode == "CFB1" and signature.result.width == 1

    def read(name: str, field: Field) -> Bits:
        bits = values.read(name, field)
        is_text = role_of(name) in ("plaintext", "ciphertext")
        return bits.one_to_a_byte() if is_bitwise and is_text else bits

    verdict = _verdict(record, fields, values, subject)
    if record.must_fail and not verdict:
        raise NotForThisProgramError("marked FAIL")
    texts = {name: field.text for name, field in fields.items()}
    foreign = []
    if subject.reference and (names := subject.reference.field_names(texts)) is not None:
        if not names:
            raise NotForThisProgramError("a key of another form")
        foreign = [name for name in fields if name not in (*names.values(), *RSA_FIELDS)]
        fields = {name: fields[own] for name, own in names.items()}
    lacking = 0
    if verdict:
        result_names, (fields, expected) = ["the plaintext"], verdict
    else:
        result_names = _result_names(fields, values, subject)
        results = {name: fields.pop(name) for name in result_names}
        parts = [read(name, field).whole_bytes(name) for name, field in results.items()]
        expected, last = b"".join(parts), result_names[-1]
        if lacking := _bytes_cut_from_tag(record, values, last, len(expected), signature):
            values.check_shortened(last, results[last], len(parts[-1]) + lacking)

    # A length of 0 empties a field that is written as 00.
    filled = {n for n, f in fields.items() if f.text and values.stated_bits(role_of(n) or "") != 0}
    inputs = {}
    for port, name in _pairs(list(fields), filled, signature).items():
        bits = _number(name, fields[name], port) or read(name, fields[name])
        # The rest of a record for another key may be in any notation, so it is not read.
        if port.once and len(bits.data) != size_of(port):
            raise _wrong_size(name, size_of(port))
        inputs[port.name] = name, bits
    used = {name for name, _ in inputs.values()}
    unused = tuple(name for name in (*fields, *foreign) if name not in used)
    return Binding(inputs, result_names, expected + bytes(lacking), unused), 8 * lacking


def _number(name: str, field: Field, port: Port) -> Bits | None:
    """The value, if it is a number, and so may lack its leading zeros. Keys and data never do:
    their length is their size."""
    if not port.shape and name in SECTOR_NUMBERS and role_of(port.name) != "iv":
        text = f"{field.decimal(name):x}"
    elif not port.shape and role_of(name) in ("counter", None):
        text = field.text.strip("\"'")
    else:
        return None
    digits = (hex_digits(text) or text).zfill(2 * size_of(port))
    return Bits.of(hex_bytes(name, Field(digits, field.span)))


def _value_fields(record: Record, subject: Subject) -> dict[str, Field]:
    """The fields that are inputs or results. One named like a `param` must agree with it."""
    params = {name.upper(): (name, value) for name, value in subject.params.items()}
    inputs = {port.name.upper() for port in subject.signature.inputs}
    # In NIST's headers, L is the size of a digest, and a length has no fixed unit.
    settings = {
        name: field
        for name, field in record.settings.items()
        if name in params and name not in (*LENGTHS, *inputs, "L") and field.text.isdecimal()
    }
    fields = {}
    for name, field in (settings | record.fields).items():
        if name in inputs:
            fields[name] = field
        elif name in params and not role_of(name) and name != "LEN":
            param, value = params[name]
            if (wanted := field.decimal(name)) != value:
                raise NotForThisProgramError(f"needs -D {param}={wanted}")
        elif not REMARK.fullmatch(name):
            fields[name] = field
    if "BLOCK" in fields:  # the message, already padded
        fields.pop("MSG", None)
    parts = [name for name in ("KEY1", "KEY2", "KEY3") if name in fields]
    if "KEY1" in parts and not inputs.intersection(parts):
        span = fields["KEY1"].span
        joined = b"".join(hex_bytes(name, fields.pop(name)) for name in parts)
        fields["KEY"] = Field(joined.hex(), span)
    return fields


def _verdict(
    record: Record, fields: Mapping[str, Field], values: Values, subject: Subject
) -> tuple[dict[str, Field], bytes] | None:
    """The inputs and the result, if the program decrypts, takes a tag, and gives one byte more
    than the plaintext to say whether the tag is right."""
    ports = {role_of(port.name): port for port in subject.signature.inputs}
    names = {role_of(name): name for name in fields}
    if not (subject.decrypts and {"ciphertext", "tag"} <= ports.keys() and "ciphertext" in names):
        return None
    size, inputs = size_of(ports["ciphertext"]), dict(fields)
    if size_of(subject.signature.result) != size + 1:
        return None
    if "tag" not in names:  # it follows the ciphertext
        name, tag_size = names["ciphertext"], size_of(ports["tag"])
        both = values.read(name, fields[name]).whole_bytes(name)
        if not values.may_have("tag", tag_size):
            raise _wrong_size("the tag", tag_size)
        if len(both) != size + tag_size:
            raise _wrong_size(name, size + tag_size)
        inputs[name] = Field(both[:size].hex(), fields[name].span)
        inputs["TAG"] = Field(both[size:].hex(), fields[name].span)
    name = names.get("plaintext", "")
    plaintext = inputs.pop(name, None)
    if record.must_fail:
        return inputs, bytes(size + 1)
    if plaintext is None:
        return None
    data = values.read(name, plaintext).whole_bytes(name)
    if len(data) != size:
        raise _wrong_size(name, size)
    return inputs, data + b"\1"


def _result_names(fields: Mapping[str, Field], values: Values, subject: Subject) -> list[str]:
    def having(*roles: str) -> list[str]:
        return [name for role in roles for name in fields if role_of(name) == role]

    if subject.decrypts and having("ciphertext"):
        names = having("plaintext")[:1]
    elif not (names := having(*ANSWERS)):
        # Unknown names: the result is the last field, or last few, that no input is named after.
        inputs = {port.name.upper() for port in subject.signature.inputs}
        for name in reversed([name for name in fields if name not in inputs and not role_of(name)]):
            names.insert(0, name)
            size = sum(len(values.read(name, fields[name]).data) for name in names)
            if size >= size_of(subject.signature.result):
                break
    if not names:
        raise NotForThisProgramError(f"no result among {', '.join(fields) or 'its fields'}")
    return names


def _bytes_cut_from_tag(
    record: Record, values: Values, name: str, size: int, signature: Signature
) -> int:
    """A MAC or a tag of a stated, shorter length is the start of the full one. That is not so in
    CCM and KMAC, where the length goes into the computation."""
    stated, stated_names = values.stated_bits("tag"), record.settings | record.fields
    is_prefix = not re.search("CCM|KMAC|OCB", record.title) and "NLEN" not in stated_names
    if stated and is_prefix and role_of(name) == "tag":
        return max(size_of(signature.result) - size, 0)
    return 0


def _pairs(names: Sequence[str], filled: set[str], signature: Signature) -> dict[Port, str]:
    """For each input, the name of its field."""
    order = [*ROLES, None]
    free = sorted(names, key=lambda name: order.index(role_of(name)))
    ports = sorted(signature.inputs, key=lambda port: not port.once)
    bound: dict[Port, str] = {}

    def same_name(port: Port, name: str) -> bool:
        return port.name.upper() == name

    def same_role(port: Port, name: str) -> bool:
        return role_of(name) is not None and role_of(port.name) == role_of(name)

    def in_turn(port: Port, name: str) -> bool:
        # With a field to spare, one would land on the wrong input.
        offered = filled.intersection(free)
        wanting = [other for other in ports if other not in bound and size_of(other)]
        return name in offered and port in wanting and len(offered) <= len(wanting)

    guessed = []
    for rule in (same_name, same_role, in_turn):
        for port in ports:
            name = next((name for name in free if rule(port, name)), None)
            if name and port not in bound:
                bound[port] = name
                free.remove(name)
                guessed += [port] * (rule is in_turn)
    unbound = [port for port in ports if port not in bound]
    # Fields of unknown meaning may be left over, like the factors beside a modulus.
    if unused := [name for name in free if role_of(name) and name in filled]:
        if unbound:
            wanted = ", ".join(f"`{port.name}` ({size_of(port)} bytes)" for port in unbound)
            raise NotForThisProgramError(f"{', '.join(unused)} cannot be matched to {wanted}")
        raise NotForThisProgramError(f"the program takes no {unused[0]}")
    for port in unbound:
        if size_of(port):
            if guessed:  # so it is not known which input lacks its value
                given = ", ".join(bound[each] for each in guessed)
                wanted = ", ".join(f"`{each.name}`" for each in (*guessed, *unbound))
                raise NotForThisProgramError(f"only {given} for {wanted}")
            empty = [name for name in free if role_of(name)]
            besides = f" ({', '.join(empty)} being empty)" * bool(empty)
            raise NotForThisProgramError(f"no value for `{port.name}`{besides}")
    return bound


def _padded(binding: Binding, subject: Subject) -> Session | None:
    if (function := subject.hash) and binding.inputs:
        ((name, bits),) = binding.inputs.values()
        if name in MESSAGES:
            (port,) = subject.signature.inputs
            data = function.pad(bits.data, bits.count)
            blocks = _split(name, data, port, len(data) // size_of(port))
            return Session({}, tuple({port.name: block} for block in blocks))
    return None


def _block_count(binding: Binding, signature: Signature) -> int:
    """A record is several blocks only if its result and each input of a block agree on that."""
    size = size_of(signature.result)
    count = len(binding.result) // size if size else 0
    sizes = [
        (len(binding.inputs[port.name][1].data), size_of(port))
        for port in signature.inputs
        if not port.once and port.name in binding.inputs
    ]
    agree = all(given == count * each for given, each in [*sizes, (len(binding.result), size)])
    is_digest = any(name in DIGESTS for name in binding.result_names)
    has_data = any(each for _, each in sizes) or "KEYSTREAM" in binding.result_names
    is_stream = has_data or not any(role_of(n) == "plaintext" for n, _ in binding.inputs.values())
    return count if count > 1 and agree and is_stream and not is_digest else 1


def session_of(binding: Binding, subject: Subject, count: int) -> Session:
    once: dict[str, int] = {}
    columns: dict[str, list[int]] = {}
    for port in subject.signature.inputs:
        name, bits = binding.inputs.get(port.name, (port.name, Bits.of(b"")))
        values = _split(name, bits.whole_bytes(name), port, 1 if port.once else count)
        if port.once:
            once[port.name] = values[0]
        else:
            columns[port.name] = values
    if any(once[name] != value for name, value in subject.fixed.items()):
        raise NotForThisProgramError("another value than the fixed one")
    return Session(once, tuple({n: c[i] for n, c in columns.items()} for i in range(count)))


def split_result(binding: Binding, signature: Signature, count: int) -> list[int]:
    return _split("+".join(binding.result_names), binding.result, signature.result, count)


def _split(name: str, data: bytes, port: Port, count: int) -> list[int]:
    size = size_of(port)
    if len(data) != size * count:
        raise _wrong_size(name, size)
    values = [int.from_bytes(data[i * size : (i + 1) * size]) for i in range(count)]
    if not all(fits(port, value) for value in values):
        raise NotForThisProgramError(f"{name} does not fit words of {port.width} bits")
    return values


def _wrong_size(name: str, size: int) -> NotForThisProgramError:
    return NotForThisProgramError(f"{name} is not {size} bytes")
