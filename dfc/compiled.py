"""A compiled program: run it, measure it, verify it again, save it and load it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from pathlib import Path
from random import Random

from dfc.compiler.errors import UsageError
from dfc.compiler.ir.values import Session, size_of
from dfc.compiler.masking.ports import ORDER
from dfc.compiler.target.protocol import DEFAULT_TIMEOUT, Figures, Link, Progress, Subject
from dfc.compiler.verify.sampling import random_session
from dfc.request import Request
from dfc.running.cipher import Cipher, cipher_behind
from dfc.running.connection import Connection
from dfc.running.executable import Executable
from dfc.running.selection import Selection
from dfc.saving import check_layout_file, guard_of, save_image
from dfc.storage.files import write_files
from dfc.storage.images import read_image
from dfc.storage.layout import Layout
from dfc.storage.origin import Origin
from dfc.storage.outputs import stem_of
from dfc.verification.checks import Verification, checks_of


class Compiled(Executable):
    """Made by `dfc.compile` and `dfc.load`."""

    def __init__(self, request: Request, image: object, origin: Origin) -> None:
        super().__init__(request, image, origin)
        self.layout: Layout | None = None
        self.inputs: list[Path] = []  # files that saving must spare, besides the source's
        self.verification: Verification | None = None

    def __repr__(self) -> str:
        return f"<dfc.Compiled {self.signature} for {self.target}>"

    @contextmanager
    def connect(
        self,
        port: str | PathLike[str],
        *,
        baud: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        progress: Progress | None = None,
    ) -> Iterator[Connection]:
        """Boot the image on a board. What the `with` gives runs sessions there."""
        self.refuse_if_damaged()
        link = Link(str(port), baud, timeout)
        with self.backend.connect(self.image, link, progress or (lambda *_: None)) as device:
            yield Connection(device, self)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = tuple(self.backend.notes(self.image, self.request.settings))
        if self.masking and self.fixed:
            notes += (f"{', '.join(self.fixed)} is a constant of the code, and so is not masked",)
        return notes

    @property
    def random_bytes(self) -> int:
        """How many a masked image takes with each block."""
        names = self.masking.random if self.masking else ()
        ports = self.backend.signature(self.image).inputs
        return sum(size_of(port) for port in ports if port.name in names and not port.once)

    @cached_property
    def _sample(self) -> Session:
        return random_session(self.backend.signature(self.image), 2, Random(0))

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
            **({"mask": ORDER, "random_bytes": self.random_bytes} if self.masking else {}),
            "verification": asdict(self.verification) if self.verification else None,
            "notes": list(self.notes),
        }

    def picture(self) -> object | None:
        return self.backend.picture(self.image)

    def files(self, name: str | None = None) -> dict[str, str | bytes]:
        """What `save` writes, by suffix, the image first and as yet without its checksum."""
        texts = self.source.texts if self.source else {}
        graph = self.source.unrolled_for(self.backend) if self.source else None
        file = f"{name}.df" if name else self.origin.file
        subject = Subject(file, texts, graph, self._sample, self.figures, self.fixed)
        return {
            ".json": self.backend.write(self.image, self.origin.for_image()),
            **self.backend.files(self.image, self.request.settings, subject),
        }

    def save(
        self, folder: str | PathLike[str] = ".", *, name: str | None = None, force: bool = False
    ) -> list[Path]:
        """Write the image and the target's other files, named after `name` or the source."""
        self.refuse_if_damaged()
        guard = guard_of(self.request, self.source, self.inputs, force)
        contents = self.files(None if name is None else stem_of(name, ""))
        return save_image(self, contents, Path(folder), name, guard)

    def save_layout(self, path: str | PathLike[str], *, force: bool = False) -> Path:
        """Write the layout, from which `dfc.compile` makes this image again."""
        if self.layout is None:
            raise UsageError("a loaded image has no layout", hint="compile its source")
        file = Path(path)
        check_layout_file(file, guard_of(self.request, self.source, self.inputs, force))
        write_files({file: self.layout.text()})
        return file

    def verify(
        self,
        source: Cipher | str | PathLike[str] | None = None,
        *,
        reference: str | None = None,
        vectors: Iterable[str | PathLike[str]] | str | PathLike[str] = (),
        trials: int | None = None,
        seed: int = 0,
        arbitrations: int = 0,
    ) -> Verification:
        from dfc.verification.verify import verify_compiled  # slow, and running does without it

        if isinstance(source, str | PathLike):
            source = cipher_behind(self.origin, source, Selection())
        checks = checks_of(reference, vectors, trials, seed, arbitrations)
        self.inputs += map(Path.absolute, checks.vectors)
        self.verification = None
        self.verification = verify_compiled(self, source or self.source, checks, lambda *_: None)
        return self.verification


def load_image(path: Path) -> Compiled:
    return Compiled(*read_image(path))
