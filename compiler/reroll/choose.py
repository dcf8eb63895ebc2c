"""Proposes which bodies to keep rolled, from the fastest choice to the smallest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Set
from dataclasses import dataclass
from itertools import compress
from operator import itemgetter

from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.analysis.nesting import executed
from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Graph, Kind, Op, Scope

# Rolling a body is worth trying only if it saves this share of the code.
_LEAST_SAVING = 0.08
Weigh = Callable[[Graph, Op], float]
"""The size of an operation's code, given the graph or the body that it is in."""

_BODY_WEIGHT = 25  # words, for the variables and the control of one more body


@dataclass(frozen=True, slots=True)
class _Shape:
    """What a scope costs. Most scopes are like many others, and share a shape."""

    body: Span
    weight: float
    children: tuple[tuple[int, int], ...]  # shapes, and how many of each


def rollings(graph: Graph, weigh: Weigh) -> Iterator[tuple[frozenset[Span], float]]:
    """Yield ever larger sets of bodies, starting with none, each with its estimated size."""
    shapes = _shapes(graph, weigh)
    runs = _runs(shapes)
    rolled: list[Span] = []
    size = _size(shapes, rolled)
    yield frozenset(), size
    while True:
        savings = {body: size - _size(shapes, [*rolled, body]) for body in runs}
        worthwhile = [body for body in runs if savings[body] > size * _LEAST_SAVING]
        if not worthwhile:
            return
        # Runs of a rolled body follow one another, so many runs mean lost parallelism.
        rolled.append(max(worthwhile, key=lambda body: savings[body] ** 2 / runs[body]))
        size = _size(shapes, rolled)
        for body in rolled[:-1]:
            without = [other for other in rolled if other != body]
            if _size(shapes, without) < size * (1 + _LEAST_SAVING / 2):
                rolled = without
        size = _size(shapes, rolled)
        yield frozenset(rolled), size


def deeper(graph: Graph, weigh: Weigh, rolled: Set[Span]) -> tuple[frozenset[Span], float] | None:
    """The smallest rolling that has a loop inside one of these bodies in its place, if that is
    smaller. `rollings` passes over those, which save little and lose much parallelism."""
    shapes = _shapes(graph, weigh)
    inside: list[dict[Span, None]] = []
    for shape in shapes:
        inside.append({b: None for n, _ in shape.children for b in (shapes[n].body, *inside[n])})
    swaps = dict.fromkeys(
        frozenset({*rolled, body} - {shape.body})
        for shape, bodies in zip(shapes, inside, strict=True)
        if shape.body in rolled
        for body in bodies
    )
    best = min(
        ((bodies, _size(shapes, bodies)) for bodies in swaps), key=itemgetter(1), default=None
    )
    return best if best and best[1] < _size(shapes, rolled) else None


def _runs(shapes: list[_Shape]) -> Counter[Span]:
    counts = [0] * (len(shapes) - 1) + [1]
    runs: Counter[Span] = Counter()
    for number in reversed(range(len(shapes))):
        for child, count in shapes[number].children:
            counts[child] += counts[number] * count
            runs[shapes[child].body] += counts[number] * count
    return runs


def _shapes(graph: Graph, weigh: Weigh) -> list[_Shape]:
    """Children before their parents, so the cipher's own comes last."""
    weights: dict[Scope, float] = defaultdict(float)
    for body, op, _ in executed(graph, compress(range(len(graph.ops)), live_values(graph))):
        if op.args and op.known is None and op.kind is not Kind.RESULT:
            weights[op.scope] += weigh(body, op)
    root = graph.ops[0].scope
    while root.parent:
        root = root.parent
    children: dict[Scope, list[Scope]] = defaultdict(list)
    linked = {root}
    for scope in list(weights):
        while scope not in linked and scope.parent:
            linked.add(scope)
            children[scope.parent].append(scope)
            scope = scope.parent
    order = [root]
    for scope in order:
        order += children[scope]
    shapes: dict[_Shape, int] = {}
    numbers: dict[Scope, int] = {}
    for scope in reversed(order):
        below = tuple(sorted(Counter(numbers[child] for child in children[scope]).items()))
        numbers[scope] = shapes.setdefault(_Shape(scope.body, weights[scope], below), len(shapes))
    return list(shapes)


def _size(shapes: list[_Shape], rolled: Container[Span]) -> float:
    """A rolled body counts once, as large as its largest run."""
    inline: list[float] = []
    bodies: dict[Span, float] = defaultdict(float)
    for shape in shapes:
        size = shape.weight + sum(inline[child] * count for child, count in shape.children)
        if shape.body in rolled:
            bodies[shape.body] = max(bodies[shape.body], size + _BODY_WEIGHT)
            size = 0
        inline.append(size)
    return inline[-1] + sum(bodies.values())


def divisible_loops(graph: Graph, bodies: Set[Span], turns: int) -> set[Span]:
    """The innermost of the rolled loops that can always be taken `turns` at a time."""
    lengths: dict[tuple[Scope, Span], int] = defaultdict(int)
    outer: set[Span] = set()
    seen: set[Scope] = set()
    for scope in dict.fromkeys(op.scope for op in graph.ops if op.args):
        nested = False
        while scope.parent and (nested or scope not in seen):
            seen.add(scope)
            if scope.body in bodies:
                if nested:
                    outer.add(scope.body)
                nested = True
                lengths[scope.parent, scope.body] = max(
                    lengths[scope.parent, scope.body], scope.turn + 1
                )
            scope = scope.parent
    uneven = {body for (_, body), n in lengths.items() if n % turns or n == turns}
    return {body for _, body in lengths} - uneven - outer
