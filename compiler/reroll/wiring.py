"""One instruction for each site, with operands that are right in every step in which it runs."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from dfc.compiler.errors import Span
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.routine import Access, Attr
from dfc.compiler.reroll.trace import Event, Trace
from dfc.compiler.reroll.variables import Allocator, Need, Variable

Guard = frozenset[int]
"""The steps in which something runs."""


@dataclass(frozen=True, slots=True, eq=False)
class Stream:
    """A constant for each step. In any other step its value does not matter."""

    width: int
    values: dict[int, int]


@dataclass(eq=False, slots=True)
class Site:
    kind: Kind | Access
    width: int
    args: list["Operand"]
    attr: Attr
    guard: Guard
    layer: str
    span: Span
    target: Variable | None = None  # of a WRITE

    def derive(
        self, kind: Kind | Access, width: int, *args: "Operand", attr: Attr = None
    ) -> "Site":
        return Site(kind, width, list(args), attr, self.guard, self.layer, self.span)

    def write(self, target: Variable, source: "Operand", guard: Guard) -> "Site":
        return Site(
            Access.WRITE, target.width, [source], None, guard, self.layer, self.span, target
        )


@dataclass(eq=False, slots=True)
class Choice:
    """An operand that comes from different places in different steps."""

    width: int
    options: list[tuple[Guard, "Operand"]] = field(default_factory=list)


Operand = Site | Variable | Stream | Choice


def has_choices(trace: Trace) -> bool:
    """Whether some operand is computed in different places in different steps."""
    return any(
        len({e.args[slot].step is e.step and e.args[slot].site for e in events}) > 1
        for events in trace.by_site().values()
        for slot in range(len(events[0].args))
    )


def wire(trace: Trace) -> list[Site]:
    events = trace.by_site()
    sites = {key: _site(group) for key, group in events.items()}
    states: dict[Attr, Variable] = {}
    needs: list[Need] = []
    blanks: list[tuple[Choice, Guard]] = []
    for key, group in events.items():
        site = sites[key]
        if site.kind in (Access.READ, Access.WRITE):
            assert isinstance(site.attr, int)
            state = states.setdefault(site.attr, Variable(site.width, site.attr))
            site.attr = None
            if site.kind is Access.READ:
                site.kind, site.args = Kind.CONCAT, [state]
            else:
                site.target = state
        for slot in range(len(group[0].args)):
            choice, need = _operand(group, slot, sites)
            site.args.append(choice)
            if need:
                needs.append(need)
                blanks.append((choice, frozenset(need)))

    allocator = Allocator(trace)
    for (choice, guard), variable in zip(blanks, allocator.allocate(needs), strict=True):
        choice.options.append((guard, variable))
    for site in sites.values():
        site.args = [
            arg.options[0][1] if isinstance(arg, Choice) and len(arg.options) == 1 else arg
            for arg in site.args
        ]
    writes = [site for v in allocator.variables for site in _writes(trace, v, sites)]
    return [*sites.values(), *writes]


def _site(events: list[Event]) -> Site:
    first = events[0]
    attr = first.attr
    if first.kind in (Access.RECEIVE, Access.SEND):
        attr = tuple(event.attr for event in events)  # type: ignore[assignment]
    guard = frozenset(event.time for event in events)
    return Site(first.kind, first.width, [], attr, guard, first.layer, first.span)


def _operand(events: list[Event], slot: int, sites: dict[Hashable, Site]) -> tuple[Choice, Need]:
    local: dict[Hashable, list[int]] = defaultdict(list)
    others: Need = {}
    for event in events:
        arg = event.args[slot]
        if arg.step is event.step:
            local[arg.site].append(event.time)
        else:
            others[event.time] = arg
    choice = Choice(max(event.args[slot].width for event in events))
    choice.options += [(frozenset(times), sites[key]) for key, times in local.items()]
    constants = {time: _number(arg) for time, arg in others.items() if arg.kind is Kind.CONST}
    # A few constants are how a loop's variable starts. Many are a table in their own right.
    if len(constants) == len(others) or len(constants) > max(16, len(others) // 2):
        if constants:
            choice.options.append((frozenset(constants), Stream(choice.width, constants)))
        others = {time: arg for time, arg in others.items() if time not in constants}
    return choice, others


def _number(constant: Event) -> int:
    return constant.attr if isinstance(constant.attr, int) else 0


def _writes(trace: Trace, variable: Variable, sites: dict[Hashable, Site]) -> list[Site]:
    groups: dict[tuple[Hashable, Hashable], Need] = defaultdict(dict)
    for time, (source, value) in sorted(variable.writes.items()):
        groups[source, family(trace, time)][time] = value
    computed = [value for value in variable.holds.values() if value.layer]
    namesake = computed[len(computed) // 2] if computed else trace.events[-1]
    writes = []
    for (source, _), values in groups.items():
        operand: Operand
        if source is None:
            operand = Stream(variable.width, {t: _number(value) for t, value in values.items()})
        else:
            operand = source if isinstance(source, Variable) else sites[source]
        place = (namesake.layer, namesake.span)
        writes.append(
            Site(Access.WRITE, variable.width, [operand], None, frozenset(values), *place, variable)
        )
    return writes


def family(trace: Trace, time: int) -> Hashable:
    """Equal for the steps that share code."""
    return trace.steps[time].kind or time
