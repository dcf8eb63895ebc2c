"""Translates statements into closures. Functions are named after the grammar."""

from collections.abc import Callable, Sequence
from functools import partial

from dfc.compiler.errors import CompileError, PreconditionError, Span
from dfc.compiler.ir.builder import DATA, Word
from dfc.compiler.ir.graph import Construct, Requirement
from dfc.compiler.ir.limits import LimitError
from dfc.dsl import syntax
from dfc.dsl.builder import Builder
from dfc.dsl.carried import run_as_loop, too_long_to_spell_out
from dfc.dsl.conversions import initialise, known_int, number_of, reassign
from dfc.dsl.diagnostics import TurnNeededError, near_miss
from dfc.dsl.expressions import bounds, expression, sequence_of, type_expression
from dfc.dsl.loops import (
    Bind,
    Items,
    count_of,
    fewest_turns,
    item_by_turn,
    laid_out,
    pattern,
    repeater,
    unpacker,
)
from dfc.dsl.names import BUILDER, RESULT, Action, Frame, Local, Names
from dfc.dsl.operators import BINARY
from dfc.dsl.subscripts import WriteSubscript, disown, store
from dfc.dsl.values import Index, Type, Value, described

Finish = Callable[[Frame, Value, Span], Value]
"""Gives a returned value the declared type."""


def sequence(actions: Sequence[Action]) -> Action:
    if len(actions) == 1:
        return actions[0]

    def run(frame: Frame) -> None:
        for action in actions:
            action(frame)

    return run


def block(names: Names, node: syntax.Block, finish: Finish | None = None) -> Action:
    """`finish` is given if the block ends its layer, and then the block must return."""
    last = node.statements[-1] if node.statements else None
    with names.block():
        actions = [_statement(names, s, finish if s is last else None) for s in node.statements]
    if finish and not _returns(last):
        raise CompileError(
            "the body ends without a `return`",
            span=node.span,
            hint="end it with `return …`, on a line before the `}`",
        )
    return sequence(actions)


def _returns(node: syntax.Statement | None) -> bool:
    if isinstance(node, syntax.If) and node.otherwise:
        sides = [*(body for _, body in node.branches), node.otherwise]
        return all(side.statements and _returns(side.statements[-1]) for side in sides)
    return isinstance(node, syntax.Return)


def _statement(names: Names, node: syntax.Statement, finish: Finish | None) -> Action:
    names.steps += 4
    match node:
        case syntax.Binding(keyword="state") | syntax.Require():
            word = "require" if isinstance(node, syntax.Require) else "state"
            raise CompileError(
                f"`{word}` belongs at the top of a `cipher`, before its other statements",
                span=node.span,
                hint="move it there; a layer has `var` to hold a value and `assert` to check one",
            )
        case syntax.Binding():
            return binding(names, node)
        case syntax.Assignment():
            return _assignment(names, node)
        case syntax.For():
            return names.nested(lambda: _for(names, node), node.span)
        case syntax.If():
            ending = finish if _returns(node) else None
            return names.nested(lambda: _if(names, node, ending), node.span)
        case syntax.Assert():
            return assertion(names, node)
        case syntax.Return():
            return _return(names, node, finish)


def binding(names: Names, node: syntax.Binding) -> Action:
    value = expression(names, node.value)
    declared = type_expression(names, node.type) if node.type else None
    bind = pattern(names, node.pattern, node.keyword)
    if declared is None:
        return lambda frame: bind(frame, value(frame))
    what = f"`{node.pattern.text}`" if isinstance(node.pattern, syntax.Lexeme) else "the left side"
    span = node.value.span
    return lambda frame: bind(
        frame, initialise(frame[BUILDER], value(frame), declared(frame), what, span)
    )


def _assignment(names: Names, node: syntax.Assignment) -> Action:
    value, span = expression(names, node.value), node.operator.span
    if node.operator.text == "=":
        assign = _target(names, node.target, node.value.span)
        return lambda frame: assign(frame, value(frame))
    if isinstance(node.target, syntax.TupleLiteral):
        raise CompileError(
            f"`{node.operator.text}` changes one variable at a time",
            span=span,
            hint="write one statement for each",
        )
    assign, old = _target(names, node.target, node.value.span), expression(names, node.target)
    apply = BINARY[node.operator.text[:-1]]
    return lambda frame: assign(frame, apply(frame[BUILDER], old(frame), value(frame), span))


def _target(names: Names, node: syntax.Expression, span: Span) -> Bind:
    """Code that writes a value to the left side. A wrong value is blamed on `span`."""
    if not isinstance(node, syntax.TupleLiteral):
        local, path = _place(names, node)
        write = _writer(names, local, bool(path), span)
        return lambda frame, value: write(frame, [step(frame) for step in path], value)
    leaves: list[syntax.Expression] = []
    parts: list[Value] = []
    take_apart = _collector(node, leaves, parts)
    places = [_place(names, leaf) for leaf in leaves]
    writers = [
        _writer(names, local, bool(path), leaf.span)
        for leaf, (local, path) in zip(leaves, places, strict=True)
    ]

    def assign(frame: Frame, value: Value) -> None:
        # All indexes are worked out before any write, so that `(i, a[i]) = …` has no order.
        located = [[step(frame) for step in path] for _, path in places]
        parts.clear()
        take_apart(frame, value)
        for write, steps, part in zip(writers, located, parts, strict=True):
            write(frame, steps, part)

    return assign


def _collector(
    node: syntax.Expression, leaves: list[syntax.Expression], parts: list[Value]
) -> Bind:
    if isinstance(node, syntax.TupleLiteral):
        return unpacker([_collector(item, leaves, parts) for item in node.items], node.span)
    leaves.append(node)
    return lambda frame, value: parts.append(value)


def _place(
    names: Names, node: syntax.Expression
) -> tuple[Local, list[Callable[[Frame], WriteSubscript]]]:
    path = []
    while isinstance(node, syntax.Subscript):
        path.append(_step(names, node))
        node = node.base
    return _variable(names, node), path[::-1]


def _step(names: Names, node: syntax.Subscript) -> Callable[[Frame], WriteSubscript]:
    if isinstance(node.index, syntax.Range):
        limits = bounds(names, node.index)
        return lambda frame: (limits(frame), node.span)
    index, span = expression(names, node.index), node.index.span
    what = "the index of a write"
    hint = "choose for every element instead: `a = [i == k ? x : a[k] for k in 0..len(a)]`"
    return lambda frame: (number_of(index(frame), what, span, hint), node.span)


def _variable(names: Names, node: syntax.Expression) -> Local:
    if not isinstance(node, syntax.Name):
        raise CompileError(
            "this cannot be assigned",
            span=node.span,
            hint="the left side is a variable, an element or slice of one, or `(a, b)`",
        )
    local = names.locals.get(node.text)
    if local and local.mutable:
        return local
    if local is None and not names.module.declares(node.path[0].text):
        raise CompileError(
            f"unknown variable `{node.text}`",
            span=node.span,
            hint=near_miss(node.text, names.locals) or f"declare it with `var {node.text} = …`",
        )
    if local and local.role == "let":
        hint = f"declare it with `var` in place of `let`, at line {local.name.span.line}"
    else:
        hint = f"only a `var` or a `state` changes: work on a copy, `var copy = {node.text}`"
    raise CompileError(f"`{node.text}` cannot be changed", span=node.span, hint=hint)


def _writer(
    names: Names, local: Local, in_part: bool, span: Span
) -> Callable[[Frame, list[WriteSubscript], Value], None]:
    slot = local.slot
    what = f"{'this part of ' * in_part}`{local.name.text}`"
    carrying_loops = names.loops[local.loops :]
    for assigned in carrying_loops:
        assigned[slot] = None
    names.steps += 8

    def write(frame: Frame, steps: list[WriteSubscript], value: Value) -> None:
        builder: Builder = frame[BUILDER]

        def fitted(type_: Type) -> Value:
            new = disown(reassign(builder, value, type_, what, span))
            # In the body of a LOOP, which has no parent, `unroll` sees to data and to arrays.
            is_known = isinstance(new, Word) and not new.data
            is_unrolled = builder.scope and builder.scope.parent
            return (
                builder.soften(new, span) if carrying_loops and (is_known or is_unrolled) else new
            )

        frame[slot] = store(builder, frame[slot], steps, fitted)

    return write


def _for(names: Names, node: syntax.For) -> Action:
    source = sequence_of(names, node.clause.items)
    carried: dict[int, None] = {}
    names.loops.append(carried)
    try:
        with names.block():
            bind = pattern(names, node.clause.pattern, "for")
            body, cost = names.measured(lambda: block(names, node.body), fewest_turns(node.clause))
    finally:
        names.loops.pop()
    span, repeat = node.span, repeater(Construct.LOOP, bind, body, cost, node.span)

    def once_for_all(frame: Frame, items: Items) -> CompileError | None:
        def turn(frame: Frame, number: Index) -> None:
            frame[BUILDER].charge(cost.steps, span)
            bind(frame, item_by_turn(frame[BUILDER], items, number, span))
            body(frame)

        return run_as_loop(frame, carried, count_of(items), turn, span)

    def run(frame: Frame) -> None:
        builder: Builder = frame[BUILDER]
        items = source(frame)
        is_tried = bool(builder.scope) and count_of(items) > 1 and span not in builder.unrolled
        if not count_of(items):
            return
        if is_tried:
            if (reason := once_for_all(frame, items)) is None:
                return
            builder.unrolled[span] = reason
        for slot in carried:
            frame[slot] = builder.soften(frame[slot], span)
        try:
            repeat(frame, laid_out(builder, items, node.clause.items.span))
        except TurnNeededError:
            # It was the turn of a loop further out that was needed.
            if is_tried:
                builder.unrolled.pop(span, None)
            raise
        except LimitError as limit:
            if limit.span != span or span not in builder.unrolled:
                raise
            raise too_long_to_spell_out(limit, builder.unrolled[span]) from None

    return run


def _if(names: Names, node: syntax.If, finish: Finish | None) -> Action:
    def side(body: syntax.Block) -> Action:
        action, cost = names.measured(lambda: names.if_taken(lambda: block(names, body, finish)))

        def run(frame: Frame) -> None:
            frame[BUILDER].charge(cost.steps, node.span)
            action(frame)

        return run

    def test(condition: syntax.Expression) -> Callable[[Frame], int]:
        code, span = expression(names, condition), condition.span
        hint = "control flow never depends on data: choose between values with `c ? a : b`"
        return lambda frame: known_int(code(frame), "the condition of an `if`", span, hint)

    (first, then), *later = node.branches
    branches = [(test(first), side(then))]
    branches += [(names.if_taken(partial(test, c)), side(body)) for c, body in later]
    if node.otherwise:
        branches.append((lambda frame: 1, side(node.otherwise)))

    def run(frame: Frame) -> None:
        for holds, action in branches:
            if holds(frame):
                action(frame)
                break

    return run


def _return(names: Names, node: syntax.Return, finish: Finish | None) -> Action:
    if finish is None:
        raise CompileError(
            "`return` must be last in the body of its layer or cipher",
            span=node.span,
            hint="keep the result in a `var` and return that at the end",
        )
    value, span = expression(names, node.value), node.value.span

    def run(frame: Frame) -> None:
        frame[RESULT] = finish(frame, value(frame), span)

    return run


def assertion(names: Names, node: syntax.Assert) -> Action:
    condition = expression(names, node.condition)
    hint = "state a precondition on inputs with `require`, first in the cipher"

    def run(frame: Frame) -> None:
        if not known_int(condition(frame), "the condition of an `assert`", node.span, hint):
            reason = f": {node.message}" if node.message else ""
            raise CompileError(f"assertion failed{reason}", span=node.span)

    return run


def requirement(names: Names, node: syntax.Require) -> Action:
    condition = expression(names, node.condition)
    message = node.message or "its condition is false"

    def run(frame: Frame) -> None:
        builder: Builder = frame[BUILDER]
        bit = condition(frame)
        if isinstance(bit, int):
            bit = Word(1, int(bit != 0))
        if not isinstance(bit, Word) or bit.type != 1:
            raise CompileError(
                f"the condition of a `require` must be a `u1`, not {described(bit)}",
                span=node.condition.span,
                hint="compare words, as in `w != 0`, and combine comparisons with `&`",
            )
        if bit.known is None and not bit.data & DATA:
            raise TurnNeededError(node.span)
        if bit.known is None:
            builder.requirements.append(Requirement(bit.ref, message, node.span))
        elif not bit.known and bit.data:
            raise PreconditionError(f"the inputs break a requirement: {message}", span=node.span)
        elif not bit.known:
            raise CompileError(f"this requirement can never hold: {message}", span=node.span)

    return run
