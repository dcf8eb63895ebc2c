"""Knows the files that dfc reads and writes, to say which command takes one."""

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
    ".c": ("C source", _IMAGE_BESIDE),
    ".h": ("a C header", _IMAGE_BESIDE),
    ".vcd": ("a waveform", "open it in a viewer such as GTKWave"),
    **dict.fromkeys((".npz", ".trs"), ("a set of traces", "`dfc leak` exports it for other tools")),
    ".html": ("a report", "open it in a browser; " + _IMAGE_BESIDE),
}


def expect(file: str | Path, what: str, *suffixes: str) -> None:
    """Refuse a file that is plainly of another kind. An unknown suffix says nothing."""
    path = Path(file)
    suffix = path.suffix.lower()
    if suffix in _KINDS and suffix not in suffixes:
        raise _mistaken(file, what, *_KINDS[suffix])


def refuse_other_code(file: str, data: bytes, what: str) -> None:
    """For `dfc disasm`: refuse code whose start, or the image beside it, shows another kind."""
    from dfc.storage.outputs import target_that_wrote

    hint = "python -m dfc.backends.lpsp {file} > IMAGE.json, and then dfc disasm IMAGE.json"
    if data.startswith(b"dfc-lpsp/"):
        raise _mistaken(file, what, "an LPSP binary", f"to list it: {hint}")
    if data.startswith(b"format dfc-lpsp/"):
        raise _mistaken(file, what, *_KINDS[".lpsp"])
    if target := target_that_wrote(Path(file)):
        hint = f"list it with that machine's own tools; {_IMAGE_BESIDE}"
        raise _mistaken(file, what, f"code for {target}", hint)


def _mistaken(file: str | Path, what: str, kind: str, hint: str) -> UsageError:
    names = {"file": file, "image": Path(file).with_suffix(".json")}
    return UsageError(
        f"{file} is {kind}, not {what}",
        hint=hint.format_map({key: shlex.quote(str(name)) for key, name in names.items()}),
    )
