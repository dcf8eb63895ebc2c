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

# A shorter loop is large by its body, which keeping it does not shrink much. It is kept only at a
# multiple of the budget.
_FEWEST_TURNS, _BUDGETS_FOR_FEW_TURNS = 256, 4
_WORDS_PER_OP = 4
_OPS_PER_FOLDED, _FREE_FOLDED = 4, 16  # what a kept turn may spend on its constants
_PLACED = (Kind.SLICE, Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR)


class _Value(NamedTuple):
    words: int
    folds: bool  # it is a constant in an unrolled turn


class _Extent(NamedTuple):
    """Of a region, once it is unrolled but for the loops that are kept."""

    ops: int
    folded: int  # operations on indexes, which only a kept loop leaves to the target
    has_loop: bool
    is_addressed: bool  # it takes words or bits at a place that may change with the turn
    results: Sequence[_Value]


class _Survey:
    def __init__(self, budget: int | None, is_strict: bool) -> None:
        self.kept: set[Region] = set()
        self.culprit: Span | None = None  # the innermost place that passes the limit
        self._budget = budget
        self._is_strict = is_strict
        self._extents: dict[tuple[Region, tuple[_Value, ...]], _Extent] = {}

    def extent(self, graph: Graph, arguments: Sequence[_Value] = ()) -> _Extent:
        count, folded, has_loop, is_addressed = 0, 0, False, False
        values: list[_Value] = []
        results: Sequence[_Value] = ()
        for op in graph.ops:
            values.append(_value(op, values, arguments, results))
            if op.kind in NESTING:
                inner = self._of(graph.region_of(op), op, [values[arg] for arg in op.args])
                count, folded, results = count + inner.ops, folded + inner.folded, inner.results
                has_loop |= inner.has_loop
                is_addressed |= inner.is_addressed
                if count > MAX_OPS:
                    self.culprit = self.culprit or op.span
            elif op.kind in (Kind.ARRAY_LOAD, Kind.ARRAY_STORE):
                is_addressed |= graph.ops[op.args[1]].known is None
            elif op.kind in STRUCTURE or op.kind is Kind.CONST:
                continue
            elif values[-1].folds:
                folded += 1
            else:
                count += 1
                if op.kind in _PLACED:
                    is_addressed |= values[op.args[1]].folds and graph.ops[op.args[1]].known is None
        return _Extent(count, folded, has_loop, is_addressed, [values[v] for v in graph.outputs])

    def _of(self, region: Region, op: Op, arguments: list[_Value]) -> _Extent:
        # What a loop carries is computed on the target, even where it is known.
        carried = len(region.body.outputs) if op.kind is Kind.LOOP else 0
        arguments[:carried] = _computed(arguments[:carried])
        key = region, tuple(arguments)
        if key not in self._extents:
            turn = self.extent(region.body, arguments)
            if op.kind is Kind.LOOP:
                turn = turn._replace(results=_computed(turn.results))
            if op.kind is Kind.LOOP and self._keeps(region, turn):
                self.kept.add(region)
                self._extents[key] = turn._replace(has_loop=True)
            else:
                ops, folded = turn.ops * region.turns, turn.folded * region.turns
                self._extents[key] = turn._replace(ops=ops, folded=folded)
        return self._extents[key]

    def _keeps(self, region: Region, turn: _Extent) -> bool:
        """Copies of a kept loop would share no code, so any loop around one is kept too."""
        if self._budget is None:
            return False
        if turn.has_loop:
            return True
        budgets = 1 if region.turns >= _FEWEST_TURNS else _BUDGETS_FOR_FEW_TURNS
        is_cheap = turn.ops * region.turns > budgets * self._budget and not turn.is_addressed
        is_cheap &= turn.folded <= max(turn.ops // _OPS_PER_FOLDED, _FREE_FOLDED)
        # A kept loop moves each word of a queue in each turn, where a rerolled one moves none.
        is_cheap &= sum(result.words for result in turn.results) <= _WORDS_PER_OP * turn.ops
        return is_cheap or (self._is_strict and turn.ops * region.turns > self._budget)


def _computed(values: Sequence[_Value]) -> list[_Value]:
    return [value._replace(folds=False) for value in values]


def _value(
    op: Op, values: Sequence[_Value], arguments: Sequence[_Value], results: Sequence[_Value]
) -> _Value:
    """What an operation gives. A RESULT follows its CALL or LOOP, which has `results`."""
    match op.kind:
        case Kind.PARAM | Kind.RESULT:
            return (arguments if op.kind is Kind.PARAM else results)[number_in(op)]
        case Kind.ARRAY_STORE | Kind.COPY:
            return _Value(values[op.args[0]].words, False)
        case Kind.CONST | Kind.INDEX:
            return _Value(1, True)
    folds = bool(op.args) and all(values[arg].folds for arg in op.args)
    return _Value(len(op.args) if op.kind is Kind.ARRAY else 1, folds)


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
