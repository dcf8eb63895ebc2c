"""Maps programs on wide words onto systolic rows, by construction and with no search.

    graph -> bundles -> order -> steps -> registers -> microcode -> grammar -> stores -> seat

A row is a vector machine with 16 bits of every register in each node. It suits a long sequence of
operations on few wide values, just where the mapper, which gives each limb's work a place of its
own, runs out of room.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

from dfc.backends.ga144.chip import IO_NODES, NODES, SERIAL_NODE, port_towards
from dfc.backends.ga144.image import Host, Image, Node
from dfc.backends.ga144.settings import Settings
from dfc.backends.ga144.wide import ends
from dfc.backends.ga144.wide.bundles import Wiring, bundle
from dfc.backends.ga144.wide.cells import LIMB_BITS
from dfc.backends.ga144.wide.lower import Traffic, lower
from dfc.backends.ga144.wide.machine import Machine
from dfc.backends.ga144.wide.order import ARITHMETIC, Plan, cost, plans
from dfc.backends.ga144.wide.seat import seat
from dfc.compiler.analysis import live_values
from dfc.compiler.backend import Dump, Progress
from dfc.compiler.errors import CompileError
from dfc.compiler.graph import Graph, Kind, Op
from dfc.compiler.recurrences import with_recurrences

_WIDE_PRODUCT = 128  # bits, from which multiplication and modular arithmetic go to a row
_WIDE_SUM = 512  # and from which addition and comparison do
_NARROW_PRODUCT = 64  # bits, above which they may go there if the mapper refuses
_MAPPER_PRODUCTS = 16  # the most Montgomery products of several limbs for which a search pays
_MAPPER_WORK = 20_000  # the most `cost` with which the mapper is worth a try

Mapper = Callable[[Graph, Settings, Progress, Dump], Image]


def _suits_rows(graph: Graph) -> bool:
    """Narrow work is far slower on a row, so most of the work must be wide, or modular."""
    has_wide_arithmetic = any(
        (op.kind in ARITHMETIC and op.width >= _WIDE_PRODUCT)
        or (op.kind in (Kind.ADD, Kind.SUB, Kind.LT) and graph.ops[op.args[0]].width >= _WIDE_SUM)
        for op in _live_ops(graph)
    )
    if has_wide_arithmetic and (_is_mostly_wide(graph) or not _suits_mapper(graph)):
        return True
    products = (op for op in _live_ops(graph) if op.kind is Kind.MONTMUL)
    return sum(op.width >= 2 * LIMB_BITS for op in products) > _MAPPER_PRODUCTS


def _is_worth_a_row(graph: Graph) -> bool:
    """As a last resort. A block cipher is not, though it may have a wide counter."""
    return _is_mostly_wide(graph) or any(
        op.kind in ARITHMETIC and op.width > _NARROW_PRODUCT for op in _live_ops(graph)
    )


def _is_mostly_wide(graph: Graph) -> bool:
    weights = (
        cost(op) * (op.width if op.width >= _WIDE_PRODUCT else -max(op.width, LIMB_BITS))
        for op in _live_ops(graph)
    )
    return sum(weights) > 0


def _live_ops(graph: Graph) -> Iterator[Op]:
    return compress(graph.ops, live_values(graph))


def _suits_mapper(graph: Graph) -> bool:
    return sum(cost(op) for op in graph.ops if op.kind in ARITHMETIC) <= _MAPPER_WORK


def map_by_width(
    graph: Graph, settings: Settings, progress: Progress, dump: Dump, mapper: Mapper
) -> Image:
    """On rows or by the mapper, whichever suits. If that refuses, the other may have a try, but the
    first reason is the one to give."""

    def rows(graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> Image:
        progress("building rows", 0)
        return build_rows(graph, settings, dump)

    first: Mapper
    second: Mapper | None
    if graph.masked:
        # A row would put both shares of a word through the same stacks and links.
        first, second = mapper, None
    elif _suits_rows(graph):
        first, second = rows, mapper if _suits_mapper(graph) else None
    else:
        first, second = mapper, rows if _is_worth_a_row(graph) else None
    try:
        return first(graph, settings, progress, dump)
    except CompileError:
        if second:
            with suppress(CompileError):
                return second(graph, settings, progress, dump)
        raise


class _Design(NamedTuple):
    machines: Sequence[Machine]
    traffic: Sequence[Traffic]

    @property
    def nodes(self) -> int:
        return sum(map(len, self.machines)) + len(self.machines)  # the host, and a switch for two

    def text(self) -> str:
        return "\n".join(machine.text() for machine in self.machines)


def build_rows(graph: Graph, settings: Settings, dump: Dump) -> Image:
    graph, wiring = bundle(with_recurrences(graph))
    room = min(settings.max_nodes or len(NODES), len(NODES) - len(settings.avoid))
    designs = _designs(graph, for_speed=settings.optimize in ("latency", "throughput"))
    if settings.optimize == "nodes":
        designs = iter([*designs][::-1])
    smallest, no_path = None, None
    for design in designs:
        if design.nodes > room:
            smallest = smallest if smallest and smallest.nodes < design.nodes else design
            continue
        try:
            image = _image(graph, wiring, design, settings)
        except CompileError as refusal:
            no_path = refusal
        else:
            dump("routine", design.text)
            return image
    if no_path:
        raise no_path
    assert smallest
    raise _too_large(graph, smallest, room)


def _designs(graph: Graph, *, for_speed: bool) -> Iterator[_Design]:
    """The fastest first, and then ever smaller ones. If there is none, raises the reason."""
    fewest, refusal = None, None
    settled: set[int] = set()  # lengths of row at which the registers are enough
    failed: list[Plan] = []
    for plan in plans(graph, for_speed=for_speed):
        # On a shorter row, the same plan needs more registers and more code.
        is_hopeless = any(
            other.most_limbs > plan.most_limbs
            and other._replace(most_limbs=plan.most_limbs) == plan
            for other in failed
        )
        if plan.most_limbs in settled or is_hopeless:
            continue
        try:
            jobs, traffic = lower(graph, plan)
            design = _Design([Machine(graph, job, spills=plan.spills) for job in jobs], traffic)
        except CompileError as error:
            # Only a plan that spills has tried all that its row allows.
            refusal = refusal or (error if plan.spills else None)
            failed.append(plan)
            continue
        if not (plan.errand or plan.spills):
            settled.add(plan.most_limbs)
        if fewest is None or design.nodes < fewest:
            fewest = None if plan.errand else design.nodes
            yield design
    if fewest is None:
        assert refusal
        raise refusal


def _too_large(graph: Graph, design: _Design, room: int) -> CompileError:
    cells = sum(machine.job.limbs + 1 for machine in design.machines)
    shelves = sum(machine.chain.shelves for machine in design.machines)
    uses = f"{cells} to compute and hold its words, " + f"{shelves} to hold more, " * bool(shelves)
    return CompileError(
        f"`{graph.signature.name}` needs {design.nodes} nodes, and may have {room}: {uses}"
        f"and {design.nodes - cells - shelves} for its program and I/O",
        span=graph.span,
        hint="allow more nodes, or keep fewer or narrower words at a time, as in a smaller table",
    )


def _image(graph: Graph, wiring: Wiring, design: _Design, settings: Settings) -> Image:
    (machines, traffic), need = design, design.nodes
    lengths = [len(machine) for machine in machines]
    hosts = settings.io or ((SERIAL_NODE,) if settings.instances == 1 else IO_NODES)
    if not settings.io and SERIAL_NODE in settings.avoid:
        hosts = IO_NODES
    nodes: dict[int, Node] = {}
    instances: list[Host] = []
    while len(instances) != settings.instances:
        taken = {*settings.avoid, *nodes, *(host.node for host in instances)}
        seating = seat(lengths, hosts, taken) if need + len(taken) <= len(NODES) else None
        if seating is None:
            if instances and settings.instances == "max":
                break
            raise CompileError(
                f"found no free path of {need} nodes from an I/O node"
                + f" for instance {len(instances) + 1}" * bool(instances),
                span=graph.span,
                hint="relax --io, --avoid or --instances",
            )
        host, switch, chains = seating
        for machine, chain in zip(machines, chains, strict=True):
            nodes.update(machine.nodes(host if switch is None else switch, chain))
        if switch is not None:
            ports = (port_towards(switch, other) for other in (host, chains[0][0], chains[1][0]))
            nodes[switch] = ends.switch(graph, traffic, *ports)
        instances.append(
            ends.host(graph, wiring, traffic, host, chains[0][0] if switch is None else switch)
        )
    return Image(dict(sorted(nodes.items())), tuple((host,) for host in instances), graph.signature)
