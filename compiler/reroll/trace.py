"""The graph cut into steps, with each operation matched to its twins in other steps.

A step is one run of a body that is kept rolled, or a stretch of the code between such runs.
Operations that stand at the same place in their bodies share a *site*, and become one instruction.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Graph, Kind, Op, Scope
from dfc.compiler.ir.rewrite import source_span
from dfc.compiler.ir.routine import Access, Attr
from dfc.compiler.passes.phases import session_work
from dfc.compiler.passes.repeats import twin_spans

# A recurrence on constants that runs more often than this is smaller as code than as a table.
_LONGEST_TABLE = 64
# The share that a block may grow by, to do for itself what the session would do with its code.
_MOST_REDONE = 0.1


@dataclass(eq=False, slots=True)
class TraceStep:
    kind: Hashable  # equal for the steps that share code; None for code that runs once
    in_session: bool
    number: int = -1


@dataclass(eq=False, slots=True)
class Event:
    """One run of an operation. Constants have no step."""

    kind: Kind | Access
    width: int
    args: list["Event"]
    attr: Attr
    layer: str
    span: Span
    step: TraceStep | None = None
    site: Hashable = None

    @property
    def time(self) -> int:
        return self.step.number if self.step else -1


@dataclass(slots=True)
class Trace:
    """Steps begin and end each part with code that runs once. Events follow their arguments."""

    steps: list[TraceStep]
    events: list[Event]
    forwarding: bool  # whether to take pains over what passes from one loop to the next
    memories: list[int] = field(default_factory=list)
    # Within a step, this many memories are written before they are read, and the rest after.
    early_stores: int = 0
    constants: dict[tuple[int, int], Event] = field(default_factory=dict)

    @property
    def block_start(self) -> int:
        return next(step.number for step in self.steps if not step.in_session)

    def renumber(self) -> None:
        for number, step in enumerate(self.steps):
            step.number = number

    def constant(self, number: int, width: int, near: Event | Op) -> Event:
        if (number, width) not in self.constants:
            self.constants[number, width] = Event(Kind.CONST, width, [], number, "", near.span)
        return self.constants[number, width]

    def users(self) -> dict[Event, list[Event]]:
        users = defaultdict(list)
        for event in self.events:
            for arg in event.args:
                users[arg].append(event)
        return users

    def by_site(self) -> dict[Hashable, list[Event]]:
        sites = defaultdict(list)
        for event in self.events:
            sites[event.site].append(event)
        for events in sites.values():
            events.sort(key=lambda event: event.time)
        return sites

    def move(self, event: Event, step: TraceStep, site: Hashable) -> None:
        """In a step that runs once, an event shares its code with nothing."""
        event.step = step
        event.site = event if step.kind is None else site


class _Places:
    """Names a scope by its innermost rolled ancestor and its path from there."""

    def __init__(self, rolled: Mapping[Span, int]) -> None:
        self._rolled = rolled
        self._paths: dict[Hashable, int] = {}
        self._leaders: dict[Hashable, Scope] = {}
        self._places: dict[Scope, tuple[Scope | None, int]] = {}

    def of(self, scope: Scope) -> tuple[Scope | None, int]:
        unknown = []
        ancestor: Scope | None = scope
        while ancestor and ancestor not in self._places:
            unknown.append(ancestor)
            ancestor = ancestor.parent
        for ancestor in reversed(unknown):
            unit, path = self._locate(ancestor)
            self._places[ancestor] = (unit, self._paths.setdefault(path, len(self._paths)))
        return self._places[scope]

    def _locate(self, scope: Scope) -> tuple[Scope | None, Hashable]:
        if scope.parent is None:
            return None, ()
        if scope.body not in self._rolled:
            unit, above = self._places[scope.parent]
            return unit, (above, scope.body, scope.origin, scope.turn)
        if self._rolled[scope.body] == 1:
            return scope, (scope.body,)
        group, turn = divmod(scope.turn, self._rolled[scope.body])
        return self._leaders.setdefault((scope.parent, scope.body, group), scope), (
            scope.body,
            turn,
        )


def make_trace(
    graph: Graph, rolled: Mapping[Span, int], forwarding: bool, is_stretch: bool
) -> Trace:
    """Cut after every so many runs of each `rolled` body, and move work on `once` inputs to the
    session. The states of a stretch are set elsewhere."""
    units, sites = _find_sites(graph, _Places(rolled))
    trace = Trace([], [], forwarding)
    folded = _folded(graph, units, sites)
    live = _live_after_folding(graph, folded)
    order = [v for v, op in enumerate(graph.ops) if live[v] and op.args and not folded[v]]
    in_session = (_lean_session_work if forwarding else _session_work)(graph, order, units)

    parts = {part: [TraceStep(None, part)] for part in (True, False)}
    events: dict[int, Event] = {}

    def event_of(value: int) -> Event:
        if value not in events:
            op = graph.ops[value]
            if op.known is not None:
                return trace.constant(op.known, op.width, op)
            kind = Access.RECEIVE if op.kind is Kind.INPUT else Access.READ
            is_once = isinstance(op.attr, tuple) and graph.signature.inputs[op.attr[0]].once
            events[value] = add(kind, op, [], parts[is_once][0], None)
        return events[value]

    def add(
        kind: Kind | Access, op: Op, args: list[Event], step: TraceStep, site: Hashable
    ) -> Event:
        event = Event(kind, op.width, args, op.attr, op.scope.layer, source_span(op))
        trace.move(event, step, site)
        trace.events.append(event)
        return event

    open_units: dict[bool, Scope | None] = {True: None, False: None}
    for value in order:
        op, unit, part = graph.ops[value], units[value], value in in_session
        if unit is not open_units[part]:
            # A body that other rolled bodies interrupt has a kind of step for each piece.
            last = open_units[part]
            resumed = last.origin if unit and last and _inside(last, unit) else None
            parts[part].append(TraceStep(unit and (unit.body, resumed), part))
            open_units[part] = unit
        args = [event_of(arg) for arg in op.args]
        events[value] = add(op.kind, op, args, parts[part][-1], sites[value])
    for steps in parts.values():
        if steps[-1].kind is not None:
            steps.append(TraceStep(None, steps[0].in_session))

    def finish(kind: Access, attr: int, value: int, step: TraceStep) -> None:
        add(kind, graph.ops[value], [event_of(value)], step, None).attr = attr

    for number, state in enumerate(graph.states):
        if not is_stretch:
            finish(Access.WRITE, number, state.initial, parts[True][-1])
        elif (graph.ops[state.next].kind, graph.ops[state.next].attr) == (Kind.STATE, number):
            continue
        # Refreshed shares are ready at once, and would need further variables to wait in.
        early = graph.masked and event_of(state.next).step is parts[False][0]
        finish(Access.WRITE, number, state.next, parts[False][0 if early else -1])
    for number, value in enumerate(graph.outputs):
        finish(Access.SEND, number, value, parts[False][-1])
    trace.steps = parts[True] + parts[False]
    trace.renumber()
    return trace


def _inside(scope: Scope | None, outer: Scope) -> bool:
    while scope is not None and scope is not outer:
        scope = scope.parent
    return scope is outer


def _find_sites(graph: Graph, places: _Places) -> tuple[list[Scope | None], list[int]]:
    units: list[Scope | None] = []
    sites: list[int] = []
    numbers: dict[Hashable, int] = {}
    tables: dict[int, int] = {}
    seen: Counter[tuple[Scope | None, int]] = Counter()
    for op, span in zip(graph.ops, twin_spans(graph), strict=True):
        unit, path = places.of(op.scope)
        units.append(unit)
        if unit is None or not op.args:
            sites.append(-1)
            continue
        # Hashing a table is slow, and nearly all uses of one are the same object.
        if id(op.attr) not in tables:
            tables[id(op.attr)] = numbers.setdefault(("attr", op.attr), len(numbers))
        # Operands differ in width only where they are amounts, or parts to be joined.
        widths = [graph.ops[arg].width for arg in op.args[: None if op.kind is Kind.CONCAT else 1]]
        amount = graph.ops[op.args[-1]]
        widths.append(0 if amount.kind is Kind.CONST and op.kind in AMOUNTS else amount.width)
        place = (path, span.line, span.column, span.length)
        key = (place, op.kind, op.width, tables[id(op.attr)], *widths)
        shape = numbers.setdefault(key, len(numbers))
        seen[unit, shape] += 1
        sites.append(numbers.setdefault((shape, seen[unit, shape]), len(numbers)))
    return units, sites


AMOUNTS = frozenset({Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR, Kind.SLICE})
"""The kinds whose last argument may have any width."""


def _folded(graph: Graph, units: list[Scope | None], sites: list[int]) -> list[bool]:
    """Which operations become constants. One that is known in a few turns only does not, since
    those turns would then need code of their own."""
    live = live_values(graph)
    runs = Counter(site for site, alive in zip(sites, live, strict=True) if alive)
    on_data = {site for site, op in zip(sites, graph.ops, strict=True) if op.known is None}
    return [
        op.known is not None
        and (unit is None or not op.args or (site not in on_data and runs[site] <= _LONGEST_TABLE))
        for op, unit, site in zip(graph.ops, units, sites, strict=True)
    ]


def _ancestors(graph: Graph, roots: Iterable[int], folded: list[bool]) -> list[bool]:
    marked = [False] * len(graph.ops)
    for value in roots:
        marked[value] = True
    for value in reversed(range(len(marked))):
        if marked[value] and not folded[value]:
            for arg in graph.ops[value].args:
                marked[arg] = True
    return marked


def _live_after_folding(graph: Graph, folded: list[bool]) -> list[bool]:
    ends = [value for state in graph.states for value in (state.initial, state.next)]
    return _ancestors(graph, [*graph.outputs, *ends], folded)


def _lean_session_work(graph: Graph, order: list[int], units: list[Scope | None]) -> set[int]:
    """Leave to the block a few more runs of a body that it runs anyway: keeping their results
    would take much code."""
    most = _session_work(graph, order, units)
    bodies: dict[bool, set[Span]] = {True: set(), False: set()}
    for unit, part in {(units[value], value in most) for value in order}:
        if unit:
            bodies[part].add(unit.body)
    if bodies[True].isdisjoint(bodies[False]):
        return most
    least = _session_work(graph, order, units, bodies[False])
    shortest, longest = (len(order) - len(part) for part in (most, least))
    return least if longest <= (1 + _MOST_REDONE) * shortest else most


def _session_work(
    graph: Graph, order: list[int], units: list[Scope | None], but: Collection[Span] = ()
) -> set[int]:
    """No step is torn apart: a key schedule written inside the rounds stays there, and needs no
    storage."""
    steps = (list(step) for _, step in groupby(order, lambda value: units[value] or value))
    return session_work(
        graph, steps, barred=lambda value: bool((unit := units[value]) and unit.body in but)
    )
