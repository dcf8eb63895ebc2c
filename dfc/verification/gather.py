"""Gathers the cases that an image must pass, and holds the program itself to them on the way.

The interpreter is compared with the file's tests, the reference and the vector files before any
compiling starts, so a wrong program fails at once. Its results then become the image's cases.
"""

from dataclasses import replace
from itertools import islice
from random import Random

from dfc.compiler.errors import CompileError, Span, UsageError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.target.protocol import Progress
from dfc.compiler.verify.simulation import Case, without
from dfc.references import built_in
from dfc.references.base import Reference
from dfc.references.python import PythonReference, load_function
from dfc.running.cipher import Cipher
from dfc.running.executable import Executable
from dfc.vectors.matching import Answer, Subject
from dfc.vectors.reading import read_vectors
from dfc.verification.affordable import affordable_blocks, affordable_trials
from dfc.verification.checks import Checks, Verification
from dfc.verification.drawing import Drawer, drawn_sessions
from dfc.verification.image_answers import image_cases
from dfc.verification.known_answers import (
    interpret_chains,
    known_answer,
    longest_chain,
    run_other_tests,
)
from dfc.verification.mismatch import compare

MAX_TRIALS = 1_000_000
# An image runs this many blocks of all Monte Carlo records together, and of any one other record.
MOST_BLOCKS = 2000


def gather(source: Cipher, checks: Checks, progress: Progress) -> tuple[list[Case], Verification]:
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


def gather_without_source(
    compiled: Executable, signature: Signature, checks: Checks, progress: Progress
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


def _reference_of(source: Cipher, given: str | None) -> Reference | None:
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
