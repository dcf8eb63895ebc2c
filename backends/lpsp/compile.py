"""From a graph to an LPSP image, pass by pass. docs/architecture.md says where each lives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dfc.backends.lpsp.codegen.bound import lower_bound
from dfc.backends.lpsp.codegen.candidates import Attempt, generations
from dfc.backends.lpsp.codegen.dag import NoRoomError
from dfc.backends.lpsp.codegen.link import link
from dfc.backends.lpsp.codegen.prepare import legalise, polynomial
from dfc.backends.lpsp.codegen.program import SelectedProgram, program_text, too_long
from dfc.backends.lpsp.codegen.schedule import Scheduler
from dfc.backends.lpsp.codegen.wide import wide_attempts
from dfc.backends.lpsp.codegen.wide.suitability import legalise_wide, wide_work
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.listing import draft_listing
from dfc.backends.lpsp.machine.simulate import measure
from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Graph
from dfc.compiler.ir.loop_tree import runs
from dfc.compiler.passes.long_loops import BUDGET
from dfc.compiler.passes.repeats import find_repeats
from dfc.compiler.passes.simplify import simplify
from dfc.compiler.passes.unroll import unroll
from dfc.compiler.target.options import Effort
from dfc.compiler.target.pipeline import outcomes, passed
from dfc.compiler.target.protocol import Dump, Progress

_RIVALS = {"quick": 1, "normal": 2, "high": 4}
_RIVAL_REACH = 1.3  # a program that promises this much less than the best is not scheduled
# Wide arithmetic is also spelled out in the graph if it comes to at most so many commands: as a
# rival to loops over limbs, and where those do not fit.
_RIVAL_WORK = 3_000
_MOST_EXPANDED_WORK = 1_000_000


_T = TypeVar("_T")


def compile_graph(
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
    graph = passed("unroll", unroll(graph, BUDGET), dump)
    graph = passed("repeats", find_repeats(graph), dump)
    graph = passed("simplify", simplify(graph), dump)
    poly, work = polynomial(graph), 0 if graph.masked else wide_work(graph)
    rivals = _Rivals(machine, Scheduler(machine, effort, seed, shuffle), effort, progress)
    if work:
        legal = passed("legal", legalise_wide(graph, poly), dump)
        rivals.enter(legal, wide_attempts(legal, poly, machine))
    # For a long program, what limb loops lack is the lesser thing to ask for.
    reason = rivals.refusals[-1] if work > _RIVAL_WORK else None
    if work <= (_RIVAL_WORK if rivals.finished else _MOST_EXPANDED_WORK):
        legal = passed("legal", legalise(graph, poly), dump)
        rivals.enter(legal, generations(legal, poly, machine))
    if not rivals.finished:
        raise _refusal(graph, reason or rivals.refusals[-1])
    program, image = rivals.fastest()
    dump("selected", lambda: program_text(program))
    image = replace(image, lower_bound_ns=max(lower_bound(image)) / 1000)
    dump("listing", lambda: draft_listing(image))
    return image


class _Rivals:
    """Takes the ways to select commands through scheduling and linking, and keeps what fits."""

    def __init__(
        self, machine: Machine, scheduler: Scheduler, effort: Effort, progress: Progress
    ) -> None:
        self.finished: list[tuple[SelectedProgram, Image]] = []
        self.refusals = [too_long(machine)]
        self._machine, self._scheduler = machine, scheduler
        self._most, self._progress = _RIVALS[effort], progress

    def enter(self, graph: Graph, generations: Iterable[list[Attempt]]) -> None:
        """The most promising programs of the first generation in which any fits."""
        before, promise = len(self.finished), partial(_promise, machine=self._machine)
        for attempts in generations:
            programs = sorted(self._fitting(attempts), key=promise)
            for rank, program in enumerate(programs):
                behind = promise(program) > _RIVAL_REACH * promise(programs[0])
                if self.finished[before:] and (behind or rank >= self._most):
                    break
                self._progress("scheduling", 0.4 + 0.5 * rank / len(programs))
                self.finished += self._fitting([partial(self._linked, graph, program)])
            if self.finished[before:]:
                return

    def _linked(self, graph: Graph, program: SelectedProgram) -> tuple[SelectedProgram, Image]:
        code = self._scheduler.schedule(program)
        return program, link(program, code, graph.signature, self._machine)

    def _fitting(self, attempts: Iterable[Callable[[], _T]]) -> Iterator[_T]:
        for outcome in outcomes(attempts, NoRoomError):
            if isinstance(outcome, NoRoomError):
                self.refusals.append(outcome)
            else:
                yield outcome

    def fastest(self) -> tuple[SelectedProgram, Image]:
        if len(self.finished) == 1:
            return self.finished[0]
        return min(self.finished, key=lambda rival: measure(rival[1])[1].time_ps)


def _promise(program: SelectedProgram, machine: Machine) -> float:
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
