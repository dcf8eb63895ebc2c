"""Finds the words that need no key, and that a guess could take for its own target."""

from collections.abc import Collection, Mapping
from random import Random

import numpy as np

from dfc.compiler.ir.graph import Graph, Kind, Value
from dfc.compiler.ir.values import words_of
from dfc.leakage import arrays, hypotheses
from dfc.leakage.cpa import Batch, Controls, Correlator, Matrix
from dfc.leakage.hypotheses import MOVES, Target, depends_on

_PROBES = 2048
_SURE_CORRELATION = 5 / _PROBES**0.5
# The share of a prediction's variance that one word's bits must explain. They explain about
# n ÷ 2ⁿ behind a good S-box of n bits, and all of it behind an XOR.
_LEAST_SHARE = 0.2
_MOST_OTHER_WORDS = 64  # beside those that the target is computed from


class PublicWords:
    def __init__(self, graph: Graph, known: Collection[str]) -> None:
        self._graph = graph
        hidden = [port.name for port in graph.signature.inputs if port.name not in known]
        kinds = zip(depends_on(graph, known), depends_on(graph, hidden), strict=True)
        self._public = [value for value, (varies, keyed) in enumerate(kinds) if varies > keyed]

    def resembling(self, target: Target) -> dict[Value, int]:
        """Each such word, with a mask of the bits that some guess correlates with."""
        graph, rng = self._graph, Random(0)
        related = self._related(target)
        order = arrays.cone(graph, related)
        probes = {
            value: arrays.words([[rng.getrandbits(op.width)] for _ in range(_PROBES)], op.width)
            for value in order
            if (op := graph.ops[value]).kind is Kind.INPUT
        }
        words = arrays.run(graph, order, probes)
        weights = hypotheses.predictions(graph, target, probes, range(target.guesses))
        masks = {}
        for value in related:
            sums = Correlator()
            bits = arrays.bits_of(words[value][:, 0], (1 << graph.ops[value].width) - 1)
            sums.add(weights.astype(np.float32), bits)
            shares = sums.correlations(slice(None)) ** 2
            shares[shares < _SURE_CORRELATION**2] = 0
            if (closest := shares[shares.sum(axis=1).argmax()]).sum() > _LEAST_SHARE:
                masks[value] = sum(1 << int(place) for place in np.flatnonzero(closest))
        return masks

    def _related(self, target: Target) -> list[Value]:
        own = set(target.order).intersection(self._public)
        related = set(own)
        for value in self._public:
            if len(related) >= len(own) + _MOST_OTHER_WORDS:
                break
            if related.intersection(arrays.operands(self._graph, value)):
                related.add(value)
        return sorted(related)

    def controls(self, target: Target, masks: Mapping[Value, int]) -> Controls:
        """The weights of those words, and of the words of the result that are made from the target.
        One that is only the target moved is the very thing to look for."""
        graph, result = self._graph, self._graph.signature.result
        order = arrays.cone(graph, masks)
        moved, changed = {target.value}, set[Value]()
        for value in range(target.value + 1, len(graph.ops)):
            args = arrays.operands(graph, value)
            if moved.intersection(args) and graph.ops[value].kind in MOVES:
                moved.add(value)
            elif any(arg in moved or arg in changed for arg in args):
                changed.add(value)
        outputs = [index for index, value in enumerate(graph.outputs) if value in changed]
        result_mask = target.mask & (1 << result.width) - 1

        def weights(batch: Batch) -> Matrix:
            words = arrays.run(graph, order, arrays.input_arrays(graph, batch.known))
            results = arrays.words([words_of(result, each) for each in batch.results], result.width)
            columns = [words[value] & mask for value, mask in masks.items()]
            columns.append(results[:, outputs] & result_mask)
            return np.hstack(list(map(arrays.weights, columns)), dtype=np.float32)

        return Controls(len(masks), weights)
