"""The initial placement, from CP-SAT: a macro for each copy of a table, and a site for each of
a few clusters of atoms. The solver meets the hard constraints, which annealing then never breaks:
banks beside their servers, a route from the host to everything, and nothing on avoided nodes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
from ortools.sat.python import cp_model

from dfc.backends.ga144 import _search
from dfc.backends.ga144.machine.chip import COLUMNS, NODES, neighbours
from dfc.backends.ga144.mapper.atoms import Role, Table
from dfc.backends.ga144.mapper.estimate import Copies, extra_nodes, least_nodes
from dfc.backends.ga144.mapper.problem import Problem
from dfc.backends.ga144.mapper.region import Region
from dfc.backends.ga144.mapper.tuning import TUNING, InitialPlacement, Tuning
from dfc.compiler.solver import repeatable_solver

_HOST = -1  # as a cluster

Macro = tuple[int, ...]
"""Nodes that are placed as one: a server, then its banks."""

Bank = tuple[int, int, int, int]
"""A node, the table and the part of it that it holds, and its server."""


@dataclass(frozen=True, slots=True)
class Start:
    placement: _search.Placement
    stretches: Sequence[tuple[float, float]] = ()  # of a pipeline, where each group belongs


def place(
    problem: Problem,
    region: Region,
    copies: Copies,
    most_nodes: int,
    dedicated: Sequence[int],
    seed: int,
    tuning: Tuning = TUNING,
) -> Start | None:
    """Place `copies` of each table that needs banks. None if they do not fit the region.

    The servers of the `dedicated` tables do nothing else, and no route passes through them.
    """
    units = [table for table, count in copies.items() for _ in range(count)]
    tuned = tuning.initial_placement
    clusters = _clusters(problem, tuned)
    # A smaller model solves faster, and the far end of the chip is of no use to a small program.
    wanted = int(least_nodes(problem)) + 2 * sum(table.banks + 1 for table in units)
    wanted += tuned.spare_nodes
    # Annealing sheds nodes one by one, so it must not be able to spread far past its limit.
    cramped = tuned.leeway * least_nodes(problem) + extra_nodes(copies) > most_nodes
    usable = list(region.distances)[
        : max(most_nodes - 1, 1) if cramped else int(tuned.leeway * most_nodes)
    ]
    for count in dict.fromkeys((min(wanted, len(usable)), len(usable), len(region.distances))):
        usable = list(region.distances)[: max(count, len(usable))]
        nearby = {node: region.distances[node] for node in usable[:count]}
        model = _Model(
            nearby,
            [table.banks for table in units],
            max(clusters.values()) + 1,
            bool(dedicated),
            tuned,
        )
        model.shorten_wires(_between_clusters(problem, clusters, tuned), region.host, cramped)
        if solution := model.solve(seed):
            break
    else:
        return None
    sites, macros = solution

    servers = defaultdict(list)
    for table, (server, *_) in zip(units, macros, strict=True):
        servers[table].append(server)
    homes: dict[int, int] = {}
    turns: Counter[object] = Counter()
    for atom, group in zip(problem.program.atoms, problem.groups, strict=True):
        if atom.table and atom.table.banks:
            turns[atom.table] += 1
            homes[group] = servers[atom.table][turns[atom.table] % copies[atom.table]]
        else:
            homes[group] = [*sites, region.host][clusters[group]]
    banks = banks_of(problem, zip(units, macros, strict=True))
    hosts = (region.host, region.host)
    return Start(placement(hosts, usable, most_nodes, homes, banks, dedicated))


def dedicated_tables(problem: Problem, fewest_lookups: int = 1) -> list[int]:
    """Those whose servers could be dedicated. A result that is itself looked up must move on."""
    atoms = problem.program.atoms
    makers = {value: atom.table for atom in atoms for value in atom.outputs}
    chained = {a.table for a in atoms if a.table and a.table in map(makers.get, a.inputs)}
    lookups = Counter(atom.table for atom in atoms if atom.table not in chained)
    return [
        number
        for number, table in enumerate(problem.tables)
        if table.banks and not table.memory and lookups[table] >= fewest_lookups
    ]


def banks_of(problem: Problem, macros: Iterable[tuple[Table, Macro]]) -> list[Bank]:
    return [
        (node, problem.tables.index(table), part, server)
        for table, (server, *parts) in macros
        for part, node in enumerate(parts)
    ]


def placement(
    hosts: tuple[int, int],
    usable: Iterable[int],
    most_nodes: int,
    homes: Mapping[int, int],
    banks: Iterable[Bank],
    dedicated: Sequence[int] = (),
    places: Mapping[int, int] = {},
) -> _search.Placement:
    """From nodes to the search's cells. `homes` is by group, and `places` are along a pipeline."""
    cell = NODES.index
    return _search.Placement(
        cell(hosts[0]),
        cell(hosts[1]),
        [cell(node) for node in usable],
        most_nodes,
        [cell(homes[group]) for group in range(len(homes))],
        [(cell(node), table, part, cell(server)) for node, table, part, server in banks],
        dedicated,
        [places.get(node, 0) for node in NODES],
    )


def macros_among(nodes: Collection[int], banks: int) -> Iterator[Macro]:
    for server in nodes:
        for chosen in combinations([n for n in neighbours(server) if n in nodes], banks):
            yield (server, *chosen)


def _traffic(problem: Problem, tuned: InitialPlacement) -> Iterator[tuple[int, int, int]]:
    """Each value's producing and consuming group, and a weight for how often it passes."""
    makers = {}
    for atom, group in zip(problem.program.atoms, problem.groups, strict=True):
        makers.update(dict.fromkeys(atom.outputs, group))
        for value in atom.inputs:
            yield makers[value], group, min(problem.program.runs[atom.block], tuned.most_traffic)


def _clusters(problem: Problem, tuned: InitialPlacement) -> dict[int, int]:
    """Split the groups by repeatedly cutting the largest cluster where least traffic crosses."""
    atoms = zip(problem.program.atoms, problem.groups, strict=True)
    hosted = {group for atom, group in atoms if atom.role in (Role.INPUT, Role.OUTPUT)}
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(group for group in problem.groups if group not in hosted)
    graph.add_weighted_edges_from(e for e in _traffic(problem, tuned) if hosted.isdisjoint(e[:2]))
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    parts = [sorted(graph)]
    count = min(tuned.most_clusters, int(sum(problem.words) / tuned.words_per_cluster))
    while len(parts) < count and len(largest := max(parts, key=len)) > 1:
        parts.remove(largest)
        piece = graph.subgraph(largest).copy()
        halves = nx.community.kernighan_lin_bisection(piece, max_iter=3, seed=0)
        parts += sorted(sorted(half) for half in halves)
    numbers = {group: number for number, part in enumerate(parts) for group in part}
    return numbers | dict.fromkeys(hosted, _HOST)


def _between_clusters(
    problem: Problem, clusters: Mapping[int, int], tuned: InitialPlacement
) -> Counter[tuple[int, int]]:
    between: Counter[tuple[int, int]] = Counter()
    for a, b, weight in _traffic(problem, tuned):
        if clusters[a] != clusters[b]:
            between[min(clusters[a], clusters[b]), max(clusters[a], clusters[b])] += weight
    return between


class _Model:
    """A node is *open* if it holds no bank, and has an open neighbour that is nearer the host."""

    def __init__(
        self,
        far: Mapping[int, int],
        sizes: Sequence[int],
        clusters: int,
        dedicated: bool,
        tuned: InitialPlacement,
    ) -> None:
        self._far, self._sizes, self._tuned = far, sizes, tuned
        self._closed = slice(0 if dedicated else 1, None)  # a macro's nodes that are not open
        self._model = model = cp_model.CpModel()
        self._open = {node: model.new_bool_var("") for node in far}
        for node in far:
            if far[node]:
                model.add_bool_or([~self._open[node], *(self._open[n] for n in self._nearer(node))])

        self._macros = {
            s: model.new_bool_var("") for n in sorted({*sizes}) for s in macros_among(far, n)
        }
        claims = defaultdict(list)
        for macro, chosen in self._macros.items():
            model.add_bool_or([~chosen, *(self._open[node] for node in self._ways_in(macro))])
            for node in macro[self._closed]:
                model.add_implication(chosen, ~self._open[node])
            for node in macro:
                claims[node].append(chosen)
        for choices in claims.values():
            model.add_at_most_one(choices)
        for size, count in Counter(sizes).items():
            choices = [chosen for macro, chosen in self._macros.items() if len(macro) == size + 1]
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

    def _ways_in(self, macro: Macro) -> list[int]:
        return (
            [macro[0]]
            if self._closed.start
            else [n for n in neighbours(macro[0]) if n in self._far]
        )

    def _reached(self, banks: Collection[int]) -> list[int]:
        reached: dict[int, None] = {}
        for node, distance in self._far.items():
            if node not in banks and (
                not distance or any(n in reached for n in self._nearer(node))
            ):
                reached[node] = None
        return list(reached)

    def _suggest(self) -> None:
        """Hint at a greedy placement, from the outside in, where banks are in nobody's way. Left
        to itself the solver spends seconds on its first solution."""
        chosen: list[Macro] = []
        reached = self._reached(())
        for size in sorted(self._sizes, reverse=True):
            used = {node for macro in chosen for node in macro}
            for macro in reversed([s for s in macros_among(self._far, size) if used.isdisjoint(s)]):
                trial = [*chosen, macro]
                left = self._reached({node for s in trial for node in s[self._closed]})
                served = all({*self._ways_in(s)} & {*left} for s in trial)
                if served and len(left) >= len(reached) - len(macro[self._closed]) - 1:
                    chosen, reached = trial, left
                    break
        for macro, variable in self._macros.items():
            self._model.add_hint(variable, macro in chosen)
        for node, variable in self._open.items():
            self._model.add_hint(variable, node in reached)
        for number, site in enumerate(self._sites):
            for node, variable in site.items():
                self._model.add_hint(variable, node == reached[number % len(reached)])

    def shorten_wires(
        self, traffic: Mapping[tuple[int, int], int], host: int, cramped: bool
    ) -> None:
        """Servers go near the host; but where room is short, out of the way of routes."""
        linear = cp_model.LinearExpr
        costs = [
            (-sum(self._far[node] for node in macro) if cramped else self._far[macro[0]]) * chosen
            for macro, chosen in self._macros.items()
        ]
        for axis in (0, 1):
            places = [
                linear.weighted_sum(list(site.values()), [divmod(n, 100)[axis] for n in site])
                for site in self._sites
            ]
            places.append(linear.constant(divmod(host, 100)[axis]))  # at index _HOST
            for (a, b), weight in traffic.items():
                gap = self._model.new_int_var(0, COLUMNS, "")
                self._model.add_abs_equality(gap, places[a] - places[b])
                costs.append(-(-weight // self._tuned.traffic_per_cost) * gap)
        self._model.minimize(linear.sum(costs))

    def solve(self, seed: int) -> tuple[list[int], list[Macro]] | None:
        solver = repeatable_solver(self._tuned.solver_work, seed)
        # On a model this loose, these take longer than the search itself.
        solver.parameters.cp_model_presolve = False
        solver.parameters.symmetry_level = 0
        solver.parameters.linearization_level = 0
        solver.parameters.cp_model_probing_level = 0
        status = solver.solve(self._model)
        if status == cp_model.UNKNOWN:
            solver.parameters.max_deterministic_time *= self._tuned.patience
            solver.parameters.stop_after_first_solution = True
            status = solver.solve(self._model)
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            return None
        found = [macro for macro, chosen in self._macros.items() if solver.value(chosen)]
        by_size = {n: iter([macro for macro in found if len(macro) == n + 1]) for n in self._sizes}
        sites = [next(node for node in site if solver.value(site[node])) for site in self._sites]
        return sites, [next(by_size[size]) for size in self._sizes]
