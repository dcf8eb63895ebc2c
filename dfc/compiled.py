"""A compiled program: run it, measure it, verify it again, save it and load it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from os import PathLike
from os.path import lexists
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from dfc.compiler.backend import Figures, Session, Subject
from dfc.compiler.errors import ImageError, UsageError
from dfc.compiler.graph import Signature
from dfc.compiler.options import Json
from dfc.compiler.sampling import random_session
from dfc.compiler.values import Given
from dfc.files import check_replaceable, write_files
from dfc.request import Request, request_of
from dfc.running import Runnable
from dfc.targets import target_names

if TYPE_CHECKING:
    from dfc.source import Source
    from dfc.verification import Verification

MAX_IMAGE_BYTES = 64 << 20


@dataclass(frozen=True, slots=True)
class Origin:
    """What an image says of its source, so that it can be verified later. Never a fixed value."""

    file: str = ""
    entry: str | None = None
    params: Mapping[str, int] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    reference: str | None = None

    @staticmethod
    def of(source: "Source") -> "Origin":
        fixed = tuple(sorted(source.fixed))
        return Origin(source.path.name, source.entry, source.params, fixed, source.reference_name)

    def as_json(self) -> dict[str, object]:
        return asdict(self)

    @staticmethod
    def from_json(stored: object) -> "Origin":
        """The key is optional, and other tools may have put anything under it."""

        def member(key: str, kind: type) -> Any:
            value = stored.get(key) if isinstance(stored, dict) else None
            return value if isinstance(value, kind) else kind()

        def text(value: object) -> bool:
            return isinstance(value, str) and value.isprintable()

        file, entry, reference = (
            value if text(value := member(key, str)) else ""
            for key in ("file", "entry", "reference")
        )
        params = {k: v for k, v in member("params", dict).items() if text(k) and type(v) is int}
        fixed = tuple(filter(text, member("fixed", list)))
        return Origin(file, entry or None, params, fixed, reference or None)


class Compiled(Runnable):
    """Made by `dfc.compile` and `dfc.load`."""

    fixed: tuple[str, ...]

    def __init__(
        self,
        request: Request,
        image: object,
        origin: Origin,
        source: "Source | None" = None,
        decisions: Json = None,
    ) -> None:
        self.request = request
        self.target = request.target
        self.backend = request.backend
        self.decisions = decisions  # the back end's part of a layout
        self.image = image
        self.origin = origin
        self.fixed = origin.fixed
        self.source = source
        self.verification: Verification | None = None

    def __repr__(self) -> str:
        return f"<dfc.Compiled {self.signature} for {self.target}>"

    @property
    def open_signature(self) -> Signature:
        return self.backend.signature(self.image)

    def _results(self, session: Session) -> Sequence[int]:
        if self.source:
            self.source.refuse_if_invalid(session)
        return self.backend.simulate(self.image, [session], 0).results[0]

    @cached_property
    def _sample(self) -> Session:
        return random_session(self.open_signature, 2, Random(0))

    @cached_property
    def figures(self) -> Figures:
        """Measured on the simulator. They are the same for all data, valid or not."""
        return self.backend.figures(self.image, self.request.settings, self._sample)

    @property
    def summary(self) -> dict[str, object]:
        return {
            "target": self.target,
            "entry": self.open_signature.name,
            "verified": self.verification is not None,
            **self.figures,
            "verification": asdict(self.verification) if self.verification else None,
        }

    def picture(self) -> object | None:
        return self.backend.picture(self.image)

    def files(self) -> dict[str, str | bytes]:
        """What `save` writes, by suffix, the image first."""
        texts = self.source.texts if self.source else {}
        graph = self.source.graph_to_compile if self.source else None
        subject = Subject(self.origin.file, texts, graph, self._sample, self.figures)
        return {
            ".json": self.backend.write(self.image, self.origin.as_json()),
            **self.backend.files(self.image, self.request.settings, subject),
        }

    def save(self, folder: str | PathLike[str] = ".") -> list[Path]:
        """Write the image and the target's other files, named after the source."""
        stem = Path(self.origin.file).stem or "image"
        files = {Path(folder, stem + suffix): data for suffix, data in self.files().items()}
        # Bytes cannot say who wrote them, so an earlier image beside them vouches for them.
        is_rewrite = lexists(next(iter(files)))
        for path, data in files.items():
            if isinstance(data, str) or not is_rewrite:
                check_replaceable(path)
        write_files(files, secret=bool(self.fixed))
        return list(files)

    def verify(
        self,
        source: "Source | str | PathLike[str] | None" = None,
        *,
        reference: str | None = None,
        vectors: Iterable[str | PathLike[str]] | str | PathLike[str] = (),
        trials: int = 100,
        seed: int = 0,
        arbitrations: int = 0,
    ) -> "Verification":
        from dfc.verification import checks_of, verify_compiled

        if isinstance(source, str | PathLike):
            source = self.source_at(source, entry=None, defines={}, fix={})
        checks = checks_of(reference, vectors, trials, seed, arbitrations)
        self.verification = None
        self.verification = verify_compiled(self, source or self.source, checks, lambda *_: None)
        return self.verification

    def source_at(
        self,
        path: str | PathLike[str],
        *,
        entry: str | None,
        defines: Mapping[str, int],
        fix: Mapping[str, Given],
    ) -> "Source":
        """A source, with the entry and params that the image records unless others are given."""
        from dfc import bundled, dsl
        from dfc.source import Source

        declared = dsl.load(bundled.locate(path)).params
        recorded = {name: value for name, value in self.origin.params.items() if name in declared}
        entry = entry or self.origin.entry
        return Source(path, entry=entry, defines={**recorded, **defines}, fix=fix)


def load_image(path: Path) -> Compiled:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"cannot read {path}: {error.strerror}", hint="`dfc compile` writes an image"
        ) from error
    if len(data) > MAX_IMAGE_BYTES:
        raise ImageError(f"{path} is too large to be an image")
    text = data.decode(json.detect_encoding(data), errors="replace")
    # By pattern, so that the back end gets to explain a file that is cut short.
    named = re.search(r'"format"\s*:\s*"dfc-([\w-]+)/', text)
    if named is None:
        raise ImageError(
            f'{path} is not an image: it has no "format" like "dfc-TARGET/1"',
            hint="`dfc compile` writes one",
        )
    if named[1] not in target_names():
        raise ImageError(f"{path} is for the target `{named[1]}`, which is not installed")
    request = request_of(named[1], {})
    image = request.backend.read(text, str(path))
    return Compiled(request, image, Origin.from_json(json.loads(text).get("source")))
