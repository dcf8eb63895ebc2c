"""Hash functions from hashlib, for programs that compress one block and keep the chain as state.

hashlib pads what it is given, so it knows the chain only after a block that ends a padded message.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import Session
from dfc.references.base import BuiltIn, Cipher, Input


@dataclass(frozen=True, slots=True)
class Hash:
    name: str
    block_size: int
    digest_size: int
    byte_order: Literal["big", "little"] = "big"  # of the length that ends the padding

    @property
    def length_size(self) -> int:
        return self.block_size // 8

    def pad(self, message: bytes, bits: int) -> bytes:
        """The first `bits` bits of the message, a one bit, zeros, and the length."""
        blocks = (bits + 8 * self.length_size) // (8 * self.block_size) + 1
        room = blocks * self.block_size - self.length_size
        marked = int.from_bytes(message) >> (8 * len(message) - bits) << 1 | 1
        head = (marked << (8 * room - bits - 1)).to_bytes(room)
        return head + bits.to_bytes(self.length_size, self.byte_order)

    def digests(self, rows: list[list[bytes]]) -> Iterator[bytes | None]:
        data = b""
        for (block,) in rows:
            data += block
            message = data[: int.from_bytes(block[-self.length_size :], self.byte_order) // 8]
            padded = len(message) < len(data) and self.pad(message, 8 * len(message)) == data
            yield (
                hashlib.new(self.name, message, usedforsecurity=False).digest() if padded else None
            )


HASHES = {
    function.name: function
    for function in (
        Hash("md5", 64, 16, "little"),
        Hash("sha1", 64, 20),
        Hash("sha224", 64, 28),
        Hash("sha256", 64, 32),
        Hash("sha384", 128, 48),
        Hash("sha512", 128, 64),
    )
}


def hash_of_shape(block_size: int, digest_size: int) -> Hash | None:
    """A hash with these sizes, for its padding, which its relatives of the same shape share."""
    for function in HASHES.values():
        if function.block_size == block_size and function.digest_size == digest_size:
            return function
    return HASHES["sha512"] if block_size == 128 and digest_size in (28, 32) else None


class HashReference(BuiltIn):
    def __init__(self, name: str, signature: Signature) -> None:
        self.hash = function = HASHES[name]
        usage = f"block ({function.block_size}) -> the chain as a digest ({function.digest_size})"
        inputs = (Input([function.block_size]),)
        cipher = Cipher(usage, inputs, lambda _: function.digest_size, function.digests)
        super().__init__(name, signature, cipher)

    def admit(self, session: Session) -> Session:
        """Overwrite the end of the session with padding; its last byte picks how much."""
        data = b"".join(block for (block,) in self.rows(session))
        size = self.hash.block_size
        length = max(0, len(data) - self.hash.length_size - 1 - data[-1] % size)
        data = self.hash.pad(data[:length], 8 * length)
        blocks = (int.from_bytes(data[at : at + size]) for at in range(0, len(data), size))
        return Session({}, tuple({self.ports[0].name: block} for block in blocks))
