"""An image refuses the inputs that its source does."""

import json
from itertools import product
from pathlib import Path

import pytest

from dfc import dsl, requirements
from dfc.compiler.backend import Session
from dfc.compiler.errors import ImageError
from dfc.compiler.interpret import PreconditionError, requirements_hold
from dfc.requirements import StoredRequirement, enforce

PROGRAM = """
const T: u4[4] = [7, 2, 0, 13]
cipher f(once k: u4, x: u4[2]) -> u4 {
    require k[0], "k is odd"
    require gfmul(x[0], T[x[1][0..2]], 0x13) < join([k[0..2], x[1][1..3]]), "in range"
    return k ^ x[0]
}
"""
GRAPH = dsl.load_text(PROGRAM, "f.df").graph()


def accepts(stored, session):
    try:
        enforce(stored, GRAPH.signature, session)
    except PreconditionError:
        return False
    return True


def test_stored_requirements_agree_with_the_source():
    stored = list(requirements.stored(GRAPH, ()))
    values = product((2, 3, 5), range(16), range(16))
    sessions = [Session({"k": k}, ({"x": a << 8 | b},)) for k, a, b in values]
    verdicts = [accepts(stored, session) for session in sessions]
    assert verdicts == [requirements_hold(GRAPH, session) for session in sessions]
    assert len(set(verdicts)) == 2


def test_a_fixed_input_is_not_stored():
    assert not list(requirements.stored(GRAPH, ("k",)))


@pytest.mark.parametrize(
    "term", ["", "xor 4 0 9", "input 4 : y 0", "const 99999999999 : 1", "gfmul 4 0 0 : 0", "why 4"]
)
def test_damage_is_reported(term):
    stored = [StoredRequirement("f.df:1", "m", ("const 4 : 3", term))]
    with pytest.raises(ImageError, match="damaged"):
        accepts(stored, Session({"k": 1}, ({"x": 0},)))


def test_a_saved_image_refuses_what_its_source_does(cli):
    Path("f.df").write_text(PROGRAM)
    assert cli("compile", "f.df", "--target", "lpsp", "--effort", "quick", "-o", ".").status == 0
    assert len(json.loads(Path("f.json").read_text())["source"]["requires"]) == 2
    assert cli("run", "f.json", "k=03", "x=0002").out == "03\n"
    outcome = cli("run", "f.json", "k=02", "x=0002")
    assert outcome.status == 1
    assert "k is odd (f.df:4)" in outcome.err
