"""Hands a program to the native search, which wants numbers for everything."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from dfc.backends.ga144 import _search
from dfc.backends.ga144.mapper.atoms import Atom, AtomProgram, Snippet, Table

Key = TypeVar("Key", bound=Hashable)

_SHUFFLE_WORDS = 0.4
_VARIABLE_WORDS = 1.2
_SHUFFLE_TIME = 8.0


class Goal(IntEnum):
    """What the search makes small. `native/search/problem.hpp` has the same list."""

    LATENCY = 0
    PERIOD = 1
    ENERGY = 2


@dataclass(frozen=True, slots=True)
class Problem:
    program: AtomProgram
    goal: Goal
    native: _search.Problem
    tables: tuple[Table, ...]
    values: tuple[int, ...]  # the program's number for each of the search's
    groups: tuple[int, ...]  # by atom; the atoms of a group share a node
    words: tuple[float, ...]  # by atom, estimated
    times: tuple[float, ...]


def _numbered(numbers: dict[Key, int], key: Key) -> int:
    return numbers.setdefault(key, len(numbers))


def make_problem(program: AtomProgram, goal: Goal) -> Problem:
    snippets: dict[Snippet, int] = {}
    variables: dict[Hashable, int] = {}
    values: dict[int, int] = {}
    groups: dict[Hashable, int] = {}
    earlier: dict[Hashable, list[int]] = defaultdict(list)
    rows = []
    for index, atom in enumerate(program.atoms):
        subject = -1
        if isinstance(atom.subject, Snippet):
            subject = _numbered(snippets, atom.subject)
        elif atom.home is not None:
            subject = _numbered(variables, atom.subject)
        # A block reads a variable before it writes it, and keeps the order of a memory's accesses.
        accesses = earlier[atom.home, atom.block] if atom.home is not None else []
        after = accesses[-1:]
        accesses.append(index)
        inputs, outputs = ([_numbered(values, v) for v in vs] for vs in (atom.inputs, atom.outputs))
        group = _numbered(groups, atom if atom.home is None else atom.home)
        rows.append((atom.role.value, atom.block, subject, inputs, outputs, after, group))

    tables: dict[Table, int] = {}
    native = _search.Problem(
        [
            (
                s.code,
                s.commutes,
                max(s.inputs + s.extra_cells, s.outputs),
                s.return_cells,
                _numbered(tables, s.table) if s.table else -1,
            )
            for s in snippets
        ],
        [(0 if table.banks else len(table.words), table.banks) for table in tables],
        rows,
        program.session,
        program.block,
        goal,
    )
    costs = dict(zip(snippets, native.snippet_costs(), strict=True))

    def cost(atom: Atom) -> tuple[float, float]:
        if not isinstance(atom.subject, Snippet):
            return _VARIABLE_WORDS, _SHUFFLE_TIME
        words, time = costs[atom.subject]
        return words + _SHUFFLE_WORDS, time + _SHUFFLE_TIME

    words, times = zip(*map(cost, program.atoms), strict=True)
    homes = tuple(row[-1] for row in rows)
    return Problem(program, goal, native, tuple(tables), tuple(values), homes, words, times)
