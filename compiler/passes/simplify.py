"""Removes work that the source spells out and no result needs: identities, XORs that cancel, shifts
and rotations in a row, and terms that are computed twice.

The turns of a loop must stay alike, or they could not be rerolled. So an operation is simplified
only if all that come from the same place in the source are, and by the same rule. A constant that
is 0 in one round of many thus stays.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence, Set
from typing import NamedTuple

from dfc.compiler.ir.graph import STRUCTURE, Construct, Graph, Kind, Op, Scope, Value
from dfc.compiler.ir.rewrite import Rewriter, in_every_region, rewrite
from dfc.compiler.passes.repeats import twin_spans

_COMMUTATIVE = {Kind.XOR, Kind.AND, Kind.OR, Kind.ADD, Kind.MUL, Kind.EQ, Kind.GFMUL}
_ROTATIONS = {Kind.ROL: 1, Kind.ROR: -1}
_MOST_TERMS = 16  # of a sum of XORs that is searched for pairs


class _Rewrite(NamedTuple):
    rule: Hashable
    value: Value


@in_every_region
def simplify(graph: Graph) -> Graph:
    """A masked graph stays as it is: to merge operations there would be to mix shares."""
    if graph.masked or not graph.ops:
        return graph
    sites = _sites(graph)
    frozen: set[int] = set()
    while True:
        simplifier = _Simplifier(sites, frozen)
        simplified = rewrite(graph, simplifier.replacement)
        uneven = {site for site, rules in simplifier.rules.items() if len(rules) > 1}
        if not uneven:
            return simplified if any(any(rules) for rules in simplifier.rules.values()) else graph
        frozen |= uneven


def _sites(graph: Graph) -> list[int]:
    """Equal for operations that may come to share their code. One place in the source may make
    several in a scope, as an operator on arrays does, and those need not be alike."""
    numbers: dict[Hashable, int] = {}
    seen: dict[Hashable, int] = defaultdict(int)
    sites = []
    for op, span in zip(graph.ops, twin_spans(graph), strict=True):
        place = numbers.setdefault((span, op.kind), len(numbers))
        seen[op.scope, place] += 1
        sites.append(numbers.setdefault((place, seen[op.scope, place]), len(numbers)))
    return sites


class _Simplifier:
    def __init__(self, sites: Sequence[int], frozen: Set[int]) -> None:
        self.rules: dict[int, set[Hashable]] = defaultdict(set)  # None for no rule
        self._sites = sites
        self._frozen = frozen
        self._computed: dict[Hashable, Value] = {}

    def replacement(
        self, out: Rewriter, value: Value, op: Op, new: Sequence[Value]
    ) -> Value | None:
        if not op.args or op.kind in STRUCTURE or op.kind is Kind.OPAQUE:
            return None
        site, args = self._sites[value], [new[arg] for arg in op.args]
        table = id(op.attr) if isinstance(op.attr, tuple) else op.attr
        operands = sorted(args) if op.kind in _COMMUTATIVE else args
        # Only within a scope, since a value from another would have to be kept for this one.
        key = op.scope, op.kind, op.width, table, *operands
        found = None
        if site not in self._frozen:
            found = _Rules(out, op).first(args)
            if found is None and key in self._computed:
                found = _Rewrite("common", self._computed[key])
        self.rules[site].add(found and found.rule)
        self._computed.setdefault(key, found.value if found else len(out.ops))
        return found and found.value


class _Rules:
    def __init__(self, out: Rewriter, op: Op) -> None:
        self._out, self._op = out, op

    def _constant(self, rule: str, number: int) -> _Rewrite:
        return _Rewrite(rule, self._out.constant(number, self._op.width))

    def _made_here(self, value: Value, *kinds: Kind) -> Op | None:
        """The operation, if it is of such a kind and not from an earlier turn of some loop."""
        op = self._out.ops[value]
        return op if op.kind in kinds and _turn_of(op.scope) is _turn_of(self._op.scope) else None

    def first(self, args: Sequence[Value]) -> _Rewrite | None:
        out, kind, width = self._out, self._op.kind, self._op.width
        match kind:
            case Kind.XOR | Kind.AND | Kind.OR | Kind.ADD | Kind.SUB | Kind.MUL:
                return self._identity(*args) or (
                    self._cancelled(args) if kind is Kind.XOR else None
                )
            case Kind.NOT if inner := self._made_here(args[0], Kind.NOT):
                return _Rewrite("involution", inner.args[0])
            case Kind.SHL | Kind.SHR | Kind.ROL | Kind.ROR if out.fixed(args[1]) is not None:
                return self._moved(args[0], out.fixed(args[1]) or 0)
            case Kind.SLICE if out.fixed(args[1]) == 0 and out.width(args[0]) == width:
                return _Rewrite("neutral", args[0])
            case Kind.EQ | Kind.LT if args[0] == args[1]:
                return self._constant("same", kind is Kind.EQ)
            case Kind.SELECT if args[1] == args[2]:
                return _Rewrite("same", args[1])
        return None

    def _identity(self, a: Value, b: Value) -> _Rewrite | None:
        kind, ones = self._op.kind, (1 << self._op.width) - 1
        if a == b and kind in (Kind.XOR, Kind.SUB):
            return self._constant("same", 0)
        if a == b and kind in (Kind.AND, Kind.OR):
            return _Rewrite("same", a)
        neutral = {Kind.AND: ones, Kind.MUL: 1}.get(kind, 0)
        absorbing = {Kind.AND: 0, Kind.MUL: 0, Kind.OR: ones}.get(kind, -1)
        for side, (word, other) in enumerate([(a, b), (b, a)][: 1 + (kind in _COMMUTATIVE)]):
            if self._out.fixed(other) == neutral:
                return _Rewrite(("neutral", side), word)
            if self._out.fixed(other) == absorbing:
                return _Rewrite(("absorbing", side), other)
        return None

    def _cancelled(self, args: Sequence[Value]) -> _Rewrite | None:
        """Only if that leaves at most one XOR, so that no sum which others share is redone."""
        terms: list[Value] = []
        pending = list(args)
        while pending and len(terms) + len(pending) <= _MOST_TERMS:
            if inner := self._made_here(pending[-1], Kind.XOR):
                pending[-1:] = inner.args
            else:
                terms.append(pending.pop())
        terms += pending
        places = tuple(
            at for at, term in enumerate(terms) if term not in terms[:at] and terms.count(term) % 2
        )
        if len(places) == len(terms) or len(places) > 2:
            return None
        left = [terms[at] for at in reversed(places)]
        if not left:
            return self._constant("cancelled", 0)
        total = self._out.binary(Kind.XOR, *left) if left[1:] else left[0]
        return _Rewrite(("cancelled", places), total)

    def _moved(self, word: Value, amount: int) -> _Rewrite | None:
        out, kind, width = self._out, self._op.kind, self._op.width
        inner = self._made_here(word, *(_ROTATIONS if kind in _ROTATIONS else (kind,)))
        before = None if inner is None else out.fixed(inner.args[1])
        is_joined = inner is not None and before is not None
        if inner and before is not None:
            word = inner.args[0]
            amount += before * _ROTATIONS.get(kind, 1) * _ROTATIONS.get(inner.kind, 1)
        amount = amount % width if kind in _ROTATIONS else amount
        if amount == 0:
            return _Rewrite(("neutral", is_joined), word)
        if amount >= width:
            return self._constant("shifted out", 0)
        if is_joined:
            distance = out.constant(amount, width.bit_length())
            return _Rewrite("joined", out.binary(kind, word, distance))
        return None


def _turn_of(scope: Scope) -> Scope:
    while scope.parent and scope.construct is not Construct.LOOP:
        scope = scope.parent
    return scope
