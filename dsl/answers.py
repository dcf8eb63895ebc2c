"""A file's `test` lines: sessions for its ciphers, and direct checks of its layers."""

from collections.abc import Mapping
from dataclasses import dataclass

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.graph import Port
from dfc.compiler.ir.values import Session, number_of
from dfc.dsl import syntax
from dfc.dsl.builder import Builder
from dfc.dsl.conversions import convert
from dfc.dsl.diagnostics import number_text
from dfc.dsl.elaborate import signature_of
from dfc.dsl.expressions import check_arity
from dfc.dsl.functions import Function, Parameter
from dfc.dsl.limits import Meter
from dfc.dsl.module import Module
from dfc.dsl.values import Plain, Type, Value, plain, type_of, words_in


@dataclass(frozen=True, slots=True)
class KnownAnswer:
    """One `test` of a cipher. Each result is its hex form read as a number."""

    entry: str
    params: Mapping[str, int]  # of every param: the file's default, or what `with` sets
    session: Session
    expected: tuple[int | None, ...]  # None for a block that is given no answer
    span: Span


def module_for(test: syntax.Test, defaults: Module) -> Module:
    meter = Meter()
    settings = defaults.settings(test.settings, defaults.file, meter)
    try:
        return defaults.loader.module(defaults.file, settings, meter)
    except CompileError as error:
        error.hint = error.hint or f"the test at {test.span} sets the params"
        raise


def is_session(test: syntax.Test, module: Module) -> bool:
    return any(call.callee.text in module.ciphers for call, _ in test.answers)


def known_answer(test: syntax.Test, module: Module) -> KnownAnswer:
    entry = test.answers[0][0].callee.text
    for call, _ in test.answers:
        if call.callee.text != entry:
            raise CompileError(
                f"a `test` is one session of one cipher, and this one began with `{entry}`",
                span=call.callee.span,
                hint="start another `test` line",
            )
    cipher = module.ciphers[entry]
    ports = signature_of(cipher).inputs
    once: dict[str, int] = {}
    blocks, expected = [], []
    for call, answer in test.answers:
        inputs, result = _numbers(cipher, call, answer, module)
        block = {}
        for port, number, arg in zip(ports, inputs, call.args, strict=True):
            if not port.once:
                block[port.name] = number
            elif once.setdefault(port.name, number) != number:
                raise CompileError(
                    f"`{port.name}` is `once`, so it cannot change within a session",
                    span=arg.span,
                    hint="repeat its first value, or start another `test` line",
                )
        blocks.append(block)
        expected.append(result)
    session = Session(once, tuple(blocks))
    return KnownAnswer(entry, dict(module.params), session, tuple(expected), test.span)


def _numbers(
    cipher: Function, call: syntax.Call, answer: syntax.Expression | None, module: Module
) -> tuple[list[int], int | None]:
    """The inputs of one block, and its result."""
    signature, builder = signature_of(cipher), Builder(Meter())
    check_arity(call, [port.name for port in signature.inputs])
    values = []

    def value_of(node: syntax.Expression, type_: Type, what: str) -> Value:
        values.append(convert(builder, module.evaluate(node, builder), type_, what, node.span))
        return values[-1]

    def supply(parameter: Parameter, type_: Type) -> Value:
        return value_of(call.args[parameter.position], type_, parameter.what)

    frame = cipher.body.open(builder, supply)
    inputs = [_number(*pair) for pair in zip(signature.inputs, values, strict=True)]
    if answer is None:
        return inputs, None
    result = value_of(answer, cipher.body.result(frame), f"the result of `{cipher.name}`")
    return inputs, _number(signature.result, result)


def _number(port: Port, value: Value) -> int:
    return number_of(port, (word.known or 0 for word in words_in(value)))


def run_layer_test(test: syntax.Test, module: Module) -> None:
    builder = Builder(Meter())
    for call, answer in test.answers:
        actual, what = module.evaluate(call, builder), f"the result of `{call.callee.text}`"
        if answer is None:
            raise CompileError(
                f"`{call.callee.text}` has no session here, so a call with no answer tests nothing",
                span=call.span,
                hint="add `== result`",
            )
        expected = module.evaluate(answer, builder)
        expected = convert(builder, expected, type_of(actual), what, answer.span)
        if difference := _difference(plain(actual), plain(expected), ""):
            raise CompileError(f"the test fails: {what}{difference}", span=call.span)


def _difference(actual: Plain, expected: Plain, place: str) -> str | None:
    if isinstance(actual, int) or isinstance(expected, int):
        assert isinstance(actual, int) and isinstance(expected, int)
        if actual == expected:
            return None
        got, wanted = (
            hex(n) if n.bit_length() <= 4096 else number_text(n) for n in (actual, expected)
        )
        return f"{place and f' at {place}'} is {got}, not {wanted}"
    pairs = enumerate(zip(actual, expected, strict=True))
    return next(filter(None, (_difference(a, b, f"{place}[{i}]") for i, (a, b) in pairs)), None)
