"""Runs only some turns of a long loop that never reads its index, for an `Abridged` graph."""

from collections.abc import Callable, Collection, Iterator, Sequence

from dfc.compiler.abridged import STRETCH, WARM_TURNS, Repeat
from dfc.compiler.errors import Span
from dfc.compiler.graph import Construct, Kind, Op, Scope
from dfc.dsl.builder import Builder
from dfc.dsl.names import BUILDER, Frame
from dfc.dsl.values import Scalar, Value, Word, map_words

_SOURCES = (Kind.INPUT, Kind.STATE)
# Which argument steers an operation.
_STEERED = {
    **dict.fromkeys((Kind.SELECT, Kind.PICK, Kind.LOOKUP), 0),
    **dict.fromkeys((Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR), 1),
}


class UnsteadyError(Exception):
    """The program is better unrolled in full."""


def run_abridged(
    frame: Frame, body: Callable[[Frame], object], carried: Collection[int], turns: int, span: Span
) -> None:
    """A body depends on nothing but the carried variables. So if two stretches leave them alike,
    every later stretch does the same as the second."""
    builder: Builder = frame[BUILDER]
    outer, meter = builder.scope, builder.meter
    assert outer and builder.repeats is not None
    kept: list[Scope] = []

    def run(first: int, count: int) -> list[Scalar]:
        for turn in range(first, first + count):
            builder.scope = Scope(outer, Construct.LOOP, span, span, turn, outer.layer)
            kept.append(builder.scope)
            body(frame)
            builder.charge(0, span)
        return [scalar for slot in carried for scalar in _scalars(frame[slot])]

    builder.is_altered = True
    before = iter([word for word in run(0, 1) if isinstance(word, Word)])
    run(1, 1)
    for slot in carried:
        frame[slot] = map_words(frame[slot], lambda w: _unknown(builder, w, next(before), span))
    run(2, WARM_TURNS - 2)

    start = len(builder.ops)
    first = run(WARM_TURNS, STRETCH)
    middle, work, left_out = len(builder.ops), meter.work, builder.left_out
    second = run(WARM_TURNS + STRETCH, STRETCH)
    length = middle - start
    is_steady = all(_follows(a, b, start, length) for a, b in zip(first, second, strict=True))
    if not (is_steady and _are_alike(builder.ops[start:middle], builder.ops[middle:])):
        raise UnsteadyError

    omitted = (turns - len(kept) - WARM_TURNS) // STRETCH
    # The limits count every turn, since every turn is interpreted and simulated.
    builder.left_out += omitted * (length + builder.left_out - left_out)
    builder.charge(omitted * (meter.work - work), span)
    resumed = len(kept) + omitted * STRETCH
    run(resumed, turns - resumed)
    builder.scope = outer
    builder.repeats.append(Repeat(tuple(kept), omitted))


def check_steering(ops: Sequence[Op]) -> None:
    """A counter that chooses or shifts gives faster code where its values are known."""
    is_free: list[bool] = []  # of all inputs
    for op in ops:
        is_free.append(all(is_free[arg] for arg in op.args) and op.kind not in _SOURCES)
        if op.kind in _STEERED:
            arg = op.args[_STEERED[op.kind]]
            if is_free[arg] and ops[arg].known is None:
                raise UnsteadyError


def _are_alike(first: Sequence[Op], second: Sequence[Op]) -> bool:
    return len(first) == len(second) and all(
        a.kind is not Kind.CONST and a._replace(args=b.args, scope=b.scope) == b
        for a, b in zip(first, second, strict=True)
    )


def _scalars(value: Value) -> Iterator[Scalar]:
    if isinstance(value, int | Word):
        yield value
    else:
        for item in value.items:
            yield from _scalars(item)


def _unknown(builder: Builder, word: Word, before: Word, span: Span) -> Word:
    """A known word that changes, such as a counter, is left for the target to compute."""
    if word.known is None or word.known == before.known:
        return word
    hidden = Word(word.type, None, builder.ref(word, span), True)
    return builder.pair(Kind.AND, word.type, hidden, Word(word.type, (1 << word.type) - 1), span)


def _follows(first: Scalar, second: Scalar, start: int, length: int) -> bool:
    """Whether both stretches leave a word as they found it, or each makes it at the same place."""
    if isinstance(first, int) or isinstance(second, int):
        return first == second
    ref = first.ref + length * (first.ref >= start)
    return (second.ref, second.known, second.data) == (ref, first.known, first.data)
