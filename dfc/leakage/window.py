"""Sets aside what a masked program does before it masks its block and after it unmasks its result.

That is no span of time: each node masks when its word arrives, and relays carry plain words among
masked ones. So it is found from the traces. With every input random, the level of a step that
moves plain words is a sum of their bits, plus noise. Those bits are taken off that step in every
trace, and whatever else it moves is still tested. A value that depends on the key is no such sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.ir.graph import Port
from dfc.compiler.ir.values import size_of

# Two plain words overwrite each other under the distance model. Each pair of bytes in a value of
# up to this many is a term of its own.
_MOST_PAIRED_BYTES = 32


class Terms:
    """Cuts plain values into the terms that a level may be a sum of."""

    def __init__(self, ports: Sequence[Port], pairs: bool) -> None:
        self._sizes = [size_of(port) for port in ports]
        starts = np.cumsum([0, *self._sizes])
        paired = [
            pair
            for start, size in zip(starts, self._sizes, strict=False)
            if pairs and size <= _MOST_PAIRED_BYTES
            for pair in combinations(range(start, start + size), 2)
        ]
        self._pairs = np.array(paired, np.intp).reshape(-1, 2).T
        self.count = 8 * sum(self._sizes) + len(paired)

    def of(self, values: Sequence[int]) -> NDArray[np.uint8]:
        raw = b"".join(value.to_bytes(n) for value, n in zip(values, self._sizes, strict=True))
        octets = np.frombuffer(raw, np.uint8)
        distances = np.bitwise_count(octets[self._pairs[0]] ^ octets[self._pairs[1]])
        return np.concatenate([np.unpackbits(octets), distances])


@dataclass(frozen=True)
class Window:
    """Term `terms[i]` counts `factors[i]` times in step `steps[places[i]]`."""

    steps: NDArray[np.intp]
    places: NDArray[np.intp]
    terms: NDArray[np.intp]
    factors: NDArray[np.float64]

    @staticmethod
    def of(steps: NDArray[np.intp], fitted: NDArray[np.float64]) -> "Window":
        """From the best factor of each term for each step. True ones are whole numbers."""
        factors = np.rint(fitted)
        plain = factors.any(axis=0)
        terms, places = np.nonzero(factors[:, plain])
        return Window(steps[plain], places, terms, factors[:, plain][terms, places])

    def apply(self, levels: NDArray[np.uint8], terms: NDArray[np.uint8]) -> NDArray[np.uint8]:
        plain = np.bincount(self.places, terms[self.terms] * self.factors, len(self.steps))
        rest = levels.copy()
        rest[self.steps] = (levels[self.steps] - plain).clip(0, 255)
        return rest
