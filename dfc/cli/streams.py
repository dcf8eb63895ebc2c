"""Standard input and output, whose failures are the user's to mend and so get a plain error."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import IO, Any, TextIO, cast

from dfc.compiler.errors import UsageError

STDIN = "-"


def name_of(file: str) -> str:
    return "standard input" if file == STDIN else file


def path_of(file: str) -> Path:
    # A shell leaves a `~` alone after `NAME=@`.
    return Path(file).expanduser() if file.startswith("~/") else Path(file)


@contextmanager
def opened(file: str) -> Iterator[io.BufferedReader]:
    """A file or standard input, to read bytes from. Either is closed after, and so read once."""
    if file == STDIN and (sys.stdin is None or sys.stdin.closed):
        raise UsageError(
            "standard input is closed, or has been read already",
            hint="only one value, or else --blocks, can come from `-`",
        )
    with reading(file):
        stream = sys.stdin.buffer if file == STDIN else path_of(file).open("rb")
    with stream:
        yield cast(io.BufferedReader, stream)


@contextmanager
def reading(file: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {name_of(file)}: {error.strerror}") from None


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Turn each failure to write to stdout into a `UsageError`, that of the last flush too."""
    with redirect_stdout(cast(TextIO, _Checked(sys.stdout or _closed()))) as checked:
        try:
            yield
        finally:
            checked.flush()


def _closed() -> TextIO:
    """Python gives None for a stdout that was closed, and `print` then drops its text."""
    return os.fdopen(os.open(os.devnull, os.O_RDONLY), "w", encoding="utf-8")


class _Checked:
    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._stream, name)
        return _Checked(member) if name == "buffer" else member

    def write(self, data: Any) -> int:
        try:
            return self._stream.write(data)
        except OSError as error:
            raise self._given_up(error) from None

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            raise self._given_up(error) from None

    def _given_up(self, error: OSError) -> UsageError:
        # Or Python would try the same bytes again as it exits, and print that failure itself.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())
        reason = "its reader has closed it" if error.errno == errno.EPIPE else error.strerror
        return UsageError(f"cannot write to standard output: {reason}")
