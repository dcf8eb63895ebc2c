"""Reads stored files. Writes so that no file is half written."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dfc.compiler.errors import ImageError, UsageError
from dfc.compiler.text import text_of

MAX_STORED_BYTES = 64 << 20


def read_stored(path: Path, what: str, hint: str | None = None) -> str:
    """The text of a file, in whichever encoding an editor has saved it."""
    data = read_bytes(path, what, hint)
    return text_of(data)


def read_bytes(
    path: Path, what: str, hint: str | None = None, *, most: int = MAX_STORED_BYTES
) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", hint=hint) from error
    if len(data) > most:
        raise ImageError(f"{path} is too large to be {what}: the limit is {most >> 20} MiB")
    return data


def check_folder(folder: Path) -> None:
    """Refuse, before any long work, a folder that could not be written to."""
    try:
        existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error
    if not existing.is_dir():
        raise UsageError(f"cannot write to {folder}: {existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write to {folder}: permission denied")


def write_files(files: Mapping[Path, str | bytes], *, secret: bool = False) -> None:
    """Write every file beside its place, and only then move them all in. A `secret` file can be
    read by its owner alone."""
    with ExitStack() as drafts:
        for path, data in files.items():
            draft = drafts.enter_context(drafted(path, secret=secret))
            draft.write_bytes(data.encode() if isinstance(data, str) else data)


@contextmanager
def drafted(path: Path, *, secret: bool) -> Iterator[Path]:
    """An empty file beside `path`, which takes its place only if the writing ends well."""
    draft = path.with_name(f".dfc-{secrets.token_hex(8)}.tmp")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(0o600 if secret else 0o666, exist_ok=False)
            yield draft
            draft.replace(path)
    finally:
        if os.path.lexists(draft):
            draft.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
