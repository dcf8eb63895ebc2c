"""Makes loops of what the source spells without one: the same small job on each word of a long
input or result, such as storing it, or adding a key to it on its way through."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.routine import Access
from dfc.compiler.reroll.trace import Event, Trace, TraceStep

_FEWEST_STORES = 24
_FEWEST_SENDS = 40  # a loop may need a memory for its other operands, so it must save more
_LARGEST_JOB = 40  # events


def loop_over_words(trace: Trace) -> None:
    uses = Counter(arg for event in trace.events for arg in event.args)
    alike: dict[Hashable, list[list[Event]]] = defaultdict(list)
    for root in trace.events:
        if root.kind in (Access.STORE, Access.SEND) and root.step and root.step.kind is None:
            job = _job(root, uses)
            if job and any(event.kind in (Access.RECEIVE, Access.LOAD) for event in job):
                alike[root.step, tuple(_shape(job))].append(job)
    for number, jobs in enumerate(alike.values()):
        root = jobs[0][0]
        # A store must come before the step that may read it, and a send after its operands.
        early = root.kind is Access.STORE
        home, fewest = root.step, _FEWEST_STORES if early else _FEWEST_SENDS
        if home is None or len(jobs) < fewest or not _may_leave(trace, jobs, early):
            continue
        turns = [TraceStep(("words", number, len(trace.steps)), home.in_session) for _ in jobs]
        for turn, job in zip(turns, jobs, strict=True):
            for place, event in enumerate(job):
                trace.move(event, turn, (turn.kind, place))
        border = TraceStep(None, home.in_session)
        trace.steps[home.number : home.number + 1] = (
            [border, *turns, home] if early else [home, *turns, border]
        )
        trace.renumber()


def _may_leave(trace: Trace, jobs: list[list[Event]], early: bool) -> bool:
    """A step loads before it stores, and a store may reuse the address that was just loaded."""
    root = jobs[0][0]
    inside = {event for job in jobs for event in job}
    neighbours = [event for event in trace.events if event.step is root.step]
    loaded = {event.attr for event in inside if event.kind is Access.LOAD}
    if not early:
        return not any(e.kind is Access.STORE and e.attr in loaded for e in neighbours)
    operands = (arg for event in inside for arg in event.args if arg not in inside)
    if loaded or any(arg.step is root.step for arg in operands):
        return False
    written_first = isinstance(root.attr, int) and root.attr < trace.early_stores
    return written_first or not any(
        e.kind is Access.LOAD and e.attr == root.attr for e in neighbours
    )


def _job(root: Event, uses: Counter[Event]) -> list[Event]:
    """The root, and the events of its step that serve nothing else."""
    job = [root]
    for event in job:
        job += [arg for arg in event.args if arg.step is root.step and uses[arg] == 1]
        if len(job) > _LARGEST_JOB:
            return []
    return [] if any(event.kind is Access.READ for event in job) else job


def _shape(job: list[Event]) -> Iterator[Hashable]:
    for event in job:
        attr = None if event.kind in (Access.RECEIVE, Access.SEND) else event.attr
        operands = ((arg in job, arg.kind is Kind.CONST, arg.width) for arg in event.args)
        yield event.kind, event.width, attr, *operands
