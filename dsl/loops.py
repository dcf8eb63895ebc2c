"""Patterns, and the turns of a `for`, whether it is a statement or in a comprehension."""

from collections.abc import Callable, Sequence

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.graph import Construct, Scope
from dfc.compiler.ir.limits import MAX_OPS, too_many_ops
from dfc.dsl import indexes, syntax
from dfc.dsl.builder import Builder
from dfc.dsl.diagnostics import counted
from dfc.dsl.limits import MAX_WORK, Cost, too_much_work
from dfc.dsl.names import BUILDER, Frame, Names
from dfc.dsl.stored import element_by_turn
from dfc.dsl.subscripts import disown, window_of
from dfc.dsl.values import Array, Index, Tuple, Value, Window, described

Bind = Callable[[Frame, Value], None]
Items = Array | range | Window

_ENTRY_STEPS, _TURN_STEPS = 24, 8
# A loop is left alone until it has used this part of a limit, and is then refused only if it is
# heading well past the limit, since its later turns may be lighter than the first.
_WATCHED_OPS, _WATCHED_WORK = MAX_OPS // 8, MAX_WORK // 8
_MARGIN = 1.2
_LOOKS = 64  # a forecast costs more than a light turn, so one is made about this often in a loop


def pattern(names: Names, node: syntax.Pattern, role: str) -> Bind:
    """Declare the names in a pattern, and give the code that fills them."""
    if isinstance(node, syntax.Unpacking):
        return unpacker([pattern(names, part, role) for part in node.parts], node.span)
    names.steps += 1
    local = names.declare(node, role)
    slot = local.slot

    def bind(frame: Frame, value: Value) -> None:
        frame[slot] = value

    return (lambda frame, value: bind(frame, disown(value))) if local.mutable else bind


def unpacker(parts: list[Bind], span: Span) -> Bind:
    def unpack(frame: Frame, value: Value) -> None:
        if not isinstance(value, (Array, Tuple)) or len(value.items) != len(parts):
            raise CompileError(
                f"cannot unpack {described(value)} into {counted(len(parts), 'part')}",
                span=span,
                hint=f"this needs a tuple or an array of exactly {len(parts)}",
            )
        for part, item in zip(parts, value.items, strict=True):
            part(frame, item)

    return unpack


def fewest_turns(clause: syntax.Clause) -> int:
    match clause.items:
        case syntax.Range(syntax.Number(start), syntax.Number(stop)):
            return max(stop - start, 0)
        case syntax.ArrayLiteral(items):
            return len(items)
    return 0


def array_to_run_over(value: Value, span: Span) -> Array:
    if not isinstance(value, Array):
        raise CompileError(
            f"`for` runs over an array, not {described(value)}",
            span=span,
            hint="count with a range, `0..n`; go over a word's bits with `split(w, 1)`",
        )
    return value


def count_of(items: Items) -> int:
    return items.type.length if isinstance(items, Array) else window_of(items)[1]


def item_by_turn(builder: Builder, items: Items, turn: Index, span: Span) -> Value:
    if isinstance(items, Array):
        return element_by_turn(builder, items, turn, span)
    return indexes.plus(items.start, turn)


def laid_out(builder: Builder, items: Items, span: Span) -> Sequence[Value]:
    if isinstance(items, Array):
        return items.items
    start, length = window_of(items)
    size = max(abs(end) + length for end in indexes.extent(start)).bit_length()
    builder.charge(4 + length * (1 + size // 64), span)
    return items if isinstance(items, range) else [indexes.plus(start, n) for n in range(length)]


def repeater(
    construct: Construct,
    bind: Bind,
    body: Callable[[Frame], object],
    cost: Cost,
    span: Span,
) -> Callable[[Frame, Sequence[Value]], list[object]]:
    """Code that runs `body` for each item, in a scope of its own, and lists what it gives."""
    cost.steps += _TURN_STEPS

    def repeat(frame: Frame, items: Sequence[Value]) -> list[object]:
        builder: Builder = frame[BUILDER]
        # In a graph, the loops and layers inside may be built only once.
        least = cost.steps if builder.scope else cost.total()
        if items and least * len(items) > MAX_WORK:
            raise too_much_work(span)
        builder.charge(cost.steps * len(items) + _ENTRY_STEPS, span)
        outer, meter = builder.scope, builder.meter
        start = last = (builder.size, meter.work)
        watched_ops = min(start[0] + _WATCHED_OPS, MAX_OPS)
        watched_work = start[1] + _WATCHED_WORK
        results = []
        next_look = 0
        for turn in range(len(items)):
            if outer is not None:
                builder.scope = Scope(outer, construct, span, span, turn, outer.layer)
            bind(frame, items[turn])
            results.append(body(frame))
            if turn >= next_look and (builder.size > watched_ops or meter.work > watched_work):
                builder.charge(0, span)
                now = (builder.size, meter.work)
                if last is not start:
                    _forecast(start, last, now, turn + 1, len(items), span)
                    if len(items) > 2 * _LOOKS:
                        now, next_look = start, turn + len(items) // _LOOKS
                last = now
        builder.scope = outer
        return results

    return repeat


def _forecast(
    start: tuple[int, int],
    last: tuple[int, int],
    now: tuple[int, int],
    done: int,
    turns: int,
    span: Span,
) -> None:
    """Refuse a loop now if, at its present pace in operations or work, it is bound to fail."""
    for which, (limit, error) in enumerate(((MAX_OPS, too_many_ops), (MAX_WORK, too_much_work))):
        pace = min(now[which] - last[which], (now[which] - start[which]) / done)
        if now[which] + pace * (turns - done) > _MARGIN * limit:
            raise error(span)
