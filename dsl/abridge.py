"""Leaves out the middle of a long loop that never reads its index, for an `Abridged` graph."""

from collections.abc import Callable, Collection, Iterator, Sequence

from dfc.compiler.abridged import FEWEST_TURNS, STRETCH, WARM_TURNS, Repeat
from dfc.compiler.errors import Span
from dfc.compiler.graph import Construct, Kind, Op, Scope
from dfc.dsl.builder import Builder
from dfc.dsl.names import BUILDER, Frame
from dfc.dsl.values import Scalar, Value, Word


def run_abridged(
    frame: Frame, turns: int, body: Callable[[Frame], object], carried: Collection[int], span: Span
) -> int:
    """Gives the number of turns that are done: all, unless the loop cannot be abridged.

    A body depends on nothing but the carried variables. So if two stretches leave them alike,
    every later stretch does the same as the second.
    """
    builder: Builder = frame[BUILDER]
    outer, meter = builder.scope, builder.meter
    if outer is None or builder.repeats is None or turns < FEWEST_TURNS:
        return 0
    kept: list[Scope] = []

    def run(first: int, count: int) -> list[Scalar]:
        for turn in range(first, first + count):
            builder.scope = Scope(outer, Construct.LOOP, span, span, turn, outer.layer)
            kept.append(builder.scope)
            body(frame)
            builder.charge(0, span)
        builder.scope = outer
        return [scalar for slot in carried for scalar in _scalars(frame[slot])]

    run(0, WARM_TURNS)
    start = len(builder.ops)
    first = run(len(kept), STRETCH)
    middle, work, left_out = len(builder.ops), meter.work, builder.left_out
    second = run(len(kept), STRETCH)
    length = middle - start
    is_steady = all(_follows(a, b, start, length) for a, b in zip(first, second, strict=True))
    if not (is_steady and _are_alike(builder.ops[start:middle], builder.ops[middle:])):
        return len(kept)

    omitted = (turns - len(kept) - WARM_TURNS) // STRETCH
    # The limits count every turn, since every turn is interpreted and simulated.
    builder.left_out += omitted * (length + builder.left_out - left_out)
    builder.charge(omitted * (meter.work - work), span)
    resumed = len(kept) + omitted * STRETCH
    run(resumed, turns - resumed)
    builder.repeats.append(Repeat(tuple(kept), omitted))
    return turns


def _scalars(value: Value) -> Iterator[Scalar]:
    if isinstance(value, int | Word):
        yield value
    else:
        for item in value.items:
            yield from _scalars(item)


def _follows(first: Scalar, second: Scalar, start: int, length: int) -> bool:
    """Whether both stretches leave a word as they found it, or each makes it at the same place."""
    if isinstance(first, int) or isinstance(second, int):
        return first == second
    ref = first.ref + length * (first.ref >= start)
    return (second.ref, second.known, second.data) == (ref, first.known, first.data)


def _are_alike(first: Sequence[Op], second: Sequence[Op]) -> bool:
    """A constant is made only where it is first used, so later stretches would not have it."""
    return len(first) == len(second) and all(
        a.kind is not Kind.CONST and a._replace(args=b.args, scope=b.scope) == b
        for a, b in zip(first, second, strict=True)
    )
