"""Maps programs on wide words onto systolic rows, by construction and with no search.

    graph -> bundles -> order -> steps -> registers -> microcode -> grammar -> stores -> seat

A row is a vector machine with 16 bits of every register in each node. It suits a long sequence of
operations on few wide values, just where the mapper, which gives each limb's work a place of its
own, runs out of room.
"""

from collections.abc import Sequence

from dfc.backends.ga144.chip import IO_NODES, NODES, SERIAL_NODE, port_towards
from dfc.backends.ga144.image import Host, Image, Node
from dfc.backends.ga144.settings import Settings
from dfc.backends.ga144.wide import ends
from dfc.backends.ga144.wide.bundles import Wiring, bundle
from dfc.backends.ga144.wide.cells import LIMB_BITS
from dfc.backends.ga144.wide.lower import Traffic, lower
from dfc.backends.ga144.wide.machine import Machine
from dfc.backends.ga144.wide.order import ARITHMETIC, cost, fold_known, plans
from dfc.backends.ga144.wide.seat import seat
from dfc.compiler.backend import Dump, Progress
from dfc.compiler.errors import CompileError
from dfc.compiler.graph import Graph, Kind
from dfc.compiler.rewrite import live_values

_WIDE_PRODUCT = 128  # bits, from which multiplication and modular arithmetic go to a row
_WIDE_SUM = 512  # and from which addition and comparison do
_MAPPER_WORK = 20_000  # the most `cost` with which the mapper is worth a try


def suits_rows(graph: Graph) -> bool:
    """Narrow work is far slower on a row, so most of the work must be wide."""
    ops = [op for op, live in zip(graph.ops, live_values(graph), strict=True) if live]
    has_wide_arithmetic = any(
        (op.kind in ARITHMETIC and op.width >= _WIDE_PRODUCT)
        or (op.kind in (Kind.ADD, Kind.SUB, Kind.LT) and graph.ops[op.args[0]].width >= _WIDE_SUM)
        for op in ops
    )
    balance = sum(cost(op) * op.width * (1 if op.width >= _WIDE_PRODUCT else -1) for op in ops)
    return has_wide_arithmetic and (balance > 0 or not _suits_mapper(graph))


def _suits_mapper(graph: Graph) -> bool:
    return sum(cost(op) for op in graph.ops if op.kind in ARITHMETIC) <= _MAPPER_WORK


def map_on_rows(graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> Image | None:
    """The image, or None for a program that the mapper should have. If neither can, say why."""
    if not suits_rows(graph):
        return None
    progress("building rows", 0)
    try:
        return build_rows(graph, settings, dump)
    except CompileError:
        if _suits_mapper(graph):
            return None
        raise


def build_rows(graph: Graph, settings: Settings, dump: Dump) -> Image:
    graph, wiring = bundle(fold_known(graph))
    refusals = []
    for plan in plans(graph, for_speed=settings.optimize in ("latency", "throughput")):
        try:
            jobs, traffic = lower(graph, plan)
            machines = [Machine(graph, job) for job in jobs]
            image = _image(graph, wiring, machines, traffic, settings)
            break
        except CompileError as refusal:
            if plan.errand is None:
                refusals.append(refusal)
    else:
        raise refusals[0]
    dump("routine", lambda: "\n".join(machine.text() for machine in machines))
    return image


def _image(
    graph: Graph,
    wiring: Wiring,
    machines: Sequence[Machine],
    traffic: Sequence[Traffic],
    settings: Settings,
) -> Image:
    lengths = [len(machine) for machine in machines]
    need = sum(lengths) + len(machines)  # the host, and a switch for two rows
    room = min(settings.max_nodes or len(NODES), len(NODES) - len(settings.avoid))
    if need > room:
        cells = sum(machine.job.limbs for machine in machines)
        raise CompileError(
            f"`{graph.signature.name}` needs {need} nodes, and may have {room}: {cells} to hold "
            f"{LIMB_BITS} bits each of its widest word, and {need - cells} for its program and I/O",
            span=graph.span,
            hint="allow more nodes, or use narrower words or smaller tables",
        )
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
