"""Lets short loops take the way of long ones."""

from contextlib import contextmanager
from unittest.mock import patch

from dfc.compiler.ir.graph import Kind


@contextmanager
def keeping_loops(rng=None):
    """Under a budget, `unroll` keeps every loop, or with `rng` most of them."""

    def long_loops(graph, budget):
        bodies = [] if budget is None else graph.bodies()
        loops = (body.region_of(op) for body in bodies for op in body.ops if op.kind is Kind.LOOP)
        return {loop for loop in loops if rng is None or rng.random() < 0.8}

    with patch("dfc.compiler.passes.unroll.long_loops", long_loops):
        yield
