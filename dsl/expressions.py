"""Translates expressions and types into closures. Functions are named after the grammar."""

from collections.abc import Callable, Sequence
from typing import Any, TypeGuard, TypeVar, cast

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.builder import DATA, Word
from dfc.compiler.ir.graph import NESTING, Construct, Op
from dfc.compiler.ir.semantics import MODULAR
from dfc.dsl import conversions, indexes, operators, subscripts, syntax, tables
from dfc.dsl.builder import Builder
from dfc.dsl.builtins import BUILTINS
from dfc.dsl.conversions import gather, known_int, number_of
from dfc.dsl.diagnostics import TurnNeededError, counted, number_text
from dfc.dsl.limits import MAX_ELEMENTS, MAX_WIDTH
from dfc.dsl.loops import Items, array_to_run_over, fewest_turns, laid_out, pattern, repeater
from dfc.dsl.names import BUILDER, Code, Frame, Local, Names
from dfc.dsl.values import (
    INT,
    Array,
    Index,
    Tuple,
    Type,
    Value,
    Window,
    array_of,
    array_type,
    check_size,
    described,
    holds_only_words,
    too_many_elements,
    tuple_type,
    type_of,
)

TypeCode = Callable[[Frame], Type]

_T = TypeVar("_T")
_SMALL = 1 << 64  # below this, `int` arithmetic needs no check of size or cost
_LIGHT_SIDES = 16  # operations


def expression(names: Names, node: syntax.Expression) -> Code:
    return names.nested(lambda: _TRANSLATORS[type(node)](names, node), node.span)


def _number(names: Names, node: syntax.Number) -> Code:
    value = node.value
    return lambda frame: value


def _bytes(names: Names, node: syntax.Bytes) -> Code:
    words = {byte: Word(8, byte) for byte in set(node.value)}
    array = array_of([words[byte] for byte in node.value], if_empty=8)
    check_size(array.type, node.span)
    return lambda frame: array


def _local(names: Names, node: syntax.Name) -> Local | None:
    local = names.locals.get(node.path[0].text)
    if local is None:
        return None
    if len(node.path) > 1:
        raise CompileError(
            f"`{local.name.text}` is a local (line {local.name.span.line}), not an import",
            span=node.span,
            hint="values have no fields or methods: write `len(a)`, `a[i]` or `a |> f`",
        )
    if names.once_only and local.role == "input":
        raise CompileError(
            f"a `state` gets its first value before any block, so it cannot use `{node.text}`",
            span=node.span,
            hint=f"declare the input as `once {node.text}`, or assign the state further down",
        )
    names.reads += 1
    return local


def _name(names: Names, node: syntax.Name) -> Code:
    if local := _local(names, node):
        slot = local.slot
        if local.mutable:
            return lambda frame: subscripts.disown(frame[slot])
        return lambda frame: frame[slot]
    constant, span = names.module.constant(node.path, names.locals), node.span
    return lambda frame: constant.value if constant.value is not None else constant.evaluate(span)


def _call(names: Names, node: syntax.Call) -> Code:
    callee, span = node.callee, node.span
    if local := _local(names, callee):
        raise CompileError(
            f"`{callee.text}` is a local (line {local.name.span.line}) and cannot be called",
            span=callee.span,
            hint="a local hides a layer or a built-in of the same name: rename one of them",
        )
    if callee.text in BUILTINS and not names.module.declares(callee.text):
        return _builtin_call(names, node)
    function = names.module.function(callee.path)
    if function.declaration.has_state:
        raise CompileError(
            f"`{callee.text}` has `state`, so it cannot be called as a layer",
            span=callee.span,
            hint="move its work to a layer that takes the state and returns the next",
        )
    check_arity(node, [parameter.name.text for parameter in function.declaration.parameters])
    names.callees.append((function, callee.span))
    names.cost.parts.append((1, lambda: function.body.cost))
    function.is_called = True
    args = [expression(names, arg) for arg in node.args]
    spans = [arg.span for arg in node.args]
    return lambda frame: function.call(frame[BUILDER], [arg(frame) for arg in args], spans, span)


def _builtin_call(names: Names, node: syntax.Call) -> Code:
    (parameters, apply), span = BUILTINS[node.callee.text], node.span
    check_arity(node, parameters)
    once_only = names.once_only
    names.once_only &= node.callee.text != "len"  # a length is never data
    try:
        args = [expression(names, arg) for arg in node.args]
    finally:
        names.once_only = once_only
    names.steps += 8
    return lambda frame: apply(frame[BUILDER], span, *[arg(frame) for arg in args])


def check_arity(node: syntax.Call, parameters: Sequence[str]) -> None:
    if len(node.args) != len(parameters):
        raise CompileError(
            f"`{node.callee.text}` takes {counted(len(parameters), 'argument')}, "
            f"not {len(node.args)}",
            span=node.span,
            hint=f"call it as `{node.callee.text}({', '.join(parameters)})`",
        )


def _chain(names: Names, node: syntax.Chain) -> Code:
    if node.rest[0][0].text in ("&&", "||"):
        return _logic(names, node)
    first = expression(names, node.first)
    links = [(operator, expression(names, operand)) for operator, operand in node.rest]
    names.steps += len(links)
    if len(links) == 1:
        return _binary(first, *links[0])
    steps = [(operators.BINARY[operator.text], right, operator.span) for operator, right in links]

    def run(frame: Frame) -> Value:
        value = first(frame)
        for apply, right, span in steps:
            value = apply(frame[BUILDER], value, right(frame), span)
        return value

    return run


def _binary(left: Code, operator: syntax.Lexeme, right: Code) -> Code:
    apply, span = operators.BINARY[operator.text], operator.span
    if operator.text not in operators.ON_INTS:
        return lambda frame: apply(frame[BUILDER], left(frame), right(frame), span)
    on_ints, least = operators.ON_INTS[operator.text], int(operator.text in ("/", "%"))

    # Index arithmetic is most of what a program evaluates, so small `int`s get a short path.
    def run(frame: Frame) -> Value:
        a, b = left(frame), right(frame)
        if type(a) is int and type(b) is int and -_SMALL < a < _SMALL and least <= b < _SMALL:
            return on_ints(a, b)
        return apply(frame[BUILDER], a, b, span)

    return run


def _logic(names: Names, node: syntax.Chain) -> Code:
    symbol = node.rest[0][0].text
    operands = [(expression(names, node.first), node.first.span)]
    operands += [(_side(names, operand), operand.span) for _, operand in node.rest]
    decisive = symbol == "||"
    what, hint = f"an operand of `{symbol}`", f"combine `u1` words with `{symbol[0]}`"

    def run(frame: Frame) -> Value:
        for operand, span in operands:
            if bool(known_int(operand(frame), what, span, hint)) == decisive:
                return int(decisive)
        return int(not decisive)

    return run


def _side(names: Names, node: syntax.Expression) -> Code:
    return names.if_taken(lambda: expression(names, node))


def _unary(names: Names, node: syntax.Unary) -> Code:
    operand, symbol, span = expression(names, node.operand), node.operator.text, node.operator.span
    return lambda frame: operators.unary(frame[BUILDER], symbol, operand(frame), span)


def _cast(names: Names, node: syntax.Cast) -> Code:
    operand, span = expression(names, node.operand), node.keyword.span
    width = cast(Callable[[Frame], int], type_expression(names, node.type))
    return lambda frame: conversions.cast(frame[BUILDER], operand(frame), width(frame), span)


def _choice(names: Names, node: syntax.Choice) -> Code:
    condition = expression(names, node.condition)
    then, otherwise = _side(names, node.then), _side(names, node.otherwise)

    def run(frame: Frame) -> Value:
        bit = condition(frame)
        if isinstance(bit, int):
            return then(frame) if bit else otherwise(frame)
        if isinstance(bit, Index):
            raise TurnNeededError(node.condition.span)
        if not isinstance(bit, Word) or bit.type != 1:
            raise CompileError(
                f"the condition of `?:` must be a `u1` or an `int`, not {described(bit)}",
                span=node.condition.span,
                hint="compare a word, `w != 0`, or take one of its bits, `w[0]`",
            )
        if bit.known is not None and not bit.data:
            return then(frame) if bit.known else otherwise(frame)
        builder: Builder = frame[BUILDER]
        start = len(builder.ops)
        a, b = then(frame), otherwise(frame)
        if not bit.data & DATA and not _may_both_run(builder.ops[start:], a, b):
            raise TurnNeededError(node.condition.span)
        return operators.select(builder, bit, a, b, node.mark.span)

    return run


def _may_both_run(ops: Sequence[Op], a: Value, b: Value) -> bool:
    """Whether the sides of a condition that may be known in a turn are light enough to run in all,
    and nothing but time could tell that they do."""
    is_light = len(ops) <= _LIGHT_SIDES and all(op.kind not in (*NESTING, *MODULAR) for op in ops)
    return is_light and type_of(a) == type_of(b) and holds_only_words(type_of(a))


def bounds(names: Names, node: syntax.Range) -> Callable[[Frame], range | Window]:
    start, stop = expression(names, node.start), expression(names, node.stop)

    def run(frame: Frame) -> range | Window:
        low = number_of(start(frame), "a bound", node.start.span)
        high = number_of(stop(frame), "a bound", node.stop.span)
        if isinstance(low, Index) or isinstance(high, Index):
            length = indexes.plus(high, low, -1)
            if isinstance(low, int) or isinstance(length, Index) or length < 0:
                raise TurnNeededError(node.span)
            return Window(low, length)
        if low > high:
            raise CompileError(
                f"the range {number_text(low)}..{number_text(high)} runs backwards",
                span=node.span,
                hint="the lower bound comes first; count down with `reverse(a..b)`",
            )
        return range(low, high)

    return run


def sequence_of(names: Names, node: syntax.Expression) -> Callable[[Frame], Items]:
    """What a `for` runs over. A range is not laid out."""
    if isinstance(node, syntax.Range):
        return names.nested(lambda: _numbers(names, node), node.span)
    array = expression(names, node)
    return lambda frame: array_to_run_over(array(frame), node.span)


def _range(names: Names, node: syntax.Range) -> Code:
    numbers = _numbers(names, node)

    def run(frame: Frame) -> Value:
        items = list(laid_out(frame[BUILDER], numbers(frame), node.span))
        return Array(items, array_type(INT, len(items)))

    return run


def _numbers(names: Names, node: syntax.Range) -> Callable[[Frame], range | Window]:
    limits = bounds(names, node)

    def run(frame: Frame) -> range | Window:
        numbers = limits(frame)
        if subscripts.window_of(numbers)[1] > MAX_ELEMENTS:
            raise too_many_elements(node.span)
        return numbers

    return run


def _subscript(names: Names, node: syntax.Subscript) -> Code:
    if isinstance(node.index, syntax.Range):
        base, limits, span = expression(names, node.base), bounds(names, node.index), node.span
        return lambda frame: subscripts.section(frame[BUILDER], base(frame), limits(frame), span)
    return _element(names, node, escapes=True)


def _element(names: Names, node: syntax.Subscript, *, escapes: bool) -> Code:
    if _is_element(node.base):
        return _elements(names, node, escapes=escapes)
    base, index, span = _borrowed(names, node.base), expression(names, node.index), node.span

    def run(frame: Frame) -> Value:
        array, at = base(frame), index(frame)
        if type(array) is Array and type(at) is int and 0 <= at < len(array.items):
            item = array.items[at]
        else:
            item = subscripts.element(frame[BUILDER], array, at, span)
        if escapes and type(item) is Array:
            item.owned = False
        return item

    return run


def _is_element(node: syntax.Expression) -> TypeGuard[syntax.Subscript]:
    return isinstance(node, syntax.Subscript) and not isinstance(node.index, syntax.Range)


def _elements(names: Names, node: syntax.Subscript, *, escapes: bool) -> Code:
    """Several subscripts in a row, which a table takes all at once."""
    indexes: list[tuple[Code, Span]] = []

    def gather_indexes(node: syntax.Subscript) -> Code:
        inner = node.base
        if _is_element(inner):
            base = names.nested(lambda: gather_indexes(inner), inner.span)
        else:
            base = _borrowed(names, inner)
        indexes.append((expression(names, node.index), node.span))
        return base

    base = gather_indexes(node)

    def run(frame: Frame) -> Value:
        item = base(frame)
        for done, (index, span) in enumerate(indexes, 1):
            at = index(frame)
            if type(item) is not Array or type(at) is not int or not 0 <= at < len(item.items):
                rest = [(code(frame), where) for code, where in indexes[done:]]
                item = tables.elements(frame[BUILDER], item, [(at, span), *rest])
                break
            item = item.items[at]
        if escapes and type(item) is Array:
            item.owned = False
        return item

    return run


def _borrowed(names: Names, node: syntax.Expression) -> Code:
    """An array that is only looked into, so that its variable may still change it in place."""
    if isinstance(node, syntax.Name) and (local := _local(names, node)):
        slot = local.slot
        return lambda frame: frame[slot]
    if _is_element(node):
        return names.nested(lambda: _element(names, node, escapes=False), node.span)
    return expression(names, node)


def _array(names: Names, node: syntax.ArrayLiteral) -> Code:
    numbers: list[Value] = [item.value for item in node.items if isinstance(item, syntax.Number)]
    if len(numbers) == len(node.items):
        array = array_of(numbers)
        return lambda frame: array
    items, span = [expression(names, item) for item in node.items], node.span
    names.steps += 8
    return lambda frame: gather(frame[BUILDER], [item(frame) for item in items], span)


def _tuple(names: Names, node: syntax.TupleLiteral) -> Code:
    items = [expression(names, item) for item in node.items]
    names.steps += 8

    def run(frame: Frame) -> Value:
        value = Tuple([item(frame) for item in items])
        check_size(value.type, node.span)
        return value

    return run


def _comprehension(names: Names, node: syntax.Comprehension) -> Code:
    with names.block():
        items = _clauses(names, node, 0)
    names.steps += 16
    return lambda frame: gather(frame[BUILDER], items(frame), node.span)


def _clauses(names: Names, node: syntax.Comprehension, at: int) -> Callable[[Frame], list[Any]]:
    clause = node.clauses[at]
    source, span = expression(names, clause.items), clause.items.span
    bind, turns = pattern(names, clause.pattern, "for"), fewest_turns(clause)
    if at == len(node.clauses) - 1:
        item, cost = names.measured(lambda: expression(names, node.item), turns)
        repeat = repeater(Construct.COMPREHENSION, bind, item, cost, clause.span)
        return lambda frame: repeat(frame, array_to_run_over(source(frame), span).items)
    inner, cost = names.measured(
        lambda: names.nested(lambda: _clauses(names, node, at + 1), span), turns
    )
    repeat = repeater(Construct.COMPREHENSION, bind, inner, cost, clause.span)

    def run(frame: Frame) -> list[Any]:
        groups: list[Any] = repeat(frame, array_to_run_over(source(frame), span).items)
        return [item for group in groups for item in group]

    return run


_TRANSLATORS: dict[type, Callable[[Names, Any], Code]] = {
    syntax.Number: _number,
    syntax.Bytes: _bytes,
    syntax.Name: _name,
    syntax.Call: _call,
    syntax.Chain: _chain,
    syntax.Unary: _unary,
    syntax.Cast: _cast,
    syntax.Choice: _choice,
    syntax.Range: _range,
    syntax.Subscript: _subscript,
    syntax.ArrayLiteral: _array,
    syntax.TupleLiteral: _tuple,
    syntax.Comprehension: _comprehension,
}


def type_expression(names: Names, node: syntax.Type) -> TypeCode:
    reads = names.reads
    code = _type(names, node)
    return _remembered(code) if names.reads == reads else code


def _remembered(code: Callable[[Frame], _T]) -> Callable[[Frame], _T]:
    result: list[_T] = []

    def run(frame: Frame) -> _T:
        if not result:
            result.append(code(frame))
        return result[0]

    return run


def _type(names: Names, node: syntax.Type) -> TypeCode:
    if isinstance(node, syntax.IntType):
        return lambda frame: INT
    if isinstance(node, syntax.WordType):
        width = expression(names, node.width)
        return lambda frame: _width(width(frame), node.width.span)
    if isinstance(node, syntax.ArrayType):
        return _array_type(names, node)
    items = [_type(names, item) for item in node.items]
    return lambda frame: tuple_type(tuple([item(frame) for item in items]))


def _width(value: Value, span: Span) -> int:
    width = known_int(value, "a width", span)
    if not 1 <= width <= MAX_WIDTH:
        raise CompileError(
            f"a word has 1 to {MAX_WIDTH} bits, not {number_text(width)}",
            span=span,
            hint="hold a wider value in an array of words" if width > 0 else "check the width",
        )
    return width


def _array_type(names: Names, node: syntax.ArrayType) -> TypeCode:
    element = _type(names, node.element)
    lengths = [(expression(names, length), length.span) for length in reversed(node.lengths)]

    def run(frame: Frame) -> Type:
        type_ = element(frame)
        for code, span in lengths:
            length = known_int(code(frame), "a length", span)
            if length < 0:
                raise CompileError(
                    f"an array cannot have {number_text(length)} elements",
                    span=span,
                    hint="a length is 0 or more",
                )
            type_ = array_type(type_, length)
            check_size(type_, node.span)
        return type_

    return run
