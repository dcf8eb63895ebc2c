"""Vector files for an image without its source, with the simulator in the interpreter's place."""

from collections.abc import Sequence
from random import Random

from dfc.compiler.errors import SimulationError, VerificationError
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import Progress
from dfc.compiler.verify.simulation import Case, first_difference
from dfc.running.executable import Executable
from dfc.vectors.reading import Vectors
from dfc.verification.known_answers import check_end, completed, follow_chains
from dfc.verification.mismatch import Run, byte_order_hint

_TOO_MANY = "a Monte Carlo record past those that there is time to simulate; --source runs them all"


def image_cases(
    compiled: Executable, vectors: Vectors, most_blocks: int, seed: int, progress: Progress
) -> list[Case]:
    """The records as cases. Moves the chains past `most_blocks` in all to the skipped ones."""
    run = _simulator(compiled, seed)
    cases = [
        completed(answer, run(answer.case.session)[-1]) if answer.unknown_bits else answer.case
        for answer in vectors.answers
    ]
    chains, vectors.chains = vectors.chains, []
    for chain in chains:
        blocks = chain.steps * chain.blocks
        if blocks > most_blocks:
            vectors.skipped[_TOO_MANY] += 1
            continue
        most_blocks -= blocks
        (end,), steps = follow_chains(
            [chain],
            lambda sessions, _: [run(session) for session in sessions],
            blocks,
            lambda done: progress("running Monte Carlo chains", done),
        )
        check_end(chain, end, compiled.open_signature, (), "image")
        vectors.chains.append(chain)
        cases += steps
    return cases


def byte_order_of(compiled: Executable, cases: Sequence[Case], seed: int) -> str | None:
    """A hint for the first case that the image fails."""
    run = _simulator(compiled, seed)
    for case in cases:
        try:
            block = first_difference(case, run(case.session))
        except VerificationError:
            break
        if block is not None:
            return byte_order_hint(compiled.open_signature, case, block, run)
    return None


def _simulator(compiled: Executable, seed: int) -> Run:
    masks = Random(seed)

    def run(session: Session) -> Sequence[int]:
        sessions = [compiled.image_session(session, masks)]
        try:
            return compiled.backend.simulate(compiled.image, sessions, seed).results[0]
        except SimulationError as error:
            message = f"the image fails in the simulator: {error.message}"
            raise VerificationError(message, hint=error.hint) from error

    return run
