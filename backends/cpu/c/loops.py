"""Finds the repeats in an order of blocks, and so its loops."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_LONGEST_BODY = 200  # items


class Loop(NamedTuple):
    body: tuple["int | Loop", ...]
    turns: int


Item = int | Loop


def loops_in(order: Sequence[int]) -> list[Item]:
    """Inner loops are found first, and each then counts as one item of the loops around it."""
    items: list[Item] = list(order)
    period = 1
    while period <= min(len(items) // 2, _LONGEST_BODY):
        folded = _fold(items, period)
        period = 1 if len(folded) < len(items) else period + 1
        items = folded
    return items


def _fold(items: Sequence[Item], period: int) -> list[Item]:
    out: list[Item] = []
    at = 0
    while at < len(items):
        end = at + period
        while end < len(items) and items[end] == items[end - period]:
            end += 1
        turns = (end - at) // period
        out.append(Loop(tuple(items[at : at + period]), turns) if turns > 1 else items[at])
        at += turns * period if turns > 1 else 1
    return out


def mentions(items: Iterable[Item]) -> Counter[int]:
    """How often the text of the loops names each block."""
    counts: Counter[int] = Counter()
    for item in items:
        counts.update(mentions(item.body) if isinstance(item, Loop) else [item])
    return counts
