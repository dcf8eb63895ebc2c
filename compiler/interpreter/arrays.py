"""Arrays as values, for whatever runs a graph: a store gives a new one, in constant time.

This is Baker's shallow binding (1991). The version in use holds the words, and each other version
says how it differs from a neighbour.
"""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class PersistentArray(Generic[_T]):
    """Its words are by index. One that was never stored is absent, or None."""

    __slots__ = ("_state",)

    def __init__(self, words: Iterable[tuple[int, _T]] = ()) -> None:
        self._state: dict[int, _T] | tuple[PersistentArray[_T], int, Any] = dict(words)

    @property
    def words(self) -> dict[int, _T]:
        """Valid until any version is stored to or asked for its words."""
        path, version = [], self
        while isinstance(state := version._state, tuple):
            path.append((version, *state))
            version = state[0]
        for version, neighbour, index, word in reversed(path):
            neighbour._state = version, index, state.get(index)
            state[index], version._state = word, state
        return state

    def stored(self, index: int, word: _T) -> "PersistentArray[_T]":
        words, new = self.words, type(self)()
        self._state = new, index, words.get(index)
        words[index], new._state = word, words
        return new
