"""Packs straight-line code that runs the same from a port as from RAM."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from dfc.backends.ga144.machine.isa import SLOTS, Op, encode

_T = TypeVar("_T")

# From a later slot, how far a transfer reaches depends on where its word lies.
_LAST_TRANSFER_SLOT = 1


class StraightStep(NamedTuple):
    op: Op
    operand: int | None = None  # the literal of `@p`, or a target in RAM


def literal(value: int, *then: Op) -> list[StraightStep]:
    return [StraightStep(Op.FETCH_P, value), *map(StraightStep, then)]


def jump(target: int) -> int:
    """A whole word, since only that can reach a port or set P9."""
    return encode([Op.JUMP], target)


def packed(steps: Iterable[StraightStep]) -> list[int]:
    words: list[int] = []
    ops: list[Op] = []
    literals: list[int] = []

    def end_word(target: int | None = None) -> None:
        if ops:
            words.extend([encode(ops, target), *literals])
        ops.clear()
        literals.clear()

    for op, operand in steps:
        last_slot = _LAST_TRANSFER_SLOT if op.has_target else SLOTS - 2 + op.fits_last_slot
        if len(ops) > last_slot:
            end_word()
        ops.append(op)
        if op.has_target:
            end_word(operand)
        elif operand is not None:
            literals.append(operand)
    end_word()
    return words


def how_many_fit(items: Sequence[_T], code: Callable[[Sequence[_T]], list[int]], room: int) -> int:
    """The length of the longest start of `items` whose code takes at most `room` words."""
    count = 0
    while count < len(items) and len(code(items[: count + 1])) <= room:
        count += 1
    return count
