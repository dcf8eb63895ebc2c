"""What chooses a cipher in a file, and the form in which it is compiled."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dfc.compiler.ir.values import Given


@dataclass(frozen=True, slots=True)
class Selection:
    """The keywords of these names, as the API takes them. None leaves the default."""

    entry: str | None = None
    defines: Mapping[str, int] | None = None
    fix: Mapping[str, Given] | None = field(default=None, repr=False)  # may hold a key
    mask: int | None = None
