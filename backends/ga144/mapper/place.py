"""The starting placement, from CP-SAT: a host, a seat for each table, and a site for each of a few
clusters of atoms. The solver's job is the hard constraints, which annealing then never breaks."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import networkx as nx

from dfc.backends.ga144 import _search
from dfc.backends.ga144.chip import NODES, SERIAL_NODE, neighbours
from dfc.backends.ga144.mapper.atoms import Role
from dfc.backends.ga144.mapper.problem import Problem
from dfc.compiler.backend import Options
from dfc.compiler.errors import CompileError

if TYPE_CHECKING:
    from ortools.sat.python import cp_model

_MOST_CLUSTERS = 6
_WORDS_PER_CLUSTER = 150
_SOLVER_WORK = 0.02  # in the solver's own deterministic seconds
_PATIENCE = 300  # times that, before giving up on finding any seating
_HOST = -1  # as a cluster


@dataclass(frozen=True, slots=True)
class Region:
    """The nodes that can be reached from a host, nearest first, and how far each is."""

    host: int
    distances: Mapping[int, int]


def find_region(options: Options) -> Region:
    """The allowed host that has most room around it."""
    hosts = [host for host in options.io or (SERIAL_NODE,) if host not in options.avoid]
    if not hosts:
        names = ", ".join(f"{host:03}" for host in options.io or (SERIAL_NODE,))
        raise CompileError(
            f"the host must be {names}, which --avoid rules out",
            hint="name another I/O node with --io, or take this one out of --avoid",
        )
    mesh: nx.Graph[int] = nx.Graph((node, other) for node in NODES for other in neighbours(node))
    mesh.remove_nodes_from(options.avoid)
    regions = [Region(hosts[0], {})]
    for host in hosts:
        # The host passes nothing on, so everything must hang together without it.
        inland = mesh.subgraph(node for node in mesh if node != host)
        for gate in sorted(mesh[host], key=lambda node: -len(neighbours(node))):
            regions.append(Region(host, dict(nx.single_source_shortest_path_length(inland, gate))))
    # Room near the host counts for more than room far from it.
    best = max(regions, key=lambda r: (len(r.distances), -sum(r.distances.values())))
    if not best.distances:
        raise CompileError(
            f"--avoid leaves the host {best.host:03} without a neighbour",
            hint="a host only moves words, so it needs a node beside it; avoid fewer, or use --io",
        )
    return best


def place(
    problem: Problem, region: Region, copies: Mapping[int, int], options: Options
) -> _search.Placement | None:
    """Seat `copies` of each table that needs banks. None if they do not fit the region."""
    atoms = problem.program.atoms
    units = [table for table, count in copies.items() for _ in range(count)]
    clusters = _clusters(problem)
    seating = _solve(problem, region, units, clusters, options)
    if seating is None:
        return None
    sites, seats = seating
    servers = defaultdict(list)
    banks = []
    for table, (server, *parts) in zip(units, seats, strict=True):
        servers[problem.tables[table]].append(server)
        banks += [(_cell(n), table, part, _cell(server)) for part, n in enumerate(parts)]
    homes: dict[int, int] = {}
    for index, (atom, group) in enumerate(zip(atoms, problem.groups, strict=True)):
        if atom.table in servers:
            homes.setdefault(group, servers[atom.table][index % len(servers[atom.table])])
        else:
            homes[group] = region.host if clusters[group] == _HOST else sites[clusters[group]]
    return _search.Placement(
        _cell(region.host),
        [_cell(node) for node in region.distances],
        options.max_nodes or len(NODES),
        [_cell(homes[group]) for group in range(len(homes))],
        banks,
    )


def _cell(node: int) -> int:
    return NODES.index(node)


def _traffic(problem: Problem) -> Counter[tuple[int, int]]:
    """How many words pass between each two groups."""
    atoms, groups = problem.program.atoms, problem.groups
    makers = {
        value: group for atom, group in zip(atoms, groups, strict=True) for value in atom.outputs
    }
    traffic: Counter[tuple[int, int]] = Counter()
    for atom, group in zip(atoms, groups, strict=True):
        for value in atom.inputs:
            traffic[makers[value], group] += min(problem.program.runs[atom.block], 8)
    return traffic


def _clusters(problem: Problem) -> dict[int, int]:
    """Split the groups by repeatedly cutting the largest cluster where least traffic crosses."""
    atoms = zip(problem.program.atoms, problem.groups, strict=True)
    hosted = {group for atom, group in atoms if atom.role in (Role.INPUT, Role.OUTPUT)}
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(group for group in problem.groups if group not in hosted)
    for (a, b), words in _traffic(problem).items():
        if a in graph and b in graph and a != b:
            graph.add_edge(a, b, weight=words)
    parts = [sorted(graph)]
    count = min(_MOST_CLUSTERS, int(sum(problem.words) / _WORDS_PER_CLUSTER))
    while len(parts) < count and len(largest := max(parts, key=len)) > 1:
        parts.remove(largest)
        halves = nx.community.kernighan_lin_bisection(graph.subgraph(largest).copy(), seed=0)
        parts += sorted(sorted(half) for half in halves)
    numbers = {group: number for number, part in enumerate(parts) for group in part}
    return numbers | dict.fromkeys(hosted, _HOST)


def _solve(
    problem: Problem, region: Region, units: list[int], clusters: dict[int, int], options: Options
) -> tuple[dict[int, int], list[list[int]]] | None:
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    far = region.distances
    sizes = [problem.tables[table].banks for table in units]
    count = max(clusters.values()) + 1
    # A smaller model solves faster, and the far end of the chip is of no use to a small program.
    nodes = list(far)[: 3 * (sum(sizes) + len(units) + count) + 12]

    # A node is open if routes can reach it: through an open neighbour that is nearer the host.
    is_open = {node: model.new_bool_var("") for node in nodes}
    for node in nodes[1:]:
        nearer = [is_open[n] for n in neighbours(node) if n in is_open and far[n] < far[node]]
        model.add_bool_or([~is_open[node], *nearer])
    seats = {
        (server, *banks): model.new_bool_var("")
        for size in sorted(set(sizes))
        for server in nodes
        for banks in combinations([n for n in neighbours(server) if n in is_open], size)
    }
    taken = defaultdict(list)
    for seat, chosen in seats.items():
        for node in seat:
            taken[node].append(chosen)
            model.add_implication(chosen, is_open[node] if node == seat[0] else ~is_open[node])
    for size, wanted in Counter(sizes).items():
        model.add(sum(chosen for seat, chosen in seats.items() if len(seat) == size + 1) == wanted)
    for choices in taken.values():
        model.add_at_most_one(choices)

    sites = [{node: model.new_bool_var("") for node in nodes} for _ in range(count)]
    for site in sites:
        model.add_exactly_one(site.values())
        for node, chosen in site.items():
            model.add_implication(chosen, is_open[node])
    if len(nodes) >= count + sum(sizes) + len(units):
        for node in nodes:
            model.add_at_most_one([site[node] for site in sites])
    cost = _wire_length(model, problem, region, clusters, sites)
    model.minimize(cost + sum(far[seat[0]] * chosen for seat, chosen in seats.items()))

    solver = cp_model.CpSolver()
    # Budget work, not seconds, on one worker: a clock or a race would let the same source
    # compile to different code on a busier machine.
    solver.parameters.num_workers = 1
    solver.parameters.random_seed = options.seed % (1 << 31)
    solver.parameters.catch_sigint_signal = False
    solver.parameters.cp_model_presolve = False
    solver.parameters.symmetry_level = 0
    solver.parameters.linearization_level = 0
    solver.parameters.cp_model_probing_level = 0
    solver.parameters.max_deterministic_time = _SOLVER_WORK
    status = solver.solve(model)
    if status == cp_model.UNKNOWN:
        solver.parameters.max_deterministic_time *= _PATIENCE
        solver.parameters.stop_after_first_solution = True
        status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None
    found = [list(seat) for seat, chosen in seats.items() if solver.value(chosen)]
    by_size = {size: iter([seat for seat in found if len(seat) == size + 1]) for size in sizes}
    homes = [next(node for node in site if solver.value(site[node])) for site in sites]
    return dict(enumerate(homes)), [next(by_size[size]) for size in sizes]


def _wire_length(
    model: "cp_model.CpModel",
    problem: Problem,
    region: Region,
    clusters: dict[int, int],
    sites: list[dict[int, "cp_model.IntVar"]],
) -> "cp_model.LinearExprT":
    between: Counter[tuple[int, int]] = Counter()
    for (a, b), words in _traffic(problem).items():
        first, second = sorted((clusters[a], clusters[b]))
        if first != second:
            between[first, second] += words
    length: cp_model.LinearExprT = 0
    for axis in (0, 1):
        places: list[cp_model.LinearExprT] = [
            sum(divmod(node, 100)[axis] * chosen for node, chosen in site.items()) for site in sites
        ]
        places.append(divmod(region.host, 100)[axis])  # at index _HOST
        for (a, b), words in between.items():
            gap = model.new_int_var(0, 17, "")
            model.add_abs_equality(gap, places[a] - places[b])
            length += -(-words // 16) * gap
    return length
