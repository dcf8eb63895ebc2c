"""The start of a `.boot` file: its format and its checksum, in words that node 708 passes over.

They are the addresses of three frames that store nothing.
"""

import zlib

from dfc.backends.ga144.board import wire
from dfc.backends.ga144.machine.isa import WORD_BITS

VERSION = 1

_FAMILY, _VERSIONS = 0xDFC, 16
_FRAME_WORDS = 3
_HEADER_BYTES = 3 * _FRAME_WORDS * wire.WORD_BYTES


def with_header(stream: bytes) -> bytes:
    fields = (_FAMILY * _VERSIONS + VERSION, *divmod(zlib.crc32(stream), 1 << WORD_BITS))
    frames = (wire.frame(wire.READ_FRAME, field, ()) for field in fields)
    return b"".join(map(wire.to_bytes, frames)) + stream


def check_header(data: bytes) -> None:
    """A stream may have none, as do those of ga-tools. Raises `ValueError`."""
    match wire.to_words(data[: _FRAME_WORDS * wire.WORD_BYTES]):
        case [wire.READ_FRAME, field, 0]:
            family, version = divmod(field, _VERSIONS)
            if family == _FAMILY and version > VERSION:
                raise ValueError(f"it names version {version} of the format, for a newer dfc")
            if data != with_header(data[_HEADER_BYTES:]):
                raise ValueError("it does not match its checksum, so it was changed or cut short")
