"""Tells which source lines some atoms come from, for the report."""

from collections import defaultdict
from collections.abc import Iterable

from dfc.backends.ga144.machine.image import Work
from dfc.backends.ga144.mapper.problem import Problem
from dfc.compiler.errors import short_name
from dfc.compiler.ir.loop_tree import runs


def source_lines(problem: Problem, indices: Iterable[int]) -> tuple[Work, ...]:
    program = problem.program
    in_session = runs(program.session)
    times: dict[tuple[str, int, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for index in indices:
        atom = program.atoms[index]
        spent = times[short_name(atom.span.file), atom.span.line, atom.layer]
        spent[0] += problem.times[index] * in_session[atom.block]
        spent[1] += problem.times[index] * (program.runs[atom.block] - in_session[atom.block])
    return tuple(
        Work(*place, round(session), round(block))
        for place, (session, block) in sorted(times.items())
    )
