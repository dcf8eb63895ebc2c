"""Verifies a cipher in the interpreter, or an image on the simulator and on a board."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from dfc.compiler.errors import UsageError, VerificationError
from dfc.compiler.ir.graph import Graph, Signature
from dfc.compiler.ir.values import signature_text, size_of
from dfc.compiler.target.protocol import Progress
from dfc.compiler.verify.simulation import Case, up_to, verify_device, verify_image
from dfc.running.cipher import Cipher
from dfc.running.executable import Executable
from dfc.vectors.records import CHAIN
from dfc.verification.affordable import affordable
from dfc.verification.checks import Checks, Verification
from dfc.verification.gather import MOST_BLOCKS, gather, gather_without_source
from dfc.verification.image_answers import byte_order_of

_SPARED = "blocks are long, so few were simulated; `dfc verify --trials N` simulates all it draws"


def verify_source(source: Cipher, checks: Checks, progress: Progress) -> Verification:
    _, outcome = gather(source, checks, progress)
    if not (outcome.tests or outcome.reference or outcome.vectors):
        raise UsageError(
            f"there is nothing to check `{source.entry}` against",
            hint="add a `test` to the file, or give --reference, --vectors or --target",
        )
    return outcome


def verify_compiled(
    compiled: Executable, source: Cipher | None, checks: Checks, progress: Progress
) -> Verification:
    signature = compiled.open_signature
    if source is None:
        cases, outcome = gather_without_source(compiled, signature, checks, progress)
    else:
        _check_same_shape(signature, source)
        cases, outcome = gather(source, checks, progress)
    graph = source.unrolled_for(compiled.backend) if source else None
    try:
        return simulated(compiled, graph, cases, outcome, checks, progress)
    except VerificationError as error:
        if source is None and checks.vectors:
            error.hint = byte_order_of(compiled, cases, checks.seed) or error.hint
        raise


def simulated(
    compiled: Executable,
    graph: Graph | None,
    cases: Sequence[Case],
    outcome: Verification,
    checks: Checks,
    progress: Progress,
) -> Verification:
    """Hold an image to the cases, and add that to the outcome of gathering them."""
    if checks.sparing and (fewer := affordable(cases, graph, compiled.open_signature)):
        cases, outcome = fewer, replace(outcome, notes=(*outcome.notes, _SPARED))
    if outcome.chain_blocks:
        outcome = _with_chains_simulated(outcome, cases)
    if graph:
        cases, outcome = _cut_short(cases, outcome)
    masks = Random(checks.seed)
    cases = [replace(case, session=compiled.image_session(case.session, masks)) for case in cases]
    runs = verify_image(
        compiled.backend,
        compiled.image,
        compiled.request.settings,
        cases,
        graph,
        progress,
        seed=checks.seed,
        arbitrations=checks.arbitrations,
    )
    if checks.link:
        blocks = verify_device(compiled.backend, compiled.image, cases, checks.link, progress)
        outcome = replace(outcome, device_blocks=blocks)
    notes = outcome.notes
    if undecided := runs.undecided:
        more = f", and {len(undecided) - 1} more" * (len(undecided) > 1)
        notes += (f"tested, but beyond what the checker can prove: {undecided[0]}{more}",)
    return replace(
        outcome,
        target=compiled.target,
        simulated_blocks=runs.blocks,
        arbitrations=runs.count,
        constant_time=runs.timed or None,
        notes=notes,
    )


def _with_chains_simulated(outcome: Verification, cases: Sequence[Case]) -> Verification:
    blocks = sum(len(case.results) for case in cases if case.origin.startswith(CHAIN))
    if blocks < outcome.chain_blocks:
        note = (
            f"the interpreter ran all {outcome.chain_blocks:,} blocks of the Monte Carlo records, "
            f"and the image only the first {blocks:,}"
        )
        return replace(outcome, notes=(*outcome.notes, note))
    return outcome


def _cut_short(cases: Sequence[Case], outcome: Verification) -> tuple[list[Case], Verification]:
    """The interpreter gave every block's result, so the start of a long record is a case too."""
    most = MOST_BLOCKS
    notes = [
        f"the image ran the first {most:,} of the {len(case.results):,} blocks of {case.origin}"
        for case in cases
        if len(case.results) > most
    ]
    cases = [
        replace(case, session=up_to(case.session, most - 1), results=case.results[:most])
        for case in cases
    ]
    return cases, replace(outcome, notes=(*outcome.notes, *notes))


def _check_same_shape(image: Signature, source: Cipher) -> None:
    def shape(signature: Signature) -> object:
        inputs = {(p.name, size_of(p), p.once) for p in signature.inputs if size_of(p)}
        return inputs, size_of(signature.result)

    if shape(image) != shape(source.open_signature):
        raise UsageError(
            f"the image is {signature_text(image)}, but the source is {source.signature}",
            hint="give the -D, --entry and --fix that the image was compiled with",
        )
