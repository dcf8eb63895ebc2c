"""Sessions, which are alike in the interpreter, on a simulator and on a board."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, overload

from dfc.compiler.errors import PreconditionError, UsageError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import (
    Given,
    Session,
    read_blocks,
    read_once,
    read_session,
    signature_text,
    size_of,
)
from dfc.compiler.target.protocol import Runner

Inputs = Mapping[str, Given | Sequence[Given]]
Block = Mapping[str, int]
Guard = Callable[[Sequence[Block]], object]
"""Follows a session's blocks. Raises `PreconditionError` at a batch that the program refuses, and
is then as it was before that batch."""


class Started(NamedTuple):
    run: Runner  # which refuses blocks as a `Guard` does, before any of them runs
    replays: bool = False  # whether each call runs all the earlier blocks again


class _TakesInputs(ABC):
    @overload
    def run(self, /, **inputs: Given) -> bytes: ...  # type: ignore[overload-overlap]

    @overload
    def run(self, /, **inputs: Given | Sequence[Given]) -> list[bytes]: ...

    def run(self, /, **inputs: Given | Sequence[Given]) -> bytes | list[bytes]:
        """The result of a block. Given lists, with a value for each block, it returns a list."""
        results = self._results(inputs)
        listed = any(isinstance(value, list | tuple) for value in inputs.values())
        return results if listed else results[0]

    @abstractmethod
    def _results(self, inputs: Inputs) -> list[bytes]: ...


class OpenSession(_TakesInputs):
    """Made by `session`. Each `run` goes on from the state that the one before has left."""

    def __init__(self, signature: Signature, fixed: Collection[str], started: Started) -> None:
        self._signature = signature
        self._fixed = fixed
        self._run: Runner | None = started.run
        self._is_in_step = True
        self.replays = started.replays

    def _results(self, inputs: Inputs) -> list[bytes]:
        _refuse_fixed(inputs, self._fixed)
        for port in self._signature.inputs:
            if port.once and port.name in inputs:
                raise UsageError(
                    f"`{port.name}` is a `once` input, so it stays the same for the whole session",
                    hint="give it to `session`",
                )
        return list(self.each_result(read_blocks(self._signature, inputs)))

    def each_result(self, blocks: Sequence[Block]) -> Iterator[bytes]:
        if self._run is None:
            raise UsageError("the session has ended", hint="call `run` inside its `with`")
        # After an error or Ctrl-C nobody knows the state, and a guess could repeat a key stream.
        if not self._is_in_step:
            raise UsageError("an earlier run of this session was cut short", hint="start a new one")
        self._is_in_step, size = False, size_of(self._signature.result)
        try:
            for result in self._run(blocks):
                yield result.to_bytes(size)
        except PreconditionError:
            self._is_in_step = True
            raise
        self._is_in_step = True

    def end(self) -> None:
        self._run = None


class Runnable(_TakesInputs):
    """Its own `run` is a whole session."""

    fixed: Mapping[str, object] | Sequence[str]

    @property
    @abstractmethod
    def open_signature(self) -> Signature:
        """The signature without the fixed inputs."""

    @abstractmethod
    def _start(self, once: Block) -> AbstractContextManager[Started]: ...

    @property
    def signature(self) -> str:
        return signature_text(self.open_signature)

    def session(self, /, **once: Given) -> AbstractContextManager[OpenSession]:
        """Start a session with these `once` inputs. It lasts until the `with` ends."""
        for port in self.open_signature.inputs:
            if port.name in once and not port.once:
                raise UsageError(
                    f"`{port.name}` is not a `once` input", hint="give it to the session's `run`"
                )
        return self.opened(self.once_of(once))

    @contextmanager
    def opened(self, once: Block) -> Iterator[OpenSession]:
        with self._start(once) as started:
            session = OpenSession(self.open_signature, self.fixed, started)
            try:
                yield session
            finally:
                session.end()

    def _results(self, inputs: Inputs) -> list[bytes]:
        return self.each_result(self.session_of(inputs))

    def each_result(self, session: Session) -> list[bytes]:
        with self.opened(session.once) as running:
            return list(running.each_result(session.blocks))

    def once_of(self, inputs: Inputs) -> Block:
        _refuse_fixed(inputs, self.fixed)
        return read_once(self.open_signature, inputs)

    def session_of(self, inputs: Inputs) -> Session:
        _refuse_fixed(inputs, self.fixed)
        return read_session(self.open_signature, inputs)


def _refuse_fixed(inputs: Inputs, fixed: Collection[str]) -> None:
    for name in inputs:
        if name in fixed:
            raise UsageError(f"`{name}` was fixed with --fix, so it takes no value here")
