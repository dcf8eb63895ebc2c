"""Reads the image file of any installed target."""

import json
import re
from pathlib import Path

from dfc.compiler.errors import ImageError
from dfc.compiler.target.documents import read_document
from dfc.request import Request, request_of
from dfc.storage.checksums import refuse_if_changed, without_checksum
from dfc.storage.files import read_stored
from dfc.storage.layout import FAMILY as LAYOUT_FAMILY
from dfc.storage.origin import Origin
from dfc.targets import target_names

_NOT_IMAGES = {
    LAYOUT_FAMILY: "a layout",
    "dfc-explore": "the summary of an exploration",
    "dfc-leak": "the summary of a leakage assessment",
}
FAMILY = rf"(?!(?:{'|'.join(_NOT_IMAGES)})/)dfc-[\w-]+"
_FORMAT = re.compile(r"dfc-([\w-]+)/.*")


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
