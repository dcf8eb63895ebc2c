"""The generator must keep its own promises, or a clean run of the compiler shows little."""

from dfc import dsl
from dfc.compiler.ir.graph import STRUCTURE, Kind
from dfc.verification.drawing import Drawer
from tests.random_programs import program


def test_programs_are_well_typed_meet_their_preconditions_and_use_every_operation():
    kinds = set()
    for seed in range(150):
        graph = dsl.load_text(program(seed), f"random{seed}.df").graph()
        drawer = Drawer(graph, {}, None, seed)
        assert list(drawer.cases(1))
        assert drawer.notes() == ()
        kinds |= {op.kind for op in graph.ops}
    assert kinds == set(Kind) - STRUCTURE - {Kind.CARRY, Kind.OPAQUE}


def test_a_seed_decides_the_program():
    assert program(7) == program(7) != program(8)
