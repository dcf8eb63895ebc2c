"""Lets arrays of narrow words cross the host's port as a few wide words.

A key of 32 bytes would otherwise take 32 registers, and as many steps to join. Here an input array
becomes slices of one *bundle*, the result is joined into one, and slices that are joined in their
own order cancel. The new graph's inputs and outputs mean nothing without their `Wiring`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, count, pairwise
from typing import NamedTuple

from dfc.backends.ga144.systolic.cells import LIMB_BITS
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.analysis.origins import Run, joined
from dfc.compiler.ir.graph import Graph, Kind, Op, Port, Value
from dfc.compiler.ir.rewrite import Rewriter, rewrite

_BYTE = 8
_FEWEST_WORDS = 4
_MOST_PARTS = 12  # that are joined at once


class Field(NamedTuple):
    """Where a limb lies in the hex form of an input or of the result."""

    name: str
    bit: int
    width: int


class Wiring(NamedTuple):
    """The fields of each word that crosses the port, lowest limb first."""

    inputs: Mapping[object, Sequence[Field]]  # by the `attr` of its operation
    outputs: Sequence[Sequence[Field]]


def bundle(graph: Graph) -> tuple[Graph, Wiring]:
    room = max(op.width for _, op, _ in executed(graph, compress(count(), live_values(graph))))
    groups = {
        (index, word): words
        for index, port in enumerate(graph.signature.inputs)
        for words in _groups(port, room, _joined_upwards(graph, index))
        for word in words
    }
    inputs: dict[object, Sequence[Field]] = {}
    bundles: dict[object, Value] = {}
    builder: Rewriter | None = None

    def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
        nonlocal builder
        builder = out
        if op.kind is Kind.CONCAT:
            return _join(out, [new[arg] for arg in op.args])
        if op.kind is Kind.SLICE:
            source, base, _ = _view(out, new[op.args[0]])
            offset = graph.ops[op.args[1]].known or 0
            if source != new[op.args[0]] and offset + op.width <= graph.ops[op.args[0]].width:
                return out.bits(source, base + offset, op.width)
        if op.kind is not Kind.INPUT:
            return None
        assert isinstance(op.attr, tuple)
        index, word = op.attr
        port, words = graph.signature.inputs[index], groups[index, word]
        if (place := (index, words[0])) not in bundles:
            inputs[place] = _fields(port, words)
            out.ops.append(op._replace(width=len(words) * op.width, attr=place))
            bundles[place] = _in_limb_order(out, len(out.ops) - 1, port, words)
        whole = bundles[place]
        return out.bits(whole, words.index(word) * op.width, op.width) if words[1:] else whole

    graph = rewrite(graph, rule)
    assert builder
    result, outputs, fields = graph.signature.result, [], []
    offsets = [_view(builder, value).offset for value in graph.outputs]
    for words in _groups(result, room, sum(b - a for a, b in pairwise(offsets)) > 0):
        whole = _join(builder, [graph.outputs[word] for word in words])
        outputs.append(_in_limb_order(builder, whole, result, words))
        fields.append(_fields(result, words))
    return replace(graph, ops=tuple(builder.ops), outputs=tuple(outputs)), Wiring(inputs, fields)


def _joined_upwards(graph: Graph, index: int) -> bool:
    """Whether the program puts an input's first word lowest, or does not join it at all."""
    steps: Counter[int] = Counter()
    for op in (op for op in graph.ops if op.kind is Kind.CONCAT):
        parts = (graph.ops[arg] for arg in op.args)
        places = [p.attr for p in parts if p.kind is Kind.INPUT and isinstance(p.attr, tuple)]
        steps.update(b[1] - a[1] for a, b in pairwise(places) if a[0] == b[0] == index)
    return steps[1] >= steps[-1]


def _groups(port: Port, room: int, upwards: bool) -> Iterator[range]:
    """The words of each bundle, lowest first. A bundle is whole limbs, and fits the row."""
    unit = 2 if port.width == _BYTE else 1
    size = room // (unit * port.width) * unit
    bundled = 0
    if size and port.count >= _FEWEST_WORDS and unit * port.width % LIMB_BITS == 0:
        bundled = port.count - port.count % unit
        for start in range(0, bundled, size):
            words = range(start, min(start + size, bundled))
            yield words if upwards else words[::-1]
    yield from (range(word, word + 1) for word in range(bundled, port.count))


def _fields(port: Port, words: range) -> list[Field]:
    if port.width == _BYTE and len(words) > 1:
        pairs = zip(words[::2], words[1::2], strict=True)
        return [Field(port.name, port.bit_of(max(pair)), LIMB_BITS) for pair in pairs]
    return [
        Field(port.name, port.bit_of(word) + at, min(LIMB_BITS, port.width - at))
        for word in words
        for at in range(0, port.width, LIMB_BITS)
    ]


def _in_limb_order(out: Rewriter, word: Value, port: Port, words: range) -> Value:
    """The host sends two bytes at once, the earlier one high, so rising bytes need swapping."""
    if port.width != _BYTE or len(words) == 1 or words.step < 0:
        return word
    low = out.constant(int.from_bytes(b"\0\xff" * (len(words) // 2)), out.width(word))
    raised = out.shift(Kind.SHL, out.binary(Kind.AND, word, low), _BYTE)
    lowered = out.binary(Kind.AND, out.shift(Kind.SHR, word, _BYTE), low)
    return out.binary(Kind.XOR, lowered, raised)


def _view(out: Rewriter, value: Value) -> Run[Value]:
    """The word that a value is a part of, and where in it."""
    op = out.ops[value]
    if op.kind is Kind.SLICE:
        offset = out.ops[op.args[1]].known or 0
        if offset + op.width <= out.width(op.args[0]):
            return Run(op.args[0], offset, op.width)
    return Run(value, 0, op.width)


def _join(out: Rewriter, parts: Sequence[Value]) -> Value:
    pieces = [
        source if width == out.width(source) else out.bits(source, offset, width)
        for source, offset, width in joined(_view(out, part) for part in parts)
    ]
    width = sum(map(out.width, pieces))
    if len(pieces) <= _MOST_PARTS:
        return out.add(Kind.CONCAT, width, *pieces) if pieces[1:] else pieces[0]
    # Horner's rule needs one part at a time, and has the same code for each.
    word = out.bits(pieces.pop(), 0, width)
    for piece in reversed(pieces):
        raised = out.shift(Kind.SHL, word, out.width(piece))
        word = out.binary(Kind.XOR, raised, out.bits(piece, 0, width))
    return word
