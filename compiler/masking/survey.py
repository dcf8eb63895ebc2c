"""What the pass needs to know of the plain graph before it starts."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Set
from typing import Any

from dfc.compiler.analysis.linear import possible_ones
from dfc.compiler.ir.graph import Graph, Kind, Port, Scope, Value

_ADDITIVE = (Kind.ADD, Kind.SUB)


class Survey:
    """A *site* is a place in the text, by one chain of calls.

    All runs of a site get the same gadget, even those whose operands happen to be known, as in
    the first turn of a loop. So the turns keep one shape, and the loop can be rolled again.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, ops = graph, graph.ops
        self.sites: list[int] = []
        self.secret: set[tuple[int, int]] = set()  # sites, and which of their operands
        self.ones: list[int] = []
        self.starts: dict[Scope, Value] = {}
        self._numbers: dict[Hashable, int] = {}
        self._paths: dict[Scope | None, int] = {None: -1}
        for value, op in enumerate(ops):
            path = self._path(op.scope, value)
            self.sites.append(site := self._number((path, op.span, op.kind, op.width)))
            self.ones.append(possible_ones(ops, op, self.ones))
            for slot, arg in enumerate(op.args):
                if ops[arg].known is None:
                    self.secret.add((site, slot))
        self.root = next(scope for scope in self.starts if scope.parent is None)
        ends = [*graph.outputs, *(v for s in graph.states for v in (s.initial, s.next))]
        self._uses = Counter([*ends, *(arg for op in ops for arg in op.args)])
        # Sums whose one user is a sum beside them. They share its adder.
        self.partial = {
            arg
            for op in ops
            if op.kind in _ADDITIVE
            for arg in op.args
            if self._uses[arg] == 1 and ops[arg].scope is op.scope
        }
        # Joining and cutting cost half as much on plain words as on shares.
        self.joins = self._whole_sites({v for v in range(len(ops)) if self._joins_inputs(v)})
        self.pieces = self._pieces_of_results()

    def port(self, value: Value) -> Port:
        """Of an input's word, or of one of the `joins`."""
        op = self.graph.ops[value]
        attr: Any = op.attr
        return self.port(op.args[0]) if op.args else self.graph.signature.inputs[attr[0]]

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _path(self, scope: Scope | None, value: Value) -> int:
        if scope is not None and scope not in self._paths:
            self.starts[scope] = value
            above = self._path(scope.parent, value)
            self._paths[scope] = self._number((above, scope.body, scope.origin))
        return self._paths[scope]

    def _whole_sites(self, values: Set[Value]) -> set[Value]:
        mixed = {site for value, site in enumerate(self.sites) if value not in values}
        return {value for value in values if self.sites[value] not in mixed}

    def _joins_inputs(self, value: Value) -> bool:
        """Whether it is made of words of one input, which nothing else reads."""
        op = self.graph.ops[value]
        if op.kind is not Kind.CONCAT:
            return False
        parts = [self.graph.ops[arg] for arg in op.args if self._uses[arg] == 1]
        ports = [p.attr[0] for p in parts if p.kind is Kind.INPUT and isinstance(p.attr, tuple)]
        return len(ports) == len(op.args) and len({*ports}) == 1

    def _pieces_of_results(self) -> set[Value]:
        """Results that are cut from a word, all of whose bits end up in such results."""
        ops = self.graph.ops
        cuts = {
            value
            for value in self.graph.outputs
            if ops[value].kind is Kind.SLICE and ops[value].known is None and self._uses[value] == 1
        }
        covered: dict[Value, int] = defaultdict(int)
        for value in (cuts := self._whole_sites(cuts)):
            word, offset = ops[value].args
            covered[word] |= (1 << ops[value].width) - 1 << (ops[offset].known or 0)
        whole = {word for word, bits in covered.items() if bits == (1 << ops[word].width) - 1}
        return {value for value in cuts if ops[value].args[0] in whole}
