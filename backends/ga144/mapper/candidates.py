"""The ways to roll and lower a graph that are worth trying on the chip."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from dfc.backends.ga144.chip import RAM_WORDS
from dfc.backends.ga144.mapper.atoms import Table
from dfc.backends.ga144.mapper.lower import lower
from dfc.backends.ga144.mapper.lower.words import LIMB_BITS
from dfc.backends.ga144.mapper.problem import Problem, make_problem
from dfc.compiler.graph import Graph, Kind, Op
from dfc.compiler.roll import Oddities, Style, roll
from dfc.compiler.roll.choose import rollings
from dfc.compiler.roll.routine import Routine

# Relays, ports and control take about this many words for each word of the atoms themselves.
_OVERHEAD = 1.45
_USEFUL_WORDS = 54  # of a node's 64, on average
_LONG_TRACE = 40_000  # operations, past which only the plain styles are tried
_LARGE_ROLLING = 2500  # words, likewise
_TRANSFER_TIME = 12.0
_WORD_TIME = 16.0  # for the host to move one
_PARALLELISM = 14.0  # the most nodes that a block keeps busy, in practice

_WORDS_PER_LIMB = {
    Kind.SLICE: 0.5,
    Kind.CONCAT: 0.5,
    Kind.ADD: 5,
    Kind.SUB: 6,
    Kind.SELECT: 7,
    Kind.LOOKUP: 5,
    Kind.GFMUL: 9,
    **dict.fromkeys((Kind.SHL, Kind.SHR), 6),
    **dict.fromkeys((Kind.ROL, Kind.ROR), 9),
    **dict.fromkeys((Kind.EQ, Kind.LT), 7),
}


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    routine: Routine
    problem: Problem
    nodes: float  # estimated, with one copy of each table
    latency: float  # estimated


def weigh(graph: Graph, op: Op) -> float:
    """Roughly the words of an operation's code."""
    limbs = -(-max(op.width, graph.ops[op.args[0]].width * (op.width == 1)) // LIMB_BITS)
    on_data = graph.ops[op.args[-1]].known is None
    if op.kind is Kind.MUL:
        digits = min(_digits(graph, arg) for arg in op.args)
        return 14 * digits * (limbs - (digits - 1) / 2)
    if op.kind is Kind.PICK:
        return 6 * limbs * min(len(op.args), 16)
    if op.kind is Kind.GFMUL and on_data:
        return 12 * op.width
    if op.kind in (Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR) and on_data:
        return limbs * (14 + 6 * limbs.bit_length())
    if op.kind is Kind.SLICE:
        return 2.5 if op.width < 8 else 0.5 * -(-op.width // LIMB_BITS)
    return limbs * _WORDS_PER_LIMB.get(op.kind, 2)


def _digits(graph: Graph, value: int) -> int:
    op = graph.ops[value]
    if op.kind is Kind.SLICE and graph.ops[op.args[0]].width < op.width:
        return _digits(graph, op.args[0])
    return -(-(op.width if op.known is None else op.known.bit_length()) // LIMB_BITS)


def generations(graph: Graph, room: int, largest: float) -> Iterator[list[Candidate]]:
    """The styles of one rolling after another, each with more bodies rolled than the last.

    Rollings of more than `largest` words come only after the rest, if they might fit `room` nodes.
    """
    everything = list(rollings(graph, lambda op: weigh(graph, op)))
    hopeful = [r for r in everything if r[1] <= 1.3 * max(room * RAM_WORDS, 4 * _LARGE_ROLLING)]
    limit = max(min(largest, 1.3 * room * RAM_WORDS), everything[-1][1])
    for bodies, size in [r for r in hopeful if r[1] <= limit] + [
        r for r in hopeful[::-1] if r[1] > limit
    ]:
        plain = len(graph.ops) > _LONG_TRACE or size > _LARGE_ROLLING
        routines = [
            routine
            for sink in (False, True)
            for oddities in (("guard",) if plain else get_args(Oddities))
            if (routine := roll(graph, bodies, Style(sink, oddities), RAM_WORDS))
        ]
        yield [candidate(graph, routine, room) for routine in routines]


def candidate(graph: Graph, routine: Routine, room: int) -> Candidate:
    problem = make_problem(lower(routine, False, graph.span))
    if _nodes(problem) > 0.7 * room:
        problem = make_problem(lower(routine, True, graph.span))
    return Candidate(routine, problem, _nodes(problem), _latency(problem))


def code_words(problem: Problem) -> list[float]:
    """Estimated words by atom. A server has one copy of its lookup, however many it does."""
    words = []
    seen = set()
    for atom, size in zip(problem.program.atoms, problem.words, strict=True):
        again = atom.table is not None and atom.table.banks > 0 and atom.subject in seen
        words.append(_OVERHEAD * (2 if again else size))
        seen.add(atom.subject)
    return words


def _nodes(problem: Problem) -> float:
    local = sum(len(table.words) for table in problem.tables if not table.banks)
    banked = [table.banks for table in problem.tables if table.banks]
    return 1 + max(len(banked), (sum(code_words(problem)) + local) / _USEFUL_WORDS) + sum(banked)


def _spans(problem: Problem) -> dict[int, float]:
    """How long each block takes if nodes are plentiful."""
    ready: dict[int, float] = {}
    longest: dict[int, float] = defaultdict(float)
    work: dict[object, float] = defaultdict(float)
    for atom, time in zip(problem.program.atoms, problem.times, strict=True):
        end = time + max((ready[value] + _TRANSFER_TIME for value in atom.inputs), default=0)
        ready.update(dict.fromkeys(atom.outputs, end))
        work[atom.block] += time + _TRANSFER_TIME
        # The host, and a memory, do one thing at a time.
        alone = "host" if atom.role.name in ("INPUT", "OUTPUT") else atom.home
        if alone is not None:
            work[atom.block, alone] += max(time, _WORD_TIME)
        longest[atom.block] = max(longest[atom.block], end, work[atom.block, alone])
    return {block: span + work[block] / _PARALLELISM for block, span in longest.items()}


def _latency(problem: Problem) -> float:
    spans = _spans(problem)
    return sum(spans[block] * runs for block, runs in problem.program.runs.items())


def table_copies(candidate: Candidate, room: int, generosity: float) -> dict[int, int]:
    """How many copies of each banked table let its lookups keep up with the rest of their block."""
    problem = candidate.problem
    spans, runs = _spans(problem), problem.program.runs
    busy: dict[Table, Counter[int]] = defaultdict(Counter)
    uses: Counter[Table] = Counter()
    for atom, time in zip(problem.program.atoms, problem.times, strict=True):
        if atom.table and atom.table.banks:
            busy[atom.table][atom.block] += round(time)
            uses[atom.table] += 1
    wanted = {}
    for table, blocks in busy.items():
        hot = [b for b in blocks if spans[b] * runs[b] > 0.15 * candidate.latency]
        demand = max((blocks[b] / spans[b] for b in hot), default=0)
        # A server must also have room to pass on each of its words.
        wanted[table] = max(1, min(uses[table], round(generosity * demand)), -(-uses[table] // 16))
        if table.memory:
            wanted[table] = 1
    spare = 0.85 * room - candidate.nodes
    while sum((count - 1) * (table.banks + 1) for table, count in wanted.items()) > max(spare, 0):
        wanted[max(wanted, key=wanted.__getitem__)] -= 1
    return {number: wanted[table] for number, table in enumerate(problem.tables) if table.banks}
