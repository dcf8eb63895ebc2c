"""Holds a program to the answers that people have written down: its tests, and vector files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from dfc.compiler.analysis.nesting import steps_run
from dfc.compiler.errors import PreconditionError, VerificationError
from dfc.compiler.interpreter.sessions import Interpreter
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import Progress
from dfc.compiler.verify.simulation import Case, describe, first_difference, without
from dfc.dsl.answers import KnownAnswer
from dfc.dsl.program import Program
from dfc.references.base import Reference
from dfc.running.cipher import Cipher
from dfc.running.selection import Selection
from dfc.vectors.matching import Answer
from dfc.vectors.monte_carlo import Chain, Machine, run_chains
from dfc.verification.mismatch import compare

# How many operations on arrays of sessions take about a minute.
BATCH_WORK = 30_000_000
MOST_SIDE_BY_SIDE = 512


def known_answer(
    source: Cipher, case: Case, reference: Reference | None, unknown_bits: int = 0
) -> Case:
    """Hold the interpreter to a test or a record. Gives the case with every block's result."""
    try:
        results = tuple(source.interpreter.run(case.session))
    except PreconditionError as error:
        raise VerificationError(f"for {case.origin}, {error.message}", span=error.span) from error
    compare(source, completed(Answer(case, unknown_bits), results[-1]), results, reference)
    return Case(case.origin, case.session, results, "interpreter")


def completed(answer: Answer, result: int) -> Case:
    """The record's case, with the bits that its shortened tag lacks taken from a result."""
    *earlier, last = answer.case.results
    if last is None or not answer.unknown_bits:
        return answer.case
    return replace(answer.case, results=(*earlier, last | result % (1 << answer.unknown_bits)))


def run_other_tests(source: Cipher, progress: Progress) -> int:
    """Run the tests of layers, of other ciphers, under other params and of imports, and count
    them."""
    program, own = source.program, (source.entry, source.params)
    layers = len(program.run_layer_tests())
    tests = [test for test in program.tests() if (test.entry, test.params) != own]
    _run_sessions(program, tests, progress)
    return layers + len(tests) + run_imported_tests(program, progress)


def run_imported_tests(program: Program, progress: Progress) -> int:
    """Run the imported files' tests of the layers and ciphers that it uses, and count them."""
    count = 0
    for imported in program.imported():
        tests = imported.tests()
        count += len(imported.run_layer_tests()) + len(tests)
        _run_sessions(imported, tests, progress)
    return count


def _run_sessions(program: Program, tests: Sequence[KnownAnswer], progress: Progress) -> None:
    for done, test in enumerate(tests):
        progress("checking known answers", done / len(tests))
        # Unrolling pays only over many sessions.
        graph = program.with_params(test.params).structured(test.entry)
        try:
            results = Interpreter(graph).run(test.session)
        except PreconditionError:
            results = None
        if (
            not results
            or first_difference(Case("", test.session, test.expected), results) is not None
        ):
            # Only a failure, which is explained there, pays for loading the file again.
            other = Cipher(test.span.file, Selection(test.entry, test.params))
            for case in other.tests():
                known_answer(other, case, None)


def longest_chain(source: Cipher) -> int:
    """The blocks of the longest Monte Carlo chain that there is time for."""
    return BATCH_WORK // (1 + steps_run(source.unrolled))


def interpret_chains(
    source: Cipher, chains: Sequence[Chain], kept_blocks: int, progress: Progress
) -> list[Case]:
    """Hold the program to every Monte Carlo record. Gives about `kept_blocks` of their first
    blocks, as cases for an image."""
    from dfc.compiler.interpreter.batch import BatchInterpreter

    cases: list[Case] = []
    signature, done = source.unrolled.signature, 0
    for group in _groups(chains):
        batch = BatchInterpreter(source.graph, len(group))

        def advance(share: float, done: int = done, size: int = len(group)) -> None:
            progress("running Monte Carlo chains", (done + share * size) / len(chains))

        left = kept_blocks - sum(len(case.results) for case in cases)
        ends, kept = follow_chains(group, batch.run, left, advance)
        for chain, end, is_valid in zip(group, ends, batch.valid, strict=True):
            if not is_valid:
                raise VerificationError(f"the chain of {chain.origin} breaks a precondition")
            check_end(chain, end, signature, list(source.fixed), "program")
        # The interpreter, which the image is held to, must agree with the batch.
        cases += [known_answer(source, case, None) for case in kept]
        done += len(group)
    return cases


def _groups(chains: Sequence[Chain]) -> Iterator[Sequence[Chain]]:
    shapes: dict[object, list[Chain]] = {}
    for chain in chains:
        shapes.setdefault((chain.steps, chain.blocks, chain.is_session), []).append(chain)
    for group in shapes.values():
        for start in range(0, len(group), MOST_SIDE_BY_SIDE):
            yield group[start : start + MOST_SIDE_BY_SIDE]


def follow_chains(
    chains: Sequence[Chain], machine: Machine, kept_blocks: int, advance: Callable[[float], None]
) -> tuple[list[int], list[Case]]:
    """Where each chain ends, and the first `kept_blocks` of all their blocks, chain by chain."""
    first = chains[0]
    kept_steps = -(-max(kept_blocks, 0) // first.blocks)
    kept: list[list[Case]] = [[] for _ in chains[: -(-kept_steps // first.steps)]]
    for step, (sessions, results) in enumerate(run_chains(chains, machine)):
        advance(step / first.steps)
        for index, cases in enumerate(kept):
            if index * first.steps + step < kept_steps:
                cases.append(Case(chains[index].origin, sessions[index], tuple(results[index])))
    if first.is_session:
        kept = [[_joined(cases)] for cases in kept]
    return [each[-1] for each in results], [case for cases in kept for case in cases]


def _joined(steps: Sequence[Case]) -> Case:
    blocks = tuple(block for step in steps for block in step.session.blocks)
    results = tuple(result for step in steps for result in step.results)
    return Case(steps[0].origin, Session(steps[0].session.once, blocks), results)


def check_end(
    chain: Chain, end: int, signature: Signature, hidden: Sequence[str], who: str
) -> None:
    if end != chain.expected:
        start = without(next(chain.start()), hidden)
        raise VerificationError(
            f"`{signature.name}` disagrees with {chain.origin}, after {chain.steps:,} steps from\n"
            + describe(signature, start, {"expected": chain.expected, who: end}),
            hint="a chain does not show where it went wrong: "
            "try the known-answer and message files published with it",
        )
