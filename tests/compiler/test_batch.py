"""Many sessions at once must give what the interpreter gives for each."""

import pytest

from dfc import dsl
from dfc.compiler.interpreter.batch import BatchInterpreter
from dfc.compiler.ir.values import Session
from dfc.verification.drawing import Drawer
from tests.random_programs import program


@pytest.mark.parametrize("seed", range(60))
def test_a_batch_agrees_with_the_interpreter(seed):
    graph = dsl.load_text(program(seed)).graph()
    cases = list(Drawer(graph, {}, None, seed).cases(3))
    batch = BatchInterpreter(graph, len(cases))
    firsts = batch.run([Session(c.session.once, c.session.blocks[:1]) for c in cases])
    rests = batch.run([Session({}, c.session.blocks[1:]) for c in cases], continued=True)
    assert [(*a, *b) for a, b in zip(firsts, rests, strict=True)] == [c.results for c in cases]
    assert batch.valid.all()


def test_a_session_that_breaks_a_precondition_is_marked():
    text = "cipher f(x: u8) -> u8 {\nrequire x != 1\nreturn addmod(x, 2, 7)\n}"
    batch = BatchInterpreter(dsl.load_text(text).graph(), 3)
    batch.run([Session({}, ({"x": x},)) for x in (0, 1, 9)])
    assert batch.valid.tolist() == [True, False, False]
