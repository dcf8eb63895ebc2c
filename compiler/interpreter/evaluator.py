"""Runs operations of a graph on numbers, with their loops, calls and arrays.

None stands for a word or an array that is not known, so this also finds what a loop leaves known.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

from dfc.compiler.analysis.liveness import cone, loop_cone
from dfc.compiler.interpreter.arrays import PersistentArray
from dfc.compiler.ir.graph import NESTING, STRUCTURE, Graph, Kind, Op, Region, Value, number_in
from dfc.compiler.ir.semantics import MEANINGS, MODULAR, broken_precondition

Item = Any
"""A number or None, a `PersistentArray` of those, or the list of a CALL's or LOOP's results."""

Fault = tuple[Op, str]
"""An operation whose precondition is broken, and how."""

_Runners = dict[tuple[Region, tuple[int, ...]], "_Runner"]


@cache
def _mask(width: int) -> int:
    return (1 << width) - 1


class Evaluator:
    def __init__(
        self, graph: Graph, values: Iterable[Value], runners: _Runners | None = None
    ) -> None:
        """Those of `values` that have no arguments are for the caller to fill in."""
        self._ops = ops = graph.ops
        self._fault: Fault | None = None
        order = [value for value in values if ops[value].args]
        self._steps = [self._step(value) for value in order]
        results = defaultdict(list)
        for op in (ops[value] for value in order if ops[value].kind is Kind.RESULT):
            results[op.args[0]].append(number_in(op))
        runners = {} if runners is None else runners
        self._runners: dict[Value, _Runner] = {}
        for value in order:
            if ops[value].kind in NESTING:
                key = graph.region_of(ops[value]), tuple(results[value])
                if key not in runners:
                    runners[key] = _Runner(*key, ops[value].kind is Kind.LOOP, runners)
                self._runners[value] = runners[key]

    def _step(self, value: Value) -> tuple[Any, ...]:
        """All that `run` needs of an operation. No mask means that it takes the slow way."""
        kind, width, args, attr, *_ = self._ops[value]
        fetch: Callable[[list[Item]], Sequence[Item]]
        fetch = itemgetter(*args) if args[1:] else itemgetter(slice(args[0], args[0] + 1))
        widths = [self._ops[arg].width for arg in args] if kind is Kind.CONCAT else ()
        mask = 0 if kind in STRUCTURE or kind in MODULAR else _mask(width)
        return value, fetch, MEANINGS.get(kind), width, widths, attr, mask

    def run(self, values: list[Item]) -> Fault | None:
        """Fill in `values`, which has a place for each operation. Gives the first fault."""
        self._fault = None
        for value, fetch, meaning, width, widths, attr, mask in self._steps:
            operands = fetch(values)
            if mask and None not in operands:
                values[value] = meaning(width, operands, widths, attr) & mask
            else:
                values[value] = self._slowly(value, operands)
        return self._fault

    def _slowly(self, value: Value, operands: Sequence[Item]) -> Item:
        op, first = self._ops[value], operands[0]
        match op.kind:
            case Kind.RESULT:
                return first[op.attr]
            case Kind.COPY:
                return first
            case Kind.CALL | Kind.LOOP:
                results, fault = self._runners[value].run(operands)
                self._fault = self._fault or fault
                return results
            case Kind.ARRAY:
                return PersistentArray(enumerate(operands))
            case Kind.ARRAY_LOAD:
                return None if None in operands else first.words.get(operands[1])
            case Kind.ARRAY_STORE:
                if operands[1] is None:
                    return None
                return (first or PersistentArray()).stored(*operands[1:])
            case Kind.SELECT if first is not None:
                return operands[2 - first]
            case Kind.PICK if first is not None:
                return operands[1 + first]
        if None in operands:
            return None
        if not self._fault and (why := broken_precondition(op.kind, operands)):
            self._fault = op, why
        return MEANINGS[op.kind](op.width, operands, (), op.attr) & _mask(op.width)


class _Runner:
    """Computes some of the results of a region."""

    def __init__(
        self, region: Region, results: Sequence[int], is_loop: bool, runners: _Runners
    ) -> None:
        body = region.body
        if is_loop:
            results, found = loop_cone(body, results)
        else:
            found = cone(body, (body.outputs[number] for number in results))
        values = sorted(found)
        self._turns = region.turns
        self._evaluator = Evaluator(body, values, runners)
        self._start = [op.known for op in body.ops]
        self._outputs = [(number, body.outputs[number]) for number in results]
        self._params = [
            (v, number_in(body.ops[v])) for v in values if body.ops[v].kind is Kind.PARAM
        ]
        self._indexes = [v for v in values if body.ops[v].kind is Kind.INDEX]
        self._count = len(body.outputs)

    def run(self, arguments: Sequence[Item]) -> tuple[list[Item], Fault | None]:
        # With a copy to start from, the caller's version does not keep every later one alive.
        held: Any = [*arguments, *[None] * self._count]
        for number, _ in self._outputs if self._turns > 1 else ():
            if isinstance(held[number], PersistentArray):
                held[number] = PersistentArray(held[number].words.items())
        values: list[Item] = self._start.copy()
        first_fault, run = None, self._evaluator.run
        for turn in range(self._turns):
            for value, number in self._params:
                values[value] = held[number]
            for value in self._indexes:
                values[value] = turn
            if (fault := run(values)) and not first_fault:
                first_fault = fault
            for number, value in self._outputs:
                held[number] = values[value]
        return held[: self._count], first_fault


def run_loop(region: Region, arguments: Sequence[Item], results: Sequence[int]) -> list[Item]:
    """These results of a loop, as far as its arguments make them known. Raises nothing for a
    broken precondition, but then knows none of them."""
    found, fault = _Runner(region, results, True, {}).run(arguments)
    return [None if fault else found[number] for number in results]
