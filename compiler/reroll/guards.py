"""Cuts down the number of different guards, since each one is another block.

Pure work may run in steps that do not need it, and a write may too while its variable is idle.
What is left is either a regular pattern, which loops spell well, or becomes a selection by a
stream of bits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise

from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.routine import Access
from dfc.compiler.reroll.trace import Trace
from dfc.compiler.reroll.variables import Variable
from dfc.compiler.reroll.wiring import Choice, Guard, Operand, Site, Stream, family

_MOST_CHANGES = 8
_LONGEST_PERIOD = 64
_WASTE = 1.15  # how much more often than needed pure work may run

EXACT = (Access.WRITE, Access.STORE, Access.RECEIVE, Access.SEND)


class Families:
    """Knows all the steps that share code with the steps of a guard."""

    def __init__(self, trace: Trace) -> None:
        members = defaultdict(list)
        for step in trace.steps:
            members[family(trace, step.number)].append(step.number)
        guards = {name: frozenset(steps) for name, steps in members.items()}
        self._of_step = [guards[family(trace, step.number)] for step in trace.steps]
        self._wholes: dict[Guard, Guard] = {}
        self._irregular: dict[Guard, bool] = {}

    def whole(self, guard: Guard) -> Guard:
        if guard not in self._wholes:
            self._wholes[guard] = frozenset().union(*{self._of_step[step] for step in guard})
        return self._wholes[guard]

    def irregular(self, guard: Guard) -> bool:
        if guard not in self._irregular:
            pattern = [step in guard for step in sorted(self.whole(guard))]
            self._irregular[guard] = _changes(pattern) > _MOST_CHANGES
        return self._irregular[guard]


def _changes(pattern: list[bool]) -> int:
    """How often a pattern breaks with itself some period earlier, for the best period."""
    fewest = len(pattern)
    for period in range(1, min(len(pattern), _LONGEST_PERIOD) + 1):
        breaks = sum(a != b for a, b in zip(pattern, pattern[period:], strict=False))
        fewest = min(fewest, breaks + sum(a != b for a, b in pairwise(pattern[:period])))
        if fewest <= _MOST_CHANGES:
            break
    return fewest


def resolve_choices(sites: list[Site], families: Families, by_masks: bool) -> list[Site]:
    """Replace each `Choice` by a variable that each option writes in its own steps, or else, if
    `by_masks` or the steps are irregular, by selections."""
    out: list[Site] = []
    made: dict[object, Operand] = {}
    for site in sites:
        for slot, choice in enumerate(site.args):
            if not isinstance(choice, Choice):
                continue
            key = tuple(choice.options)
            if key in made:
                site.args[slot] = made[key]
            elif by_masks or any(families.irregular(guard) for guard, _ in choice.options):
                site.args[slot] = made[key] = _select(site, choice, out)
            else:
                site.args[slot] = made[key] = passing = Passing(choice.width)
                out += [site.write(passing, source, guard) for guard, source in choice.options]
        out.append(site)
    return _select_irregular_writes(out, families)


class Passing(Variable):
    """A variable that is written and then read within a step."""


def _select(user: Site, choice: Choice, out: list[Site]) -> Operand:
    covered, result = choice.options[-1]
    for guard, source in choice.options[:-1]:
        covered |= guard
        bit = Stream(1, {step: int(step in guard) for step in sorted(covered)})
        result = user.derive(Kind.SELECT, choice.width, bit, source, result)
        result.guard = covered
        out.append(result)
    return result


def _select_irregular_writes(sites: list[Site], families: Families) -> list[Site]:
    writes: dict[tuple[Variable, Guard], list[Site]] = defaultdict(list)
    for site in sites:
        if site.target and not isinstance(site.target, Passing):
            writes[site.target, families.whole(site.guard)].append(site)
    replaced: set[Site] = set()
    added: list[Site] = []
    for (variable, whole), group in writes.items():
        if any(families.irregular(site.guard) for site in group):
            options = [(site.guard, site.args[0]) for site in group]
            idle = whole.difference(*(site.guard for site in group))
            if kept := frozenset(step for step in idle if step + 1 in variable.holds):
                options.append((kept, variable))
            source = _select(group[0], Choice(variable.width, options), added)
            added.append(group[0].write(variable, source, whole))
            replaced.update(group)
    return [site for site in sites if site not in replaced] + added


def widen_guards(
    sites: list[Site], families: Families, memories: list[int], only_writes: bool
) -> None:
    """Let each site run in the steps of a more common guard, where that is harmless and cheap."""
    counts = Counter(site.guard for site in sites)
    forced = {site.guard for site in sites if site.kind in EXACT and site.target is None}
    forced |= {site.guard for site in sites if isinstance(site.target, Passing)}
    wider: dict[Guard, Guard] = {}
    # The largest first, so that a chain of ever larger guards ends up as one.
    for guard in sorted(counts, key=lambda guard: (-len(guard), min(guard))):
        whole = families.whole(guard)
        hosts = [g for g in wider if wider[g] == g and guard < g <= whole]
        hosts = [g for g in (*hosts, whole) if len(g) <= _WASTE * len(guard) + 1]
        if families.irregular(guard) and not only_writes:
            wider[guard] = whole
        elif only_writes or guard in forced or not hosts:
            wider[guard] = guard
        else:
            wider[guard] = max(hosts, key=lambda host: (counts[host], len(host)))
    for site in sites:
        widens = wider[site.guard] != site.guard
        if widens and site.kind is Access.LOAD and isinstance(site.attr, int):
            # An idle load may go to any address, and must find a well-formed word there.
            memories[site.attr] = 1 << site.args[0].width
        if site.kind not in EXACT:
            site.guard = wider[site.guard]
    kept = sorted({site.guard for site in sites if site.kind not in EXACT}, key=len, reverse=True)
    for site in sites:
        if site.target and not isinstance(site.target, Passing):
            source = site.args[0]
            if isinstance(source, Site):
                _widen_write(site, [source.guard])
            else:
                whole = families.whole(site.guard)
                _widen_write(site, [whole, *(guard for guard in kept if guard < whole)])


def _widen_write(site: Site, guards: Iterable[Guard]) -> None:
    variable = site.target
    if variable is None or not variable.holds:
        return
    for guard in guards:
        if site.guard <= guard and not any(s + 1 in variable.holds for s in guard - site.guard):
            site.guard = guard
            return
