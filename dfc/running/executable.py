"""An image with its target and origin: all that it takes to run it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from random import SystemRandom

from dfc.compiler.errors import ImageError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import Session
from dfc.compiler.masking.ports import Randomness
from dfc.compiler.target.protocol import Runner
from dfc.request import Request
from dfc.running.cipher import Cipher
from dfc.running.replay import WholeSession, replayed
from dfc.running.sessions import Block, Guard, Runnable, Started
from dfc.storage.origin import Origin
from dfc.storage.requirements import StoredGuard


class Executable(Runnable):
    """Runs on the simulator, and is what verifying works on. `dfc.Compiled` is its public form."""

    fixed: tuple[str, ...]

    def __init__(self, request: Request, image: object, origin: Origin) -> None:
        self.request = request
        self.target = request.target
        self.backend = request.backend
        self.image = image
        self.origin = origin
        self.fixed = origin.fixed
        self.masking = origin.masking
        self.source: Cipher | None = None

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
