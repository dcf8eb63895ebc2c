"""What a verification is asked to check, and what it has checked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from dfc.compiler.target.protocol import Link

PathText = str | PathLike[str]

COMPILE_TRIALS = 16
VERIFY_TRIALS = 100


@dataclass(frozen=True, slots=True)
class Checks:
    reference: str | None = None  # instead of the one that the file names
    vectors: tuple[Path, ...] = ()
    trials: int = COMPILE_TRIALS
    seed: int = 0
    arbitrations: int = 0  # the fewest runs of the simulator, each with its own seed
    link: Link | None = None  # to a device that must pass as well
    sparing: bool = True  # whether long blocks may be simulated for only some of the drawn inputs


@dataclass(frozen=True, slots=True)
class Verification:
    """What was checked. Everything passed, or there would have been a `VerificationError`."""

    target: str | None = None  # None if only the interpreter ran
    tests: int = 0
    reference: str | None = None
    reference_blocks: int = 0
    vectors: int = 0
    skipped: Mapping[str, int] = field(default_factory=dict)  # records, by reason
    simulated_blocks: int = 0
    arbitrations: int = 0
    constant_time: bool | None = None  # None if nothing was timed
    notes: tuple[str, ...] = ()
    device_blocks: int = 0
    other_tests: int = 0  # of layers, other ciphers or params, and imports; only interpreted
    chain_blocks: int = 0  # of the Monte Carlo records among `vectors`


def checks_of(
    reference: str | None,
    vectors: Iterable[PathText] | PathText,
    trials: int | None,
    seed: int,
    arbitrations: int = 0,
    link: Link | None = None,
) -> Checks:
    paths = [vectors] if isinstance(vectors, str | PathLike) else vectors
    count = VERIFY_TRIALS if trials is None else trials
    return Checks(
        reference, tuple(map(Path, paths)), count, seed, arbitrations, link, sparing=trials is None
    )
