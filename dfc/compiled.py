"""A compiled program: run it, measure it, verify it again, save it and load it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from pathlib import Path
from random import Random, SystemRandom
from typing import TYPE_CHECKING

from dfc.compiler.errors import ImageError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import Session, size_of
from dfc.compiler.masking.ports import ORDER, Randomness
from dfc.compiler.target.protocol import DEFAULT_TIMEOUT, Figures, Link, Progress, Runner, Subject
from dfc.compiler.verify.sampling import random_session
from dfc.connection import Connection
from dfc.layout import Layout
from dfc.origin import Origin
from dfc.replay import WholeSession, replayed
from dfc.request import Request
from dfc.requirements import StoredGuard
from dfc.running import Block, Guard, Runnable, Started
from dfc.saving import read_image, save_image, save_layout

if TYPE_CHECKING:
    from dfc.source import Source
    from dfc.verification import Verification


class Compiled(Runnable):
    """Made by `dfc.compile` and `dfc.load`."""

    fixed: tuple[str, ...]

    def __init__(
        self,
        request: Request,
        image: object,
        origin: Origin,
    ) -> None:
        self.request = request
        self.target = request.target
        self.backend = request.backend
        self.image = image
        self.origin = origin
        self.fixed = origin.fixed
        self.masking = origin.masking
        self.source: Source | None = None
        self.layout: Layout | None = None
        self.inputs: list[Path] = []  # files that saving must spare, besides the source's
        self.verification: Verification | None = None

    def __repr__(self) -> str:
        return f"<dfc.Compiled {self.signature} for {self.target}>"

    @property
    def open_signature(self) -> Signature:
        signature = self.backend.signature(self.image)
        return self.masking.plain(signature) if self.masking else signature

    def image_session(self, session: Session, masks: Randomness | None) -> Session:
        """A session as the image takes it: if that is masked, with shares and randomness drawn
        from `masks`. None makes them all zero, which hides nothing."""
        if self.masking is None:
            return session
        return self.masking.encode(self.backend.signature(self.image), session, masks)

    def _start(self, once: Block) -> AbstractContextManager[Started]:
        self.refuse_if_damaged()
        return self.started(
            once,
            lambda sent: self.backend.open_session(self.image, sent, 0),
            lambda whole: self.backend.simulate(self.image, [whole], 0).results[0],
        )

    @contextmanager
    def started(
        self,
        once: Block,
        open_session: Callable[[Block], AbstractContextManager[Runner] | None],
        run_whole: WholeSession,
    ) -> Iterator[Started]:
        """A session on a simulator or a device, which gets only blocks that the guard has passed,
        and gets them masked if the image is. `run_whole` serves if it cannot open a session."""
        guard, masks = self.guard(once), SystemRandom()
        sent = self.image_session(Session(once, ()), masks).once
        with ExitStack() as stack:
            if opening := open_session(sent):
                machine = Started(stack.enter_context(opening))
            else:
                machine = replayed(run_whole, sent, is_stateless=self.origin.stateless)

            def run(blocks: Sequence[Block]) -> Iterable[int]:
                if guard:
                    guard(blocks)
                return machine.run(self.image_session(Session({}, tuple(blocks)), masks).blocks)

            yield machine._replace(run=run)

    def refuse_if_damaged(self) -> None:
        """`verify` does run such an image, to tell what goes wrong."""
        if changes := self.backend.changes(self.image):
            raise ImageError(
                f"the image is damaged or was edited\n{changes}",
                hint='compile it again. To run an edit, take out the "checksum" of what you edited',
            )

    def guard(self, once: Block) -> Guard | None:
        if self.source:
            return self.source.guard(once)
        return self._stored_guard.start(once) if self._stored_guard else None

    @cached_property
    def _stored_guard(self) -> StoredGuard | None:
        stored = self.origin.requires
        return StoredGuard(stored, self.open_signature) if stored else None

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
        return save_image(self, Path(folder), name, force)

    def save_layout(self, path: str | PathLike[str], *, force: bool = False) -> Path:
        """Write the layout, from which `dfc.compile` makes this image again."""
        return save_layout(self, Path(path), force)

    def verify(
        self,
        source: "Source | str | PathLike[str] | None" = None,
        *,
        reference: str | None = None,
        vectors: Iterable[str | PathLike[str]] | str | PathLike[str] = (),
        trials: int | None = None,
        seed: int = 0,
        arbitrations: int = 0,
    ) -> "Verification":
        from dfc.verification import checks_of, verify_compiled

        if isinstance(source, str | PathLike):
            source = self.origin.source_at(source, entry=None, defines={}, fix={})
        checks = checks_of(reference, vectors, trials, seed, arbitrations)
        self.inputs += map(Path.absolute, checks.vectors)
        self.verification = None
        self.verification = verify_compiled(self, source or self.source, checks, lambda *_: None)
        return self.verification


def load_image(path: Path) -> Compiled:
    return Compiled(*read_image(path))
