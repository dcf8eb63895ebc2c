"""What a lowered program will cost, guessed before it is placed. Good for ranking only."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from heapq import heapreplace
from statistics import fmean

from dfc.backends.ga144.mapper.atoms import Atom, Role, Table
from dfc.backends.ga144.mapper.problem import Goal, Problem
from dfc.compiler.ir import loop_tree
from dfc.compiler.ir.loop_tree import LoopTree

_OVERHEAD = 1.2  # words of relays, ports and control for each atom
_USEFUL_WORDS = 54  # of a node's 64, on average
_CALL_WORDS = 2
_MOST_LOOKUPS = 14  # in the code of one server, which must also pass each word on
_TRANSFER_TIME = 12.0
_WORD_TIME = 16.0  # for the host to move one
_TURNS_FOLLOWED = 6
_PARALLELISM = 14.0  # the most nodes that a block keeps busy, in practice

LEAST_SHARE = 0.85
"""Of `least_nodes`, what folding and a patient search usually bring it down to."""

Copies = Mapping[Table, int]
"""How many servers each table with banks has."""


def code_words(problem: Problem) -> list[float]:
    """Words by atom. A server has one copy of its lookup, however many it does."""
    words = []
    seen = set()
    for atom, size in zip(problem.program.atoms, problem.words, strict=True):
        again = atom.table is not None and atom.table.banks > 0 and atom.subject in seen
        words.append(_OVERHEAD + (_CALL_WORDS if again else size))
        seen.add(atom.subject)
    return words


def least_nodes(problem: Problem) -> float:
    """With the host, and one copy of each table."""
    local = sum(len(table.words) for table in problem.tables if not table.banks)
    banks = [table.banks for table in problem.tables if table.banks]
    return 1 + max(len(banks), (sum(code_words(problem)) + local) / _USEFUL_WORDS) + sum(banks)


def fewest_nodes(problem: Problem) -> int:
    """A bound that no plan can beat: the host, the banks and a node to serve them."""
    return 2 + sum(table.banks for table in problem.tables)


def extra_nodes(copies: Copies) -> int:
    return sum((count - 1) * (table.banks + 1) for table, count in copies.items())


def replications(problem: Problem) -> Iterator[Copies]:
    """From one copy of each table up to one for each lookup in the block that has most."""
    runs = problem.program.runs
    uses: dict[Table, Counter[int]] = defaultdict(Counter)
    for atom in problem.program.atoms:
        if atom.table and atom.table.banks:
            uses[atom.table][atom.block] += 1
    busiest = {
        table: max((count * runs[block], count) for block, count in blocks.items())[1]
        for table, blocks in uses.items()
    }
    yield (last := dict.fromkeys(uses, 1))
    for share in range(max(busiest.values(), default=0), 0, -1):
        copies = {
            table: 1
            if table.memory
            else max(-(-count // share), uses[table].total() // _MOST_LOOKUPS)
            for table, count in busiest.items()
        }
        if copies != last and extra_nodes(copies) >= 1.2 * extra_nodes(last):
            yield (last := copies)


def work(problem: Problem, blocks: LoopTree[int]) -> float:
    """Nanoseconds for which some node is awake, if these blocks run."""
    runs = loop_tree.runs(blocks)
    atoms = zip(problem.program.atoms, problem.times, strict=True)
    return sum((time + _TRANSFER_TIME) * runs[atom.block] for atom, time in atoms)


def goal(problem: Problem, copies: Copies) -> float:
    """With one host, blocks hardly overlap, so the period is about the latency."""
    if problem.goal is Goal.ENERGY:
        return work(problem, problem.program.block) + latency(problem, copies) / 4
    return latency(problem, copies)


def latency(problem: Problem, copies: Copies) -> float:
    """The longest path through the blocks as they run, queueing for servers and for the host
    included, plus a share of all the work. A loop is followed for its first few turns."""
    program = problem.program
    blocks = _in_lookup_order(problem)
    ready: dict[object, float] = defaultdict(float)
    queues = {table: [0.0] * count for table, count in copies.items()}
    followed: Counter[int] = Counter()
    gains: dict[int, list[float]] = defaultdict(list)
    frontier = host = 0.0
    sequence = (program.session if problem.goal is Goal.LATENCY else ()) + program.block
    runs = loop_tree.runs(sequence)
    for block in loop_tree.leaves(sequence, _TURNS_FOLLOWED):
        if followed[block] == _TURNS_FOLLOWED:
            continue
        followed[block] += 1
        before = frontier
        for atom, time, queue, home in blocks[block]:
            start = ready[home] if atom.outputs and home is not None else 0
            for value in atom.inputs:
                start = max(start, ready[value] + _TRANSFER_TIME)
            if atom.role >= Role.INPUT:
                end = host = max(start, host) + _WORD_TIME
            elif queue:
                end = max(start, queues[queue][0]) + time
                heapreplace(queues[queue], end)
            else:
                end = start + time
            for place in atom.outputs or (home,):
                ready[place] = end
            frontier = max(frontier, end)
        gains[block].append(frontier - before)
    # Turns that were not followed take as long as the later of those that were.
    rest = sum(fmean(g[len(g) // 2 :]) * (runs[b] - len(g)) for b, g in gains.items())
    return frontier + rest + work(problem, sequence) / _PARALLELISM


def _in_lookup_order(
    problem: Problem,
) -> dict[int, list[tuple[Atom, float, Table | None, object]]]:
    """Each block's atoms, with their time, the table they queue for and their home. Servers take
    lookups in the order in which they would come if there were no queues."""
    depths: dict[int, int] = {}
    rows = []
    for atom, time in zip(problem.program.atoms, problem.times, strict=True):
        queue = atom.table if atom.table and atom.table.banks else None
        depth = max((depths[value] for value in atom.inputs), default=0)
        depths.update(dict.fromkeys(atom.outputs, depth + bool(queue)))
        rows.append((depth, (atom, time, queue, atom.home)))
    blocks = defaultdict(list)
    for _, row in sorted(rows, key=lambda pair: pair[0]):
        blocks[row[0].block].append(row)
    return blocks
