"""The part of the chip that `--io` and `--avoid` leave to a program."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import networkx as nx

from dfc.backends.ga144.machine.chip import NODES, SERIAL_NODE, neighbours
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import CompileError


@dataclass(frozen=True, slots=True)
class Region:
    """The nodes that can be reached from a host, nearest first, and how far each is."""

    host: int
    distances: Mapping[int, int]

    def room(self, settings: Settings) -> int:
        """The most nodes that an instance can have, with its host."""
        return min(len(self.distances) + 1, settings.max_nodes or len(NODES))


def mesh_of(nodes: Collection[int]) -> "nx.Graph[int]":
    mesh: nx.Graph[int] = nx.Graph()
    mesh.add_nodes_from(nodes)
    mesh.add_edges_from((n, other) for n in nodes for other in neighbours(n) if other in nodes)
    return mesh


def region_around(host: int, nodes: Collection[int]) -> Region:
    """The host passes nothing on, so everything must hang together without it."""
    inland = mesh_of([node for node in nodes if node != host])
    gates = [gate for gate in neighbours(host) if gate in inland]
    regions = (Region(host, dict(nx.single_source_shortest_path_length(inland, g))) for g in gates)
    return max(regions, key=_roominess, default=Region(host, {}))


def _roominess(region: Region) -> tuple[int, int]:
    return len(region.distances), -sum(region.distances.values())


def find_region(options: Settings) -> Region:
    """The allowed host that has most room around it."""
    allowed = options.io or (SERIAL_NODE,)
    hosts = [host for host in allowed if host not in options.avoid]
    if not hosts:
        raise CompileError(
            f"the host must be {' or '.join(f'{n:03}' for n in allowed)}, which --avoid rules out",
            hint="name another I/O node with --io, or take this one out of --avoid",
        )
    free = [node for node in NODES if node not in options.avoid]
    # The first of several feeds a pipeline.
    hosts = hosts[:1] if options.optimize == "throughput" else hosts
    best = max((region_around(host, free) for host in hosts), key=_roominess)
    if not best.distances:
        raise CompileError(
            f"--avoid leaves the host {best.host:03} without a neighbour",
            hint="a host only moves words, so it needs a node beside it; avoid fewer, or use --io",
        )
    return best
