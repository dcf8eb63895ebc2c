"""How much can run at once."""

import os
from collections.abc import Callable


def cores() -> int:
    """Those that this process may use, which in a container may be far fewer than there are."""
    allowed: Callable[[int], set[int]] | None = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1
