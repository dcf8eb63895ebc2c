"""What the references share: how a program's inputs are lined up with a cipher's.

Inputs are matched by position and size, never by name or word type, so a reference fits any
program whose values have the same hex form. `once` inputs count first.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.ir.values import Session, signature_text, size_of, to_bytes
from dfc.compiler.verify.calls import Call

ANY_SIZE = range(1 << 32)


def xor(a: bytes, b: bytes) -> bytes:
    return bytes(x ^ y for x, y in zip(a, b, strict=True))


@dataclass(frozen=True, slots=True)
class Input:
    sizes: Container[int]  # in bytes
    once: bool = False  # whether the cipher's state depends on it, so that it has to be `once`


class Reference(ABC):
    """An outside implementation, bound to one program's signature."""

    def __init__(self, name: str, signature: Signature) -> None:
        self.name = name
        self.signature = signature
        self.ports = sorted(signature.inputs, key=lambda port: not port.once)

    @abstractmethod
    def answers(self, session: Session) -> Sequence[int | None]:
        """Each block's result, or None for a block that the reference cannot vouch for."""

    def admit(self, session: Session) -> Session:
        """A session like this one, with a block that the reference can vouch for."""
        return session

    def field_names(self, record: Mapping[str, str]) -> Mapping[str, str] | None:
        """For a record in this cipher's own notation, the field for each input and for RESULT.
        It is empty if the record is for another form of the cipher."""
        return None

    def first_wrong_layer(self, session: Session, calls: Sequence[Call]) -> str | None:
        """Where a session's calls of layers leave the reference, if it can tell."""
        return None

    def rows(self, session: Session) -> list[list[bytes]]:
        """For each block, all of the inputs in the reference's order."""
        values = ({**session.once, **block} for block in session.blocks)
        return [[to_bytes(port, row[port.name]) for port in self.ports] for row in values]


@dataclass(frozen=True, slots=True)
class Cipher:
    """A built-in reference. `run` takes the inputs of each block and gives each block's result."""

    usage: str
    inputs: tuple[Input, ...]
    result_size: Callable[[Sequence[int]], int]
    run: Callable[[list[list[bytes]]], Iterable[bytes | None]]

    def accepts(self, ports: Sequence[Port], result: Port) -> bool:
        return (
            len(ports) == len(self.inputs)
            and all(
                size_of(port) in wanted.sizes and port.once >= wanted.once
                for port, wanted in zip(ports, self.inputs, strict=True)
            )
            and size_of(result) == self.result_size([size_of(port) for port in ports])
        )


class BuiltIn(Reference):
    def __init__(self, name: str, signature: Signature, cipher: Cipher) -> None:
        super().__init__(name, signature)
        self.cipher = cipher
        if not cipher.accepts(self.ports, signature.result):
            raise CompileError(
                f'the reference "{name}" does not fit {signature_text(signature)}',
                hint=f"it takes, in this order and with sizes in bytes, {cipher.usage}",
            )

    def answers(self, session: Session) -> Sequence[int | None]:
        results = self.cipher.run(self.rows(session))
        return [None if result is None else int.from_bytes(result) for result in results]
