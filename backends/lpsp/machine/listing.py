"""An image as text, which `assembler` reads back to the same image."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from urllib.parse import quote

from dfc.backends.lpsp.machine.description_file import to_toml
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.image_file import FORMAT, packed, runs_of
from dfc.backends.lpsp.machine.isa import Call, Code, Command
from dfc.backends.lpsp.machine.store import spell
from dfc.plugin import Port

_INDENT = "  "


def listing(image: Image) -> str:
    lines = [f"format {FORMAT}", "", *_program(image)]
    if image.source:
        text = json.dumps(packed(image.source), separators=(",", ":"))
        # Any that are left are within strings, where `statement` must not touch them.
        lines += ["", "source " + text.replace(" ", r"\u0020").replace(";", r"\u003b")]
    # A comment, since it is no part of the program; at the top, so that a cut does not remove it.
    lines.insert(1, f"; checksum {checksum(lines)}: delete this line to assemble an edit")
    return "\n".join(lines) + "\n"


def draft_listing(image: Image) -> str:
    """For an image that has no `source` yet, and so would run inputs that its program refuses.
    With no `format` line, it does not assemble."""
    return "\n".join(_program(image)) + "\n"


def _program(image: Image) -> list[str]:
    signature = image.signature
    lines = [f"cipher {_name(signature.name)}"]
    for port in signature.inputs:
        lines.append(f"{'once' if port.once else 'input'} {_name(port.name)} {_type(port)}")
    lines += [f"result {_type(signature.result)}", f"bound {image.lower_bound_ns!r}", ""]
    lines += [
        "machine",
        *(_INDENT + line for line in to_toml(image.machine).splitlines()),
        "end",
        "",
    ]
    for verb, fields in (("write", image.inputs), ("read", image.result)):
        for field in fields:
            bits = f"{field.bit}..{field.bit + field.width}"
            lines.append(f"{verb} {_name(field.name)} {bits} at {field.address}")
    lines += _constants("memory", image.memory, digits=8, per_line=8)
    lines += _constants("sbox", image.sbox, digits=2, per_line=16)
    addresses = count()
    heads = ["session", "block", *(f"subroutine {i}" for i in range(len(image.subroutines)))]
    for head, code in zip(heads, image.routines, strict=True):
        lines += ["", head, *_code(code, addresses, depth=0)]
    return lines


def statement(line: str) -> str:
    """Without its comment, and with single spaces."""
    return " ".join(line.partition(";")[0].split())


def checksum(lines: Iterable[str]) -> str:
    """Comments, blank lines and the width of spaces do not count."""
    statements = "\n".join(filter(None, map(statement, lines)))
    return f"{zlib.crc32(statements.encode()):08x}"


def _name(name: str) -> str:
    """With no space, semicolon or line break, whatever it holds."""
    return quote(name, safe="")


def _type(port: Port) -> str:
    return f"u{port.width}" + "".join(f"[{length}]" for length in port.shape)


def _constants(word: str, cells: Mapping[int, int], digits: int, per_line: int) -> Iterator[str]:
    for address, values in runs_of(cells, per_line):
        yield f"{word} {address}: " + " ".join(f"{value:0{digits}x}" for value in values)


def _code(code: Code, addresses: Iterator[int], depth: int) -> Iterator[str]:
    """A body and its `end`. A comment gives each command's word in the store, as messages do."""
    indent = _INDENT * (depth + 1)
    for item in code:
        address = next(addresses)
        if isinstance(item, Command):
            origin = f"@{_name(item.layer)}:{item.line}" if item.layer or item.line else ""
            yield f"{indent + spell(item):<59} {origin:<23} ; {address}"
        elif isinstance(item, Call):
            yield f"{indent}call {item.subroutine}"
        else:
            yield f"{indent}loop {item.count}"
            yield from _code(item.body, addresses, depth + 1)
    next(addresses)
    yield _INDENT * depth + "end"
