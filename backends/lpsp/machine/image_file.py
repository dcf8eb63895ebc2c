"""The image as JSON, and as a binary. A file may come from anywhere, so reading trusts nothing.

The binary is the line `dfc-lpsp/1`, the JSON object on one line without its store, the encoded
store, and a CRC-32 of all that.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from dfc.backends.lpsp.machine.description_file import WrongKeyError, from_tables, to_tables
from dfc.backends.lpsp.machine.image import Field, Image
from dfc.backends.lpsp.machine.isa import Command
from dfc.backends.lpsp.machine.rules import form_faults
from dfc.backends.lpsp.machine.store import WORD_BYTES, Word, decode, encode, lay_out, routines_in
from dfc.plugin import ImageError, member, read_document, read_signature, signature_json

FAMILY = "dfc-lpsp"
VERSION = 1
FORMAT = f"{FAMILY}/{VERSION}"
_CRC_BYTES = 4


def to_json(image: Image, source: Mapping[str, object] | None = None) -> str:
    """One word of the store a line, so that two images can be compared with diff."""
    store = [
        [encode(word).hex(), *((word.layer, word.line) if isinstance(word, Command) else ())]
        for word in lay_out(image.routines)
    ]
    source = image.source if source is None else source
    sourced = {"source": source} if source else {}
    lines = []
    for key, value in {"format": FORMAT, **sourced, **_header(image), "store": store}.items():
        if isinstance(value, list) and value:
            items = ",\n    ".join(map(json.dumps, value))
            lines.append(f'  "{key}": [\n    {items}\n  ]')
        else:
            lines.append(f'  "{key}": {json.dumps(value)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def from_json(text: str, file_name: str) -> Image:
    with read_document(text, file_name, FAMILY, VERSION) as document:
        image = _image(document, [_word(item) for item in member(document, "store", list)])
        # Other tools may have put anything there.
        source = document.get("source")
        return replace(image, source=source) if isinstance(source, dict) else image


def to_binary(image: Image) -> bytes:
    sourced = {"source": packed(image.source)} if image.source else {}
    header = json.dumps({"format": FORMAT, **sourced, **_header(image)}, separators=(",", ":"))
    body = f"{FORMAT}\n{header}\n".encode() + b"".join(map(encode, lay_out(image.routines)))
    return body + zlib.crc32(body).to_bytes(_CRC_BYTES)


def from_binary(data: bytes, file_name: str) -> Image:
    body, crc = data[:-_CRC_BYTES], data[-_CRC_BYTES:]
    first, _, rest = body.partition(b"\n")
    header, _, store = rest.partition(b"\n")
    if not first.startswith(f"{FAMILY}/".encode()):
        raise ImageError(f"{file_name} is not an LPSP binary: it does not begin with {FORMAT}")
    if first != FORMAT.encode():
        raise ImageError(f"{file_name} is in a newer format than {FORMAT}", hint="upgrade dfc")
    if zlib.crc32(body).to_bytes(_CRC_BYTES) != crc:
        raise ImageError(
            f"{file_name} is damaged: its checksum is wrong", hint="copy it, or compile it, again"
        )
    with read_document(header.decode("latin-1"), file_name, FAMILY, VERSION) as document:
        words = [decode(store[at : at + WORD_BYTES]) for at in range(0, len(store), WORD_BYTES)]
        return replace(_image(document, words), source=unpacked(document.get("source", {})))


def packed(source: Mapping[str, object]) -> dict[str, object]:
    """`source` as the listing and the binary have it, with `requires` in base64. That may hold a
    fixed key which the code does not show, and which should not be there to read at a glance."""
    members: dict[str, object] = json.loads(json.dumps(source, sort_keys=True))
    if "requires" in members:
        members["requires"] = b64encode(json.dumps(members["requires"]).encode()).decode()
    return members


def unpacked(stored: object) -> dict[str, object]:
    """The inverse of `packed`. Raises ValueError or RecursionError."""
    if not isinstance(stored, dict):
        raise ValueError('"source" is not an object')
    if "requires" not in stored:
        return stored
    text = b64decode(member(stored, "requires", str), validate=True)
    return {**stored, "requires": json.loads(text)}


def runs_of(cells: Mapping[int, int], longest: int) -> Iterator[tuple[int, list[int]]]:
    """Each run of consecutive addresses: the first, and the values."""
    start, values = 0, list[int]()
    for address in sorted(cells):
        if values and (address != start + len(values) or len(values) == longest):
            yield start, values
            values = []
        if not values:
            start = address
        values.append(cells[address])
    if values:
        yield start, values


def _header(image: Image) -> dict[str, object]:
    return {
        "machine": to_tables(image.machine),
        # It decides who wins the network, and the keys of a JSON object have no order.
        "region_order": [region.name for region in image.machine.regions],
        "signature": signature_json(image.signature),
        "lower_bound_ns": image.lower_bound_ns,
        "inputs": [asdict(field) for field in image.inputs],
        "result": [asdict(field) for field in image.result],
        "memory": [{"at": at, "values": values} for at, values in runs_of(image.memory, 16)],
        "sbox": [{"at": at, "values": values} for at, values in runs_of(image.sbox, 32)],
    }


def _image(document: Mapping[str, Any], words: Sequence[Word]) -> Image:
    """Raises ValueError."""
    try:
        machine = from_tables(member(document, "machine", dict))
    except WrongKeyError as error:
        raise ValueError(f"machine.{error}") from None
    if "region_order" in document:
        order, regions = member(document, "region_order", list), machine.regions
        if sorted(map(repr, order)) != sorted(repr(region.name) for region in regions):
            raise ValueError('"region_order" does not list the regions of the machine')
        machine = replace(
            machine, regions=tuple(sorted(regions, key=lambda r: order.index(r.name)))
        )
    bound = document.get("lower_bound_ns", 0.0)
    if type(bound) not in (int, float) or not 0 <= bound < 1e30:
        raise ValueError('"lower_bound_ns" is not a time')
    session, block, *subroutines = routines_in(words)
    image = Image(
        machine,
        read_signature(member(document, "signature", dict)),
        session,
        block,
        tuple(subroutines),
        memory=_cells(member(document, "memory", list)),
        sbox=_cells(member(document, "sbox", list)),
        inputs=tuple(map(_field, member(document, "inputs", list))),
        result=tuple(map(_field, member(document, "result", list))),
        lower_bound_ns=float(bound),
    )
    if fault := next(form_faults(image), None):
        raise ValueError(fault)
    return image


def _word(item: object) -> Word:
    match item:
        case [str(encoded)]:
            return decode(bytes.fromhex(encoded))
        case [str(encoded), str(layer), int(line)] if layer.isprintable() and line >= 0:
            word = decode(bytes.fromhex(encoded))
            return replace(word, layer=layer, line=line) if isinstance(word, Command) else word
    raise ValueError('each item of "store" must be a word in hex, then perhaps a layer and a line')


def _field(item: object) -> Field:
    bit, width, address = (member(item, key, int) for key in ("bit", "width", "address"))
    return Field(member(item, "name", str), bit, width, address)


def _cells(runs: Sequence[object]) -> dict[int, int]:
    cells: dict[int, int] = {}
    for run in runs:
        for address, value in enumerate(member(run, "values", list), member(run, "at", int)):
            if type(value) is not int or address in cells:
                raise ValueError(f"address {address} must be preloaded with one whole number")
            cells[address] = value
    return cells
