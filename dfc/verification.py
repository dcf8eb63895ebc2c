"""Gathers the cases that an image must pass, and holds the program itself to them on the way.

The interpreter is compared with the file's tests, the reference and the vector files before any
compiling starts, so a wrong program fails at once. Its results then become the image's cases.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from dfc.affordable import affordable, affordable_blocks, affordable_trials
from dfc.compiler.errors import CompileError, Span, UsageError, VerificationError
from dfc.compiler.ir.graph import Graph, Signature
from dfc.compiler.ir.values import signature_text, size_of
from dfc.compiler.target.protocol import Link, Progress
from dfc.compiler.verify.simulation import Case, up_to, verify_device, verify_image, without
from dfc.drawing import Drawer, drawn_sessions
from dfc.image_answers import byte_order_of, image_cases
from dfc.known_answers import interpret_chains, known_answer, longest_chain, run_other_tests
from dfc.mismatch import compare
from dfc.references import built_in
from dfc.references.base import Reference
from dfc.references.python import PythonReference, load_function
from dfc.vectors.matching import Answer, Subject
from dfc.vectors.reading import read_vectors
from dfc.vectors.records import CHAIN

if TYPE_CHECKING:
    from dfc.compiled import Compiled
    from dfc.source import Source

PathText = str | PathLike[str]

COMPILE_TRIALS = 16
VERIFY_TRIALS = 100
MAX_TRIALS = 1_000_000
# An image runs this many blocks of all Monte Carlo records together, and of any one other record.
MOST_BLOCKS = 2000

_SPARED = "blocks are long, so few were simulated; `dfc verify --trials N` simulates all it draws"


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
    other_tests: int = 0  # of layers, other ciphers and other params, in the interpreter alone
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


def verify_source(source: "Source", checks: Checks, progress: Progress) -> Verification:
    _, outcome = gather(source, checks, progress)
    if not (outcome.tests or outcome.reference or outcome.vectors):
        raise UsageError(
            f"there is nothing to check `{source.entry}` against",
            hint="add a `test` to the file, or give --reference, --vectors or --target",
        )
    return outcome


def verify_compiled(
    compiled: "Compiled", source: "Source | None", checks: Checks, progress: Progress
) -> Verification:
    signature = compiled.open_signature
    if source is None:
        cases, outcome = _gather_without_source(compiled, signature, checks, progress)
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
    compiled: "Compiled",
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


def gather(source: "Source", checks: Checks, progress: Progress) -> tuple[list[Case], Verification]:
    """The interpreter's results for all inputs to be tried, with the fixed inputs left out."""
    _check_trials(checks)
    signature = source.unrolled.signature
    reference = _reference_of(source, checks.reference)
    tests = source.tests()
    decrypts, has_state = _decrypts(signature, reference), bool(source.unrolled.states)
    subject = Subject(signature, source.params, source.fixed, decrypts, has_state, reference)
    vectors = read_vectors(checks.vectors, subject, longest_chain(source) if checks.vectors else 0)

    cases = []
    answers = [*map(Answer, tests), *vectors.answers]
    for done, answer in enumerate(answers):
        progress("checking known answers", done / len(answers))
        case = known_answer(source, answer.case, reference, answer.unknown_bits)
        if all(case.session.once[name] == value for name, value in source.fixed.items()):
            cases.append(case)
    other_tests = run_other_tests(source, progress)
    if vectors.chains:
        kept = min(MOST_BLOCKS, 2 * affordable_blocks(source.unrolled, signature))
        cases += interpret_chains(source, vectors.chains, kept, progress)

    drawer = Drawer(source.unrolled, source.fixed, reference, checks.seed)
    trials, notes, most = checks.trials, vectors.notes, None
    if checks.sparing and trials > (fewer := affordable_trials(source.unrolled)):
        notes.append(f"blocks are long, so {fewer} of {trials} random sessions were drawn")
        trials, most = fewer, 2 * fewer  # with as many of edge values
    vouched = 0
    for done, case in enumerate(islice(drawer.cases(trials), most)):
        progress("checking random inputs", min(done / max(trials, 1), 1))
        if reference:
            results = tuple(reference.answers(case.session))
            vouched += sum(result is not None for result in results)
            claim = Case(case.origin, case.session, results, "reference")
            compare(source, claim, case.results, reference)
        cases.append(case)
    if not cases:
        raise drawer.no_inputs()

    outcome = Verification(
        tests=len(tests),
        reference=reference.name if reference else None,
        reference_blocks=vouched,
        vectors=vectors.count,
        skipped=dict(vectors.skipped.most_common()),
        notes=(*notes, *drawer.notes()),
        other_tests=other_tests,
        chain_blocks=sum(chain.steps * chain.blocks for chain in vectors.chains),
    )
    return [replace(case, session=without(case.session, source.fixed)) for case in cases], outcome


def _gather_without_source(
    compiled: "Compiled", signature: Signature, checks: Checks, progress: Progress
) -> tuple[list[Case], Verification]:
    _check_trials(checks)
    origin = compiled.origin
    if compiled.fixed or not (checks.reference or checks.vectors or origin.reference):
        fixed = "".join(f" --fix {name}=HEX" for name in compiled.fixed)
        others = "" if fixed else ", --reference or --vectors"
        raise UsageError(
            "there is nothing to check the image against",
            hint=f"give --source {origin.file or 'FILE.df'}{fixed}{others}",
        )
    reference = None
    if checks.reference:
        reference = _named_reference(checks.reference, signature)
    elif origin.reference:
        # Only ever a built-in one: an image must not be able to name code to run.
        reference = built_in(origin.reference, signature)
    decrypts = _decrypts(signature, reference)
    subject = Subject(signature, origin.params, {}, decrypts, None, reference)
    vectors = read_vectors(checks.vectors, subject, MOST_BLOCKS)
    records = image_cases(compiled, vectors, MOST_BLOCKS, checks.seed, progress)
    drawn = []
    if reference:
        for label, session in drawn_sessions(
            signature, reference, Random(checks.seed), checks.trials
        ):
            drawn.append(Case(label, session, tuple(reference.answers(session)), "reference"))
    outcome = Verification(
        reference=reference.name if reference else None,
        reference_blocks=sum(result is not None for case in drawn for result in case.results),
        vectors=vectors.count,
        skipped=dict(vectors.skipped.most_common()),
        notes=tuple(vectors.notes),
        chain_blocks=sum(chain.steps * chain.blocks for chain in vectors.chains),
    )
    return records + drawn, outcome


def _reference_of(source: "Source", given: str | None) -> Reference | None:
    if given is not None:
        return _named_reference(given, source.unrolled.signature)
    return named_in_file(source.program.reference(source.entry), source.unrolled.signature)


def named_in_file(declared: tuple[str, Span] | None, signature: Signature) -> Reference | None:
    """A file may name only a built-in reference: reading a program must never run anyone's code."""
    if declared is None:
        return None
    name, span = declared
    try:
        return built_in(name, signature)
    except CompileError as error:
        error.span = span
        raise


def _named_reference(name: str, signature: Signature) -> Reference:
    if ":" in name or name.endswith(".py"):
        return PythonReference(name, signature, *load_function(name))
    try:
        return built_in(name.lower(), signature)
    except CompileError as error:
        raise UsageError(error.message, hint=error.hint) from None


def _decrypts(signature: Signature, reference: Reference | None) -> bool:
    """Whether the program maps a record's ciphertext to its plaintext, going by its names."""
    names = [signature.name.lower(), reference.name if reference else ""]
    words = signature.name.lower().split("_")
    return (
        any("decrypt" in name or "decipher" in name for name in names)
        or bool({"dec", "inv", "inverse"}.intersection(words))
        or any(port.name.lower() in ("ciphertext", "ct") for port in signature.inputs)
    )


def _check_trials(checks: Checks) -> None:
    for flag, count in (("--trials", checks.trials), ("--arbitrations", checks.arbitrations)):
        if not 0 <= count <= MAX_TRIALS:
            raise UsageError(f"{flag} must be between 0 and {MAX_TRIALS:,}")


def _check_same_shape(image: Signature, source: "Source") -> None:
    def shape(signature: Signature) -> object:
        inputs = {(p.name, size_of(p), p.once) for p in signature.inputs if size_of(p)}
        return inputs, size_of(signature.result)

    if shape(image) != shape(source.open_signature):
        raise UsageError(
            f"the image is {signature_text(image)}, but the source is {source.signature}",
            hint="give the -D, --entry and --fix that the image was compiled with",
        )
