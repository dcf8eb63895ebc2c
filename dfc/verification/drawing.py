"""Chooses the sessions that verification tries, beyond the known answers."""

from collections.abc import Iterator, Mapping
from random import Random

from dfc.compiler.errors import PreconditionError, VerificationError
from dfc.compiler.interpreter.sessions import Interpreter
from dfc.compiler.ir.graph import Graph, Signature
from dfc.compiler.ir.values import Session
from dfc.compiler.verify.sampling import (
    Mender,
    edge_word,
    extreme_sessions,
    random_session,
    small_word,
)
from dfc.compiler.verify.simulation import Case, up_to
from dfc.references.base import Reference

BLOCKS = 3
EDGE_SESSIONS = 4
# A session that breaks a built-in's precondition is replaced by the first of so many that does not.
SPARES = 40
# After so many sessions in a row that could not be made valid, the rest are not tried.
PATIENCE = 6
RANDOM, EDGES = "random inputs", "edge values"


def drawn_sessions(
    signature: Signature, reference: Reference | None, rng: Random, trials: int
) -> Iterator[tuple[str, Session]]:
    """Random sessions first: edge values can hide which layer is the first to go wrong."""
    for _ in range(trials):
        session = random_session(signature, BLOCKS, rng)
        if reference:
            # A reference that knows only how a session ends should see it end at every length.
            shorter = up_to(session, rng.randrange(BLOCKS))
            if (admitted := reference.admit(shorter)) != shorter:
                session = admitted
        yield RANDOM, session
    for session in extreme_sessions(signature, BLOCKS):
        yield EDGES, session
    for _ in range(EDGE_SESSIONS + trials // 8):
        yield EDGES, random_session(signature, BLOCKS, rng, edge_word)


class Drawer:
    """Draws sessions that meet a program's requirements and the preconditions of its built-ins."""

    def __init__(
        self, graph: Graph, fixed: Mapping[str, int], reference: Reference | None, seed: int
    ) -> None:
        self.signature = graph.signature
        self.interpreter = Interpreter(graph)
        self.fixed = fixed
        self.reference = reference
        self.rng = Random(seed)
        self.mender = Mender(graph, self.rng)
        self.refusal: PreconditionError | None = None

    def cases(self, trials: int) -> Iterator[Case]:
        """Each with the interpreter's results."""
        misses = 0
        for origin, session in drawn_sessions(self.signature, self.reference, self.rng, trials):
            if case := self._valid_case(origin, session):
                misses = 0
                yield case
            elif (misses := misses + 1) == PATIENCE:
                return

    def _valid_case(self, origin: str, session: Session) -> Case | None:
        for _ in range(SPARES):
            mended = self.mender.mend(session, self.fixed)
            if mended is None:
                return None
            try:
                return Case(origin, mended, tuple(self.interpreter.run(mended)), "interpreter")
            except PreconditionError as error:
                self.refusal = error
            session = random_session(self.signature, BLOCKS, self.rng, small_word(self.rng))
        return None

    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.refusal:
            notes.append(
                f"inputs that break the precondition at {self.refusal.span} were left out; "
                "a `require` would rule them out for users too"
            )
        if self.mender.unmet:
            notes.append(
                f"few inputs were found that meet the `require` at {self.mender.unmet.span}"
            )
        return tuple(notes)

    def no_inputs(self) -> VerificationError:
        cause = self.mender.unmet or self.refusal
        fixed = " with the fixed values" if self.fixed else ""
        return VerificationError(
            f"found no inputs to verify with that meet this precondition{fixed}",
            span=cause.span if cause else None,
            hint="add a `test` with inputs that meet it",
        )
