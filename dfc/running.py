"""What a program in the interpreter and an image on its simulator have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import overload

from dfc.compiler.backend import Session
from dfc.compiler.errors import UsageError
from dfc.compiler.graph import Signature
from dfc.compiler.values import Given, read_session, signature_text, to_bytes

Inputs = Mapping[str, Given | Sequence[Given]]


class Runnable(ABC):
    fixed: Mapping[str, object] | Sequence[str]

    @property
    @abstractmethod
    def open_signature(self) -> Signature:
        """The signature without the fixed inputs."""

    @abstractmethod
    def _results(self, session: Session) -> Iterable[int]: ...

    @abstractmethod
    def refuse_if_invalid(self, session: Session) -> None:
        """Raise if the inputs are known to break a precondition."""

    @property
    def signature(self) -> str:
        return signature_text(self.open_signature)

    @overload
    def run(self, /, **inputs: Given) -> bytes: ...  # type: ignore[overload-overlap]

    @overload
    def run(self, /, **inputs: Given | Sequence[Given]) -> list[bytes]: ...

    def run(self, /, **inputs: Given | Sequence[Given]) -> bytes | list[bytes]:
        """Run one session. Given lists, with a value for each block, it returns a list."""
        results = self.run_blocks(inputs)
        listed = any(isinstance(value, list | tuple) for value in inputs.values())
        return results if listed else results[0]

    def run_blocks(self, inputs: Inputs) -> list[bytes]:
        return list(self.each_result(self.session_of(inputs)))

    def each_result(self, session: Session) -> Iterator[bytes]:
        port = self.open_signature.result
        return (to_bytes(port, result) for result in self._results(session))

    def session_of(self, inputs: Inputs) -> Session:
        for name in inputs:
            if name in self.fixed:
                raise UsageError(f"`{name}` was fixed with --fix, so it takes no value here")
        return read_session(self.open_signature, inputs)
