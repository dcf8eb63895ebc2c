"""The bits that a profile models a target's samples by.

They are the target's own. Under the distance model a result also overwrites its operands, and they
each other, so the bits of those differences count too: a sum shows its carries in that way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from random import Random

import numpy as np

from dfc.compiler.ir.graph import Graph, Kind, Value
from dfc.compiler.target.protocol import Model
from dfc.leakage import arrays, hypotheses
from dfc.leakage.cpa import Matrix
from dfc.leakage.hypotheses import MOVES, Target
from dfc.leakage.inputs import Values

_PROBES = 256


class Basis:
    def __init__(self, graph: Graph, target: Target, model: Model) -> None:
        self._graph, self.target = graph, target
        # By the words whose XOR is taken.
        self._masks: dict[tuple[Value, ...], int] = {(target.value,): target.mask}
        if model == "distance":
            self._add_differences()
        self.size = sum(mask.bit_count() for mask in self._masks.values())

    def of_guesses(self, given: Mapping[Value, arrays.Words], assumed: int = 0) -> Matrix:
        """By trace, guess and bit, less the mean over all guesses."""
        target = replace(self.target, assumed=assumed)
        words = hypotheses.predicted_words(self._graph, target, given, range(target.guesses))
        parts = [arrays.bits_of(_xor(words, values), mask) for values, mask in self._masks.items()]
        bits = np.concatenate(parts, axis=-1)
        bits -= bits.mean(axis=1, keepdims=True)
        return bits

    def of_traces(self, rows: Sequence[Values]) -> tuple[Matrix, Matrix]:
        """From rows that have every input: the bits of all guesses, and of each row's own key."""
        secrets = hypotheses.secret_words(self._graph, self.target, rows)
        bits = self.of_guesses(secrets)
        return bits, bits[np.arange(len(rows)), hypotheses.right_guesses(self.target, secrets)]

    def _add_differences(self) -> None:
        """Only bits that change with both the guess and the known inputs, and with no secret bit
        that the attack lacks."""
        graph, target, rng = self._graph, self.target, Random(0)

        def drawn(value: Value) -> arrays.Words:
            width = graph.ops[value].width
            return arrays.words([[rng.getrandbits(width)] for _ in range(_PROBES)], width)

        inputs = [value for value in target.order if graph.ops[value].kind is Kind.INPUT]
        base = {value: drawn(value) for value in (*inputs, *target.secrets)}
        other_inputs = {value: drawn(value) for value in inputs if value not in target.secrets}

        def other_secrets(mask_of: Mapping[Value, int]) -> dict[Value, arrays.Words]:
            return {value: base[value] ^ drawn(value) & mask_of[value] for value in target.secrets}

        guessed = dict.fromkeys(target.secrets, 0)
        lacking = {value: (1 << graph.ops[value].width) - 1 for value in target.secrets}
        for value, bit in (*target.guessed, *target.needs):
            guessed[value] |= ((value, bit) in target.guessed) << bit
            lacking[value] ^= 1 << bit
        changes = (base, other_inputs, other_secrets(guessed), other_secrets(lacking))
        first, *others = (arrays.run(graph, target.order, base | change) for change in changes)

        last = max(value for value in target.order if graph.ops[value].kind not in MOVES)
        if graph.ops[last].kind is Kind.XOR or last in target.secrets:
            return  # its differences are only its operands again
        for pair in combinations((last, *arrays.operands(graph, last)), 2):
            if len({graph.ops[value].width for value in pair}) == 1:
                by_input, by_guess, by_lacking = (
                    int(np.bitwise_or.reduce(_xor(first, pair) ^ _xor(other, pair), axis=None))
                    for other in others
                )
                if mask := by_input & by_guess & ~by_lacking:
                    self._masks[pair] = mask


def _xor(words: Mapping[Value, arrays.Words], values: Sequence[Value]) -> arrays.Words:
    return words[values[0]] if len(values) == 1 else words[values[0]] ^ words[values[1]]
