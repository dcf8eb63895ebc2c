"""What the driver asks of a back end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

Effort = Literal["quick", "normal", "high"]

Progress = Callable[[str, float], None]
"""Told the current stage's name and how much of the whole job is done, from 0 to 1."""

Dump = Callable[[str, Callable[[], str]], None]
"""Offered each stage's name and a function that prints it, to call only if it is wanted."""


@dataclass(frozen=True, slots=True)
class Options:
    effort: Effort = "normal"
    seed: int = 0
    max_nodes: int | None = None
    io: tuple[int, ...] = ()
    avoid: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Session:
    """The `once` inputs, then each block's inputs; a value is its hex form read as a number."""

    once: Mapping[str, int]
    blocks: tuple[Mapping[str, int], ...]
