"""Runs a graph on numbers: the answer that every back end must match."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from dfc.compiler.abridged import Repeats, Stretches
from dfc.compiler.analysis import varying
from dfc.compiler.backend import Session
from dfc.compiler.errors import DfcError, UsageError
from dfc.compiler.graph import Graph, Kind, Port, Value
from dfc.compiler.semantics import MEANINGS, MODULAR, Meaning, broken_precondition


class PreconditionError(DfcError):
    """Inputs break a `require`, or the precondition of a built-in."""


def words_of(port: Port, number: int) -> list[int]:
    """The words of a value, given its hex form read as one number."""
    step = port.stride // 8
    if number >= 0 and number.bit_length() <= port.count * port.stride:
        raw = number.to_bytes(port.count * step)
        words = [int.from_bytes(raw[at : at + step]) for at in range(0, len(raw), step)]
        if not any(word >> port.width for word in words):
            return words
    raise UsageError(
        f"the value of `{port.name}` does not fit its type, {port.count} of u{port.width}",
        hint="each word takes whole bytes, and its spare high bits are zero",
    )


def number_of(port: Port, words: Iterable[int]) -> int:
    """The inverse of `words_of`."""
    step = port.stride // 8
    return int.from_bytes(b"".join(word.to_bytes(step) for word in words))


def input_words(port: Port, given: Mapping[str, int]) -> list[int]:
    """The words of one input. An empty array need not be given."""
    if port.count and port.name not in given:
        raise UsageError(f"the input `{port.name}` has no value")
    return words_of(port, given.get(port.name, 0))


def interpret(graph: Graph, session: Session) -> list[int]:
    """The result of each block. Raises `PreconditionError` for inputs that break one."""
    return Interpreter(graph).run(session)


def requirements_hold(graph: Graph, session: Session) -> bool:
    """Whether every `require` holds in every block. Computes only what they depend on."""
    if not graph.requirements:
        return True
    try:
        Interpreter(graph, requirements_only=True).run(session)
    except PreconditionError:
        return False
    return True


class Interpreter:
    """A graph made ready for many sessions: only live operations, `once` work set apart."""

    def __init__(self, graph: Graph, *, requirements_only: bool = False) -> None:
        self._graph = graph
        self._outputs = () if requirements_only else graph.outputs
        self._start = [op.known or 0 for op in graph.ops]
        self._inputs: list[Value] = []
        self._states: list[tuple[Value, Value, Value]] = []  # itself, initial, next
        self._once = _Stage(graph)
        self._block = _Stage(graph)
        loops = list(Repeats(graph).stretches(graph.ops))
        # A loop's stretches run whole, in one stage.
        self._varies = varying(graph, [range(each.first.start, each.second.stop) for each in loops])
        roots = [*self._outputs, *(requirement.holds for requirement in graph.requirements)]
        for value, live in enumerate(_live(graph, roots, loops)):
            if live:
                self._place(value)
        self._once.repeat(loops)
        self._block.repeat(loops)

    def _place(self, value: Value) -> None:
        op = self._graph.ops[value]
        if op.kind is Kind.INPUT:
            self._inputs.append(value)
        elif op.kind is Kind.STATE:
            assert isinstance(op.attr, int)
            state = self._graph.states[op.attr]
            self._states.append((value, state.initial, state.next))
        elif op.kind is not Kind.CONST:
            (self._block if self._varies[value] else self._once).add(value)

    def run(self, session: Session) -> list[int]:
        return self.start(session.once)(session.blocks)

    def start(self, once: Mapping[str, int]) -> Callable[[Iterable[Mapping[str, int]]], list[int]]:
        """Gives what runs the session's next blocks. If it refuses one, none of them counts."""
        values = self._start.copy()
        self._receive(values, once, once=True)
        early_fault = self._once.run(values)
        self._require(values, per_block=False)
        kept = [values[initial] for _, initial, _ in self._states]

        def run(blocks: Iterable[Mapping[str, int]]) -> list[int]:
            carried, results = kept, []
            for block in blocks:
                self._receive(values, block, once=False)
                for (state, _, _), word in zip(self._states, carried, strict=True):
                    values[state] = word
                fault = self._block.run(values)
                # A broken `require` is the cause and a built-in's complaint its symptom.
                self._require(values, per_block=True)
                if self._outputs and (fault := early_fault or fault):
                    raise fault
                carried = [values[following] for _, _, following in self._states]
                result = self._graph.signature.result
                results.append(number_of(result, (values[output] for output in self._outputs)))
            kept[:] = carried
            return results

        return run

    def _receive(self, values: list[int], given: Mapping[str, int], *, once: bool) -> None:
        ports = enumerate(self._graph.signature.inputs)
        words = {index: input_words(port, given) for index, port in ports if port.once == once}
        for value in self._inputs:
            place = self._graph.ops[value].attr
            assert isinstance(place, tuple)
            if place[0] in words:
                values[value] = words[place[0]][place[1]]

    def _require(self, values: Sequence[int], *, per_block: bool) -> None:
        for requirement in self._graph.requirements:
            if self._varies[requirement.holds] == per_block and not values[requirement.holds]:
                raise PreconditionError(
                    f"the inputs break a requirement: {requirement.message}", span=requirement.span
                )


class _Stage:
    """The operations that run together: once in a session, or once in each block."""

    def __init__(self, graph: Graph) -> None:
        self._ops = graph.ops
        self._values: list[Value] = []
        self._meanings: list[Meaning] = []
        self._part_widths: dict[Value, list[int]] = {}  # only a CONCAT's meaning reads them
        # By the place in `_values` where they end, inner ones first; each with where it starts.
        self._loops: dict[int, list[tuple[int, Stretches]]] = defaultdict(list)

    def add(self, value: Value) -> None:
        op = self._ops[value]
        self._values.append(value)
        self._meanings.append(MEANINGS[op.kind])
        if op.kind is Kind.CONCAT:
            self._part_widths[value] = [self._ops[arg].width for arg in op.args]

    def repeat(self, loops: Iterable[Stretches]) -> None:
        for loop in sorted(loops, key=lambda loop: len(loop.second)):
            start, stop = (
                bisect_left(self._values, v) for v in (loop.first.stop, loop.second.stop)
            )
            if start < stop:
                self._loops[stop].append((start, loop))

    def run(self, values: list[int]) -> PreconditionError | None:
        """Gives the first complaint of a built-in."""
        ops, part_widths, fault = self._ops, self._part_widths, None
        straight = zip(self._values, self._meanings, strict=True)
        for value, meaning in self._looping(values) if self._loops else straight:
            kind, width, args, attr, _, _, span = ops[value]
            widths = part_widths.get(value, ())
            if len(args) == 2:
                operands: Sequence[int] = (values[args[0]], values[args[1]])
            else:
                operands = [values[arg] for arg in args]
                if kind in MODULAR and not fault and (why := broken_precondition(kind, operands)):
                    hint = "reduce the operands first, or rule such inputs out with `require`"
                    fault = PreconditionError(why, span=span, hint=hint)
            values[value] = meaning(width, operands, widths, attr) & ((1 << width) - 1)
        return fault

    def _looping(self, values: list[int]) -> Iterator[tuple[Value, Meaning]]:
        """A loop's second stretch runs again, with its own values where the first had its."""
        left: dict[Stretches, int] = {}
        at = 0
        while at < len(self._values):
            yield self._values[at], self._meanings[at]
            at += 1
            for start, loop in self._loops.get(at, ()):
                if count := left.pop(loop, loop.omitted):
                    first, second, _ = loop
                    values[first.start : first.stop] = values[second.start : second.stop]
                    left[loop], at = count - 1, start
                    break


def _live(graph: Graph, roots: Iterable[Value], loops: Iterable[Stretches]) -> list[bool]:
    """Which operations the roots depend on: in this block, through `state`, or round a loop."""
    twins: dict[Value, list[Value]] = defaultdict(list)
    for loop in loops:
        for value, twin in zip(loop.first, loop.second, strict=True):
            twins[value].append(twin)
    live = [False] * len(graph.ops)
    pending = list(roots)
    while pending:
        value = pending.pop()
        if not live[value]:
            live[value] = True
            op = graph.ops[value]
            pending += op.args
            pending += twins.get(value, ())
            if op.kind is Kind.STATE:
                assert isinstance(op.attr, int)
                pending += (graph.states[op.attr].initial, graph.states[op.attr].next)
    return live
