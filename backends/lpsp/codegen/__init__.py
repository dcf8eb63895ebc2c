"""Turns a graph into move-commands. docs/lpsp-compiler.md explains the stages.

prepare, halves, candidates   rewrites of the graph, straight or rolled
straight, rolled, select      operations to commands, by way of `words` and `gather`
tasks, order, tags, schedule  commands to an order of issue, with tags
link, bound                   the image, and the time that no order can beat
"""

from collections.abc import Iterator
from dataclasses import replace

from dfc.backends.lpsp.codegen.bound import lower_bound
from dfc.backends.lpsp.codegen.candidates import Attempt, generations
from dfc.backends.lpsp.codegen.dag import NoRoomError
from dfc.backends.lpsp.codegen.link import link
from dfc.backends.lpsp.codegen.prepare import legalise, polynomial
from dfc.backends.lpsp.codegen.program import Program, program_text, runs, too_long
from dfc.backends.lpsp.codegen.schedule import Scheduler
from dfc.backends.lpsp.image import Image
from dfc.backends.lpsp.machine import Machine
from dfc.backends.lpsp.simulate import measure
from dfc.compiler.backend import Dump, Progress
from dfc.compiler.errors import CompileError
from dfc.compiler.graph import Graph
from dfc.compiler.options import Effort
from dfc.compiler.printing import graph_text

_RIVALS = {"quick": 1, "normal": 2, "high": 4}
_RIVAL_REACH = 1.3  # a program that promises this much less than the best is not scheduled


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
    legal = legalise(graph, poly)
    dump("legal", lambda: graph_text(legal))

    scheduler = Scheduler(machine, effort, seed, shuffle)
    failures = [too_long(machine)]
    finished: list[tuple[Image, Program]] = []
    for attempts in generations(legal, poly, machine):
        programs = sorted(_selected(attempts, failures), key=lambda p: _promise(p, machine))
        for rank, program in enumerate(programs):
            behind = _promise(program, machine) > _RIVAL_REACH * _promise(programs[0], machine)
            if finished and (behind or rank >= _RIVALS[effort]):
                break
            progress("scheduling", 0.4 + 0.5 * rank / len(programs))
            try:
                code = scheduler.schedule(program)
                finished.append((link(program, code, graph.signature, machine), program))
            except NoRoomError as failure:
                failures.append(failure)
        if finished:
            break
    else:
        raise _refusal(graph, failures[-1])

    image, program = min(finished, key=lambda pair: measure(pair[0])[1].time_ps)
    dump("selected", lambda: program_text(program))
    return replace(image, lower_bound_ns=max(lower_bound(image)) / 1000)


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
