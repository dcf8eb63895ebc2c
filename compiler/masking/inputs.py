"""Lays out a masked graph's inputs: each `once` input twice, then the randomness."""

from collections.abc import Sequence
from dataclasses import replace

from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.ir.graph import Graph, Kind, Op, Port, Signature, Value
from dfc.compiler.ir.rewrite import Rewriter, rewrite
from dfc.compiler.masking.ports import Masking

# A machine may need a word of memory for each random word, so they should be few.
_UNITS = (32, 16, 8)
_MOST_WASTE = 1.5  # times the bits that bytes would take


class Inputs:
    def __init__(self, plain: Signature) -> None:
        self._names = {port.name for port in plain.inputs}
        self._shares: dict[str, tuple[str, str]] = {}
        self._ports: list[Port] = []
        self.numbers: list[int] = []  # for each of the source's inputs, its first here
        for port in plain.inputs:
            self.numbers.append(len(self._ports))
            if port.once:
                pair = self._unique(f"{port.name}_share0"), self._unique(f"{port.name}_share1")
                self._shares[port.name] = pair
                self._ports += (replace(port, name=name) for name in pair)
            else:
                self._ports.append(port)

    def _unique(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def random(self, in_session: bool) -> int:
        """The input for a *draw*: an INPUT of any width, whose place in it is yet to be settled."""
        return len(self._ports) + in_session

    def finish(self, graph: Graph) -> tuple[Graph, Masking]:
        """Give the draws that are used their words of randomness, in the order of their use."""
        live, first = live_values(graph), self.random(False)
        draws = {
            value: op.attr[0] - first
            for value, op in enumerate(graph.ops)
            if op.kind is Kind.INPUT and isinstance(op.attr, tuple) and op.attr[0] >= first
        }
        unit, counts = _unit([graph.ops[v].width for v in draws if live[v]]), [0, 0]

        def rule(out: Rewriter, value: Value, op: Op, new: Sequence[Value]) -> Value | None:
            if value not in draws:
                return None
            if not live[value]:
                return out.constant(0, op.width)
            part, parts = draws[value], []
            for _ in range(0, op.width, unit):
                parts.append(len(out.ops))
                out.ops.append(op._replace(width=unit, attr=(first + part, counts[part])))
                counts[part] += 1
            word = out.add(Kind.CONCAT, unit * len(parts), *parts[::-1]) if parts[1:] else parts[0]
            return out.bits(word, 0, op.width) if op.width % unit else word

        graph = rewrite(graph, rule)
        random = [Port(self._unique("random"), unit, (counts[0],))]
        if counts[1]:
            random.append(Port(self._unique("session_random"), unit, (counts[1],), once=True))
        signature = replace(graph.signature, inputs=(*self._ports, *random))
        masking = Masking(self._shares, tuple(port.name for port in random))
        return replace(graph, signature=signature, masked=True), masking


def _unit(widths: Sequence[int]) -> int:
    bits = {unit: sum(-(-width // unit) * unit for width in widths) for unit in _UNITS}
    return next(unit for unit in _UNITS if bits[unit] <= _MOST_WASTE * bits[_UNITS[-1]])
