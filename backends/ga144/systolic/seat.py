"""Finds room on the chip for chains of nodes that start at a host."""

from collections.abc import Collection, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from dfc.backends.ga144.machine.chip import NODES, neighbours

_STRIDES = (-1, 1, -100, 100)
_MOST_MOVES = 1500  # of one walk, before another order of directions is tried


class Seating(NamedTuple):
    host: int
    switch: int | None  # between the host and the chains, if there are two
    chains: Sequence[Sequence[int]]


def seat(lengths: Sequence[int], hosts: Sequence[int], taken: Collection[int]) -> Seating | None:
    for host in (host for host in hosts if host not in taken):
        room = set(NODES) - {host, *taken}
        switches = [None] if len(lengths) == 1 else [n for n in neighbours(host) if n in room]
        for strides in permutations(_STRIDES):
            for switch in switches:
                free, chains = room - {switch}, []
                start = host if switch is None else switch
                for index, length in enumerate(lengths):
                    # A later chain needs a way out too, and the roomiest one is kept for it.
                    exits = sorted(_onward(start, free, strides), key=lambda n: _degree(n, free))
                    kept = set(exits[-1:] if index + 1 < len(lengths) else ())
                    if (chain := _walk(start, length, free - kept, strides)) is None:
                        break
                    chains.append(chain)
                    free -= set(chain)
                else:
                    return Seating(host, switch, chains)
    return None


def _degree(node: int, free: Collection[int]) -> int:
    return sum(other in free for other in neighbours(node))


def _onward(node: int, free: Collection[int], strides: Sequence[int]) -> Iterator[int]:
    return (node + stride for stride in strides if node + stride in free)


def _walk(start: int, length: int, free: set[int], strides: Sequence[int]) -> list[int] | None:
    """Warnsdorff's rule: go where there are fewest ways on. That hugs walls and leaves no holes."""

    def choices(node: int) -> Iterator[int]:
        return iter(sorted(_onward(node, free, strides), key=lambda n: _degree(n, free)))

    path: list[int] = []
    pending = [choices(start)]
    for _ in range(_MOST_MOVES):
        if (node := next(pending[-1], None)) is not None:
            free.remove(node)
            path.append(node)
            if len(path) == length:
                return path
            pending.append(choices(node))
        elif path:
            free.add(path.pop())
            pending.pop()
        else:
            break
    return None
