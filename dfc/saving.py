"""The files of a compile: where they go, which cipher they are for, and what they must spare."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dfc import dsl
from dfc.compiler.errors import DfcError, ImageError, UsageError
from dfc.compiler.target.options import FileOption
from dfc.request import Request
from dfc.running.cipher import Cipher
from dfc.running.executable import Executable
from dfc.storage.checksums import json_digest
from dfc.storage.identity import Identity
from dfc.storage.images import FAMILY as IMAGE_FAMILY
from dfc.storage.images import read_image
from dfc.storage.layout import FAMILY as LAYOUT_FAMILY
from dfc.storage.outputs import FileSet, Guard, json_proof, stem_of


def identity_of(target: str, source: Cipher, *, with_values: bool = False) -> Identity:
    fixed = {name: hex(value) for name, value in source.fixed.items()}
    return Identity(
        target,
        source.path.name,
        source.entry,
        bool(source.mask),
        source.params,
        _defined(source),
        tuple(sorted(fixed)),
        json_digest(fixed) if fixed and with_values else "",
    )


def _defined(source: Cipher) -> tuple[str, ...]:
    """By value and not by what -D named, so that a rebuild from a layout gives the same bytes."""
    own: Mapping[str, int] = {}
    if source.params:
        with suppress(DfcError):
            own = dsl.load(source.path).params
    return tuple(sorted(name for name, value in source.params.items() if own.get(name) != value))


def guard_of(
    request: Request, source: Cipher | None, inputs: Iterable[Path] = (), force: bool = False
) -> Guard:
    texts = []
    for option in request.backend.options:
        if isinstance(option, FileOption) and (file := request.options.file(option.name)):
            files = request.options.files(option.name).values() if option.is_list else [file]
            texts += [each.text for each in files]
    paths, values = (source.program.paths, source.fixed_bytes) if source else ((), ())
    return Guard((*paths, *inputs), tuple(texts), force, values)


def image_files(
    request: Request, source: Cipher, folder: Path, name: str | None, guard: Guard
) -> FileSet:
    """Known before the compile, but for any suffix that the back end does not declare."""
    identity = identity_of(request.target, source, with_values=True)
    return _file_set(request, identity, source.program.paths[0], folder, name, guard)


def _file_set(
    request: Request,
    identity: Identity,
    source: Path | None,
    folder: Path,
    name: str | None,
    guard: Guard,
) -> FileSet:
    stem, suffixes = stem_of(name, identity.file), request.backend.suffixes
    return FileSet(folder, stem, ".json", IMAGE_FAMILY, suffixes, identity, source, guard)


def save_image(
    compiled: Executable,
    contents: Mapping[str, str | bytes],
    folder: Path,
    name: str | None,
    guard: Guard,
) -> list[Path]:
    request, source = compiled.request, compiled.source
    if source:
        files = image_files(request, source, folder, name, guard)
    else:
        # The fixed values are somewhere in the code, so only the same code has the same ones.
        code = json_digest(contents[".json"]) if compiled.fixed else ""
        identity = Identity.of_origin(request.target, compiled.origin, code)
        files = _file_set(request, identity, None, folder, name, guard)
        if _holds(files.path(".json"), compiled):
            files = replace(files, identity=files.recorded_identity() or identity)
    return files.write(contents, secret=bool(compiled.fixed))


def _holds(path: Path, compiled: Executable) -> bool:
    try:
        return path.is_file() and read_image(path)[1:] == (compiled.image, compiled.origin)
    except (ImageError, UsageError, OSError):
        return False


def check_layout_file(path: Path, guard: Guard, way_out: str = "choose another name") -> None:
    guard.check(path, json_proof(LAYOUT_FAMILY), way_out)
