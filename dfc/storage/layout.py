"""A layout: all that it takes, besides the source and its fixed values, to make an image again."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from dfc.compiler.errors import ImageError, UsageError
from dfc.compiler.target.documents import member, read_document
from dfc.compiler.target.options import FileOption, Json, TextFile
from dfc.request import Request, request_of
from dfc.storage.checksums import is_intact, refuse_if_changed, with_checksum
from dfc.storage.files import read_stored
from dfc.storage.origin import Origin
from dfc.targets import load_backend, target_names
from dfc.version import __version__

FAMILY = "dfc-layout"
VERSION = 1


@dataclass(frozen=True, slots=True)
class Layout:
    target: str
    origin: Origin
    options: Mapping[str, object]  # as `Request.given` has them
    decisions: Json  # the back end's own

    def text(self) -> str:
        """One member a line: the decisions can be long, and are not for people."""
        members = {
            "format": f"{FAMILY}/{VERSION}",
            "dfc": __version__,
            "target": self.target,
            "source": self.origin.as_json(),
            "options": options_json(self.options),
            "checksum": _checksum(self.decisions),
            "decisions": self.decisions,
        }
        lines = (f'  "{key}": {json.dumps(value)}' for key, value in members.items())
        return with_checksum("{\n" + ",\n".join(lines) + "\n}\n")

    def request(self, target: str | None, given: Mapping[str, object]) -> Request:
        """The stored options, except where others are given."""
        if target is not None and target.lower() != self.target:
            raise UsageError(f"the layout is for {self.target}, not for {target}")
        given = {name: value for name, value in given.items() if value is not None}
        return request_of(self.target, {**self.options, **given}, self.decisions)


def options_json(options: Mapping[str, object]) -> dict[str, object]:
    """A file keeps its text, but not its folder, which means nothing on another machine."""
    return {
        name: asdict(replace(value, name=Path(value.name).name))
        if isinstance(value, TextFile)
        else value
        for name, value in options.items()
    }


def load_layout(path: Path) -> Layout:
    text = read_stored(path, "a layout", "`dfc explore` and `dfc compile --save-layout` write one")
    with read_document(text, str(path), FAMILY, VERSION) as document:
        target = member(document, "target", str)
        if target not in target_names():
            raise ImageError(f"{path} is for the target {target!r}, which is not installed")
        options = {name: _value(value) for name, value in member(document, "options", dict).items()}
        origin = Origin.from_json(member(document, "source", dict))
        layout = Layout(target, origin, options, document["decisions"])
        # Without this, damaged decisions would pass for stale ones and start a search.
        stated = document.get("checksum")
        if stated not in (None, _checksum(layout.decisions)) and not is_intact(document):
            raise ValueError('its "decisions" do not match its "checksum"')
        for option in load_backend(target).options:
            # Text in place of a file would be taken for a path, and a layout must not name one.
            value = options.get(option.name)
            if value is not None and isinstance(option, FileOption) != isinstance(value, TextFile):
                raise ValueError(f'the option "{option.name}" has the wrong form')
    try:
        layout.request(None, {})
    except UsageError as error:
        raise ImageError(
            f"{path} holds an option that cannot be used: {error.message}", hint=error.hint
        ) from None
    # Taking out the decisions' checksum declares an edit, which the whole file's cannot match.
    if stated is not None:
        refuse_if_changed(document, str(path))
    return layout


def _checksum(decisions: Json) -> int:
    # Through text first, which turns every key into a string, as reading the file does.
    return zlib.crc32(json.dumps(json.loads(json.dumps(decisions)), sort_keys=True).encode())


def _value(stored: object) -> object:
    if isinstance(stored, dict):
        return TextFile(member(stored, "name", str), member(stored, "text", str))
    return stored
