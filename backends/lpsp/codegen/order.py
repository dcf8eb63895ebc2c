"""List scheduling: the order in which tasks get their turn.

FUs fire out of order, so the order need not be exact. It has to keep independent work within the
buffers' reach, without opening so much of it that the buffers overflow. Which compromise is best
varies, so several are on offer.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from random import Random
from typing import Literal, NamedTuple

from dfc.backends.lpsp.codegen.tasks import Task, command_count, latency
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import Unit

_SHUFFLE_REACH = 12  # how many places a shuffle moves a task's rank, at most


class Ordering(NamedTuple):
    # Tasks are ranked by the longest way to the end, depth first from the results, or as written.
    rank: Literal["height", "depth", "source"]
    window: int  # how far past the first waiting task to look for one whose operands are there


def list_schedule(
    tasks: Sequence[Task], ordering: Ordering, machine: Machine, shuffle: Random | None
) -> list[Task]:
    ranked = list(tasks)
    if ordering.rank == "height":
        ranked.sort(key=lambda task: -task.height)
    elif ordering.rank == "depth":
        ranked = _depth_first(tasks)
    if shuffle:
        keys = {task: at + shuffle.random() * _SHUFFLE_REACH for at, task in enumerate(ranked)}
        ranked.sort(key=keys.__getitem__)
    rank = {task: place for place, task in enumerate(ranked)}
    followers = {task: [user for user, _ in task.uses] for task in tasks}
    for task in tasks:
        for write in task.after:
            followers[write].append(task)
    waiting = {task: len(task.senders) + len(task.after) for task in tasks}
    due = dict.fromkeys(tasks, 0)
    ready = sorted(rank[task] for task in tasks if not waiting[task])
    order: list[Task] = []
    clock = 0
    while ready:
        near = [heappop(ready)]
        while due[ranked[near[-1]]] > clock and ready and ready[0] <= near[0] + ordering.window:
            near.append(heappop(ready))
        chosen = min(near, key=lambda place: max(due[ranked[place]], clock))
        for place in near:
            if place != chosen:
                heappush(ready, place)
        # A write frees its operand's entry and opens nothing, so it goes as soon as it can.
        turns = [ranked[chosen]]
        for task in turns:
            clock += round(command_count([task]) * machine.issue_period_ps)
            fired = max(clock, due[task])
            for follower in followers[task]:
                due[follower] = max(due[follower], fired + latency(machine, task, follower.unit))
                waiting[follower] -= 1
                if not waiting[follower] and follower.unit is Unit.WRITEREG:
                    turns.append(follower)
                elif not waiting[follower]:
                    heappush(ready, rank[follower])
        clock = max(clock, due[turns[0]])
        order += turns
    return order


def _depth_first(tasks: Sequence[Task]) -> list[Task]:
    place = {task: index for index, task in enumerate(tasks)}
    depth: dict[Task, int] = {}
    for task in tasks:
        depth[task] = 1 + max((depth[need] for need in (*task.senders, *task.after)), default=0)
    done: dict[Task, None] = {}
    stack = [(task, False) for task in reversed(tasks) if not task.uses]
    while stack:
        task, expanded = stack.pop()
        if expanded:
            done[task] = None
        elif task not in done:
            stack.append((task, True))
            needs = sorted((*task.senders, *task.after), key=lambda n: (depth[n], -place[n]))
            stack += [(need, False) for need in needs]
    return list(done)
