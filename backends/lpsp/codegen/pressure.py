"""Decides ahead of tag allocation which operands are too early to wait in their user's entry."""

from collections import defaultdict
from collections.abc import Sequence

from dfc.backends.lpsp.codegen.tasks import Task
from dfc.backends.lpsp.machine.isa import Unit

_STRETCH = 8  # tasks that share one figure of demand


class Pressure:
    """A task holds an entry from its first sender's turn to its own. Where more than `most` would
    be held in one FU, the task whose turn is furthest off gives way."""

    def __init__(self, tasks: Sequence[Task], most: int) -> None:
        self.early: set[tuple[Task, Task]] = set()  # sender and user
        place = {task: index for index, task in enumerate(tasks)}
        self._demand = {unit: [0] * (len(tasks) // _STRETCH + 1) for unit in Unit}
        holding: dict[Unit, dict[Task, list[Task]]] = defaultdict(dict)
        for task in tasks:
            for user, _ in task.uses:
                if not user.copiers:
                    held = holding[user.unit]
                    held.setdefault(user, []).append(task)
                    if len(held) > most:
                        last = max(held, key=place.__getitem__)
                        self.early.update((sender, last) for sender in held.pop(last))
            holding[task.unit].pop(task, None)
            for unit, held in holding.items():
                demand, at = self._demand[unit], place[task] // _STRETCH
                demand[at] = max(demand[at], len(held))

    def demand(self, unit: Unit, start: int, end: int) -> int:
        """The most entries that the FU's own tasks hold between two places."""
        return max(self._demand[unit][start // _STRETCH : end // _STRETCH + 1])
