"""A compiled program: run it, measure it, verify it again, save it and load it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from os.path import lexists
from pathlib import Path
from random import Random, SystemRandom
from typing import TYPE_CHECKING

from dfc.compiler.backend import DEFAULT_TIMEOUT, Figures, Link, Progress, Runner, Session, Subject
from dfc.compiler.errors import ImageError, UsageError
from dfc.compiler.graph import Signature
from dfc.compiler.masking.ports import ORDER, Randomness
from dfc.compiler.sampling import random_session
from dfc.compiler.values import size_of
from dfc.connection import Connection
from dfc.files import check_replaceable, read_stored, write_files
from dfc.layout import FAMILY as LAYOUT_FAMILY
from dfc.layout import Layout
from dfc.origin import Origin
from dfc.replay import WholeSession, replayed
from dfc.request import Request, request_of
from dfc.requirements import StoredGuard
from dfc.running import Block, Guard, Runnable, Started
from dfc.targets import target_names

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
        self._refuse_if_damaged()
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

    def _refuse_if_damaged(self) -> None:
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
        self._refuse_if_damaged()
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

    def files(self) -> dict[str, str | bytes]:
        """What `save` writes, by suffix, the image first."""
        texts = self.source.texts if self.source else {}
        graph = self.source.graph_for(self.backend) if self.source else None
        subject = Subject(self.origin.file, texts, graph, self._sample, self.figures, self.fixed)
        return {
            ".json": self.backend.write(self.image, self.origin.for_image()),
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

    def save_layout(self, path: str | PathLike[str]) -> Path:
        """Write the layout, from which `dfc.compile` makes this image again."""
        if self.layout is None:
            raise UsageError("a loaded image has no layout", hint="compile its source")
        check_replaceable(Path(path))
        write_files({Path(path): self.layout.text()})
        return Path(path)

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
        self.verification = None
        self.verification = verify_compiled(self, source or self.source, checks, lambda *_: None)
        return self.verification


def named_target(text: str) -> str | None:
    """The target in an image's format. By pattern, so that the back end gets to explain a file
    that is cut short."""
    named = re.search(r'"format"\s*:\s*"dfc-([\w-]+)/', text)
    return named[1] if named else None


def load_image(path: Path) -> Compiled:
    text = read_stored(path, "an image", "`dfc compile` writes an image")
    target = named_target(text)
    if target is None:
        raise ImageError(
            f'{path} is not an image: it has no "format" like "dfc-TARGET/1"',
            hint="`dfc compile` writes one",
        )
    if f"dfc-{target}" == LAYOUT_FAMILY:
        raise ImageError(
            f"{path} is a layout, not an image", hint=f"build it: dfc compile --layout {path}"
        )
    if target not in target_names():
        raise ImageError(
            f"{path} is in the format dfc-{target}, and no target `{target}` is installed",
            hint="give an image that `dfc compile` wrote, or install the package of its target",
        )
    request = request_of(target, {})
    image = request.backend.read(text, str(path))
    return Compiled(request, image, Origin.from_json(json.loads(text).get("source")))
