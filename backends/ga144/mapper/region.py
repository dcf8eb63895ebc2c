"""The part of the chip that `--io` and `--avoid` leave to a program."""

from collections.abc import Mapping
from dataclasses import dataclass

import networkx as nx

from dfc.backends.ga144.chip import NODES, SERIAL_NODE, neighbours
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import CompileError


@dataclass(frozen=True, slots=True)
class Region:
    """The nodes that can be reached from a host, nearest first, and how far each is."""

    host: int
    distances: Mapping[int, int]


def find_region(options: Settings) -> Region:
    """The allowed host that has most room around it."""
    allowed = options.io or (SERIAL_NODE,)
    hosts = [host for host in allowed if host not in options.avoid]
    if not hosts:
        raise CompileError(
            f"the host must be {' or '.join(f'{n:03}' for n in allowed)}, which --avoid rules out",
            hint="name another I/O node with --io, or take this one out of --avoid",
        )
    mesh: nx.Graph[int] = nx.Graph((node, other) for node in NODES for other in neighbours(node))
    mesh.remove_nodes_from(options.avoid)
    regions = [Region(hosts[0], {})]
    for host in hosts:
        # The host passes nothing on, so everything must hang together without it.
        inland = mesh.copy()
        inland.remove_node(host)
        for gate in mesh[host]:
            regions.append(Region(host, dict(nx.single_source_shortest_path_length(inland, gate))))
    best = max(regions, key=lambda r: (len(r.distances), -sum(r.distances.values())))
    if not best.distances:
        raise CompileError(
            f"--avoid leaves the host {best.host:03} without a neighbour",
            hint="a host only moves words, so it needs a node beside it; avoid fewer, or use --io",
        )
    return best
