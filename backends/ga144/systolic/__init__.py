"""Maps programs on wide words onto systolic rows, by construction and with no search.

    graph -> bundles -> order -> steps -> registers -> microcode -> grammar -> stores -> seat

A row is a vector machine with 16 bits of every register in each node. It suits a long sequence of
operations on few wide values, just where the mapper, which gives each limb's work a place of its
own, runs out of room.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dfc.backends.ga144.machine.chip import IO_NODES, NODES, SERIAL_NODE, port_towards
from dfc.backends.ga144.machine.image import Host, Image, Node
from dfc.backends.ga144.settings import Settings
from dfc.backends.ga144.systolic import ends
from dfc.backends.ga144.systolic.bundles import Wiring, bundle
from dfc.backends.ga144.systolic.lower import Traffic, lower
from dfc.backends.ga144.systolic.machine import Machine
from dfc.backends.ga144.systolic.order import RowPlan, plans
from dfc.backends.ga144.systolic.seat import seat
from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Graph
from dfc.compiler.target.protocol import Dump


class _Design(NamedTuple):
    machines: Sequence[Machine]
    traffic: Sequence[Traffic]

    @property
    def nodes(self) -> int:
        return sum(map(len, self.machines)) + len(self.machines)  # the host, and a switch for two

    def text(self) -> str:
        return "\n".join(machine.text() for machine in self.machines)


def build_rows(graph: Graph, settings: Settings, dump: Dump) -> Image:
    """Needs a graph from `with_recurrences`."""
    graph, wiring = bundle(graph)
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
    failed: list[RowPlan] = []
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
        if not (plan.offloaded or plan.spills):
            settled.add(plan.most_limbs)
        if fewest is None or design.nodes < fewest:
            fewest = None if plan.offloaded else design.nodes
            yield design
    if fewest is None:
        assert refusal
        raise refusal


def _too_large(graph: Graph, design: _Design, room: int) -> CompileError:
    cells = sum(machine.job.limbs + 1 for machine in design.machines)
    spill_nodes = sum(machine.chain.spill_nodes for machine in design.machines)
    uses = f"{cells} to compute and hold its words, " + f"{spill_nodes} to hold more, " * bool(
        spill_nodes
    )
    return CompileError(
        f"`{graph.signature.name}` needs {design.nodes} nodes, and may have {room}: {uses}"
        f"and {design.nodes - cells - spill_nodes} for its program and I/O",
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
