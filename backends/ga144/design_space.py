"""What `dfc explore` tries on the GA144: each objective, on a ladder of node budgets."""

from collections.abc import Iterator

from dfc.backends.ga144.machine.chip import COLUMNS, ROWS
from dfc.backends.ga144.settings import Settings
from dfc.compiler.target.protocol import Choice

# Steps of about the square root of two, and wider where more nodes seldom help.
_BUDGETS = (6, 8, 12, 17, 24, 34, 48, 80)


def choices_within(settings: Settings) -> Iterator[Choice]:
    """The user's --max-nodes is the top of the ladder."""
    most = settings.max_nodes or ROWS * COLUMNS
    budgets = [most, *(budget for budget in reversed(_BUDGETS) if budget < most)]
    yield {"optimize": "nodes"}
    for step, budget in enumerate(budgets):
        yield {"optimize": "latency", "max_nodes": budget}
        # A search is dear, and these two change less from step to step.
        if step % 2 == 0:
            yield {"optimize": "throughput", "max_nodes": budget}
        if step % 3 == 0:
            yield {"optimize": "energy", "max_nodes": budget}
