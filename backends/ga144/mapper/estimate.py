"""What a lowered program will cost, guessed before it is placed. Good for ranking only."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from heapq import heapreplace

from dfc.backends.ga144.mapper.atoms import Role, Table
from dfc.backends.ga144.mapper.problem import Problem

# Relays, ports and control take about this many words for each word of the atoms themselves.
_OVERHEAD = 1.45
_USEFUL_WORDS = 54  # of a node's 64, on average
_CALL_WORDS = 2
_MOST_LOOKUPS = 14  # in the code of one server, which must also pass each word on
_TRANSFER_TIME = 12.0
_WORD_TIME = 16.0  # for the host to move one
_PARALLELISM = 14.0  # the most nodes that a block keeps busy, in practice

Copies = Mapping[Table, int]
"""How many servers each table with banks has."""


def code_words(problem: Problem) -> list[float]:
    """Words by atom. A server has one copy of its lookup, however many it does."""
    words = []
    seen = set()
    for atom, size in zip(problem.program.atoms, problem.words, strict=True):
        again = atom.table is not None and atom.table.banks > 0 and atom.subject in seen
        words.append(_OVERHEAD * (_CALL_WORDS if again else size))
        seen.add(atom.subject)
    return words


def least_nodes(problem: Problem) -> float:
    """With the host, and one copy of each table."""
    local = sum(len(table.words) for table in problem.tables if not table.banks)
    banks = [table.banks for table in problem.tables if table.banks]
    return 1 + max(len(banks), (sum(code_words(problem)) + local) / _USEFUL_WORDS) + sum(banks)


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


def latency(problem: Problem, copies: Copies) -> float:
    """Each block's longest path, queueing for servers included, plus a share of all its work."""
    ready: dict[int, float] = {}
    longest: dict[int, float] = defaultdict(float)
    work: dict[int, float] = defaultdict(float)
    queues: dict[object, list[float]] = {}
    atoms, times = problem.program.atoms, problem.times
    # Servers take lookups in the order in which they would come if there were no queues.
    depth: dict[int, int] = {}
    levels = []
    for atom in atoms:
        levels.append(max((depth[value] for value in atom.inputs), default=0))
        depth.update(dict.fromkeys(atom.outputs, levels[-1] + (atom.table in copies)))
    for index in sorted(range(len(atoms)), key=levels.__getitem__):
        atom, time = atoms[index], times[index]
        start = max((ready[value] + _TRANSFER_TIME for value in atom.inputs), default=0)
        if atom.role in (Role.INPUT, Role.OUTPUT):
            queue, time = queues.setdefault((atom.block, atom.role), [0]), _WORD_TIME
        elif atom.table and atom.table in copies:
            queue = queues.setdefault((atom.block, atom.table), [0] * copies[atom.table])
        else:
            queue = [0]
        end = max(start, queue[0]) + time
        heapreplace(queue, end)
        ready.update(dict.fromkeys(atom.outputs, end))
        work[atom.block] += time + _TRANSFER_TIME
        longest[atom.block] = max(longest[atom.block], end)
    runs = problem.program.runs
    return sum((longest[block] + work[block] / _PARALLELISM) * runs[block] for block in runs)
