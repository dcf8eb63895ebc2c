"""A program for the chip: what each node starts with, and what each host transfers."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dfc.compiler.ir.graph import Signature
from dfc.compiler.target.options import Json


class Work(NamedTuple):
    """A source line that a node works for, with the mapper's estimate of the time it takes."""

    file: str  # without its folder, so that an image does not depend on where it was compiled
    line: int
    layer: str
    session_ns: int
    block_ns: int


@dataclass(frozen=True, slots=True)
class Node:
    """Whatever is absent is undefined. Stacks are listed deepest first."""

    ram: tuple[int, ...]
    p: int
    a: int | None = None
    b: int | None = None
    stack: tuple[int, ...] = ()
    rstack: tuple[int, ...] = ()
    io: int | None = field(default=None, kw_only=True)  # only in a pin driver, so in no image
    # For people: the layers that run here, busiest first, and the words that are not code.
    role: str = "compute"  # or "table", "memory", "relay"
    layers: tuple[str, ...] = ()
    data: frozenset[int] = frozenset()
    lines: tuple[Work, ...] = ()
    # What `checksum` gave when the node was first written to a file, if it was read from one.
    stated_checksum: int | None = field(default=None, compare=False)

    def checksum(self) -> int:
        """Of everything that decides what the node does."""
        a, b = (() if value is None else (value,) for value in (self.a, self.b))
        parts = (self.ram, (self.p,), a, b, self.stack, self.rstack)
        return zlib.crc32(";".join(",".join(map(str, part)) for part in parts).encode())

    @property
    def changed(self) -> bool:
        return self.stated_checksum not in (None, self.checksum())


@dataclass(frozen=True, slots=True)
class Transfer:
    """One word between a host and its neighbour: `value`, or `width` bits of the value `name`."""

    neighbour: int
    inbound: bool  # from the host into the chip
    value: int | None = None
    name: str | None = None
    bit: int = 0
    width: int = 0


@dataclass(frozen=True, slots=True)
class Host:
    node: int
    session: tuple[Transfer, ...]
    block: tuple[Transfer, ...]


@dataclass(frozen=True, slots=True)
class Image:
    nodes: Mapping[int, Node]  # by coordinate, yxx
    instances: tuple[tuple[Host, ...], ...]
    signature: Signature | None = None
    # The decisions of the search, in an image fresh from it. They are not part of the file.
    layout: Json = field(default=None, compare=False)
