"""The starting placement, from CP-SAT: a seat for each copy of a table, and a site for each of a
few clusters of atoms. The solver meets the hard constraints, which annealing then never breaks:
banks beside their servers, a route from the host to everything, and nothing on avoided nodes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations

import networkx as nx
from ortools.sat.python import cp_model

from dfc.backends.ga144 import _search
from dfc.backends.ga144.chip import COLUMNS, NODES, neighbours
from dfc.backends.ga144.mapper.atoms import Role
from dfc.backends.ga144.mapper.estimate import Copies, extra_nodes, least_nodes
from dfc.backends.ga144.mapper.problem import Problem
from dfc.backends.ga144.mapper.region import Region

_MOST_CLUSTERS = 6
_WORDS_PER_CLUSTER = 150
_SOLVER_WORK = 0.01  # in the solver's own deterministic seconds
_PATIENCE = 100  # times that, before giving up on finding any seating
_LEEWAY = 1.3
_HOST = -1  # as a cluster

Seat = tuple[int, ...]
"""A server, then its banks."""


def place(
    problem: Problem, region: Region, copies: Copies, most_nodes: int, seed: int
) -> _search.Placement | None:
    """Seat `copies` of each table that needs banks. None if they do not fit the region."""
    units = [table for table, count in copies.items() for _ in range(count)]
    clusters = _clusters(problem)
    # A smaller model solves faster, and the far end of the chip is of no use to a small program.
    wanted = int(least_nodes(problem)) + 2 * sum(table.banks + 1 for table in units) + 6
    # Annealing sheds nodes one by one, so it must not be able to spread far past its limit.
    cramped = _LEEWAY * least_nodes(problem) + extra_nodes(copies) > most_nodes
    usable = list(region.distances)[
        : max(most_nodes - 1, 1) if cramped else int(_LEEWAY * most_nodes)
    ]
    for count in dict.fromkeys((min(wanted, len(usable)), len(usable), len(region.distances))):
        usable = list(region.distances)[: max(count, len(usable))]
        nearby = {node: region.distances[node] for node in usable[:count]}
        model = _Seating(nearby, [table.banks for table in units], max(clusters.values()) + 1)
        model.shorten_wires(_between_clusters(problem, clusters), region.host)
        if solution := model.solve(seed):
            break
    else:
        return None
    sites, seats = solution

    cell = NODES.index
    servers = defaultdict(list)
    banks = []
    for table, (server, *parts) in zip(units, seats, strict=True):
        servers[table].append(server)
        number = problem.tables.index(table)
        banks += [(cell(node), number, part, cell(server)) for part, node in enumerate(parts)]
    homes: dict[int, int] = {}
    turns: Counter[object] = Counter()
    for atom, group in zip(problem.program.atoms, problem.groups, strict=True):
        if atom.table and atom.table.banks:
            turns[atom.table] += 1
            homes[group] = servers[atom.table][turns[atom.table] % copies[atom.table]]
        else:
            homes[group] = [*sites, region.host][clusters[group]]
    return _search.Placement(
        cell(region.host),
        [cell(node) for node in usable],
        most_nodes,
        [cell(homes[group]) for group in range(len(homes))],
        banks,
    )


def _traffic(problem: Problem) -> Iterator[tuple[int, int, int]]:
    """Each value's producing and consuming group, and a weight for how often it passes."""
    makers = {}
    for atom, group in zip(problem.program.atoms, problem.groups, strict=True):
        makers.update(dict.fromkeys(atom.outputs, group))
        for value in atom.inputs:
            yield makers[value], group, min(problem.program.runs[atom.block], 8)


def _clusters(problem: Problem) -> dict[int, int]:
    """Split the groups by repeatedly cutting the largest cluster where least traffic crosses."""
    atoms = zip(problem.program.atoms, problem.groups, strict=True)
    hosted = {group for atom, group in atoms if atom.role in (Role.INPUT, Role.OUTPUT)}
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(group for group in problem.groups if group not in hosted)
    graph.add_weighted_edges_from(e for e in _traffic(problem) if hosted.isdisjoint(e[:2]))
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    parts = [sorted(graph)]
    count = min(_MOST_CLUSTERS, int(sum(problem.words) / _WORDS_PER_CLUSTER))
    while len(parts) < count and len(largest := max(parts, key=len)) > 1:
        parts.remove(largest)
        piece = graph.subgraph(largest).copy()
        halves = nx.community.kernighan_lin_bisection(piece, max_iter=3, seed=0)
        parts += sorted(sorted(half) for half in halves)
    numbers = {group: number for number, part in enumerate(parts) for group in part}
    return numbers | dict.fromkeys(hosted, _HOST)


def _between_clusters(problem: Problem, clusters: Mapping[int, int]) -> Counter[tuple[int, int]]:
    between: Counter[tuple[int, int]] = Counter()
    for a, b, weight in _traffic(problem):
        if clusters[a] != clusters[b]:
            between[min(clusters[a], clusters[b]), max(clusters[a], clusters[b])] += weight
    return between


class _Seating:
    """A node is *open* if it holds no bank, and has an open neighbour that is nearer the host."""

    def __init__(self, far: Mapping[int, int], sizes: Sequence[int], clusters: int) -> None:
        self._far, self._sizes = far, sizes
        self._model = model = cp_model.CpModel()
        self._open = {node: model.new_bool_var("") for node in far}
        for node in far:
            if far[node]:
                model.add_bool_or([~self._open[node], *(self._open[n] for n in self._nearer(node))])

        self._seats = {s: model.new_bool_var("") for n in sorted({*sizes}) for s in self._all(n)}
        claims = defaultdict(list)
        for seat, chosen in self._seats.items():
            model.add_implication(chosen, self._open[seat[0]])
            for node in seat[1:]:
                model.add_implication(chosen, ~self._open[node])
            for node in seat:
                claims[node].append(chosen)
        for choices in claims.values():
            model.add_at_most_one(choices)
        for size, count in Counter(sizes).items():
            choices = [chosen for seat, chosen in self._seats.items() if len(seat) == size + 1]
            model.add(cp_model.LinearExpr.sum(choices) == count)

        self._sites = [{node: model.new_bool_var("") for node in far} for _ in range(clusters)]
        for site in self._sites:
            model.add_exactly_one(site.values())
            for node, chosen in site.items():
                model.add_implication(chosen, self._open[node])
        if len(far) >= 2 * (clusters + sum(sizes)):
            for node in far:
                model.add_at_most_one([site[node] for site in self._sites])
        self._suggest()

    def _nearer(self, node: int) -> list[int]:
        return [n for n in neighbours(node) if self._far.get(n, len(NODES)) < self._far[node]]

    def _all(self, banks: int) -> Iterator[Seat]:
        for server in self._far:
            for chosen in combinations([n for n in neighbours(server) if n in self._far], banks):
                yield (server, *chosen)

    def _reached(self, banks: Collection[int]) -> list[int]:
        reached: dict[int, None] = {}
        for node, distance in self._far.items():
            if node not in banks and (
                not distance or any(n in reached for n in self._nearer(node))
            ):
                reached[node] = None
        return list(reached)

    def _suggest(self) -> None:
        """Hint at a greedy seating, from the outside in, where banks are in nobody's way. Left
        to itself the solver spends seconds on its first solution."""
        chosen: list[Seat] = []
        reached = self._reached(())
        for size in sorted(self._sizes, reverse=True):
            used = {node for seat in chosen for node in seat}
            for seat in reversed([s for s in self._all(size) if used.isdisjoint(s)]):
                trial = [*chosen, seat]
                left = self._reached({node for s in trial for node in s[1:]})
                if len(left) >= len(reached) - size - 1 and {s[0] for s in trial} <= {*left}:
                    chosen, reached = trial, left
                    break
        for seat, variable in self._seats.items():
            self._model.add_hint(variable, seat in chosen)
        for node, variable in self._open.items():
            self._model.add_hint(variable, node in reached)
        for number, site in enumerate(self._sites):
            for node, variable in site.items():
                self._model.add_hint(variable, node == reached[number % len(reached)])

    def shorten_wires(self, traffic: Mapping[tuple[int, int], int], host: int) -> None:
        linear = cp_model.LinearExpr
        costs = [self._far[seat[0]] * chosen for seat, chosen in self._seats.items()]
        for axis in (0, 1):
            places = [
                linear.weighted_sum(list(site.values()), [divmod(n, 100)[axis] for n in site])
                for site in self._sites
            ]
            places.append(linear.constant(divmod(host, 100)[axis]))  # at index _HOST
            for (a, b), weight in traffic.items():
                gap = self._model.new_int_var(0, COLUMNS, "")
                self._model.add_abs_equality(gap, places[a] - places[b])
                costs.append(-(-weight // 16) * gap)
        self._model.minimize(linear.sum(costs))

    def solve(self, seed: int) -> tuple[list[int], list[Seat]] | None:
        solver = cp_model.CpSolver()
        # Budget work, not seconds, on one worker: a clock or a race would let the same source
        # compile to different code on a busier machine.
        solver.parameters.num_workers = 1
        solver.parameters.max_deterministic_time = _SOLVER_WORK
        solver.parameters.random_seed = seed % (1 << 31)
        solver.parameters.catch_sigint_signal = False
        # On a model this loose, these take longer than the search itself.
        solver.parameters.cp_model_presolve = False
        solver.parameters.symmetry_level = 0
        solver.parameters.linearization_level = 0
        solver.parameters.cp_model_probing_level = 0
        status = solver.solve(self._model)
        if status == cp_model.UNKNOWN:
            solver.parameters.max_deterministic_time *= _PATIENCE
            solver.parameters.stop_after_first_solution = True
            status = solver.solve(self._model)
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            return None
        found = [seat for seat, chosen in self._seats.items() if solver.value(chosen)]
        by_size = {n: iter([seat for seat in found if len(seat) == n + 1]) for n in self._sizes}
        sites = [next(node for node in site if solver.value(site[node])) for site in self._sites]
        return sites, [next(by_size[size]) for size in self._sizes]
