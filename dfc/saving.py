"""The files of a compile: where they go, and how an image comes back from its own."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dfc.checksums import json_digest, refuse_if_changed, without_checksum
from dfc.compiler.errors import ImageError, UsageError
from dfc.compiler.target.documents import read_document
from dfc.compiler.target.options import FileOption
from dfc.files import read_stored, write_files
from dfc.identity import Identity
from dfc.layout import FAMILY as LAYOUT_FAMILY
from dfc.origin import Origin
from dfc.outputs import FileSet, Guard, json_proof, stem_of
from dfc.request import Request, request_of
from dfc.targets import target_names

if TYPE_CHECKING:
    from dfc.compiled import Compiled
    from dfc.source import Source

_NOT_IMAGES = {
    LAYOUT_FAMILY: "a layout",
    "dfc-explore": "the summary of an exploration",
    "dfc-leak": "the summary of a leakage assessment",
}
_IMAGE_FAMILY = rf"(?!(?:{'|'.join(_NOT_IMAGES)})/)dfc-[\w-]+"
_FORMAT = re.compile(r"dfc-([\w-]+)/.*")


def guard_of(
    request: Request, source: "Source | None", inputs: Iterable[Path] = (), force: bool = False
) -> Guard:
    texts = []
    for option in request.backend.options:
        if isinstance(option, FileOption) and (file := request.options.file(option.name)):
            files = request.options.files(option.name).values() if option.is_list else [file]
            texts += [each.text for each in files]
    return Guard((*(source.program.paths if source else ()), *inputs), tuple(texts), force)


def image_files(
    request: Request, source: "Source", folder: Path, name: str | None, guard: Guard
) -> FileSet:
    """Known before the compile, but for any suffix that the back end does not declare."""
    identity = Identity.of_source(request.target, source, with_values=True)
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
    return FileSet(folder, stem, ".json", _IMAGE_FAMILY, suffixes, identity, source, guard)


def save_image(compiled: "Compiled", folder: Path, name: str | None, force: bool) -> list[Path]:
    request, source = compiled.request, compiled.source
    guard = guard_of(request, source, compiled.inputs, force)
    contents = compiled.files(None if name is None else stem_of(name, ""))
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


def _holds(path: Path, compiled: "Compiled") -> bool:
    try:
        return path.is_file() and read_image(path)[1:] == (compiled.image, compiled.origin)
    except (ImageError, UsageError, OSError):
        return False


def check_layout_file(path: Path, guard: Guard, way_out: str = "choose another name") -> None:
    guard.check(path, json_proof(LAYOUT_FAMILY), way_out)


def save_layout(compiled: "Compiled", path: Path, force: bool) -> Path:
    if compiled.layout is None:
        raise UsageError("a loaded image has no layout", hint="compile its source")
    check_layout_file(path, guard_of(compiled.request, compiled.source, compiled.inputs, force))
    write_files({path: compiled.layout.text()})
    return path


def read_image(path: Path) -> tuple[Request, object, Origin]:
    text = read_stored(path, "an image", "`dfc compile` writes an image")
    request = request_of(target := _target_of(text, path), {})
    # Which versions it reads is for the back end to say.
    with read_document(text, str(path), f"dfc-{target}", 10**9) as document:
        bare = without_checksum(text, document)
    image = request.backend.read(bare, str(path))
    if not request.backend.has_checksums:
        refuse_if_changed(document, str(path))
    return request, image, Origin.from_json(document.get("source"))


def _target_of(text: str, path: Path) -> str:
    try:
        stated = json.loads(text)["format"]
    except (LookupError, TypeError):
        stated = None
    except (RecursionError, ValueError):
        # It is refused either way, but as an image it gets the line at fault.
        stated = next(iter(re.findall(r'"format"\s*:\s*"(dfc-[\w-]+/)', text)), None)
    if not (named := _FORMAT.fullmatch(str(stated))):
        raise ImageError(
            f'{path} is not an image: it has no "format" like "dfc-TARGET/1"',
            hint="`dfc compile` writes one",
        )
    target = named[1]
    if what := _NOT_IMAGES.get(family := f"dfc-{target}"):
        rebuild = f"build it: dfc compile --layout {path}"
        hint = rebuild if family == LAYOUT_FAMILY else "`dfc compile` writes one"
        raise ImageError(f"{path} is {what}, not an image", hint=hint)
    if target not in target_names():
        raise ImageError(
            f"{path} is in the format {family}, and no target `{target}` is installed",
            hint="give an image that `dfc compile` wrote, or install the package of its target",
        )
    return target
