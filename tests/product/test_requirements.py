"""An image refuses the inputs that its source does, and no others."""

import json
from itertools import product
from pathlib import Path
from random import Random

import pytest

import dfc
from dfc.compiler.errors import PreconditionError
from dfc.compiler.ir.values import Session
from dfc.driver import origin_of
from dfc.storage import requirements
from dfc.storage.origin import Origin
from dfc.verification.drawing import Drawer

HEAD = """const T: u4[4] = [7, 2, 0, 13]
layer churn(x: u4, k: u4) -> u4 {
    var s = x
    for i in 0..1100 { s = (s <<< 1) + k }
    return s
}
cipher f(once k: u4, x: u4) -> u4 {
"""
BODIES = {
    "tables": "require k[0]\nrequire gfmul(x, T[x[0..2]], 0x13) < k\nreturn k ^ x",
    "inverse": "require gfinv(x ^ k, 0x13) < 9\nreturn x",
    "long": "require churn(x, k)[0]\nreturn x",
    "state": "state s = k\nrequire s != x\ns = T[s[0..2]] + x\nreturn x",
    "two states": "state a = k\nstate b: u4 = 1\nrequire a != 3\n(a, b) = (b, a ^ x)\nreturn b",
    "long loop": "state s = k\nrequire s < 12\nfor i in 0..300 { s = (s <<< 1) + x }\nreturn s",
    "addmod": "return addmod(addmod(x, 1, k), x ^ 1, k)",
    "montmul": "return montmul(montmul(x, x + 3, k), 15, k)",
    "two moduli": "return submod(addmod(x, x, 13), 2, k)",
    "a choice": "let a = addmod(x[0..2] as u4, 1, k)\nreturn addmod(x[0] ? a : x, a, k)",
    "unused": "let a = addmod(x, x, k)\nreturn addmod(x >> 1, 0, 5)",
    "modular state": "state s: u4 = 0\nlet old = s\ns = addmod(s, x, k)\nreturn old",
}
BOUNDED = 'cipher f(once m: u32, x: u32) -> u32 {\nrequire x < m, "x is reduced"\nreturn x ^ m\n}'
COUNTER = """cipher f(once k: u8, x: u8) -> u8 {
    state n: u8 = 0
    require n != 4, "the counter is used up"
    n += 1
    return x ^ k ^ n
}"""
RELEASED = [
    {"place": "f.df:3", "message": "odd", "terms": ["input 4 : k 0", "const 3 : 0", "slice 1 0 1"]},
    {
        "place": "f.df:4",
        "message": "listed",
        "terms": ["input 4 : x 0", "const 3 : 0", "slice 2 0 1", "lookup 1 2 : 1 0 0 1"],
    },
]
QUICK = ("--effort", "quick")


def source_of(tmp_path, body, **keywords):
    (tmp_path / "f.df").write_text(f"{HEAD}{body}\n}}\n")
    return dfc.Source(tmp_path / "f.df", **keywords)


def stored_guard(source):
    origin = Origin.from_json(json.loads(json.dumps(origin_of(source).for_image())))
    return requirements.StoredGuard(origin.requires, source.open_signature)


def accepts(run, *arguments):
    try:
        run(*arguments)
    except PreconditionError:
        return False
    return True


def guarded(guard):
    return lambda session: guard.start(session.once)(session.blocks)


@pytest.mark.parametrize("fix", [{}, {"k": 11}], ids=["open", "fixed"])
@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_the_stored_form_agrees_with_the_interpreter(tmp_path, body, fix):
    source, rng = source_of(tmp_path, body, fix=fix), Random(0)
    guard, verdicts = guarded(stored_guard(source)), set()
    for _ in range(60):
        blocks = tuple({"x": rng.randrange(16)} for _ in range(rng.randint(1, 3)))
        session = Session({} if fix else {"k": rng.randrange(16)}, blocks)
        verdicts.add(verdict := accepts(source.each_result, session))
        assert accepts(guard, session) == verdict, session
    assert verdicts == {True, False}


def test_a_modular_power_is_not_in_its_guard():
    assert len(dfc.Source("rsa.df", defines={"BITS": 256}).guard_graph.ops) < 20


def test_the_released_form_is_still_enforced(tmp_path):
    signature = source_of(tmp_path, "return x").open_signature
    guard = guarded(requirements.StoredGuard(requirements.from_json(RELEASED), signature))
    for k, x in product(range(4), range(8)):
        assert accepts(guard, Session({"k": k}, ({"x": x},))) == (k % 2 == 1 and x % 4 in (0, 3))


@pytest.mark.parametrize(
    "term",
    [
        *("", "why 4", "xor 4 0", "xor 4 0 9", "xor 4 0 -1", "input 4 : y 0", "input 4 : x 1"),
        *("const 99999999999 : 1", "const 4 : -1", "gfmul 4 0 0 : 0", "state 4 : 0 9", "opaque 4"),
        *("lookup 4 0 : 0", "pick 4 0 0", 7),
    ],
)
def test_damage_is_reported(tmp_path, term):
    condition = {"place": "f.df:1", "message": "m", "holds": 1}
    form = {"conditions": [condition], "terms": ["const 4 : 3", term], "tables": ["1 2"]}
    with pytest.raises(dfc.ImageError, match="damaged"):
        requirements.StoredGuard(form, source_of(tmp_path, "return x").open_signature)


@pytest.mark.parametrize("mask", [0, 1])
def test_a_fixed_value_is_enforced_by_the_image_and_absent_from_the_layout(cli, mask):
    Path("f.df").write_text(BOUNDED)
    options = ("--fix", "m=7654321f", "--mask", mask, "--save-layout", "layout.json", *QUICK)
    assert cli("compile", "f.df", "--target", "lpsp", *options).status == 0
    layout = Path("layout.json").read_text()
    assert "7654321f" not in layout and str(0x7654321F) not in layout
    assert "7654321f" not in repr(dfc.load("f.json").origin)
    assert cli("run", "f.json", "x=7654321e").out == "00000001\n"
    outcome = cli("run", "f.json", "x=7654321f")
    assert outcome == (1, "", "error: the inputs break a requirement: x is reduced (f.df:2)\n")


@pytest.mark.parametrize(("target", "mask"), [("ga144", 0), ("lpsp", 0), ("lpsp", 1)])
def test_an_image_follows_the_state_that_a_requirement_reads(cli, target, mask):
    Path("f.df").write_text(COUNTER)
    assert cli("compile", "f.df", "--target", target, "--mask", mask, *QUICK).status == 0
    assert cli("verify", "f.json", "--source", "f.df", "--trials", 2).status == 0
    assert cli("run", "f.json", "k=10", *["x=00"] * 4).out == "11\n12\n13\n14\n"
    outcome = cli("run", "f.json", "k=10", *["x=00"] * 5)
    assert (outcome.status, outcome.out) == (1, "")
    assert "in block 5, the inputs break a requirement: the counter is used up" in outcome.err


@pytest.mark.parametrize(
    ("body", "blocks"),
    [
        ("state s = k\nrequire s == 9\ns ^= x\nreturn s", 3),
        ("state used: u1 = 0\nrequire used == 0\nused = 1\nreturn x", 1),
    ],
)
def test_drawn_sessions_are_as_long_as_their_state_allows(tmp_path, body, blocks):
    cases = list(Drawer(source_of(tmp_path, body).graph, {}, None, 0).cases(4))
    assert len(cases) >= 4
    assert {len(case.session.blocks) for case in cases} == {blocks}


def test_leak_draws_inputs_for_a_requirement_on_state(cli):
    Path("f.df").write_text(COUNTER)
    assert cli("leak", "f.df", "--target", "lpsp", "--traces", 40, "-j", 1, *QUICK).status == 0
