"""Orders a short segment with CP-SAT, which sees conflicts that a list schedule runs into."""

from collections import defaultdict
from collections.abc import Sequence

from dfc.backends.lpsp.codegen.tasks import Task, command_count, latency
from dfc.backends.lpsp.machine.description import Machine

_TICKS_PER_ISSUE = 10


def solved_order(tasks: Sequence[Task], machine: Machine, seed: int, work: float) -> list[Task]:
    """Minimises the last firing, given one issue slot and one of each FU. Buffers are left out,
    so the order is only a proposal. `tasks` is the order to start from, and to fall back on."""
    from ortools.sat.python import cp_model

    from dfc.compiler.solver import repeatable_solver

    def ticks(ps: float) -> int:
        return max(round(ps * _TICKS_PER_ISSUE / machine.issue_period_ps), 1)

    model = cp_model.CpModel()
    slots = {task: round(command_count([task])) * _TICKS_PER_ISSUE for task in tasks}
    busy = {task: ticks(machine.busy_ps(task.unit, task.size)) for task in tasks}
    horizon = sum(slots.values()) + sum(busy.values()) + 2 * ticks(max(t.height for t in tasks))
    issued = {task: model.new_int_var(0, horizon, "") for task in tasks}
    fired = {task: model.new_int_var(0, horizon, "") for task in tasks}
    end = model.new_int_var(0, horizon, "")
    by_unit = defaultdict(list)
    clock = 0
    for task in tasks:
        model.add_hint(issued[task], clock)
        clock += slots[task]
        model.add(fired[task] >= issued[task] + slots[task])
        model.add(end >= fired[task])
        by_unit[task.unit].append(model.new_fixed_size_interval_var(fired[task], busy[task], ""))
        for need in (*task.senders, *task.after):
            model.add(issued[task] >= issued[need] + slots[need])
            model.add(fired[task] >= fired[need] + ticks(latency(machine, need, task.unit)))
    model.add_no_overlap(model.new_fixed_size_interval_var(issued[t], slots[t], "") for t in tasks)
    for intervals in by_unit.values():
        model.add_no_overlap(intervals)
    model.minimize(end)

    solver = repeatable_solver(work, seed)
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return list(tasks)
    return sorted(tasks, key=lambda task: solver.value(issued[task]))
