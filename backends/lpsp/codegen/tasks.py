"""Straight-line code as tasks: commands in an order, each with at most two destinations.

Constants and words of memory that do not change are no tasks. They are *leaves*, fetched anew for
every one or two users, which is cheaper than copying them and holds no buffer entry meanwhile.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import pairwise

from dfc.backends.lpsp.codegen.dag import Cell, Node
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import MAX_DESTINATIONS, WORD_BITS, Unit

Leaf = int | Cell

COPIERS = (
    *(Unit.REPLICATE, Unit.OR, Unit.ROR, Unit.SHR, Unit.SHL, Unit.XOR2, Unit.ROL),
    *(Unit.SUB, Unit.ADD),
)
"""REPLICATE, and the FUs that also copy when their immediate is 0. They save crossings, and their
buffers hold values that have to wait."""


@dataclass(eq=False, slots=True)
class Task:
    unit: Unit
    size: int
    immediate: int | None
    inputs: list["Task | Leaf"]
    layer: str
    line: int
    cell: Cell | None = None  # what a read or a write accesses, if that is fixed
    after: list["Task"] = field(default_factory=list)  # writes that must have fired
    uses: list[tuple["Task", int]] = field(default_factory=list)  # each with its slot
    copiers: tuple[Unit, ...] = ()  # for a copy, the FUs that can make it, best first
    height: int = 0  # the longest way from its firing to the end, in picoseconds

    @property
    def is_witness(self) -> bool:
        """A write with no address, only there so that others can be ordered after its sender."""
        addressed = self.cell or self.immediate is not None or len(self.inputs) > 1
        return self.unit is Unit.WRITEREG and not addressed

    @property
    def senders(self) -> list["Task"]:
        return [source for source in self.inputs if isinstance(source, Task)]


def make_tasks(nodes: Sequence[Node], kept: Mapping[Node, Cell], machine: Machine) -> list[Task]:
    """In the order of the nodes, and with any fan-out. Arguments from outside are in `kept`."""
    early = _early_reads(nodes)
    made: dict[Node, Task] = {}
    tasks: list[Task] = []
    witnesses: dict[Task, Task] = {}
    # For each task, the reads among its ancestors that some write has to wait for.
    awaited = {read for node in nodes for read in node.after if read.unit is Unit.READREG}
    bits = {node: 1 << bit for bit, node in enumerate(n for n in nodes if n in awaited)}
    reads: dict[Task, int] = {}

    def source(node: Node) -> Task | Leaf:
        if node in made:
            return made[node]
        return node.constant if node.constant is not None else node.cell or kept[node]

    def add(task: Task, own: int) -> Task:
        for slot, sender in enumerate(task.inputs):
            if isinstance(sender, Task):
                sender.uses.append((task, slot))
                own |= reads[sender]
        reads[task] = own
        tasks.append(task)
        return task

    for node in nodes:
        if node.constant is not None or (node.cell and not node.args and node not in early):
            continue
        inputs = [source(arg) for arg in node.args]
        task = Task(node.unit, node.size, node.immediate, inputs, node.layer, node.line, node.cell)
        for other in filter(made.__contains__, node.after):
            first = made[other]
            if first.unit is Unit.WRITEREG:
                task.after.append(first)
            elif not any(reads[sender] & bits[other] for sender in task.senders):
                if first not in witnesses:
                    witness = Task(Unit.WRITEREG, WORD_BITS, None, [first], node.layer, node.line)
                    witnesses[first] = add(witness, 0)
                task.after.append(witnesses[first])
        made[node] = add(task, bits.get(node, 0))
    _measure(tasks, machine)
    for task in tasks:
        _chain_moves(task)
    tasks = _senders_first(tasks)
    _measure(tasks, machine)
    return tasks


def _early_reads(nodes: Sequence[Node]) -> set[Node]:
    """The reads of cells that may be overwritten before all their users have fired. Any other
    read of a cell can be a leaf."""
    writes = {read: node for node in nodes if node.cell for read in node.after}
    users: dict[Node, int] = defaultdict(int)
    above: dict[Node, int] = defaultdict(int)  # the users among a node and its ancestors
    bit = 1
    for node in nodes if writes else ():
        for arg in node.args:
            above[node] |= above[arg]
            if arg in writes:
                users[arg] |= bit
                above[node] |= bit
                bit <<= 1
    return {read for read, write in writes.items() if users[read] & ~above[write]}


def _chain_moves(source: Task) -> None:
    """One shift or rotation of a value can start from another, which saves a copy."""
    families: dict[tuple[Unit, int], list[Task]] = defaultdict(list)
    for user, _ in source.uses:
        if user.unit in (Unit.ROL, Unit.SHL, Unit.SHR) and user.immediate:
            families[user.unit, user.size].append(user)
    for (unit, size), moves in families.items():
        moves.sort(key=lambda move: -move.height if unit is Unit.ROL else move.immediate or 0)
        for first, second in reversed(list(pairwise(moves))):
            if len(source.uses) > MAX_DESTINATIONS > len(first.uses):
                second.immediate = ((second.immediate or 0) - (first.immediate or 0)) % size
                second.inputs = [first]
                source.uses.remove((second, 0))
                first.uses.append((second, 0))


def _senders_first(tasks: Iterable[Task]) -> list[Task]:
    """Puts each sender that is late or missing just before its first user. It has one input."""
    order: dict[Task, None] = {}
    for task in tasks:
        for sender in task.senders:
            chain = []
            while sender not in order:
                chain.append(sender)
                sender = sender.senders[0]
            order.update(dict.fromkeys(reversed(chain)))
        order[task] = None
    return list(order)


def latency(machine: Machine, task: Task, user: Unit) -> int:
    """From one firing to the next, with the average wait for the edges of a crossing."""
    time = machine.busy_ps(task.unit, task.size) + machine.delivery_ps(task.unit, user)
    if machine.crosses(task.unit, user):
        time += (machine.global_period_ps + machine.region_of[user].period_ps) // 3
    return time


def _measure(tasks: Sequence[Task], machine: Machine) -> None:
    copy = 2 * min(machine.region_of[unit].period_ps for unit in COPIERS)
    for task in tasks:
        task.height = 0
    for task in reversed(tasks):
        ways = [user.height + latency(machine, task, user.unit) for user, _ in task.uses]
        task.height = max([task.height, *ways]) + copy * (len(ways) > MAX_DESTINATIONS)
        for write in task.after:
            write.height = max(write.height, task.height + 1)


def command_count(tasks: Sequence[Task]) -> float:
    """About how many commands the tasks come to, with their copies and leaves."""
    leaves = sum(not isinstance(source, Task) for task in tasks for source in task.inputs)
    copies = sum(max(len(task.uses) - MAX_DESTINATIONS, 0) for task in tasks)
    return len(tasks) + copies + 1.2 * leaves


def with_copies(order: Sequence[Task], machine: Machine) -> list[Task]:
    """New tasks, with a tree of copies for each result that has more than two users.

    The least urgent users are deepest in the tree. A copy stands just before its first user.
    """
    twins: dict[Task, Task] = {}
    for task in order:
        inputs = [twins[s] if isinstance(s, Task) else s for s in task.inputs]
        twin = Task(task.unit, task.size, task.immediate, inputs, task.layer, task.line, task.cell)
        twin.after, twin.height = [twins[write] for write in task.after], task.height
        for slot, sender in enumerate(inputs):
            if isinstance(sender, Task):
                sender.uses.append((twin, slot))
        twins[task] = twin
    preferences: dict[tuple[Unit, Unit], tuple[Unit, ...]] = {}
    for task in twins.values():
        if len(task.uses) > MAX_DESTINATIONS:
            _grow_tree(task, machine, preferences)
    return _senders_first(twins.values())


def _grow_tree(
    root: Task, machine: Machine, preferences: dict[tuple[Unit, Unit], tuple[Unit, ...]]
) -> None:
    def detour(unit: Unit, user: Unit) -> int:
        there = machine.delivery_ps(root.unit, unit) + machine.busy_ps(unit, WORD_BITS)
        edges = machine.crosses(root.unit, unit) + machine.crosses(unit, user)
        return there + machine.delivery_ps(unit, user) + edges * machine.global_period_ps

    heap = [(user.height, -place, user, slot) for place, (user, slot) in enumerate(root.uses)]
    heapify(heap)
    while len(heap) > MAX_DESTINATIONS:
        pair = heappop(heap), heappop(heap)
        urgent = pair[1][2].unit
        if (root.unit, urgent) not in preferences:
            preferences[root.unit, urgent] = tuple(sorted(COPIERS, key=lambda u: detour(u, urgent)))
        copiers = preferences[root.unit, urgent]
        copy = Task(copiers[0], WORD_BITS, None, [root], root.layer, root.line, copiers=copiers)
        for _, _, user, slot in reversed(pair):
            user.inputs[slot] = copy
            copy.uses.append((user, slot))
        copy.height = pair[1][0] + latency(machine, copy, urgent)
        heappush(heap, (copy.height, max(pair[0][1], pair[1][1]), copy, 0))
    root.uses = [(user, slot) for _, _, user, slot in sorted(heap, reverse=True)]
