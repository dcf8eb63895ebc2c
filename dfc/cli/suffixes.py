"""Knows the files that dfc reads and writes by their suffixes, to say which command takes one."""

import shlex
from pathlib import Path

from dfc.compiler.errors import UsageError

_IMAGE_BESIDE = "`dfc run` and `dfc verify` take the image, {image}"
_ASSEMBLE = "python -m dfc.backends.lpsp {file} > IMAGE.json makes an image of it; " + _IMAGE_BESIDE
_KINDS = {
    ".df": ("a program", "try dfc run {file}, or dfc compile {file} --target ga144"),
    ".json": ("an image or a layout", "try dfc run {file}, or dfc compile --layout {file}"),
    ".ga": ("F18A source", "dfc sim {file} runs it; " + _IMAGE_BESIDE),
    ".boot": ("a boot stream", "dfc disasm {file} lists it; " + _IMAGE_BESIDE),
    ".lpsp": ("an LPSP listing", _ASSEMBLE),
    ".bin": ("a binary", _IMAGE_BESIDE),
    ".html": ("a report", "open it in a browser; " + _IMAGE_BESIDE),
}


def expect(file: str | Path, what: str, *suffixes: str) -> None:
    """Refuse a file that is plainly of another kind. An unknown suffix says nothing."""
    path = Path(file)
    suffix = path.suffix.lower()
    if suffix in _KINDS and suffix not in suffixes:
        kind, hint = _KINDS[suffix]
        names = {"file": path, "image": path.with_suffix(".json")}
        raise UsageError(
            f"{file} is {kind}, not {what}",
            hint=hint.format_map({key: shlex.quote(str(name)) for key, name in names.items()}),
        )
