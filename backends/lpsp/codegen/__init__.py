"""Turns a graph into move-commands. docs/lpsp-compiler.md explains the stages.

prepare, candidates           rewrites of the graph, straight or rolled
straight, rolled, select      operations to commands, by way of `words` and `gather`
wide                          the same for wide words, as loops over limbs in memory
tasks, order, tags, schedule  commands to an order of issue, with tags
link, bound                   the image, and the time that no order can beat
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from dfc.backends.lpsp.codegen.bound import lower_bound
from dfc.backends.lpsp.codegen.candidates import Attempt, generations
from dfc.backends.lpsp.codegen.dag import NoRoomError
from dfc.backends.lpsp.codegen.link import link
from dfc.backends.lpsp.codegen.prepare import legalise, polynomial
from dfc.backends.lpsp.codegen.program import Program, program_text, runs, too_long
from dfc.backends.lpsp.codegen.schedule import Scheduler
from dfc.backends.lpsp.codegen.wide import wide_attempts
from dfc.backends.lpsp.codegen.wide.suitability import legalise_wide, wide_work
from dfc.backends.lpsp.image import Image
from dfc.backends.lpsp.machine import Machine
from dfc.backends.lpsp.simulate import measure
from dfc.compiler.abridged import Abridged, EveryTurnNeededError
from dfc.compiler.backend import Dump, Progress
from dfc.compiler.errors import CompileError
from dfc.compiler.graph import Graph
from dfc.compiler.options import Effort
from dfc.compiler.printing import graph_text

_RIVALS = {"quick": 1, "normal": 2, "high": 4}
_RIVAL_REACH = 1.3  # a program that promises this much less than the best is not scheduled
# Wide arithmetic is also spelled out in the graph if it comes to at most so many commands: as a
# rival to loops over limbs, and where those do not fit.
_RIVAL_WORK = 3_000
_MOST_EXPANDED_WORK = 1_000_000


class _Finished(NamedTuple):
    image: Image
    program: Program
    legal: Graph


def generate(
    graph: Graph,
    machine: Machine,
    effort: Effort,
    seed: int,
    shuffle: int | None,
    progress: Progress,
    dump: Dump,
) -> Image:
    """Raises `CompileError` if the program does not fit the machine."""
    progress("selecting", 0)
    poly = polynomial(graph)
    scheduler = Scheduler(machine, effort, seed, shuffle)
    failures = [too_long(machine)]
    finished: list[_Finished] = []

    def first_that_fit(legal: Graph, ways: Iterable[list[Attempt]]) -> list[_Finished]:
        found: list[_Finished] = []
        for attempts in ways:
            programs = sorted(_selected(attempts, failures), key=lambda p: _promise(p, machine))
            for rank, program in enumerate(programs):
                behind = _promise(program, machine) > _RIVAL_REACH * _promise(programs[0], machine)
                if found and (behind or rank >= _RIVALS[effort]):
                    break
                progress("scheduling", 0.4 + 0.5 * rank / len(programs))
                try:
                    image = link(program, scheduler.schedule(program), graph.signature, machine)
                    found.append(_Finished(image, program, legal))
                except NoRoomError as failure:
                    failures.append(failure)
            if found:
                break
        return found

    legal = graph
    if work := 0 if graph.masked else wide_work(graph):
        legal = legalise_wide(graph, poly)
        finished += first_that_fit(legal, wide_attempts(legal, poly, machine))
    if isinstance(graph, Abridged) and (work <= _RIVAL_WORK or not finished):
        raise EveryTurnNeededError
    # For a long program, what limb loops lack is the lesser thing to ask for.
    reason = failures[-1] if work > _RIVAL_WORK else None
    if work <= (_RIVAL_WORK if finished else _MOST_EXPANDED_WORK):
        legal = legalise(graph, poly)
        finished += first_that_fit(legal, generations(legal, poly, machine))
    if not finished:
        dump("legal", lambda: graph_text(legal))
        raise _refusal(graph, reason or failures[-1])

    if len(finished) > 1:
        finished.sort(key=lambda rival: measure(rival.image)[1].time_ps)
    best = finished[0]
    dump("legal", lambda: graph_text(best.legal))
    dump("selected", lambda: program_text(best.program))
    return replace(best.image, lower_bound_ns=max(lower_bound(best.image)) / 1000)


def _selected(attempts: list[Attempt], failures: list[NoRoomError]) -> Iterator[Program]:
    for attempt in attempts:
        try:
            yield attempt()
        except NoRoomError as failure:
            failures.append(failure)


def _promise(program: Program, machine: Machine) -> float:
    """About the block's time: what issue and the critical path take, and a little of the lesser."""
    total = 0.0
    for segment, number in runs(program.block).items():
        path = max((task.height for task in segment.tasks), default=0)
        lesser, greater = sorted((path, segment.commands * machine.issue_period_ps))
        total += number * (greater + lesser / 10)
    return total


def _refusal(graph: Graph, failure: NoRoomError) -> CompileError:
    return CompileError(
        f"`{graph.signature.name}` does not fit the LPSP: {failure}",
        span=graph.span,
        hint=f"make the program smaller, or raise `{failure.key}` in a file given to `--machine`",
    )
