"""Chooses the loops that `unroll` keeps.

A back end makes the best code of a trace: it sees every constant, and can share code between a loop
and what is around it. But a trace takes memory and time for every turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import NESTING, STRUCTURE, Graph, Kind, Op, Region, number_in
from dfc.compiler.ir.limits import MAX_OPS, too_many_ops

BUDGET = 1 << 14
"""Operations that one loop may unroll to: some 25 MB, and a second for each rerolling."""

_FEWEST_TURNS = 256  # a shorter loop is large by its body, which keeping it does not shrink much
_WORDS_PER_OP = 4
_PLACED = (Kind.SLICE, Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR)


class _Extent(NamedTuple):
    """Of a region, once it is unrolled but for the loops that are kept."""

    ops: int
    has_loop: bool
    is_addressed: bool  # it takes words or bits at a place that may change with the turn
    results: Sequence[int]  # how many words each has


class _Survey:
    def __init__(self, budget: int | None, is_strict: bool) -> None:
        self.kept: set[Region] = set()
        self.culprit: Span | None = None  # the innermost place that passes the limit
        self._budget = budget
        self._is_strict = is_strict
        self._extents: dict[Region, _Extent] = {}

    def extent(self, graph: Graph, arguments: Sequence[int] = ()) -> _Extent:
        count, has_loop, is_addressed = 0, False, False
        folds: list[bool] = []  # in an unrolled turn
        words: list[int] = []
        results: Sequence[int] = ()
        for op in graph.ops:
            is_leaf = op.kind in (Kind.CONST, Kind.INDEX)
            folds.append(is_leaf or (bool(op.args) and all(folds[arg] for arg in op.args)))
            words.append(_words(op, words, arguments, results))
            if op.kind in NESTING:
                inner = self._of(graph.region_of(op), op, [words[arg] for arg in op.args])
                count, results = count + inner.ops, inner.results
                has_loop |= inner.has_loop
                is_addressed |= inner.is_addressed
                if count > MAX_OPS:
                    self.culprit = self.culprit or op.span
            elif op.kind in (Kind.ARRAY_LOAD, Kind.ARRAY_STORE):
                is_addressed |= graph.ops[op.args[1]].known is None
            elif op.kind not in STRUCTURE and not folds[-1]:
                count += 1
                if op.kind in _PLACED:
                    is_addressed |= folds[op.args[1]] and graph.ops[op.args[1]].known is None
        return _Extent(count, has_loop, is_addressed, [words[value] for value in graph.outputs])

    def _of(self, region: Region, op: Op, arguments: Sequence[int]) -> _Extent:
        if region not in self._extents:
            turn = self.extent(region.body, arguments)
            if op.kind is Kind.LOOP and self._keeps(region, turn):
                self.kept.add(region)
                self._extents[region] = turn._replace(has_loop=True)
            else:
                self._extents[region] = turn._replace(ops=turn.ops * region.turns)
        return self._extents[region]

    def _keeps(self, region: Region, turn: _Extent) -> bool:
        """Copies of a kept loop would share no code, so any loop around one is kept too."""
        if self._budget is None:
            return False
        if turn.has_loop:
            return True
        is_cheap = region.turns >= _FEWEST_TURNS and not turn.is_addressed
        # A kept loop moves each word of a queue in each turn, where a rerolled one moves none.
        is_cheap &= sum(turn.results) <= _WORDS_PER_OP * turn.ops
        return turn.ops * region.turns > self._budget and (is_cheap or self._is_strict)


def _words(op: Op, words: Sequence[int], arguments: Sequence[int], results: Sequence[int]) -> int:
    """How many an operation gives. A RESULT follows its CALL or LOOP, which has `results`."""
    match op.kind:
        case Kind.ARRAY:
            return len(op.args)
        case Kind.ARRAY_STORE | Kind.COPY:
            return words[op.args[0]]
        case Kind.PARAM | Kind.RESULT:
            return (arguments if op.kind is Kind.PARAM else results)[number_in(op)]
    return 1


def long_loops(graph: Graph, budget: int | None) -> set[Region]:
    """Those over the budget that lose little by being kept. If the graph would then still pass
    the limit, all that are over the budget. No budget keeps none."""
    for is_strict in (False, True):
        survey = _Survey(budget, is_strict)
        if survey.extent(graph).ops <= MAX_OPS:
            return survey.kept
    # Known words may fold much of it away, so only a sure failure is refused unseen.
    if survey.extent(graph).ops > 8 * MAX_OPS:
        raise too_many_ops(survey.culprit or graph.span)
    return survey.kept
