"""Packs F18A code, written as a run of ops, into words.

    name:    a label                  |        start a new word
    #x       push a literal           #name=   the same, and `name` is the literal's address
    ,x       a data word, after the word that is being filled
    carry L  jump to L and set P9     plain L  jump to L and clear P9

The nop before `+` is supplied. A value is a number, a label, or one of the given symbols.
"""

from collections.abc import Mapping
from typing import NamedTuple

from dfc.backends.ga144.machine.chip import RAM_WORDS
from dfc.backends.ga144.machine.isa import OPS, P9, SLOTS, WORD_MASK, Op, decode, encode


class Packed(NamedTuple):
    words: tuple[int, ...]
    labels: Mapping[str, int]


class _Word(NamedTuple):
    ops: tuple[Op, ...]  # none in a data word
    operand: str | None = None
    p9: int = 0
    place: int = 0  # of the transfer, among the tokens


def pack(text: str, origin: int = 0, symbols: Mapping[str, int] | None = None) -> Packed:
    too_far: set[int] = set()
    while True:
        layout = _Layout(text.split(), origin, too_far)
        known = {**(symbols or {}), **layout.labels}
        words, misses = [], set()
        for address, (ops, operand, p9, place) in enumerate(layout.words, origin):
            value = (
                0 if operand is None else known[operand] if operand in known else int(operand, 0)
            )
            if not ops:
                words.append(value & WORD_MASK)
            elif operand is None:
                words.append(encode(ops))
            else:
                words.append(encode(ops, value | p9))
                if (decode(words[-1]).destination(address) ^ value) % RAM_WORDS:
                    misses.add(place)
        if not misses:
            return Packed(tuple(words), layout.labels)
        too_far.add(min(misses))


class _Layout:
    """Which ops share a word, given the transfers that cannot reach their targets from slot 2."""

    def __init__(self, tokens: list[str], origin: int, too_far: set[int]) -> None:
        self.words: list[_Word] = []
        self.labels: dict[str, int] = {}
        self._origin = origin
        self._ops: list[Op] = []
        self._literals: list[str] = []
        p9 = 0
        stream = enumerate(tokens)
        for place, token in stream:
            if token == "|":
                self._close()
            elif token.endswith(":"):
                self._close()
                self.labels[token[:-1]] = origin + len(self.words)
            elif token[0] in "#,":
                if token[0] == "#":
                    self._add(Op.FETCH_P)
                self._literals.append(token[1:])
            elif token in ("carry", "plain"):
                p9 = P9 if token == "carry" else 0
                self._close()
                self._add(Op.JUMP)
                self._close(next(stream)[1], p9, place)
            elif OPS[token].has_target:
                if len(self._ops) > (1 if place in too_far else 2):
                    self._close()
                self._add(OPS[token])
                self._close(next(stream)[1], p9, place)
            else:
                if token == "+" and len(self._ops) != SLOTS - 1:
                    self._add(Op.NOP)
                self._add(OPS[token])
                if OPS[token].ends_word:
                    self._close()
        self._close()

    def _add(self, op: Op) -> None:
        if len(self._ops) >= (SLOTS if op.fits_last_slot else SLOTS - 1):
            self._close()
        self._ops.append(op)

    def _close(self, target: str | None = None, p9: int = 0, place: int = 0) -> None:
        if self._ops:
            self.words.append(_Word(tuple(self._ops), target, p9, place))
        for literal in self._literals:
            if literal.endswith("="):
                self.labels[literal[:-1]] = self._origin + len(self.words)
            self.words.append(_Word((), "0" if literal.endswith("=") else literal))
        self._ops, self._literals = [], []
