"""Checksums of whole files, each kept in the file that it covers."""

import json
import os
import re
from collections.abc import Mapping
from hashlib import file_digest, sha256
from io import BufferedIOBase
from pathlib import Path

from dfc.compiler.errors import ImageError

CHECKSUM = "dfc_checksum"
FILES = "dfc_files"

_ADDED = re.compile(rf'(,\n  "{FILES}": .*)?,\n  "{CHECKSUM}": "[0-9a-f]{{64}}"(?=\s*}}\s*\Z)')
_ZEROS = "0" * 64
_NEAR = 1 << 16


def json_digest(value: object) -> str:
    """The same however the value was indented or sorted, and whether 2.0 was written as 2."""
    plain = json.loads(json.dumps(value), parse_float=_number)
    return sha256(json.dumps(plain, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _number(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def with_checksum(text: str, files: Mapping[str, object] | None = None) -> str:
    """The text of a JSON object, ending in any record of its `files` and then its checksum."""
    added: dict[str, object] = {} if files is None else {FILES: files}
    added[CHECKSUM] = json_digest({**json.loads(text), **added})
    end = len(text[: text.rindex("}")].rstrip())
    lines = "".join(f',\n  "{key}": {json.dumps(value)}' for key, value in added.items())
    return text[:end] + lines + text[end:]


def without_checksum(text: str, document: Mapping[str, object]) -> str:
    """What `with_checksum` was given: to the letter, unless the file has been reformatted."""
    bare, count = _ADDED.subn("", text)
    if document.keys().isdisjoint((FILES, CHECKSUM)) or (count and f'"{FILES}"' not in bare):
        return bare
    members = {key: value for key, value in document.items() if key not in (FILES, CHECKSUM)}
    return json.dumps({"format": document.get("format"), **members})


def is_intact(document: Mapping[str, object]) -> bool:
    """Whether it has a checksum, and matches it."""
    rest = {key: value for key, value in document.items() if key != CHECKSUM}
    return CHECKSUM in document and document[CHECKSUM] == json_digest(rest)


def refuse_if_changed(document: Mapping[str, object], file_name: str) -> None:
    if document.get(CHECKSUM) is not None and not is_intact(document):
        raise ImageError(
            f"{file_name} is damaged or was edited: it does not match its checksum",
            hint=f'copy it or make it again. To use an edit, take out "{CHECKSUM}"',
        )


def blank_checksum(kind: str) -> str:
    """For a file that is not JSON to hold, near its start or its end, until `fill_checksum`."""
    return _label(kind) + _ZEROS


def fill_checksum(path: Path, kind: str) -> None:
    with path.open("r+b") as file:
        place = _place_of_digits(file, kind)
        assert place is not None
        digest = _digest_with_zeros(file, place)
        file.seek(place)
        file.write(digest)


def file_is_intact(path: Path, kind: str) -> bool | None:
    """None if the file holds no checksum of this kind."""
    with path.open("rb") as file:
        if (place := _place_of_digits(file, kind)) is None:
            return None
        file.seek(place)
        return file.read(len(_ZEROS)) == _digest_with_zeros(file, place)


def _label(kind: str) -> str:
    return f"dfc {kind} sha256 "


def _place_of_digits(file: BufferedIOBase, kind: str) -> int | None:
    for start in (0, max(file.seek(0, os.SEEK_END) - _NEAR, 0)):
        file.seek(start)
        if found := re.search(f"{_label(kind)}([0-9a-f]{{64}})".encode(), file.read(_NEAR)):
            return start + found.start(1)
    return None


def _digest_with_zeros(file: BufferedIOBase, place: int) -> bytes:
    """In pieces, since traces may be larger than memory."""
    digest = sha256()
    file.seek(0)
    for start in range(0, place, _NEAR):
        digest.update(file.read(min(_NEAR, place - start)))
    digest.update(_ZEROS.encode())
    file.seek(place + len(_ZEROS))
    return file_digest(file, lambda: digest).hexdigest().encode()
