"""Orders the sites and cuts them into blocks, each of which has one guard."""

from collections import defaultdict
from heapq import heappop, heappush

from dfc.compiler.ir.graph import Kind, Signature
from dfc.compiler.ir.routine import Access, Instruction, Routine
from dfc.compiler.reroll.guards import Passing
from dfc.compiler.reroll.trace import Trace
from dfc.compiler.reroll.variables import Variable
from dfc.compiler.reroll.wiring import Guard, Operand, Site


def form_blocks(
    sites: list[Site], trace: Trace, signature: Signature, is_stretch: bool
) -> Routine | None:
    """None if the steps of a body disagree on the order of its operations. In a stretch, the
    variable of state n is -1 - n."""
    groups = _group(_with_copies(sites), trace.early_stores)
    if groups is None:
        return None
    writer = _Writer(groups, is_stretch)
    bodies = [writer.block(number) for number in range(len(groups))]
    blocks = tuple((*body, *writer.saves(number)) for number, body in enumerate(bodies))
    running: list[list[int]] = [[] for _ in trace.steps]
    for number, group in enumerate(groups):
        for step in group[0].guard:
            running[step].append(number)
    start = trace.block_start
    return Routine(
        signature,
        blocks,
        session=tuple(number for step in running[:start] for number in step),
        block=tuple(number for step in running[start:] for number in step),
        memories=tuple(trace.memories),
    )


def _with_copies(sites: list[Site]) -> list[Site]:
    """Give each copy between variables a read of its own, so that all reads can come first."""
    out: list[Site] = []
    for site in sites:
        if site.target and isinstance(site.args[0], Variable):
            out.append(site.derive(Kind.CONCAT, site.width, site.args[0]))
            site.args[0] = out[-1]
        out.append(site)
    return out


def _predecessors(sites: list[Site], early_stores: int) -> dict[Site, list[Site]]:
    before: dict[Site, list[Site]] = {site: [] for site in sites}
    readers: dict[object, list[Site]] = defaultdict(list)
    writers: dict[object, list[Site]] = defaultdict(list)
    for site in sites:
        for arg in site.args:
            if isinstance(arg, Variable):
                readers[arg].append(site)
            elif isinstance(arg, Site) and arg.kind is not Kind.CONST:
                before[site].append(arg)
        if site.kind is Access.LOAD:
            readers[site.attr].append(site)
        elif site.kind in (Access.WRITE, Access.STORE):
            writers[site.target or site.attr].append(site)
    for place, writes in writers.items():
        early = isinstance(place, Passing) or (isinstance(place, int) and place < early_stores)
        for write in writes:
            for read in readers[place]:
                if not read.guard.isdisjoint(write.guard):
                    first, second = (write, read) if early else (read, write)
                    before[second].append(first)
    return before


def _group(sites: list[Site], early_stores: int) -> list[list[Site]] | None:
    """Schedule from the end, staying with one guard for as long as possible. Everything thus
    runs as late as it can, beside its users."""
    before = _predecessors(sites, early_stores)
    waiting = dict.fromkeys(sites, 0)
    for site in sites:
        for earlier in before[site]:
            waiting[earlier] += 1
    position = {site: index for index, site in enumerate(sites)}
    ready: dict[Guard, list[int]] = defaultdict(list)
    left: dict[Guard, int] = defaultdict(int)
    for site in sites:
        left[site.guard] += 1
        if not waiting[site]:
            heappush(ready[site.guard], -position[site])
    groups = []
    while ready:
        # A guard whose sites are all ready is finished in one block.
        guard = max(ready, key=lambda guard: (len(ready[guard]) / left[guard], max(guard)))
        group = []
        while ready[guard]:
            site = sites[-heappop(ready[guard])]
            group.append(site)
            for earlier in before[site]:
                waiting[earlier] -= 1
                if not waiting[earlier]:
                    heappush(ready[earlier.guard], -position[earlier])
        del ready[guard]
        left[guard] -= len(group)
        groups.append(group[::-1])
    return None if any(left.values()) else groups[::-1]


class _Writer:
    """Spells blocks as instructions. A value that another block uses gets a variable."""

    def __init__(self, groups: list[list[Site]], is_stretch: bool) -> None:
        self._is_stretch = is_stretch
        self._groups = groups
        self._numbers: dict[Operand, int] = {}
        self._places: dict[Site, int] = {}

    def _number(self, holder: Operand) -> int:
        if self._is_stretch and isinstance(holder, Variable) and holder.state is not None:
            return -1 - holder.state
        return self._numbers.setdefault(holder, len(self._numbers))

    def block(self, number: int) -> list[Instruction]:
        out: list[Instruction] = []
        local: dict[Operand, int] = {}

        def operand(arg: Operand, user: Site) -> int:
            if arg not in local:
                local[arg] = len(out)
                if isinstance(arg, Site) and arg.kind is Kind.CONST:
                    out.append(Instruction(Kind.CONST, arg.width, (), arg.attr, "", user.span))
                else:
                    place = (user.layer, user.span)
                    out.append(Instruction(Access.READ, arg.width, (), self._number(arg), *place))
            return local[arg]

        for site in self._groups[number]:
            args = tuple(operand(arg, site) for arg in site.args)
            attr = self._number(site.target) if site.target else site.attr
            local[site] = self._places[site] = len(out)
            out.append(Instruction(site.kind, site.width, args, attr, site.layer, site.span))
            if isinstance(site.target, Passing):
                local[site.target] = args[0]
        return out

    def saves(self, number: int) -> list[Instruction]:
        """The writes that later blocks wait for. Call it once all blocks are spelled."""
        return [
            Instruction(
                Access.WRITE, s.width, (self._places[s],), self._numbers[s], s.layer, s.span
            )
            for s in self._groups[number]
            if s in self._numbers
        ]
