"""The pipeline, and loops that stay loops from the source to the C."""

import json
import os
from random import Random

import pytest

import dfc
from tests.loops import keeping_loops
from tests.random_programs import program
from tests.shapes import SHAPES

SEEDS = range(200 if os.environ.get("DFC_LONG") else 6)

ROUND = "(a, b) = (b, ((a <<< 3) + b) ^ k)"
TABLE = "const T = [(x * x + 1) as u16 for x in 0..256]\n"


def cipher(body):
    head = "cipher f(once k: u16, x: u16[2]) -> u16[2] {\nvar (a, b) = x\n"
    return f"{TABLE}{head}{body}\nreturn [a, b]\n}}"


@pytest.mark.parametrize(("target", "turns"), [("c", 400_000), ("rv32", 6000)])
def test_a_long_loop_is_kept(build, target, turns):
    compiled = build(cipher(f"for i in 0..{turns} {{ {ROUND} }}"), target)
    a, b = 1, 2
    for _ in range(turns):
        a, b = b, ((a << 3 | a >> 13) + b) % 65536 ^ 7
    assert compiled.run(k=7, x=0x0001_0002) == (a << 16 | b).to_bytes(4)
    assert f"turn < {turns}" in compiled.files()[".c"]
    assert len(compiled.files()[".json"]) < 4000


def test_a_long_loop_in_the_session_leaves_the_block_straight(build):
    body = "var s = k\nfor i in 0..9000 { s = (s <<< 3) + T[s as u8] }\na = T[(a ^ s) as u8]"
    session, _, block = build(cipher(body), "c").files()[".c"].partition("void f_f_block")
    assert "turn < 9000" in session
    assert "turn" not in block


@pytest.mark.parametrize(
    ("body", "is_indexed"),
    [
        ("a = (a <<< 1) + T[a as u8]", True),
        ("(a, c, d) = (a + T[c as u8], d, b)", True),  # only from the third turn on
        ("(a, c) = (a + T[c as u8], c * 5 + 1)", False),
    ],
)
def test_the_cache_note_looks_inside_loops(build, body, is_indexed):
    text = cipher(f"var (c, d) = (0 as u16, 0 as u16)\nfor i in 0..5 {{ {body} }}")
    with keeping_loops():
        compiled = build(text, "c")
    assert "table0[" in compiled.files()[".c"]
    assert bool(compiled.notes) == is_indexed


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs_with_their_loops_kept(build, seed):
    text = Random(seed).choice([*SHAPES.values()]) if seed % 3 == 0 else program(2000 + seed)
    with keeping_loops(Random(seed)):
        assert build(text, "c", unroll=None if seed % 2 else 0).verification.simulated_blocks


def test_pasted_rounds_become_a_loop(build):
    pasted = build(cipher("\n".join([ROUND] * 60)), "c", unroll=50)
    assert pasted.figures["source_lines"] < 100


def test_a_layer_goes_to_hardware_before_it_is_simplified(build):
    text = "layer g(x: u8, y: u8) -> u8 = x ^ y ^ y\ncipher f(x: u8, y: u8) -> u8 = g(x, y)"
    assert build(text, machine="[instructions.g]\ncycles = 2").figures["hardware_cycles"] == 2
    assert "^" not in build(text, "c").files()[".c"]


@pytest.mark.parametrize(
    "loop", [[0, [0]], [-1, [0]], ["2", [0]], [2, []], [2, [99]], [2], [1 << 20, [[1 << 20, [0]]]]]
)
def test_a_damaged_loop_is_refused(compiled, loop):
    speck = compiled("speck.df", target="c", unroll=0)
    image = json.loads(speck.files()[".json"])
    image["program"]["block"].append(loop)
    with pytest.raises(dfc.ImageError, match="damaged"):
        speck.backend.read(json.dumps(image), "f.json")
