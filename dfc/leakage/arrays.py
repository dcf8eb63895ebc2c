"""Evaluates part of a graph on whole arrays of words, which broadcast against each other."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.compiler.ir.graph import Graph, Kind, Op, Value
from dfc.compiler.ir.semantics import MEANINGS, evaluate
from dfc.compiler.ir.values import words_of
from dfc.leakage.inputs import Values

Words = NDArray[Any]
"""Of `uint64`, or of Python's integers for words too wide for that."""

_MACHINE_BITS = 64
_ELEMENTWISE = {
    *(Kind.XOR, Kind.AND, Kind.OR, Kind.NOT, Kind.SHR, Kind.SLICE),
    *(Kind.ADD, Kind.SUB, Kind.MUL, Kind.EQ, Kind.LT),
}


def words(numbers: object, width: int) -> Words:
    return np.array(numbers, np.uint64 if width <= _MACHINE_BITS else object, ndmin=1, copy=None)


def weights(array: Words) -> NDArray[np.uint32]:
    counts: NDArray[np.uint32] = np.bitwise_count(array).astype(np.uint32)
    return counts


def places_of(mask: int) -> list[int]:
    return [place for place in range(mask.bit_length()) if mask >> place & 1]


def bits_of(array: Words, mask: int) -> NDArray[np.float32]:
    """The bits under the mask, along a new last axis."""
    return np.stack([(array >> place & 1).astype(np.float32) for place in places_of(mask)], -1)


def operands(graph: Graph, value: Value) -> tuple[Value, ...]:
    """In a session's first block, where `state` has its initial value."""
    op = graph.ops[value]
    if op.known is not None:
        return ()
    if op.kind is Kind.STATE:
        assert isinstance(op.attr, int)
        return (graph.states[op.attr].initial,)
    return op.args


def cone(graph: Graph, roots: Iterable[Value], stops: Container[Value] = ()) -> list[Value]:
    """The roots and all that they depend on, in order, going no further back than `stops`."""
    found = set(roots)
    pending = list(found)
    while pending:
        if (value := pending.pop()) not in stops:
            fresh = set(operands(graph, value)) - found
            found |= fresh
            pending += fresh
    return sorted(found)


def input_arrays(graph: Graph, rows: Sequence[Values]) -> dict[Value, Words]:
    """The words of the inputs that the rows name, each as a column."""
    ports = graph.signature.inputs
    tables = {
        index: words([words_of(port, row[port.name]) for row in rows], port.width)
        for index, port in enumerate(ports)
        if port.name in rows[0]
    }
    return {
        value: tables[op.attr[0]][:, op.attr[1], None]
        for value, op in enumerate(graph.ops)
        if op.kind is Kind.INPUT and isinstance(op.attr, tuple) and op.attr[0] in tables
    }


def run(graph: Graph, order: Iterable[Value], given: Mapping[Value, Words]) -> dict[Value, Words]:
    arrays = dict(given)
    for value in order:
        if value in arrays:
            continue
        op, args = graph.ops[value], operands(graph, value)
        if op.known is not None:
            arrays[value] = words(op.known, op.width)
        elif op.kind is Kind.STATE:
            arrays[value] = arrays[args[0]]
        else:
            widths = tuple(graph.ops[arg].width for arg in args)
            widest = max(op.width, *widths)
            result = _apply(op, [words(arrays[arg], widest) for arg in args], widths)
            arrays[value] = words(words(result, widest) & (1 << op.width) - 1, op.width)
    return arrays


def _apply(op: Op, args: Sequence[Words], widths: tuple[int, ...]) -> Any:
    if op.kind in _ELEMENTWISE:
        meaning: Callable[..., object] = MEANINGS[op.kind]
        return meaning(op.width, args, widths, op.attr)
    match op.kind:
        case Kind.SHL:
            return args[0] << np.minimum(args[1], op.width)
        case Kind.ROL | Kind.ROR:
            left = args[1] % op.width
            left = left if op.kind is Kind.ROL else op.width - left
            return args[0] << left | args[0] >> (op.width - left)
        case Kind.SELECT:
            return np.where(args[0], args[1], args[2])
        case Kind.CONCAT:
            return reduce(or_, (part << sum(widths[:i]) for i, part in enumerate(args)))
        case Kind.LOOKUP:
            return _table(op.attr, op.width)[args[0].astype(np.intp)]

    def one(*numbers: int) -> int:
        return evaluate(op.kind, op.width, [int(number) for number in numbers], widths, op.attr)

    varying = [index for index, arg in enumerate(args) if arg.size > 1]
    if len(varying) == 1 and args[varying[0]].size > 1 << widths[varying[0]]:
        (at,) = varying
        rest = [arg.item() for arg in (*args[:at], *args[at + 1 :])]
        table = [one(*rest[:at], x, *rest[at:]) for x in range(1 << widths[at])]
        return words(table, op.width)[args[at].astype(np.intp)]
    spread = np.broadcast_arrays(*args)
    results = list(map(one, *(arg.flat for arg in spread)))
    return words(results, op.width).reshape(spread[0].shape)


@lru_cache(maxsize=16)
def _table(entries: tuple[int, ...], width: int) -> Words:
    return words(entries, width)
