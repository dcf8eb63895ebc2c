"""The one place where the bytes of a user's file become text."""

import io
import json


def text_stream(file: io.BufferedReader) -> io.TextIOWrapper:
    """UTF-8, -16 or -32, with every line ending in a line feed. A byte that is none of these
    becomes U+FFFD, which readers refuse wherever it would matter."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace")


def text_of(data: bytes) -> str:
    return text_stream(io.BufferedReader(io.BytesIO(data))).read()
