"""Runs a cipher: on unknown words to get its graph, or on numbers to trace its layers."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product, repeat

from dfc.compiler.errors import CompileError
from dfc.compiler.ir.builder import DATA, Word
from dfc.compiler.ir.graph import Construct, Graph, Kind, Port, Scope, Signature, State
from dfc.compiler.ir.values import Session, input_words
from dfc.dsl.builder import Builder, LayerCall
from dfc.dsl.diagnostics import DataError
from dfc.dsl.functions import Function, Parameter
from dfc.dsl.limits import Meter
from dfc.dsl.names import RESULT, Frame, Local
from dfc.dsl.values import (
    Type,
    Value,
    as_data,
    assemble,
    described,
    holds_only_words,
    map_words,
    shape_of,
    size_of,
    type_of,
    words_in,
    zero,
)


def signature_of(cipher: Function) -> Signature:
    inputs = []

    def supply(parameter: Parameter, type_: Type) -> Value:
        declared = cipher.declaration.parameters[parameter.position]
        inputs.append(_port(declared.name.text, type_, declared.once))
        return zero(type_)

    frame = cipher.body.open(Builder(Meter()), supply)
    return Signature(cipher.name, tuple(inputs), _port("result", cipher.body.result(frame), False))


def _port(name: str, type_: Type, once: bool) -> Port:
    shape, width = shape_of(type_)
    assert isinstance(width, int)
    return Port(name, width, shape, once)


def _given(type_: Type, port: Port, words: Iterable[int]) -> Value:
    return assemble(type_, (Word(port.width, word, data=DATA) for word in words))


def _graph_builder(function: Function) -> Builder:
    span = function.declaration.name.span
    return Builder(Meter(), Scope(None, Construct.CIPHER, span, span, 0, function.name))


def elaborate(cipher: Function) -> Graph:
    builder = _graph_builder(cipher)
    whole, body = signature_of(cipher), cipher.body

    def supply(parameter: Parameter, type_: Type) -> Value:
        port = whole.inputs[parameter.position]
        span = cipher.declaration.parameters[parameter.position].name.span
        builder.charge(8 * port.count, span)
        places = ((parameter.position, word) for word in range(port.count))
        return assemble(type_, (builder.source(Kind.INPUT, port.width, p, span) for p in places))

    frame = body.open(builder, supply)
    _start(cipher, frame)
    initial: list[tuple[str, int]] = []
    for local in body.states:
        frame[local.slot] = _carried(builder, local, frame[local.slot], initial)
    body.run(frame)
    span = cipher.declaration.name.span
    final = [builder.ref(w, span) for local in body.states for w in words_in(frame[local.slot])]
    outputs = tuple(builder.ref(word, span) for word in words_in(frame[RESULT]))
    builder.charge(0, span)
    graph = Graph(
        whole,
        tuple(builder.ops),
        outputs,
        tuple(State(*first, last) for first, last in zip(initial, final, strict=True)),
        tuple(builder.requirements),
        span,
    )
    return builder.with_regions(graph)


def _start(cipher: Function, frame: Frame) -> None:
    cipher.body.start(frame)
    for local in cipher.body.states:
        value = frame[local.slot]
        if not holds_only_words(type_of(value)):
            raise CompileError(
                f"a `state` holds words, and `{local.name.text}` is {described(value)}",
                span=local.name.span,
                hint=f"give it a word type, as in `state {local.name.text}: u32 = 0`",
            )


def _carried(builder: Builder, local: Local, first: Value, initial: list[tuple[str, int]]) -> Value:
    """A state's value as a block starts. Adds each word's name and first value to `initial`."""
    span, (shape, leaf) = local.name.span, shape_of(type_of(first))
    builder.charge(8 * size_of(type_of(first)), span)
    places = product(*map(range, shape)) if isinstance(leaf, int) else repeat(())

    def carry(word: Word) -> Word:
        name = local.name.text + "".join(f"[{index}]" for index in next(places))
        initial.append((name, builder.ref(word, span)))
        return builder.source(Kind.STATE, word.type, len(initial) - 1, span)

    return map_words(first, carry)


def trace(cipher: Function, session: Session) -> list[LayerCall]:
    ports, body = signature_of(cipher).inputs, cipher.body
    builder = Builder(Meter())
    builder.calls = []
    states = None
    for block in session.blocks:

        def supply(parameter: Parameter, type_: Type, block: Mapping[str, int] = block) -> Value:
            port = ports[parameter.position]
            return _given(type_, port, input_words(port, session.once if port.once else block))

        builder.meter = Meter()
        frame = body.open(builder, supply)
        if states is None:
            _start(cipher, frame)
            states = [frame[local.slot] for local in body.states]
        for local, value in zip(body.states, states, strict=True):
            frame[local.slot] = as_data(value)
        body.run(frame)
        states = [frame[local.slot] for local in body.states]
    return builder.calls


def try_layer(layer: Function) -> None:
    """Check a layer that nothing calls, on unknown words. Needs it to take only words."""
    builder, span = _graph_builder(layer), layer.declaration.name.span

    def supply(parameter: Parameter, type_: Type) -> Value:
        builder.charge(8 * size_of(type_), span)
        return map_words(zero(type_), lambda word: builder.source(Kind.INPUT, word.type, 0, span))

    # A layer that needs known words is right for a caller that has them, such as a `const`.
    with suppress(DataError):
        layer.body.run(layer.body.open(builder, supply))
