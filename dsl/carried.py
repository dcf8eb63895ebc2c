"""Builds the body of a `for` once, for all its turns, as a LOOP.

The body is run on a turn whose number is not known, with each variable that it assigns unknown
too. If it needs one of them known, it is thrown away, and the loop is run a turn at a time.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.interpreter.arrays import PersistentArray
from dfc.compiler.interpreter.evaluator import Item, run_loop
from dfc.compiler.ir.builder import DATA, KNOWN, PERHAPS, Word, data_of_one
from dfc.compiler.ir.graph import Construct, Kind, Region, Scope
from dfc.compiler.ir.limits import LimitError
from dfc.dsl import indexes, stored
from dfc.dsl.builder import Builder
from dfc.dsl.diagnostics import TurnNeededError
from dfc.dsl.names import BUILDER, Frame
from dfc.dsl.values import Array, Index, Number, Stored, Tuple, Value, assemble, type_of, words_in

_ATTEMPTS = 4  # each corrects what the last one assumed of the variables

Turn = Callable[[Frame, Index], object]
"""Runs the body for the turn with that number."""


@dataclass(slots=True)
class _Variable:
    """A word, an array of words or an `int` that the loop assigns, and what is assumed of it."""

    first: Word | Stored | Number
    data: int = KNOWN  # in any turn
    stride: int = 0  # by which an `int` grows in every turn

    def at(self, turn: Number) -> Number:
        assert isinstance(self.first, int | Index)
        return indexes.plus(self.first, turn, self.stride)


def _parts(value: Value) -> Iterator[Value]:
    if isinstance(value, Tuple) or (
        isinstance(value, Array) and not stored.can_be_stored(value.type)
    ):
        for item in value.items:
            yield from _parts(item)
    else:
        yield value


def _rebuilt(model: Value, parts: Iterator[Value]) -> Value:
    if isinstance(model, Tuple):
        return Tuple([_rebuilt(item, parts) for item in model.items])
    if isinstance(model, Array) and not stored.can_be_stored(model.type):
        return Array([_rebuilt(item, parts) for item in model.items], model.type)
    return next(parts)


def run_as_loop(
    frame: Frame, slots: Collection[int], turns: int, turn: Turn, span: Span
) -> CompileError | None:
    """`slots` are the variables that the body assigns. If the body cannot be built once, this
    changes nothing and gives the reason. A mistake in it is one: some turn will name it exactly."""
    builder: Builder = frame[BUILDER]
    before = Tuple([frame[slot] for slot in slots] or [0])
    undo = builder.checkpoint()
    try:
        after = _Loop(frame, slots, before, turns, span).build(turn)
    except LimitError:
        raise
    except CompileError as reason:
        undo()
        _assign(frame, slots, before)
        return reason.with_traceback(None)
    _assign(frame, slots, after)
    return None


def too_long_to_spell_out(limit: LimitError, reason: CompileError) -> CompileError:
    """What to say of a loop that passed a limit only since its body could not be built once."""
    if not isinstance(reason, TurnNeededError):
        return reason
    assert reason.span
    return LimitError(
        limit.message,
        span=limit.span,
        hint=f"each turn is spelled out, since line {reason.span.line}, column "
        f"{reason.span.column} needs to know which it is; keep an index in range with `%` or `as`, "
        "and choose with `?:` on a `u1`",
    )


def _assign(frame: Frame, slots: Collection[int], values: Value) -> None:
    assert isinstance(values, Tuple)
    for slot, value in zip(slots, values.items, strict=False):
        frame[slot] = value


class _Loop:
    def __init__(
        self, frame: Frame, slots: Collection[int], before: Tuple, turns: int, span: Span
    ) -> None:
        self._frame, self._slots, self._before = frame, slots, before
        self._builder: Builder = frame[BUILDER]
        self._turns, self._span = turns, span
        self._variables = [_Variable(self._whole(part)) for part in _parts(before)]
        for variable in self._variables:
            if isinstance(variable.first, Word | Stored):
                variable.data = data_of_one([variable.first.data])

    def _whole(self, part: Value) -> Word | Stored | Number:
        assert not isinstance(part, Tuple)
        return stored.packed(self._builder, part, self._span) if isinstance(part, Array) else part

    def _ref(self, part: Word | Stored) -> int:
        return part.ref if isinstance(part, Stored) else self._builder.ref(part, self._span)

    def _like(self, model: Word | Stored, ref: int, data: int) -> Word | Stored:
        if isinstance(model, Word):
            return Word(model.type, None, ref, data)
        return stored.stored_at(self._builder, model.type, ref, data, self._span)

    def build(self, turn: Turn) -> Value:
        builder, span = self._builder, self._span
        outer, was_in_loop = builder.scope, builder.is_in_loop
        assert outer
        firsts = [self._ref(v.first) for v in self._variables if isinstance(v.first, Word | Stored)]
        start, steps, required = len(builder.ops), builder.steps, len(builder.requirements)
        builder.scope = root = Scope(None, Construct.LOOP, span, span, 0, outer.layer)
        builder.is_in_loop = True
        undo = builder.checkpoint()
        for attempt in range(_ATTEMPTS):
            if attempt == _ATTEMPTS - 1:  # along a queue, each would correct only one more
                for variable in self._variables:
                    variable.data = PERHAPS
            if (nexts := self._attempt(turn)) is not None:
                break
            undo()
        else:
            raise TurnNeededError(span)
        ends = list(map(self._ref, nexts))
        # What a called cipher requires becomes a variable too: whether it has held in every turn.
        requirements = builder.requirements[required:]
        for each in requirements:
            held = builder.add(Kind.PARAM, 1, (), span, len(ends))
            ends.append(builder.add(Kind.AND, 1, (held, each.holds), each.span))
        builder.scope, builder.is_in_loop, builder.steps = outer, was_in_loop, steps
        body, shared = builder.enclose(start, root, ends, lambda op: op.kind is Kind.ARRAY)
        firsts += [builder.ref(Word(1, 1), span) for _ in requirements]
        region, args = Region(body, self._turns), [*firsts, *shared]
        refs = iter(builder.run(Kind.LOOP, region, args, span))
        results = [self._like(end, next(refs), end.data) for end in nexts]
        builder.requirements[required:] = [replace(each, holds=next(refs)) for each in requirements]
        lasts = iter(results if was_in_loop else self._settled(region, args, results))
        parts = (
            next(lasts) if isinstance(v.first, Word | Stored) else v.at(self._turns)
            for v in self._variables
        )
        return _rebuilt(self._before, parts)

    def _attempt(self, turn: Turn) -> list[Word | Stored] | None:
        """What the body leaves in the variables. None if it refutes what was assumed of them."""
        builder, span, last = self._builder, self._span, self._turns - 1
        counter = builder.add(Kind.INDEX, last.bit_length(), (), span)
        number = indexes.of_word(Word(last.bit_length(), None, counter), last)
        assert isinstance(number, Index)
        starts: list[Value] = []
        for variable in self._variables:
            if isinstance(first := variable.first, Word | Stored):
                width = first.type if isinstance(first, Word) else first.width
                ref = builder.add(Kind.PARAM, width, (), span, len(builder.ops) - counter - 1)
                starts.append(self._like(first, ref, variable.data))
            else:
                starts.append(variable.at(number))
        _assign(self._frame, self._slots, _rebuilt(self._before, iter(starts)))
        turn(self._frame, number)
        after = Tuple([self._frame[slot] for slot in self._slots] or [0])
        if after.type is not self._before.type:  # `[]` takes the type of what it is first given
            raise TurnNeededError(span)

        ends = list(map(self._whole, _parts(after)))
        is_sound = True
        for variable, end in zip(self._variables, ends, strict=True):
            if isinstance(end, Word | Stored):
                data = data_of_one([variable.data, end.data])
                is_sound &= data == variable.data
                variable.data = data
                continue
            stride = indexes.plus(end, variable.at(number), -1)
            if not isinstance(stride, int):
                raise TurnNeededError(span)
            is_sound &= stride == variable.stride
            variable.stride = stride
        return [end for end in ends if isinstance(end, Word | Stored)] if is_sound else None

    def _settled(
        self, region: Region, args: Sequence[int], results: Sequence[Word | Stored]
    ) -> Iterator[Value]:
        """Outside all loops a word is either data or known, so run the loop to find which."""
        builder, span = self._builder, self._span
        doubtful = [number for number, result in enumerate(results) if not result.data & DATA]
        found: dict[int, Item] = {}
        if doubtful:
            given = [self._known(arg) for arg in args]
            found.update(zip(doubtful, run_loop(region, given, doubtful), strict=True))
        for number, result in enumerate(results):
            known = found.get(number)
            knowns = known.words if isinstance(known, PersistentArray) else {0: known}
            if all(each is None for each in knowns.values()):
                yield self._like(result, result.ref, DATA)
                continue
            words = []
            for at, word in enumerate(words_in(result)):
                each = knowns.get(at)
                builder.ops[word.ref] = builder.ops[word.ref]._replace(known=each)
                words.append(Word(word.type, each, word.ref, DATA if each is None else KNOWN))
            builder.charge(len(words), span)
            yield assemble(type_of(result), iter(words))

    def _known(self, value: int) -> Item:
        """Outside all loops, only an array that is put together from words has any known."""
        ops = self._builder.ops
        if ops[value].kind is Kind.ARRAY:
            return PersistentArray(enumerate(ops[arg].known for arg in ops[value].args))
        return ops[value].known
