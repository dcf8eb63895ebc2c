"""The initial placement of a pipeline, which has several blocks in flight.

Its track runs round the chip, four rows wide: east along the top half and west along the bottom.
One host feeds it and another drains it, and between them the atoms lie in the order of their work.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from statistics import fmean

import networkx as nx

from dfc.backends.ga144 import _search
from dfc.backends.ga144.machine.chip import COLUMNS, IO_NODES, ROWS, neighbours
from dfc.backends.ga144.mapper.atoms import Role, Table
from dfc.backends.ga144.mapper.estimate import Copies, code_words, extra_nodes, least_nodes
from dfc.backends.ga144.mapper.place import (
    Macro,
    Start,
    banks_of,
    dedicated_tables,
    macros_among,
    placement,
)
from dfc.backends.ga144.mapper.problem import Problem
from dfc.backends.ga144.mapper.region import Region, mesh_of
from dfc.backends.ga144.mapper.tuning import Tuning

_LANE = ROWS // 2
_LAP = 2 * COLUMNS


@dataclass(frozen=True, slots=True)
class _Track:
    feed: int
    drain: int
    places: dict[int, int]  # of the nodes on it, in columns from its start
    ends: dict[int, int]  # and of its hosts

    def joined(self, macros: Sequence[Macro]) -> bool:
        """Whether routes around the macros reach all other nodes, the servers and the hosts."""
        mesh = mesh_of(self.places.keys() - {node for macro in macros for node in macro})
        places = self.places | self.ends

        def near(a: int, b: int) -> bool:
            return abs(places[a] - places[b]) <= _search.WIDEST_BEND

        mesh.remove_edges_from([edge for edge in mesh.edges if not near(*edge)])
        ends = (*self.ends, *(macro[0] for macro in macros))
        served = all(any(n in mesh and near(n, end) for n in neighbours(end)) for end in ends)
        return served and nx.is_connected(mesh)


def can_be_pipelined(problem: Problem) -> bool:
    """A loop comes back to its nodes, so it holds one block at a time."""
    leaves = problem.native.block_leaves()
    return len(dict(leaves)) == sum(runs for _, runs in leaves)


def stagings(problem: Problem) -> Iterator[Copies]:
    """A server that worked for two stages would tie them together. So each table gets 1, 2, 3 and
    more copies for each of its lookups that must follow one another."""
    depths: dict[int, Counter[Table]] = {}
    deepest: Counter[Table] = Counter()
    uses: Counter[Table] = Counter()
    for atom in problem.program.atoms:
        depth: Counter[Table] = reduce(or_, (depths[value] for value in atom.inputs), Counter())
        if atom.table and atom.table.banks:
            depth[atom.table] += 1
            uses[atom.table] += 1
            deepest |= depth
        depths.update(dict.fromkeys(atom.outputs, depth))
    if not uses:
        yield {}
    for each in range(1, max((-(-uses[t] // deepest[t]) for t in uses), default=0) + 1):
        yield {t: 1 if t.memory else min(each * deepest[t], uses[t]) for t in uses}


def track_nodes(problem: Problem, copies: Copies, most_nodes: int, tuning: Tuning) -> float:
    tuned = tuning.initial_placement
    needed = tuned.track_slack * least_nodes(problem) + extra_nodes(copies)
    return min(most_nodes, max(needed, len(problem.program.atoms) / tuned.fewest_atoms))


def place_pipeline(
    problem: Problem,
    region: Region,
    drains: Sequence[int],
    copies: Copies,
    most_nodes: int,
    tuning: Tuning,
) -> Start | None:
    """`drains` are the I/O nodes that may drain it; all may if there are none."""
    tuned, nodes = tuning.initial_placement, track_nodes(problem, copies, most_nodes, tuning)
    track = _find_track(region, drains or IO_NODES, nodes / _LANE)
    if track is None:
        return None
    length = max(track.places.values())
    places = {atom: share * length for atom, share in _progress(problem).items()}
    homes: dict[int, int] = {}
    macros: list[tuple[Table, Macro]] = []
    for table, count in copies.items():
        users = [i for i in places if problem.program.atoms[i].table == table]
        count = min(count, len(users))
        for copy in range(count):
            served = users[copy * len(users) // count : (copy + 1) * len(users) // count]
            macro = _macro(track, [s for _, s in macros], table, fmean(places[i] for i in served))
            if macro is None:
                return None
            macros.append((table, macro))
            homes.update({problem.groups[index]: macro[0] for index in served})

    banks = banks_of(problem, macros)
    columns = defaultdict(list)
    for node in sorted(track.places.keys() - {node for _, macro in macros for node in macro}):
        columns[track.places[node]].append(node)
    wishes: dict[int, list[float]] = defaultdict(list)
    block_part = {block for block, _ in problem.native.block_leaves()}
    for index, place in places.items():
        atom, group = problem.program.atoms[index], problem.groups[index]
        if atom.role >= Role.INPUT:
            homes[group] = track.feed if atom.role is Role.INPUT else track.drain
        column = columns[min(columns, key=lambda other: abs(other - place))]
        homes.setdefault(group, column[index // tuned.fewest_atoms % len(column)])
        wishes[group] += [place] * (atom.block in block_part)
    return Start(
        placement(
            (track.feed, track.drain),
            track.places,
            most_nodes,
            homes,
            banks,
            dedicated_tables(problem),
            track.places | track.ends,
        ),
        [
            (
                min(wishes[group], default=0) - tuned.track_leeway,
                max(wishes[group], default=length) + tuned.track_leeway,
            )
            for group in range(len(homes))
        ],
    )


def _find_track(region: Region, drains: Sequence[int], columns: float) -> _Track | None:
    def round_the_chip(node: int) -> int:
        row, column = divmod(node, 100)
        return column if row >= _LANE else _LAP - 1 - column

    def place(node: int) -> int:
        return (round_the_chip(node) - round_the_chip(region.host) + 1) % _LAP

    reachable = [node for node in drains if node in region.distances]
    for drain in sorted(reachable, key=lambda node: abs(place(node) + 1 - columns)):
        end = max(place(drain) + 1, round(columns) - 1)
        nodes = [node for node in region.distances if node != drain and place(node) <= end]
        ends = {host: place(host) for host in (region.host, drain)}
        track = _Track(region.host, drain, {node: place(node) for node in nodes}, ends)
        if track.joined(()):
            return track
    return None


def _progress(problem: Problem) -> dict[int, float]:
    """For each atom, in the order of the latest times at which they can run: the share of its
    part's code that comes before it."""
    program, words = problem.program, code_words(problem)
    needed: dict[int, float] = defaultdict(float)
    latest = {}
    for index in reversed(range(len(program.atoms))):
        atom = program.atoms[index]
        latest[index] = min((needed[v] for v in atom.outputs), default=0) - problem.times[index]
        for value in atom.inputs:
            needed[value] = min(needed[value], latest[index])
    shares: dict[int, float] = {}
    for part in (problem.native.block_leaves(), problem.native.session_leaves()):
        ranks = {block: rank for rank, (block, _) in enumerate(part)}
        atoms = [i for i in latest if program.atoms[i].block in ranks and i not in shares]
        total, done = sum(words[index] for index in atoms), 0.0
        for index in sorted(atoms, key=lambda i: (ranks[program.atoms[i].block], latest[i])):
            shares[index] = done / total
            done += words[index]
    return dict(sorted(shares.items(), key=lambda item: item[1]))


def _macro(track: _Track, taken: Sequence[Macro], table: Table, place: float) -> Macro | None:
    """Macros are least in the way along the edges of a lane."""

    def nuisance(macro: Macro) -> float:
        inner = sum(0 < node // 100 % _LANE < _LANE - 1 for node in macro)
        return abs(track.places[macro[0]] - place) + inner

    free = sorted(track.places.keys() - {node for macro in taken for node in macro})
    choices = sorted(macros_among(free, table.banks), key=nuisance)
    return next((macro for macro in choices if track.joined([*taken, macro])), None)
