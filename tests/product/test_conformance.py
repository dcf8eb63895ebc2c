"""The conformance suite, on each back end of this project and on a stranger's."""

import pytest

from dfc import Source
from dfc.compiler.ir.graph import STRUCTURE
from dfc.conformance import Conformance
from dfc.conformance.suite import PROGRAMS
from dfc.plugin import Kind


@pytest.mark.usefixtures("toy")
class TestToy(Conformance):
    target = "toy"


class TestGA144(Conformance):
    target = "ga144"


def test_the_programs_use_every_kind_of_operation():
    graphs = (Source(PROGRAMS, entry=entry).graph for entry in ("chain", *Conformance.programs))
    assert {op.kind for graph in graphs for op in graph.ops} == set(Kind) - STRUCTURE - {
        Kind.CARRY,
        Kind.OPAQUE,
    }
