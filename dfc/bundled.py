"""The examples that are installed with dfc."""

from difflib import get_close_matches
from importlib.resources import files
from os import PathLike
from os.path import lexists
from pathlib import Path

from dfc.compiler.errors import UsageError
from dfc.storage.files import write_files


def paths() -> dict[str, Path]:
    return {path.name: path for path in sorted(Path(str(files("dfc.examples"))).glob("*.df"))}


def descriptions() -> dict[str, str]:
    """By file name, the comment in each example's first line."""
    heads = {name: path.read_text("utf-8").partition("\n")[0] for name, path in paths().items()}
    return {name: head.lstrip("# ") for name, head in heads.items()}


def named(name: str) -> Path:
    if path := paths().get(name.removesuffix(".df") + ".df"):
        return path
    raise UsageError(f"there is no example `{name}`", hint=_near(name, list(paths())))


def standing_in_for(file: str | PathLike[str]) -> Path | None:
    """The example that a missing file names. A path into some other folder is taken at its word."""
    path = Path(file)
    if lexists(path) or path.parent not in (Path(), Path("examples")):
        return None
    return paths().get(path.name.removesuffix(".df") + ".df")


def locate(file: str | PathLike[str]) -> Path:
    path = Path(file)
    if lexists(path):
        return path
    if example := standing_in_for(path):
        return example
    beside = [other.name for other in path.parent.glob("*.df")] if lexists(path.parent) else []
    raise UsageError(f"there is no file {path}", hint=_near(path.name, [*beside, *paths()]))


def copy(name: str, folder: Path) -> Path:
    example = named(name)
    text, target = example.read_text("utf-8"), folder / example.name
    if lexists(target):
        raise UsageError(f"{target} exists already", hint="move it, or choose another folder")
    write_files({target: text})
    return target


def _near(name: str, names: list[str]) -> str:
    near = get_close_matches(name.lower(), names, n=1, cutoff=0.7)
    return f"did you mean {near[0]}?" if near else "`dfc examples` lists the bundled programs"
