"""What the driver asks of a back end.

A back end is a class that follows `Backend`, named in the entry-point group `dfc.backends`.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar, runtime_checkable

from dfc.compiler.graph import Graph, Signature

Image = TypeVar("Image")
Image_contra = TypeVar("Image_contra", contravariant=True)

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


@dataclass(frozen=True, slots=True)
class Simulation:
    results: Sequence[Sequence[int]]  # by session, then by block
    # When things happened, in any form. It must be equal for all data in sessions of equal lengths.
    timing: Hashable


class Backend(Protocol[Image]):
    """A target machine. An image is its compiled program, which only the back end looks into."""

    description: str
    stages: tuple[str, ...]  # the names that `compile` offers to `dump`, in order

    def compile(self, graph: Graph, options: Options, progress: Progress, dump: Dump) -> Image:
        """Raises `CompileError` if the graph does not fit, `UsageError` for a senseless option."""

    def check(self, image: Image, options: Options) -> tuple[Sequence[str], Sequence[str]]:
        """The rules and constraints that an image breaks, and what could not be decided of it."""

    def signature(self, image: Image) -> Signature: ...

    def simulate(self, image: Image, sessions: Sequence[Session], seed: int) -> Simulation:
        """Run the sessions one after another. `seed` decides whatever the machine leaves open."""

    def figures(self, image: Image, session: Session) -> Mapping[str, int | float]:
        """The summary's figures. A name ends in its unit: `_ns`, `_nj` or `_mbps`."""

    def picture(self, image: Image) -> object:
        """How the program lies on the machine, as anything that rich can print."""

    def files(self, image: Image, source: Mapping[str, object]) -> Mapping[str, str]:
        """The text of each file to write, by suffix. Each names dfc in its first lines.

        `.json` is the image: an object with "format": "dfc-TARGET/VERSION", and with `source`
        under "source".
        """

    def read(self, text: str, file_name: str) -> Image:
        """The image in a `.json` file. Raises `ImageError`."""


@runtime_checkable
class FindsWrongLayer(Protocol[Image_contra]):
    """What a back end may also offer, to explain an image that fails verification."""

    def first_wrong_layer(self, image: Image_contra, graph: Graph | None) -> str | None:
        """Lines that name the layers to suspect, the earliest first, and show no value.

        None if the image gives no grounds to suspect any.
        """
