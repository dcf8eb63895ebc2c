"""A sequence with loops in it, and the one way in which dfc finds the loops of a plain one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from typing_extensions import TypeIs

_T = TypeVar("_T", bound=Hashable)
_U = TypeVar("_U", bound=Hashable)

_LONGEST_PERIOD = 2048  # items, each of which may be a loop already


class Repeat(NamedTuple, Generic[_T]):
    times: int
    body: "tuple[_T | Repeat[_T], ...]"


LoopTree: TypeAlias = tuple[_T | Repeat[_T], ...]


def _is_loop(item: _T | Repeat[_T]) -> "TypeIs[Repeat[_T]]":
    return isinstance(item, Repeat)


def depth_of(items: Iterable[_T | Repeat[_T]]) -> int:
    return max((1 + depth_of(item.body) for item in items if _is_loop(item)), default=0)


def leaves(items: Iterable[_T | Repeat[_T]], turns: int = 1) -> Iterator[_T]:
    """In order, with at most so many turns of each loop: by default, once for each place."""
    for item in items:
        if _is_loop(item):
            for _ in range(min(item.times, turns)):
                yield from leaves(item.body, turns)
        else:
            yield item


def runs(items: Iterable[_T | Repeat[_T]]) -> Counter[_T]:
    """How often each leaf runs, in the order of their first runs."""
    counts: Counter[_T] = Counter()
    for item in items:
        if _is_loop(item):
            counts.update({leaf: n * item.times for leaf, n in runs(item.body).items()})
        else:
            counts[item] += 1
    return counts


def substituted(
    items: Iterable[_T | Repeat[_T]], replace: Callable[[_T], Iterable[_U | Repeat[_U]]]
) -> LoopTree[_U]:
    """With other items in place of each leaf. A loop that is left empty goes."""
    out: list[_U | Repeat[_U]] = []
    for item in items:
        if not _is_loop(item):
            out += replace(item)
        elif body := substituted(item.body, replace):
            out.append(Repeat(item.times, body))
    return tuple(out)


def tree_text(items: Iterable[_T | Repeat[_T]], name: Callable[[_T], object] = str) -> str:
    return " ".join(
        f"({tree_text(item.body, name)})x{item.times}" if _is_loop(item) else f"{name(item)}"
        for item in items
    )


def find_loops(items: Iterable[_T | Repeat[_T]], nesting: int = 64) -> LoopTree[_T]:
    """The same sequence with its repeats as loops, as far as those nest at most so deep. The
    shortest come first, so inner loops form before those around them."""
    numbers: dict[_T | Repeat[_T], int] = {}
    meanings: list[_T | Repeat[_T]] = []

    def number_of(item: _T | Repeat[_T]) -> int:
        if numbers.setdefault(item, len(meanings)) == len(meanings):
            meanings.append(item)
        return numbers[item]

    sequence = [
        number_of(
            Repeat(item.times, find_loops(item.body, nesting - 1)) if _is_loop(item) else item
        )
        for item in items
    ]
    while True:
        for period, places in repeats_in(sequence):
            folded, done = [], 0
            for place in places:
                start = max(place.start, done)
                times = (place.stop - start) // period
                body = tuple(meanings[item] for item in sequence[start : start + period])
                if times > 1 and depth_of(body) < nesting:
                    folded += [*sequence[done:start], number_of(Repeat(times, body))]
                    done = start + times * period
            if done:
                sequence = folded + sequence[done:]
                break
        else:
            return tuple(meanings[item] for item in sequence)


def repeats_in(sequence: Sequence[int]) -> Iterator[tuple[int, list[range]]]:
    """Each period that some stretch has twice or more, the shortest first, with those stretches."""
    import numpy as np

    array = np.array(sequence, dtype=np.int32)
    for period in range(1, min(_LONGEST_PERIOD, len(array) // 2) + 1):
        same = array[period:] == array[:-period]
        if np.count_nonzero(same) >= period:
            edges = np.flatnonzero(np.diff(same, prepend=False, append=False)).reshape(-1, 2)
            if long := edges[edges[:, 1] - edges[:, 0] >= period].tolist():
                yield period, [range(start, stop + period) for start, stop in long]
