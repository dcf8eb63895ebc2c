"""Says how a program and an answer differ, and what may be the cause."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice

from dfc.compiler.errors import DfcError, VerificationError
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.ir.limits import LimitError
from dfc.compiler.ir.values import Session, fits, size_of, to_bytes
from dfc.compiler.verify.simulation import Case, describe, first_difference, up_to, without
from dfc.references.base import Reference
from dfc.running.cipher import Cipher

SHOWN_CALLS = 8
# Each byte order is one more run, and tracing is far slower than a run.
MOST_ORDERS = 64
MOST_EXPLAINED_BLOCKS = 32

Run = Callable[[Session], Sequence[int]]


def compare(
    source: Cipher, case: Case, results: Sequence[int | None], reference: Reference | None
) -> None:
    """Raise `VerificationError` if the interpreter's results are not those of the case."""
    block = first_difference(case, results)
    if block is None:
        return
    signature, session = source.unrolled.signature, up_to(case.session, block)
    shown = {case.authority: case.results[block], "program": results[block]}
    against = "this test" if case.span else case.origin  # the span gives the place
    if reference and case.authority == "reference":
        against = f"the reference {reference.name} on {against}"
    explanation: list[str] = []
    if not (hint := byte_order_hint(signature, case, block, source.interpreter.run)):
        with suppress(LimitError):  # a long loop may have too many turns to trace
            explanation, hint = _explain(source, session, results[block], reference)
    lines = [
        f"`{source.entry}` disagrees with {against}",
        describe(signature, without(session, source.fixed), shown),
    ]
    # A line of a test holds its key, and so is not quoted.
    span = case.span and replace(case.span, text="")
    raise VerificationError("\n".join(lines + explanation), span=span, hint=hint)


def byte_order_hint(signature: Signature, case: Case, block: int, run: Run) -> str | None:
    """Which values to reverse so that a block gives its answer, if there are such."""
    session, wanted = up_to(case.session, block), case.results[block]
    inputs = signature.inputs if block < MOST_EXPLAINED_BLOCKS else ()
    results: dict[object, int | None] = {}
    for unit, ports in islice(_byte_orders([*inputs, signature.result]), MOST_ORDERS):
        changed = tuple(port for port in ports if port is not signature.result)
        key = changed and (unit, changed)
        if key not in results:
            results[key] = None
            with suppress(DfcError):  # the reversed inputs may be invalid
                results[key] = run(_reversed_inputs(session, changed, unit))[-1]
        result = results[key]
        if result is not None and signature.result in ports:
            result = _reversed(signature.result, result, unit)
        if result == wanted:
            names = " and ".join(
                "the result" if p is signature.result else f"`{p.name}`" for p in ports
            )
            where = f"each {unit}-byte word of {names}" if unit else names
            return f"they match with the bytes of {where} reversed: check the byte order"
    return None


def _byte_orders(ports: Sequence[Port]) -> Iterator[tuple[int, tuple[Port, ...]]]:
    """The size of the words to reverse, 0 for whole values, and where. The likeliest come first."""
    for count in (len(ports), *range(1, len(ports))):
        for unit in (0, 4, 8, 2):
            fitting = [
                p for p in ports if size_of(p) > (unit or 1) and size_of(p) % (unit or 1) == 0
            ]
            chosen = combinations(fitting, len(fitting) if count == len(ports) else count)
            yield from ((unit, each) for each in chosen if each)


def _reversed(port: Port, value: int, unit: int) -> int:
    data, unit = to_bytes(port, value), unit or size_of(port)
    return int.from_bytes(b"".join(data[at : at + unit][::-1] for at in range(0, len(data), unit)))


def _reversed_inputs(session: Session, ports: Sequence[Port], unit: int) -> Session:
    rows = [dict(row) for row in (session.once, *session.blocks)]
    for port in ports:
        for row in (row for row in rows if port.name in row):
            row[port.name] = _reversed(port, row[port.name], unit)
            if not fits(port, row[port.name]):
                raise DfcError(f"reversed, `{port.name}` does not fit its type")
    return Session(rows[0], tuple(rows[1:]))


def _explain(
    source: Cipher, session: Session, result: int | None, reference: Reference | None
) -> tuple[list[str], str | None]:
    """Lines that say where the program goes wrong in a session's last block, and a hint."""
    if reference and reference.answers(session)[-1] == result:
        return (
            [],
            f"the reference {reference.name} agrees with the program: check the expected value",
        )
    if source.fixed:
        return [], "leave out --fix to see the layers' values, which would give the fixed ones away"
    if len(session.blocks) > MOST_EXPLAINED_BLOCKS:
        return [], None
    calls = source.calls(session)
    if reference and (blame := reference.first_wrong_layer(session, calls)):
        return [blame], None
    earlier = (
        len(source.calls(up_to(session, len(session.blocks) - 2))) if session.blocks[1:] else 0
    )
    outer = [
        f"  {call}" for call in islice((c for c in calls[earlier:] if c.depth == 0), SHOWN_CALLS)
    ]
    if not outer:
        return [], None
    heading = "its first layers give, to compare with the standard's worked example:"
    return [heading, *outer], "`dfc run --trace` with these inputs lists every call"
