"""What dfc asks of a back end. docs/backends.md shows how to write one.

A back end is a subclass of `Backend`, named in the entry-point group `dfc.backends`. Its module
is imported to list targets and their options, so it imports heavy ones only where it uses them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TextIO, TypeVar

from dfc.compiler.errors import UsageError
from dfc.compiler.ir.graph import Graph, Signature
from dfc.compiler.ir.values import Session
from dfc.compiler.target.options import Json, Objective, Option, Options, TextFile

Image = TypeVar("Image")
Settings = TypeVar("Settings")

DEFAULT_TIMEOUT = 5.0

Progress = Callable[[str, float], None]
"""Told the current stage's name and how much of the whole job is done, from 0 to 1."""

Dump = Callable[[str, Callable[[], str]], None]
"""Offered each stage's name and a function that prints it, to call only if it is wanted."""

Figures = Mapping[str, int | float]
"""By name. A name ends in its unit, if it has one: `_ns`, `_nj`, `_mbps` or `_v`."""

Choice = Mapping[str, object]
"""Options as `dfc.compile` takes them. A file may be a `TextFile`; None takes an option away."""


Runner = Callable[[Sequence[Mapping[str, int]]], Iterable[int]]
"""Runs the next blocks of an open session, and gives their results."""


@dataclass(frozen=True, slots=True)
class Simulation:
    results: Sequence[Sequence[int]]  # by session, then by block
    # When things happened, in any form; None if the simulator keeps no time. For one seed and
    # sessions of equal lengths, it must be equal for all data.
    timing: Hashable


@dataclass(frozen=True, slots=True)
class Subject:
    """What a report may want to say about an image, beyond the image itself."""

    file: str  # the source's name without its folder, or STEM.df under --name; may be empty
    # The text of each source file, by the name that spans give it. Empty for a loaded image.
    texts: Mapping[str, str]
    graph: Graph | None  # what was compiled; None for a loaded image
    session: Session  # random inputs for two blocks, on which the figures were measured
    figures: Figures
    fixed: tuple[str, ...] = ()  # the inputs that were made constants, whose values the image holds


Device = Callable[[Session], Iterator[int]]
"""Runs a session on hardware, and yields each block's result as it arrives."""


@dataclass(frozen=True, slots=True)
class Link:
    """The way to a device."""

    port: str
    baud: int | None = None  # None for the back end's default
    # Seconds to wait for an answer, besides the time that bytes take.
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        if not 0 < self.timeout <= 86_400:
            raise UsageError("--timeout must be above 0 seconds, and at most a day")


@dataclass(frozen=True, slots=True)
class Probe:
    """What `dfc sim` is to watch, and what it feeds in."""

    trace: tuple[str, ...]  # parts of the machine, as the user names them
    waves: TextIO | None  # takes a value change dump
    until_ps: int
    sent: bytes  # for the machine's serial line
    baud: int | None
    seed: int


Model = Literal["weight", "distance"]
"""What draws power: the bits set in a word that moves, or the bits that it flips on arrival."""

MAX_STEPS = 1 << 21


class Line(NamedTuple):
    file: str  # without its folder; empty for the program's own file
    line: int
    layer: str


class Site(NamedTuple):
    """A place in the code."""

    part: str  # of the machine, as `dfc leak --nodes` names it
    place: str  # within that part, such as an address and an instruction
    lines: tuple[Line, ...] = ()  # those that it may be working for


class Trace(NamedTuple):
    """One session of one block, with an item for each step."""

    result: int
    levels: bytes  # how many bits the step moved or flipped
    times_ps: Sequence[int]  # when, from the start of the session
    block_ps: int = 0  # when the block started, which triggers the instrument


class Tracer(NamedTuple):
    """A step is one run of one instruction. Every trace has the same steps in the same order,
    which need not be that of time."""

    steps: Sequence[Site]
    run: Callable[[Session, int], Trace]  # on a machine just switched on, from the given seed
    run_many: Callable[[Sequence[tuple[Session, int]]], Sequence[Trace]] | None = None  # if faster


def too_many_steps() -> UsageError:
    return UsageError(
        f"a session of one block has over {MAX_STEPS:,} steps, too many to trace",
        hint="make the program smaller with -D",
    )


class Backend(ABC, Generic[Image, Settings]):
    """A target machine. Only the back end looks into its images, which are compiled programs,
    and its settings, which are options that it has checked."""

    description: str  # one line
    options: tuple[Option, ...] = ()
    objectives: tuple[Objective, ...] = ("latency",)  # for --optimize; the first is the default
    stages: tuple[str, ...] = ()  # the names that `compile` offers to `dump`, in order
    # Whether `compile` is given the graph with its loops, calls and arrays, to `unroll` as far as
    # it likes. Otherwise it is given a flat one.
    takes_structure: bool = False
    suffixes: tuple[str, ...] = ()  # of its `files`, so that a clash is found before the search
    # Whether `read` and `changes` find all damage, "source" included. If not, dfc does.
    has_checksums: bool = False
    figures_heading: str = "simulated figures"
    # The figures that `dfc explore` trades against each other. More is better only of `_mbps`.
    tradeoffs: tuple[str, ...] = (
        "nodes",
        "cold_latency_ns",
        "latency_ns",
        "throughput_mbps",
        "energy_nj",
    )
    ranked_by: str | None = None  # `dfc explore` also lists all choices by what they save of it
    # Whether its `Device` only iterates over a session's blocks, and yields each result before it
    # asks for the next block. dfc then hands it blocks as they come, in place of a tuple.
    has_lazy_device: bool = False

    @abstractmethod
    def settings(self, options: Options) -> Settings:
        """Raises `UsageError` for a senseless value. A loaded image gets those of no options."""

    @abstractmethod
    def compile(self, graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> Image:
        """Raises `CompileError` if the graph does not fit."""

    @abstractmethod
    def signature(self, image: Image) -> Signature: ...

    @abstractmethod
    def simulate(self, image: Image, sessions: Sequence[Session], seed: int) -> Simulation:
        """Run the sessions one after another. `seed` decides whatever the machine leaves open,
        such as what memory holds at first and who wins a race. Raises `SimulationError`."""

    @abstractmethod
    def figures(self, image: Image, settings: Settings, session: Session) -> Figures:
        """The summary's figures, measured on a session of two blocks."""

    @abstractmethod
    def write(self, image: Image, source: Mapping[str, object]) -> str:
        """The image file: a JSON object that opens with "format": "dfc-TARGET/VERSION" and has
        `source` under "source". It holds all that running the image needs."""

    @abstractmethod
    def read(self, text: str, file_name: str) -> Image:
        """The image that `write` wrote. Raises `ImageError` if it is damaged or too new."""

    def open_session(
        self, image: Image, once: Mapping[str, int], seed: int
    ) -> AbstractContextManager[Runner] | None:
        """Start a session on the simulator, whose blocks are yet to come. It should keep nothing
        of those that have run. With None, dfc gets each result from `simulate`."""
        return None

    def check(self, image: Image, settings: Settings) -> tuple[Sequence[str], Sequence[str]]:
        """The rules and constraints that an image breaks, and what could not be decided of it."""
        return (), ()

    def files(
        self, image: Image, settings: Settings, subject: Subject
    ) -> Mapping[str, str | bytes]:
        """What to write beside the image, by suffix."""
        return {}

    def picture(self, image: Image) -> object | None:
        """How the program lies on the machine, as anything that rich can print."""
        return None

    def first_wrong_layer(self, image: Image, graph: Graph | None) -> str | None:
        """For an image that fails verification, lines that name the layers to suspect, the
        earliest first, and show no value. None if there are no grounds to suspect any."""
        return None

    def choices(self, options: Options, graph: Graph) -> Iterable[Choice]:
        """What `dfc explore` should try, each as changes to the user's options."""
        return ()

    def layout(self, image: Image) -> Json:
        """The decisions behind an image fresh from `compile`, with no constant of the program.

        Given them back as `Options.layout`, `compile` makes the same image without its search.
        If they do not apply, it searches as usual.
        """
        return None

    def changes(self, image: Image) -> str | None:
        """Lines that say where a loaded image differs from what was written, if it does."""
        return None

    def notes(self, image: Image, settings: Settings) -> Iterable[str]:
        """What the summary should say about the files, a line each."""
        return ()

    def tracer(self, image: Image, model: Model, session: Session) -> Tracer:
        """What `dfc leak` simulates power from. `session` is a sample of those that will be run."""
        raise UsageError("this target's simulator gives no traces")

    def connect(
        self, image: Image, link: Link, progress: Progress
    ) -> AbstractContextManager[Device]:
        """Load the image onto a device, for `--port`. Raises `UsageError` if that cannot be
        opened, and `DeviceError` if it does not answer as it should, then or later."""
        raise UsageError("this target has no devices, so --port does not apply")

    def emulate(
        self, baud: int | None, announce: Callable[[str], None], log: Callable[[str], None]
    ) -> None:
        """Serve an emulated device until interrupted, having told `announce` its port."""
        raise UsageError("this target has no emulated board")

    def run_assembly(self, source: TextFile, probe: Probe) -> Iterable[str]:
        """The lines that `dfc sim` prints."""
        raise UsageError("`dfc sim` does not apply to this target")

    def listing(self, image: Image) -> str:
        """What `dfc disasm` prints for an image."""
        raise UsageError("`dfc disasm` does not apply to this target")

    def stream_listing(self, stream: bytes, file_name: str) -> str:
        """What it prints for any other file. Raises `ImageError` if that is no boot stream."""
        raise UsageError("this target has no boot streams", hint="give an image, FILE.json")
