"""Values outside a program: hex text, bytes, and the numbers that sessions carry.

The hex form puts element 0 first, each word big-endian in whole bytes. No error here repeats the
value that it refuses, because that value may be a key.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from dfc.compiler.errors import UsageError
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.text import text_of

Given = bytes | bytearray | str | int
"""A value as a user gives it: its bytes, its hex form, or that form read as one number."""

_PLAIN_HEX = re.compile("[0-9a-fA-F]*")


@dataclass(frozen=True, slots=True)
class Session:
    """The `once` inputs, then each block's inputs; a value is its hex form read as a number."""

    once: Mapping[str, int]
    blocks: tuple[Mapping[str, int], ...]


def words_of(port: Port, number: int) -> list[int]:
    """The words of a value, given its hex form read as one number."""
    step = port.stride // 8
    if number >= 0 and number.bit_length() <= port.count * port.stride:
        raw = number.to_bytes(port.count * step)
        words = [int.from_bytes(raw[at : at + step]) for at in range(0, len(raw), step)]
        if not any(word >> port.width for word in words):
            return words
    raise UsageError(
        f"the value of `{port.name}` does not fit its type, {port.count} of u{port.width}",
        hint="each word takes whole bytes, and its spare high bits are zero",
    )


def number_of(port: Port, words: Iterable[int]) -> int:
    """The inverse of `words_of`."""
    step = port.stride // 8
    return int.from_bytes(b"".join(word.to_bytes(step) for word in words))


def input_words(port: Port, given: Mapping[str, int]) -> list[int]:
    """The words of one input. An empty array need not be given."""
    if port.count and port.name not in given:
        raise UsageError(f"the input `{port.name}` has no value")
    return words_of(port, given.get(port.name, 0))


def size_of(port: Port) -> int:
    """The bytes in the hex form."""
    return port.count * port.stride // 8


def type_of(port: Port) -> str:
    return f"u{port.width}" + "".join(f"[{length}]" for length in port.shape)


def signature_text(signature: Signature) -> str:
    inputs = (f"{'once ' * port.once}{port.name}: {type_of(port)}" for port in signature.inputs)
    return f"{signature.name}({', '.join(inputs)}) -> {type_of(signature.result)}"


def to_bytes(port: Port, value: int) -> bytes:
    return value.to_bytes(size_of(port))


def to_hex(port: Port, value: int) -> str:
    """The hex form. A value that is too large for the port, as a wrong result may be, is kept."""
    return f"{value:0{2 * size_of(port)}x}" if value else "00" * size_of(port)


@lru_cache(maxsize=64)
def spare_bits(port: Port) -> int:
    """The bits of the hex form that lie above each word's width."""
    return number_of(port, [(1 << port.stride) - (1 << port.width)] * port.count)


def fits(port: Port, value: int) -> bool:
    """Whether a number is the hex form of some value of the port's type."""
    return value >= 0 and not value >> 8 * size_of(port) and not value & spare_bits(port)


def hex_digits(text: str) -> str | None:
    """The digits of hex as people write it (any case, grouped, with `0x`), or None."""
    if _PLAIN_HEX.fullmatch(text):
        return text.lower()
    groups = re.split(r"[\s_:,]+", text.strip().lower())
    # In a list like `0x1, 0x2b` every group is a whole number of bytes.
    listed = len(groups) > 1 and all(group.startswith("0x") for group in groups)
    groups = [group.removeprefix("0x") for group in groups]
    digits = "".join("0" * (listed and len(group) % 2) + group for group in groups)
    return digits if _PLAIN_HEX.fullmatch(digits) else None


def read_value(port: Port, given: object) -> int:
    """Check a user's value against its input's type, and give it as a number."""
    size = size_of(port)
    if isinstance(given, str):
        digits = hex_digits(given)
        if digits is None:
            raise UsageError(
                f"the value of {_named(port)} is not hex", hint="use the digits 0-9 and a-f"
            )
        if len(digits) != 2 * size:
            raise UsageError(
                f"{_named(port)} takes {2 * size} hex digits, but was given {len(digits)}",
                hint="write every word in whole bytes, leading zeros included",
            )
        given = int(digits or "0", 16)
    elif isinstance(given, bytes | bytearray):
        if len(given) != size:
            raise UsageError(
                f"{_named(port)} takes {size} byte{'s' * (size != 1)}, but was given {len(given)}",
                hint=_why_too_many(bytes(given), size),
            )
        given = int.from_bytes(given)
    elif not isinstance(given, int):
        kind = type(given).__name__
        raise UsageError(f"{_named(port)} must be bytes, hex text or an int, not {kind}")
    if not fits(port, given):
        raise UsageError(
            f"the value of {_named(port)} does not fit words of {port.width} bits",
            hint="each word takes whole bytes, with its spare high bits zero",
        )
    return given


def _named(port: Port) -> str:
    return f"`{port.name}` ({type_of(port)})"


def _why_too_many(given: bytes, size: int) -> str | None:
    if len(hex_digits(text_of(given)) or "") == 2 * size > 0:
        return "these bytes are hex text; `xxd -r -p` turns a file of that into the bytes it spells"
    if given[size:] in (b"\n", b"\r\n"):
        return "a line ending follows the value; write it with `printf`, not `echo`"
    return None


def input_named(signature: Signature, name: str) -> Port:
    ports = {port.name: port for port in signature.inputs}
    if name in ports:
        return ports[name]
    near = get_close_matches(name.lower(), ports, n=1)
    # With the sides of `NAME=HEX` swapped, the name is the key.
    shown = "of that name" if len(name) >= 8 and hex_digits(name) else f"`{name}`"
    raise UsageError(
        f"`{signature.name}` has no input {shown}",
        hint=f"did you mean `{near[0]}`?" if near else f"it is {signature_text(signature)}",
    )


def read_session(signature: Signature, given: Mapping[str, Given | Sequence[Given]]) -> Session:
    """A session from one value for each `once` input, and one a block for each other input."""
    columns = _columns(signature, given, signature.inputs)
    return Session(_once(signature, columns), _blocks(signature, columns))


def read_once(signature: Signature, given: Mapping[str, Given | Sequence[Given]]) -> dict[str, int]:
    return _once(signature, _columns(signature, given, [p for p in signature.inputs if p.once]))


def read_blocks(
    signature: Signature, given: Mapping[str, Given | Sequence[Given]]
) -> tuple[dict[str, int], ...]:
    ports = [port for port in signature.inputs if not port.once]
    return _blocks(signature, _columns(signature, given, ports))


def _columns(
    signature: Signature, given: Mapping[str, Given | Sequence[Given]], needed: Sequence[Port]
) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for name, values in given.items():
        port = input_named(signature, name)
        listed = values if isinstance(values, list | tuple) else [values]
        columns[name] = [read_value(port, value) for value in listed]
    if missing := [port for port in needed if size_of(port) and not columns.get(port.name)]:
        names = ", ".join(f"`{port.name}` ({2 * size_of(port)} hex digits)" for port in missing)
        raise UsageError(f"no value for {names}", hint=f"it is {signature_text(signature)}")
    return columns


def _once(signature: Signature, columns: Mapping[str, list[int]]) -> dict[str, int]:
    once = {port.name: columns.get(port.name) or [0] for port in signature.inputs if port.once}
    for name, column in once.items():
        if len(column) > 1:
            raise UsageError(f"`{name}` is a `once` input, but has {len(column)} values")
    return {name: column[0] for name, column in once.items()}


def _blocks(signature: Signature, columns: Mapping[str, list[int]]) -> tuple[dict[str, int], ...]:
    ports = [port for port in signature.inputs if not port.once]
    count = max((len(columns.get(port.name, ())) for port in ports), default=0)
    blocks: list[dict[str, int]] = [{} for _ in range(max(count, 1))]
    for port in ports:
        column = columns[port.name] if size_of(port) else [0] * len(blocks)
        # Repeating a lone value silently would, for a nonce, be a way to lose a key.
        if len(column) != len(blocks):
            raise UsageError(
                f"there are {count} blocks, but `{port.name}` has a value for {len(column)}",
                hint="give every input that is not `once` as often as there are blocks",
            )
        for block, value in zip(blocks, column, strict=True):
            block[port.name] = value
    return tuple(blocks)
