"""A call of a layer in the interpreter, as it is shown to people and compared with references."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dfc.compiler.errors import Span


@dataclass(frozen=True, slots=True)
class Call:
    """Words are ints, arrays are lists, and tuples are tuples."""

    layer: str
    span: Span
    depth: int  # how many other calls it is inside
    arguments: tuple[object, ...]
    result: object

    def __str__(self) -> str:
        return f"{self.layer}({', '.join(map(shown, self.arguments))}) = {shown(self.result)}"


def flatten(value: Any) -> list[int]:
    """The words of a value, however it is nested. Raises `TypeError` if it holds anything else."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [word for part in value for word in flatten(part)]
    return [operator.index(value)]


def shown(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(shown, value))})"
    if not isinstance(value, list):
        return f"{value:#x}"
    if not all(isinstance(part, int) for part in value):
        return f"[{' '.join(map(shown, value))}]"
    size = (max(value, default=0).bit_length() + 7) // 8
    if size <= 1:
        return "".join(f"{word:02x}" for word in value) or "[]"
    return f"[{' '.join(f'{word:0{2 * size}x}' for word in value)}]"
