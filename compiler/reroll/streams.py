"""Makes the constants that change from step to step: by counting, or from a table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

from dfc.compiler.ir.graph import Kind
from dfc.compiler.reroll.trace import Trace
from dfc.compiler.reroll.variables import Variable
from dfc.compiler.reroll.wiring import Guard, Site, Stream, family

_SHORT_TABLE = 16
_LONGEST_PERIOD = 256

Entries = Sequence[int | None]
"""None is an entry whose value does not matter."""


def realise_streams(sites: list[Site], trace: Trace) -> list[Site]:
    """Replace every `Stream` by sites that run in the same steps as its user."""
    maker = _Maker(trace, sites.copy())
    for site in maker.sites:  # the list grows: a counter's starting values are a stream too
        for slot, arg in enumerate(site.args):
            if isinstance(arg, Stream):
                site.args[slot] = maker.make(arg, site)
    return maker.sites


def _split(steps: list[int], apart: Callable[[int, int], bool]) -> list[list[int]]:
    runs = [[steps[0]]]
    for before, step in pairwise(steps):
        if apart(before, step):
            runs.append([])
        runs[-1].append(step)
    return runs


def _agree(entries: Entries, others: Entries) -> bool:
    return all(a is None or b is None or a == b for a, b in zip(entries, others, strict=False))


def _merge(entries: Entries, others: Entries) -> list[int | None]:
    both = [b if a is None else a for a, b in zip(entries, others, strict=False)]
    return [*both, *entries[len(both) :], *others[len(both) :]]


def _stride(runs: Sequence[Entries], modulus: int) -> tuple[int, list[int]] | None:
    """The step by which every run counts, and where each starts, if they do."""
    steps = Counter(
        (b - a) % modulus
        for run in runs
        for a, b in pairwise(run)
        if a is not None and b is not None
    )
    if len(steps) != 1:
        return None
    (stride,) = steps
    starts = [
        {(entry - i * stride) % modulus for i, entry in enumerate(run) if entry is not None} or {0}
        for run in runs
    ]
    return (stride, [min(s) for s in starts]) if all(len(s) == 1 for s in starts) else None


def _one_period(entries: Entries) -> list[int | None]:
    for period in range(1, min(len(entries) // 2, _LONGEST_PERIOD) + 1):
        cycle: list[int | None] = []
        for start in range(0, len(entries), period):
            if not _agree(cycle, entries[start : start + period]):
                break
            cycle = _merge(cycle, entries[start : start + period])
        else:
            return cycle
    return list(entries)


def _overlay(runs: Sequence[Entries]) -> tuple[list[int | None], list[int]]:
    """One table that contains every run, and where each starts in it."""
    table: list[int | None] = []
    starts: dict[Entries, int] = {}
    for run in sorted(dict.fromkeys(map(tuple, runs)), key=len, reverse=True):
        fits = (i for i in range(len(table) - len(run) + 1) if _agree(table[i : i + len(run)], run))
        starts[run] = start = next(fits, len(table))
        table[start:] = _merge(table[start:], run)
    return table, [starts[tuple(run)] for run in runs]


class _Maker:
    def __init__(self, trace: Trace, sites: list[Site]) -> None:
        self.sites = sites
        self._trace = trace
        self._block_start = trace.block_start
        self._made: dict[Hashable, Site | Variable] = {}

    def make(self, stream: Stream, user: Site) -> Site | Variable:
        values = set(stream.values.values())
        if len(values) == 1:
            return self._constant(user, min(values), stream.width)
        key = (user.guard, stream.width, tuple(sorted(stream.values.items())))
        if key not in self._made:
            self._made[key] = self._vary(stream, user)
        return self._made[key]

    def _add(self, site: Site) -> Site:
        self.sites.append(site)
        return site

    def _constant(self, user: Site, number: int, width: int) -> Site:
        return user.derive(Kind.CONST, width, attr=number)

    def _vary(self, stream: Stream, user: Site) -> Site | Variable:
        steps = sorted(user.guard)
        parts = _split(steps, lambda a, b: a < self._block_start <= b)
        loops = _split(steps, lambda a, b: b > a + 1)
        # Restarting in each of several loops is cheap only if they follow code that runs once, or
        # the steps of one other loop.
        before = {family(self._trace, loop[0] - 1) for loop in loops}
        own = {family(self._trace, step) for step in steps}
        cuts = (
            [parts, loops] if before.isdisjoint(own) and 2 * len(loops) <= len(steps) else [parts]
        )
        options = [
            (cut, [[stream.values.get(step) for step in run] for run in cut]) for cut in cuts
        ]
        for cut, runs in options:
            if counting := _stride(runs, 1 << stream.width):
                return self._counter(user, stream.width, counting[0], cut, counting[1], None)

        entries = [stream.values.get(step) for step in steps]
        table, cut, starts = entries, parts, [steps.index(run[0]) for run in parts]
        period = None
        if len(entries) > _SHORT_TABLE:
            if len(cycle := _one_period(entries)) < len(table):
                table, period = cycle, len(cycle)
                starts = [start % period for start in starts]
            if len(options) > 1 and len(table) > _SHORT_TABLE:
                overlay, offsets = _overlay(options[1][1])
                if 3 * len(overlay) < 2 * len(table):
                    table, cut, starts, period = overlay, loops, offsets, None
        width = (len(table) - 1).bit_length()
        index = self._counter(user, width, 1, cut, starts, period)
        numbers = tuple(entry or 0 for entry in table)
        return self._add(user.derive(Kind.LOOKUP, stream.width, index, attr=numbers))

    def _counter(
        self,
        user: Site,
        width: int,
        stride: int,
        runs: list[list[int]],
        starts: list[int],
        period: int | None,
    ) -> Site | Variable:
        """A variable that has each run's start in its first step, and then counts."""
        period = None if period == 1 << width else period
        key = (user.guard, width, stride, tuple(run[0] for run in runs), tuple(starts), period)
        if key in self._made:
            return self._made[key]
        counter = self._made[key] = Variable(width)
        step = self._constant(user, stride, width)
        following = self._add(user.derive(Kind.ADD, width, counter, step))
        if period is not None:
            done = self._add(
                user.derive(Kind.EQ, 1, following, self._constant(user, period, width))
            )
            zero = self._constant(user, 0, width)
            following = self._add(user.derive(Kind.SELECT, width, done, zero, following))
        self._add(user.write(counter, following, user.guard))

        resets: dict[Hashable, dict[int, int]] = defaultdict(dict)
        done_until = -1
        for run, start in zip(runs, starts, strict=True):
            # The first run of a part is set up as the part begins, any other just before it.
            time = self._block_start if run[0] >= self._block_start else 0
            if done_until >= time:
                time = run[0] - 1
            done_until = run[-1]
            resets[family(self._trace, time)][time] = start
        for values in resets.values():
            guard: Guard = frozenset(values)
            self._add(user.write(counter, Stream(width, values), guard))
        return counter
