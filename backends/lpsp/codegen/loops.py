"""Finds the loops in a sequence of blocks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LONGEST_PERIOD = 96  # items, each of which may be a loop already


class Turns(NamedTuple):
    times: int
    body: tuple["int | Turns", ...]


Items = tuple[int | Turns, ...]


def depth_of(item: int | Turns) -> int:
    return 0 if isinstance(item, int) else 1 + max(map(depth_of, item.body))


def fold(sequence: Sequence[int | Turns], nesting: int, longest: int = _LONGEST_PERIOD) -> Items:
    """Shortest repeats first, so inner loops form before those around them."""
    numbers: dict[int | Turns, int] = {}
    items, period = [numbers.setdefault(item, len(numbers)) for item in sequence], 1
    meanings = list(numbers)
    depths = list(map(depth_of, meanings))
    names: dict[tuple[int, tuple[int, ...]], int] = {}
    while period <= min(longest, len(items) // 2):
        folded, at = [], 0
        while at < len(items):
            times = 1
            if at + period < len(items) and items[at] == items[at + period]:
                body = items[at : at + period]
                while items[at + times * period : at + (times + 1) * period] == body:
                    times += 1
            if times == 1 or (depth := 1 + max(depths[item] for item in body)) > nesting:
                folded.append(items[at])
                at += 1
                continue
            if (times, tuple(body)) not in names:
                names[times, tuple(body)] = len(meanings)
                meanings.append(Turns(times, tuple(meanings[item] for item in body)))
                depths.append(depth)
            folded.append(names[times, tuple(body)])
            at += times * period
        period = 1 if len(folded) < len(items) else period + 1
        items = folded
    return tuple(meanings[item] for item in items)


def blocks_in(items: Items) -> Iterator[int]:
    """Once for each place."""
    for item in items:
        yield from (item,) if isinstance(item, int) else blocks_in(item.body)


def unroll(items: Items, sizes: Sequence[float], most: float) -> Items:
    """Spell out loops, or several of their turns, as far as that gives at most `most` of size."""
    out: list[int | Turns] = []
    for item in items:
        if isinstance(item, int):
            out.append(item)
            continue
        body = unroll(item.body, sizes, most)
        blocks = [block for block in body if isinstance(block, int)]
        fitting = int(most // max(sum(sizes[block] for block in blocks), 1))
        if len(blocks) < len(body) or fitting < 2:
            out.append(Turns(item.times, body))
        elif fitting >= item.times:
            out += body * item.times
        else:
            # Turns that are left over take store as well.
            factor = max(n for n in range(1, fitting + 1) if n + item.times % n <= fitting)
            out += [Turns(item.times // factor, body * factor), *body * (item.times % factor)]
    return tuple(out)
