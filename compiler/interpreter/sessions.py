"""Runs a graph on numbers: the answer that every back end must match."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import needed_across_blocks
from dfc.compiler.errors import PreconditionError
from dfc.compiler.interpreter.evaluator import Evaluator, Fault, Item
from dfc.compiler.ir.graph import Graph, Kind, Value, number_in
from dfc.compiler.ir.values import Session, input_words, number_of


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
        self._start: list[Item] = [op.known for op in graph.ops]
        self._varies = varies = varying(graph)
        roots = [*self._outputs, *(requirement.holds for requirement in graph.requirements)]
        live = needed_across_blocks(graph, roots)
        self._inputs = [value for value in live if graph.ops[value].kind is Kind.INPUT]
        self._states: list[tuple[Value, Value, Value]] = []  # itself, initial, next
        for value in (value for value in live if graph.ops[value].kind is Kind.STATE):
            state = graph.states[number_in(graph.ops[value])]
            self._states.append((value, state.initial, state.next))
        self._once = Evaluator(graph, (value for value in live if not varies[value]))
        self._block = Evaluator(graph, (value for value in live if varies[value]))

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
                    raise _refusal(fault)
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


def _refusal(fault: Fault) -> PreconditionError:
    op, why = fault
    hint = "reduce the operands first, or rule such inputs out with `require`"
    return PreconditionError(why, span=op.span, hint=hint)
