"""Holds an image to known answers on its back end's simulator."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from dfc.compiler.errors import DfcError, SimulationError, Span, VerificationError
from dfc.compiler.ir.graph import Graph, Signature
from dfc.compiler.ir.values import Session, to_hex
from dfc.compiler.target.protocol import Backend, Link, Progress

# Two, so that every run shows a new session starting without a reboot, and there are many runs,
# each from different noise.
SESSIONS_A_RUN = 2
SHOWN_BLOCKS = 4
SHOWN_FAULTS = 8


class _WrongImageError(DfcError):
    """A failure for which the back end may be able to name a layer."""


@dataclass(frozen=True, slots=True)
class Runs:
    count: int
    blocks: int
    timed: bool  # whether the simulator keeps time
    undecided: tuple[str, ...]  # what the checker could not decide


@dataclass(frozen=True, slots=True)
class Case:
    origin: str  # where the inputs come from
    session: Session
    results: tuple[int | None, ...]  # for each block; None where nothing is known
    authority: str = "expected"  # who says so
    span: Span | None = None  # where it is written down


def first_difference(case: Case, results: Sequence[int | None]) -> int | None:
    """The first block for which both sides have a result and the two differ."""
    pairs = enumerate(zip(case.results, results, strict=True))
    return next((i for i, (a, b) in pairs if a is not None and b is not None and a != b), None)


def up_to(session: Session, block: int) -> Session:
    return Session(session.once, session.blocks[: block + 1])


def without(session: Session, names: Collection[str]) -> Session:
    return Session({k: v for k, v in session.once.items() if k not in names}, session.blocks)


def describe(signature: Signature, session: Session, results: Mapping[str, int | None]) -> str:
    """A table of the inputs that are in both signature and session, and of the last results."""
    rows = [
        (port.name, to_hex(port, session.once[port.name]))
        for port in signature.inputs
        if port.name in session.once
    ]
    for number, block in list(enumerate(session.blocks, 1))[-SHOWN_BLOCKS:]:
        suffix = f" (block {number})" if len(session.blocks) > 1 else ""
        ports = (port for port in signature.inputs if port.name in block)
        rows += [(port.name + suffix, to_hex(port, block[port.name])) for port in ports]
    rows += [(who, to_hex(signature.result, r)) for who, r in results.items() if r is not None]
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"  {label:{width}}  {value}" for label, value in rows)


def verify_image(
    backend: Backend[Any, Any],
    image: object,
    settings: object,
    cases: Sequence[Case],
    graph: Graph | None,
    progress: Progress,
    *,
    seed: int = 0,
    arbitrations: int = 0,
) -> Runs:
    """Raise `VerificationError` unless the image passes its back end's checker, gives the results
    of all cases, and takes the same time for all data. Each run has a seed of its own, and the
    cases are repeated until there have been `arbitrations` runs. `graph` only explains a failure.
    """
    try:
        progress("proving", 0)
        faults, undecided = backend.check(image, settings)
        if faults:
            more = [f"and {len(faults) - SHOWN_FAULTS} more"] * (len(faults) > SHOWN_FAULTS)
            lines = ["the image fails the checker", *faults[:SHOWN_FAULTS], *more]
            raise _WrongImageError("\n  ".join(lines))

        batches = [cases[i : i + SESSIONS_A_RUN] for i in range(0, len(cases), SESSIONS_A_RUN)]
        runs = list(islice(cycle(batches), max(len(batches), arbitrations)))
        firsts: dict[tuple[int, ...], tuple[Hashable, int, Case]] = {}
        for number, batch in enumerate(runs):
            progress("verifying", number / len(runs))
            timing = _run(backend, image, batch, seed + number)
            lengths = tuple(len(case.session.blocks) for case in batch)
            known, its_seed, first = firsts.setdefault(lengths, (timing, seed + number, batch[0]))
            # Where arbitration moves the timing, only runs with one seed can be compared.
            is_new = number < len(batches)
            if is_new and timing != known and _run(backend, image, batch, its_seed) != known:
                signature = backend.signature(image)
                raise VerificationError(
                    "the image does not take the same time for all data: the run that starts with\n"
                    f"{describe(signature, first.session, {})}\n"
                    "is timed differently from the one that starts with\n"
                    f"{describe(signature, batch[0].session, {})}"
                )
    except _WrongImageError as error:
        lines = [error.message, *filter(None, [backend.first_wrong_layer(image, graph)])]
        raise VerificationError("\n".join(lines), hint=error.hint) from error
    blocks = sum(len(case.session.blocks) for batch in runs for case in batch)
    timed = any(timing is not None for timing, _, _ in firsts.values())
    return Runs(len(runs), blocks, timed, tuple(undecided))


def verify_device(
    backend: Backend[Any, Any], image: object, cases: Sequence[Case], link: Link, progress: Progress
) -> int:
    """Hold a device to the cases, after one boot, and give the number of blocks. The image has
    passed them on the simulator."""
    with backend.connect(image, link, progress) as device:
        for number, case in enumerate(cases):
            progress("verifying on the device", number / len(cases))
            results = list(device(case.session))
            if (block := first_difference(case, results)) is not None:
                shown = {case.authority: case.results[block], "device": results[block]}
                table = describe(backend.signature(image), up_to(case.session, block), shown)
                raise VerificationError(
                    f"{link.port} gives a wrong result for {case.origin}\n{table}",
                    hint="the simulator gives the right one, so suspect the line, the supply or "
                    "dfc's model of the chip; try a lower --baud",
                )
    return sum(len(case.session.blocks) for case in cases)


def _run(backend: Backend[Any, Any], image: object, batch: Sequence[Case], seed: int) -> Hashable:
    """Hold one run of the simulator to its cases, and give its timing."""
    try:
        simulation = backend.simulate(image, [case.session for case in batch], seed)
    except SimulationError as error:
        origins = " then ".join(dict.fromkeys(case.origin for case in batch))
        raise _WrongImageError(
            f"the image fails in the simulator, on {origins}, from seed {seed}: {error.message}",
            hint=error.hint,
        ) from error
    for case, results in zip(batch, simulation.results, strict=True):
        if (block := first_difference(case, results)) is not None:
            shown = {case.authority: case.results[block], "image": results[block]}
            table = describe(backend.signature(image), up_to(case.session, block), shown)
            raise _WrongImageError(
                f"the image gives a wrong result for {case.origin}, from seed {seed}\n{table}"
            )
    return simulation.timing
