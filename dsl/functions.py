"""Layers and ciphers: their parameters, their bodies, and calls of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.graph import Construct, Scope
from dfc.dsl import regions, statements, syntax
from dfc.dsl.builder import Builder, LayerCall
from dfc.dsl.conversions import convert
from dfc.dsl.expressions import TypeCode, type_expression
from dfc.dsl.limits import MAX_WORK, too_much_work
from dfc.dsl.names import BUILDER, RESULT, Action, Callee, Frame, Local, Names, TopLevel
from dfc.dsl.stored import is_constant
from dfc.dsl.values import Type, Value, plain

_CALL_STEPS = 32


class Parameter(NamedTuple):
    position: int
    slot: int
    type: TypeCode
    what: str  # how errors name it


class Body:
    """A function, translated."""

    def __init__(self, node: syntax.Function, module: TopLevel) -> None:
        _check_signature(node)
        self.names = names = Names(module)
        self._node = node
        self._translate_signature()
        starts, requirements = [], []
        rest = list(node.body.statements)
        while node.is_cipher and rest and _heads_cipher(rest[0]):
            statement = rest.pop(0)
            if isinstance(statement, syntax.Require):
                requirements.append(statements.requirement(names, statement))
            elif isinstance(statement, syntax.Binding):
                names.once_only = True
                starts.append(statements.binding(names, statement))
                names.once_only = False
        self.states = [local for local in names.locals.values() if local.role == "state"]
        self.start: Action = statements.sequence(starts)  # gives the states their first values
        body = statements.block(names, replace(node.body, statements=tuple(rest)), self._finish)
        self.run: Action = statements.sequence([*requirements, body])
        self.cost = names.cost
        self.cost.steps = names.steps + _CALL_STEPS

    def _translate_signature(self) -> None:
        """Types see every `int` parameter, and the earlier others that hide nothing (for `len`)."""
        node, names = self._node, self.names
        self.parameters: list[Parameter] = []  # in the order in which their types can be found
        hidden: dict[str, Local] = {}
        in_order = sorted(enumerate(node.parameters), key=lambda p: not _is_int(p[1].type))
        for position, parameter in in_order:
            name = parameter.name
            type_ = type_expression(names, parameter.type)
            names.locals |= hidden
            local = names.declare(
                name, "input" if node.is_cipher and not parameter.once else "parameter"
            )
            if not _is_int(parameter.type) and names.module.declares(name.text):
                hidden[name.text] = local
            for text in hidden:
                del names.locals[text]
            what = f"`{name.text}` of `{node.name.text}`"
            self.parameters.append(Parameter(position, local.slot, type_, what))
        self.result = type_expression(names, node.result)
        self._result_name = f"the result of `{node.name.text}`"
        names.locals |= hidden

    def _finish(self, frame: Frame, value: Value, span: Span) -> Value:
        return convert(frame[BUILDER], value, self.result(frame), self._result_name, span)

    def open(self, builder: Builder, supply: Callable[[Parameter, Type], Value]) -> Frame:
        """A frame whose parameters hold what `supply` makes for their types."""
        frame = self.names.frame(builder)
        for parameter in self.parameters:
            frame[parameter.slot] = supply(parameter, parameter.type(frame))
        return frame


class Function:
    def __init__(self, declaration: syntax.Function, module: TopLevel) -> None:
        self.declaration = declaration
        self.name = declaration.name.text
        self.is_called = False  # by any text, whether or not that text ever runs
        self._module = module

    @cached_property
    def body(self) -> Body:
        return Body(self.declaration, self._module)

    @property
    def takes_only_words(self) -> bool:
        return not any(_holds_int(parameter.type) for parameter in self.declaration.parameters)

    def call(
        self, builder: Builder, args: list[Value], arg_spans: Sequence[Span], span: Span
    ) -> Value:
        body, outer = self.body, builder.scope
        frame = body.names.frame(builder)
        for position, slot, type_, what in body.parameters:
            arg = convert(builder, args[position], type_(frame), what, arg_spans[position])
            frame[slot] = args[position] = arg
        declared = self.declaration.name.span

        def run(inner: Builder, values: list[Value]) -> Value:
            frame[BUILDER] = inner
            for parameter in body.parameters:
                frame[parameter.slot] = values[parameter.position]
            inner.charge(body.cost.steps, span)
            inner.meter.descend(span)
            try:
                body.run(frame)
            except CompileError as error:
                _note_call(error, self.name, span)
                raise
            inner.meter.depth -= 1
            result: Value = frame[RESULT]
            return result

        if outer and regions.can_be_called(args):
            builder.charge(_CALL_STEPS, span)
            return regions.call(builder, self.name, declared, self, args, run, span)
        if body.cost.total() > MAX_WORK and (not outer or all(map(is_constant, args))):
            raise too_much_work(span)
        builder.scope = outer and Scope(outer, Construct.LAYER, declared, span, 0, self.name)
        result = run(builder, args)
        builder.scope = outer
        if builder.calls is not None:
            builder.calls.append(LayerCall(self.name, tuple(map(plain, args)), plain(result), span))
        return result


def _note_call(error: CompileError, name: str, span: Span) -> None:
    """A layer is checked for each call, so an error inside one says which calls led there."""
    lines = error.hint.split("\n") if error.hint else []
    if len(lines) < 4:
        error.hint = "\n".join([*lines, f"{'      ' * bool(lines)}in `{name}`, called at {span}"])


def _heads_cipher(node: syntax.Statement) -> bool:
    if isinstance(node, syntax.Binding):
        return node.keyword == "state"
    return isinstance(node, syntax.Require)


def _is_int(node: syntax.Type) -> bool:
    return isinstance(node, syntax.IntType)


def _leaf(node: syntax.Type) -> syntax.Type:
    return node.element if isinstance(node, syntax.ArrayType) else node


def _holds_int(node: syntax.Type) -> bool:
    leaf = _leaf(node)
    return any(map(_holds_int, leaf.items)) if isinstance(leaf, syntax.TupleType) else _is_int(leaf)


def _check_signature(node: syntax.Function) -> None:
    if not node.is_cipher:
        for parameter in node.parameters:
            if parameter.once:
                raise CompileError(
                    "only the inputs of a `cipher` can be `once`",
                    span=parameter.name.span,
                    hint="remove `once`: dfc finds the work that depends on `once` inputs alone",
                )
        return
    for type_ in (*(parameter.type for parameter in node.parameters), node.result):
        if not isinstance(_leaf(type_), syntax.WordType):
            raise CompileError(
                "a cipher takes and returns only words and arrays of words",
                span=type_.span,
                hint="make an `int` a `param` or a word; return several values as one, with `++`",
            )
    if all(parameter.once for parameter in node.parameters):
        raise CompileError(
            f"`{node.name.text}` needs at least one input that is not `once`",
            span=node.name.span,
            hint="such an input arrives with each block, and starts its work",
        )


def refuse_recursion(functions: Sequence[Callee]) -> None:
    finished: set[Callee] = set()
    for root in functions:
        path = {root: iter(root.body.names.callees)}
        while path:
            caller = next(reversed(path))
            callee, span = next(path[caller], (None, None))
            if callee is None:
                finished.add(path.popitem()[0])
            elif callee in path:
                names = [function.name for function in path]
                cycle = [*names[names.index(callee.name) :], callee.name]
                raise CompileError(
                    f"a layer cannot be recursive: {' -> '.join(cycle)}",
                    span=span,
                    hint="write the repetition as a `for` loop",
                )
            elif callee not in finished:
                path[callee] = iter(callee.body.names.callees)
