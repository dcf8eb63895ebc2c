"""Finds the rounds that a program spells out one after another, and makes them turns of a loop.

They match by structure: the same operations and inner scopes in the same order, whatever their
places in the source and their constants. Only scopes change, so that rerolling can keep one copy.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Construct, Graph, Kind, Op, Scope, Value
from dfc.compiler.ir.limits import room_to_work
from dfc.compiler.ir.loop_tree import repeats_in
from dfc.compiler.ir.rewrite import in_every_region, invented

_FEWEST_TURNS = 3
_LEAST_SHARE = 0.1  # of the program's text, that a loop must save to be worth offering
_LEAST_SAVING = 32  # operations; a loop takes about as much for its variables and its control
_NAME = "repeat"

_Item = Value | Scope


def is_repeat(body: Span) -> bool:
    return body.file.startswith(f"<{_NAME} ")


class _Tree:
    """The scopes of a graph, each with its operations and inner scopes in order."""

    def __init__(self, ops: Sequence[Op]) -> None:
        self.items: dict[Scope, list[_Item]] = defaultdict(list)
        self._ops = ops
        self._shapes: dict[Hashable, int] = {}
        self._of_scope: dict[Scope, int] = {}
        for value, op in enumerate(ops):
            if op.args and op.kind is not Kind.RESULT:
                item: _Item = value
                scope: Scope | None = op.scope
                while scope:
                    is_new = scope not in self.items
                    self.items[scope].append(item)
                    item, scope = scope, scope.parent if is_new else None

    def shape(self, item: _Item) -> int:
        if isinstance(item, int):
            kind, width, args, attr, *_ = self._ops[item]
            # Equal tables are one object, and a kept loop is like no other.
            key: Hashable = kind, width, len(args), id(attr) if isinstance(attr, tuple) else attr
            return self._shapes.setdefault(key, len(self._shapes))
        if item not in self._of_scope:
            key = item.construct, item.layer, *[self.shape(each) for each in self.items[item]]
            self._of_scope[item] = self._shapes.setdefault(key, len(self._shapes))
        return self._of_scope[item]

    def values(self, items: Sequence[_Item]) -> Iterator[Value]:
        pending = list(reversed(items))
        while pending:
            if isinstance(item := pending.pop(), int):
                yield item
            else:
                pending += reversed(self.items[item])


@room_to_work()
@in_every_region
def find_repeats(graph: Graph) -> Graph:
    """The graph itself, if it has no run of rounds that is a good part of its text."""
    if graph.masked:  # its gadgets have the scopes that masking gave them
        return graph
    ops, tree = graph.ops, _Tree(graph.ops)
    least = max(_LEAST_SAVING, _LEAST_SHARE * len({op.span for op in ops if op.args}))
    new = list(ops)
    scopes: dict[Scope, Scope] = {}
    bodies: dict[Hashable, Span] = {}
    for scope, items in tree.items.items():
        for turns in _runs(tree, ops, items, least):
            shape = tuple(map(tree.shape, turns[0]))
            body = bodies.setdefault(shape, invented(f"{_NAME} {len(bodies)}"))
            origin = ops[next(tree.values(turns[0]))].span
            for number, turn in enumerate(turns):
                home = Scope(scope, Construct.LOOP, body, origin, number, scope.layer)
                _move(tree, turn, turns[0], home, new, scopes)
    if not bodies:
        return graph

    renamed: dict[Scope, Scope] = {}

    def rename(scope: Scope) -> Scope:
        if scope not in renamed:
            moved = scopes.get(scope, scope)
            renamed[scope] = replace(moved, parent=moved.parent and rename(moved.parent))
        return renamed[scope]

    return replace(graph, ops=tuple(op._replace(scope=rename(op.scope)) for op in new))


def _move(
    tree: _Tree,
    turn: Sequence[_Item],
    first: Sequence[_Item],
    home: Scope,
    ops: list[Op],
    scopes: dict[Scope, Scope],
) -> None:
    """Put a turn's items under `home`, and let its scopes pass for those of the first turn."""
    for item, twin in zip(turn, first, strict=True):
        if isinstance(item, int):
            if ops[item].scope is home.parent:
                ops[item] = ops[item]._replace(scope=home)
        elif isinstance(twin, Scope):
            parent = home if item.parent is home.parent else item.parent
            scopes[item] = replace(scopes.get(twin, twin), parent=parent)
            inner = replace(home, parent=None)  # so that nothing further in is moved
            _move(tree, tree.items[item], tree.items[twin], inner, ops, scopes)


def _runs(
    tree: _Tree, ops: Sequence[Op], items: Sequence[_Item], least: float
) -> Iterator[list[Sequence[_Item]]]:
    """The turns of each run that saves at least so much text, the runs that save most first."""
    if len(items) < _FEWEST_TURNS:
        return
    # What a loop or the calls of a layer repeat has the same text each time, and saves none.
    texts = [{ops[value].span for value in tree.values([item])} for item in items]
    if len(set().union(*texts)) <= least:
        return
    found = []
    for period, places in repeats_in(list(map(tree.shape, items))):
        for place in places:
            if (count := len(place) // period) >= _FEWEST_TURNS:
                whole = range(place.start, place.start + count * period)
                turn, run = (
                    set().union(*texts[whole.start : end]) for end in (whole[period], whole.stop)
                )
                found.append((len(turn) - len(run), whole.start, period, whole))
    taken: set[int] = set()
    for loss, _, period, whole in sorted(found, key=lambda each: each[:3]):
        turns = [items[start : start + period] for start in whole[::period]]
        if -loss >= least and taken.isdisjoint(whole) and _is_chain(tree, ops, turns):
            taken.update(whole)
            yield turns


def _is_chain(tree: _Tree, ops: Sequence[Op], turns: Sequence[Sequence[_Item]]) -> bool:
    """Whether turns mostly need the turn before. A loop would slow down work side by side."""
    values = [set(tree.values(turn)) for turn in turns]
    links = (any(arg in a for v in b for arg in ops[v].args) for a, b in pairwise(values))
    return 2 * sum(links) >= len(turns)


def twin_spans(graph: Graph) -> list[Span]:
    """Where each operation stands in the source; or in a repeat, where its twin in the first turn
    does. Twins are to be treated alike."""
    turns: dict[Scope, Scope | None] = {}

    def outermost(scope: Scope) -> Scope | None:
        unseen = []
        at: Scope | None = scope
        while at and at not in turns:
            unseen.append(at)
            at = at.parent
        found = turns[at] if at else None
        for inner in reversed(unseen):
            found = turns[inner] = found or (inner if is_repeat(inner.body) else None)
        return found

    counts: Counter[Scope] = Counter()
    firsts: dict[tuple[Span, int], Span] = {}
    spans = []
    for op in graph.ops:
        spans.append(op.span)
        if op.args and (turn := outermost(op.scope)):
            spans[-1] = firsts.setdefault((turn.body, counts[turn]), op.span)
            counts[turn] += 1
    return spans
