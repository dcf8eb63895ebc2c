"""Runs a graph on many sessions at once, with a numpy array in place of each number.

An operation on a hundred sessions then costs about as much as the interpreter takes for three.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import cone
from dfc.compiler.ir.graph import Graph, Kind, Op, Port, Value
from dfc.compiler.ir.semantics import MEANINGS, MODULAR, broken_precondition, evaluate
from dfc.compiler.ir.values import Session, input_words, number_of

Column = NDArray[Any]
Operation = Callable[..., Column]

_NATIVE_BITS = 64
_TABULATED_BITS = 10
_BITWISE = {Kind.XOR: np.bitwise_xor, Kind.AND: np.bitwise_and, Kind.OR: np.bitwise_or}
# Their meanings use only operators that arrays have too: always, or if the amount is known.
_ARITHMETIC = {Kind.NOT, Kind.ADD, Kind.SUB, Kind.MUL, Kind.EQ, Kind.LT, Kind.CONCAT, *_BITWISE}
_SHIFTS = {Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR, Kind.SLICE}


class BatchInterpreter:
    """Needs a flat graph."""

    def __init__(self, graph: Graph, count: int) -> None:
        self._graph = graph
        self.valid = np.ones(count, bool)  # for each session, whether it has met every precondition
        self._values: list[Any] = [None] * len(graph.ops)
        self._carried: list[Column] = []
        # Each of these is a pair: for the start of a session, and for a block.
        self._stages: tuple[list[Any], list[Any]] = ([], [])
        self._sources: tuple[list[tuple[Value, int, int]], ...] = ([], [])
        self._states: list[tuple[Value, int]] = []
        self._modular: list[Op] = []
        roots = [*graph.outputs, *(each.holds for each in graph.requirements)]
        roots += [value for state in graph.states for value in (state.initial, state.next)]
        varies = varying(graph)
        for value in sorted(cone(graph, roots)):
            op = graph.ops[value]
            if op.kind is Kind.INPUT:
                assert isinstance(op.attr, tuple)
                self._sources[varies[value]].append((value, op.attr[0], op.attr[1]))
            elif op.kind is Kind.STATE:
                assert isinstance(op.attr, int)
                self._states.append((value, op.attr))
            elif op.known is not None:
                self._values[value] = np.full(count, op.known, _dtype(op.width))
            else:
                self._stages[varies[value]].append((value, *_operation(op, graph.ops)))
                self._modular += [op] * (op.kind in MODULAR)

    def run(self, sessions: Sequence[Session], continued: bool = False) -> list[list[int]]:
        """Each session's results. All have the same number of blocks. If `continued`, those are
        further blocks of the last sessions."""
        graph, values = self._graph, self._values
        if not continued:
            self._stage([session.once for session in sessions], per_block=False)
            self._carried = [values[state.initial] for state in graph.states]
        results = []
        for blocks in zip(*(session.blocks for session in sessions), strict=True):
            for value, index in self._states:
                values[value] = self._carried[index]
            self._stage(blocks, per_block=True)
            self._check_preconditions()
            self._carried = [values[state.next] for state in graph.states]
            results.append(_numbers(graph.signature.result, [values[v] for v in graph.outputs]))
        return [list(each) for each in zip(*results, strict=True)]

    def _stage(self, given: Sequence[Mapping[str, int]], *, per_block: bool) -> None:
        values, ports = self._values, enumerate(self._graph.signature.inputs)
        words = {i: _columns(p, given) for i, p in ports if p.once != per_block and p.count}
        for value, port, word in self._sources[per_block]:
            values[value] = words[port][word]
        for value, operation, args in self._stages[per_block]:
            if len(args) == 2:
                values[value] = operation(values[args[0]], values[args[1]])
            else:
                values[value] = operation(*[values[arg] for arg in args])

    def _check_preconditions(self) -> None:
        for requirement in self._graph.requirements:
            self.valid &= self._values[requirement.holds] != 0
        for op in self._modular:
            rows = zip(*(self._values[arg].tolist() for arg in op.args), strict=True)
            self.valid &= [not broken_precondition(op.kind, row) for row in rows]


def _dtype(width: int) -> Any:
    return np.uint64 if width <= _NATIVE_BITS else object


def _is_packed(port: Port) -> bool:
    """Whether numpy has a type for the words of the hex form."""
    return port.stride in (8, 16, 32, 64)


def _columns(port: Port, given: Sequence[Mapping[str, int]]) -> Column:
    if _is_packed(port):
        data = b"".join(each[port.name].to_bytes(port.count * port.stride // 8) for each in given)
        rows = np.frombuffer(data, f">u{port.stride // 8}").reshape(-1, port.count)
    else:
        rows = np.array([input_words(port, each) for each in given], object)
    return np.ascontiguousarray(rows.T, _dtype(port.width))


def _numbers(port: Port, columns: Sequence[Column]) -> list[int]:
    rows = np.array(columns).T
    if _is_packed(port):
        return [int.from_bytes(row.tobytes()) for row in rows.astype(f">u{port.stride // 8}")]
    return [number_of(port, row) for row in rows.tolist()]


def _operation(op: Op, ops: Sequence[Op]) -> tuple[Operation, Sequence[Value]]:
    """A function on arrays, and the values that it takes."""
    kind, width, attr, dtype = op.kind, op.width, op.attr, _dtype(op.width)
    widths = tuple(ops[arg].width for arg in op.args)
    known = tuple(ops[arg].known for arg in op.args)
    unknown = [arg for arg in op.args if ops[arg].known is None]
    if kind in _BITWISE:
        return _BITWISE[kind], op.args
    if len(unknown) == 1 and ops[unknown[0]].width <= _TABULATED_BITS:
        return _table(kind, width, known, widths, attr).take, unknown
    if kind is Kind.SELECT:
        return _select, op.args
    amounts = known[1:] if kind in _SHIFTS else ()
    if kind in _ARITHMETIC or (amounts and amounts[0] is not None and amounts[0] < widths[0]):
        args = op.args[:1] if amounts else op.args
        meaning: Any = MEANINGS[kind]
        mask = (1 << width) - 1
        if max(width, *widths[: len(args)]) <= _NATIVE_BITS and kind not in (Kind.EQ, Kind.LT):
            limit = np.array(mask, np.uint64)
            return lambda *columns: meaning(width, columns + amounts, widths, attr) & limit, args

        def on_integers(*columns: Column) -> Column:
            operands = (*(column.astype(object) for column in columns), *amounts)
            wrapped: Column = meaning(width, operands, widths, attr).astype(object) & mask
            return wrapped.astype(dtype)

        return on_integers, args

    def one_by_one(*columns: Column) -> Column:
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return np.array([evaluate(kind, width, row, widths, attr) for row in rows], dtype)

    return one_by_one, op.args


def _select(bit: Column, if_one: Column, if_zero: Column) -> Column:
    return np.where(bit != 0, if_one, if_zero)


@lru_cache(maxsize=256)
def _table(
    kind: Kind,
    width: int,
    known: tuple[int | None, ...],
    widths: tuple[int, ...],
    attr: int | tuple[int, ...] | None,
) -> Column:
    """An operation's results for each value of its one unknown operand."""
    rows = (
        [word if given is None else given for given in known]
        for word in range(1 << widths[known.index(None)])
    )
    return np.array([evaluate(kind, width, row, widths, attr) for row in rows], _dtype(width))
