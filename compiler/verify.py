"""Holds an image to known answers on its back end's simulator."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dfc.compiler.backend import Backend, FindsWrongLayer, Options, Progress, Session
from dfc.compiler.errors import DfcError, SimulationError, Span
from dfc.compiler.graph import Graph, Signature
from dfc.compiler.values import to_hex

# Two, so that every run shows a new session starting without a reboot, and there are many runs,
# each from different noise.
SESSIONS_A_RUN = 2
SHOWN_BLOCKS = 4
SHOWN_FAULTS = 8


class VerificationError(DfcError):
    """Two things that must agree do not."""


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
    backend: Backend[Any],
    image: object,
    cases: Sequence[Case],
    options: Options,
    graph: Graph | None,
    progress: Progress,
) -> Sequence[str]:
    """Raise `VerificationError` unless the image passes its back end's checker, gives the results
    of all cases, and takes the same time for all data. `graph` serves only to explain a failure.
    Returns what the checker could not decide."""
    faults, undecided = backend.check(image, options)
    if faults:
        more = [f"and {len(faults) - SHOWN_FAULTS} more"] * (len(faults) > SHOWN_FAULTS)
        lines = ["the image fails the checker", *faults[:SHOWN_FAULTS], *more]
        raise VerificationError("\n".join(["\n  ".join(lines), *_blame(backend, image, graph)]))

    signature = backend.signature(image)
    timings: dict[tuple[int, ...], tuple[Hashable, Case]] = {}
    for start in range(0, len(cases), SESSIONS_A_RUN):
        progress("verifying", start / len(cases))
        batch = cases[start : start + SESSIONS_A_RUN]
        sessions = [case.session for case in batch]
        try:
            simulation = backend.simulate(image, sessions, options.seed + start)
        except SimulationError as error:
            origins = " then ".join(dict.fromkeys(case.origin for case in batch))
            lines = [f"the image fails in the simulator, on {origins}: {error.message}"]
            lines += _blame(backend, image, graph)
            raise VerificationError("\n".join(lines), hint=error.hint) from error

        for case, results in zip(batch, simulation.results, strict=True):
            if (block := first_difference(case, results)) is not None:
                session = up_to(case.session, block)
                shown = {case.authority: case.results[block], "image": results[block]}
                lines = [f"the image gives a wrong result for {case.origin}"]
                lines += [describe(signature, session, shown)]
                raise VerificationError("\n".join(lines + _blame(backend, image, graph)))

        lengths = tuple(len(session.blocks) for session in sessions)
        timing, first = timings.setdefault(lengths, (simulation.timing, batch[0]))
        if timing != simulation.timing:
            raise VerificationError(
                "the image does not take the same time for all data: the run that starts with\n"
                f"{describe(signature, first.session, {})}\n"
                "is timed differently from the one that starts with\n"
                f"{describe(signature, sessions[0], {})}"
            )
    return undecided


def _blame(backend: object, image: object, graph: Graph | None) -> list[str]:
    if not isinstance(backend, FindsWrongLayer):
        return []
    suspects = backend.first_wrong_layer(image, graph)
    return [suspects] if suspects else []
