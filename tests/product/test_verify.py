"""What verification catches, and how it explains it."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from Crypto.Cipher import DES3

import dfc
from dfc import bundled, dsl
from dfc.backends.ga144.backend import GA144
from dfc.backends.ga144.machine.image_file import to_json
from dfc.compiler.interpreter.sessions import requirements_hold
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.ir.values import Session
from dfc.references import built_in
from dfc.references.hashes import HASHES
from dfc.verification.drawing import Drawer
from tests.product import tiny
from tests.product.tiny import KEY

TOY = """\
layer spin(x: u8[2]) -> u8[2] = x <<< 3
layer stir(x: u8[2], k: u8[2]) -> u8[2] = spin(x) + k
cipher toy(once key: u8[2], block: u8[2]) -> u8[2] = stir(stir(block, key), key)
"""
TOY_MODEL = """\
def spin(x): return [(b << {} | b >> 5) & 255 for b in x]
def stir(x, k): return bytes((a {} b) & 255 for a, b in zip(spin(x), k))
def toy(key, block): return stir(stir(block, key), key)
"""


def edited(example, old, new):
    """A copy of an example with a mistake in it, and without the tests that would find it first."""
    text = bundled.named(example).read_text()
    assert old in text
    Path(example).write_text(text.replace(old, new, 1).split("\ntest ")[0])
    return example


@pytest.mark.parametrize("name", bundled.paths())
def test_each_example_agrees_with_its_tests_and_its_reference(name):
    for entry in dsl.load(bundled.named(name)).entries:
        outcome = dfc.Source(bundled.named(name), entry=entry).verify(trials=3)
        assert outcome.tests > 0
        assert outcome.reference is None or outcome.reference_blocks >= 3


@pytest.mark.parametrize(
    ("old", "new", "entry", "layer"),
    [
        ("^ all ^", "^", "encrypt", "mix_columns"),
        ("1b 36", "1b 37", "encrypt", "next_key"),
        ("(i + 4 * (i % 4))", "(i + 8 * (i % 4))", "encrypt", "shift_rows"),
        ("^ 0x05", "^ 0x06", "decrypt", "inv_sub_bytes"),
    ],
)
def test_a_mistake_in_aes_is_traced_to_its_layer(cli, old, new, entry, layer):
    outcome = cli("verify", edited("aes.df", old, new), "--entry", entry)
    assert outcome.status == 1
    assert "  key " in outcome.err
    assert f"the first layer that differs is `{layer}`" in outcome.err


def test_a_mismatch_shows_neither_a_fixed_key_nor_its_round_keys(cli):
    outcome = cli("verify", edited("aes.df", "^ all ^", "^"), "--fix", f"key={KEY}", "--json")
    assert outcome.status == 1
    assert "  block " in outcome.err
    assert KEY not in outcome.err + outcome.out
    assert "next_key(" not in outcome.err


def test_a_wrong_program_is_refused_before_it_is_compiled(cli, monkeypatch):
    monkeypatch.setattr(GA144, "compile", lambda *_: pytest.fail("it compiled"))
    assert cli("compile", edited("aes.df", "1b 36", "1b 37"), "--target", "ga144").status == 1


def test_a_hash_that_forgets_its_chain_is_caught(cli):
    outcome = cli("verify", edited("sha256.df", "    state ", "    var "))
    assert outcome.status == 1
    assert "(block 2)" in outcome.err


@pytest.mark.parametrize(
    ("shift", "operator", "layer"), [(3, "+", None), (2, "+", "spin"), (3, "^", "stir")]
)
def test_a_python_model_is_compared_layer_by_layer(cli, shift, operator, layer):
    Path("toy.df").write_text(TOY)
    Path("model.py").write_text(TOY_MODEL.format(shift, operator))
    outcome = cli("verify", "toy.df", "--reference", "model.py:toy")
    assert outcome.status == bool(layer)
    assert not layer or f"the first layer that differs is `{layer}`" in outcome.err


@pytest.mark.parametrize(
    "model",
    [
        "def f(k, x): return [x[1] ^ k, x[0]]",
        "def f(k: int, x: int): return ((x & 0xffff) ^ k) << 16 | x >> 16",
        "def f(k: bytes, x: bytes): return bytes([x[2] ^ k[0], x[3] ^ k[1]]) + x[:2]",
        "def f(k, x): print('noise'); return f'{x[1] ^ k:04X} {x[0]:04X}'",
        "def f(k): return lambda x: (x[1] ^ k, x[0])",
    ],
)
def test_a_python_function_gets_and_gives_values_in_the_form_it_likes(cli, model):
    Path("f.df").write_text("cipher f(once k: u16, x: u16[2]) -> u16[2] = [x[1] ^ k, x[0]]")
    Path("m.py").write_text(model)
    assert json.loads(cli("verify", "f.df", "--reference", "m.py:f", "--json").out)["verified"]


@pytest.mark.parametrize(
    ("model", "status", "message"),
    [
        ("def toy(k, x):\n    return 1 // 0", 1, "m.py:2:"),
        ("def toy(k, x) return", 1, "SyntaxError"),
        ("import sys; sys.exit(0)", 1, "SystemExit"),
        ("def toy(k, x): pass", 1, "NoneType"),
        ("def toy(k, x): return [1, 256]", 1, "out of range"),
        ("def toy(a, b, c): pass", 2, "does not fit"),
        ("def toys(k, x): pass", 2, "did you mean `toys`"),
    ],
)
def test_a_broken_python_function_gets_a_message(cli, model, status, message):
    Path("toy.df").write_text(TOY)
    Path("m.py").write_text(model)
    outcome = cli("verify", "toy.df", "--reference", "m.py:toy")
    assert outcome.status == status
    assert message in outcome.err


def test_nothing_to_compare_with_is_not_called_verified(cli):
    Path("toy.df").write_text(TOY)
    Path("tiny.json").write_text(to_json(tiny.image()))
    assert cli("verify", "toy.df").status == cli("verify", "tiny.json").status == 2


def test_an_image_cannot_name_code_to_run(cli):
    Path("m.py").write_text("open('ran', 'w')")
    Path("a.json").write_text(GA144().write(tiny.image(), {"reference": "m.py:f"}))
    assert cli("verify", "a.json").status == 1
    assert not Path("ran").exists()


def test_time_that_depends_on_data_is_caught_by_simulation_alone(cli, monkeypatch):
    monkeypatch.setattr(GA144, "check", lambda *_: ((), ()))
    Path("tiny.df").write_text(tiny.SOURCE)
    slow_unless_zero = tiny.image("xor if done\n . . . .\n done:")
    Path("tiny.json").write_text(to_json(slow_unless_zero))
    outcome = cli("verify", "tiny.json", "--source", "tiny.df")
    assert outcome.status == 1
    assert "same time for all data" in outcome.err


@pytest.mark.parametrize(
    "condition",
    [
        "join([w < 3329 for w in x]) == 0xffff",
        "join([w >= 17 for w in x]) == 0",
        "(x[0] == 0x1234) & (x[1] == x[2]) & ((x[3] & 0xfff0) == 0)",
        "(join(x) < m) & m[0] & m[255]",
    ],
)
def test_random_inputs_meet_requirements_that_chance_would_not(condition):
    graph = dsl.load_text(
        f'cipher f(once m: u256, x: u16[16]) -> u16[16] {{\nrequire {condition}, "r"\nreturn x\n}}'
    ).graph()
    cases = list(Drawer(graph, {}, None, seed=0).cases(8))
    assert len({case.results for case in cases}) >= 8
    assert all(requirements_hold(graph, case.session) for case in cases)


def test_inputs_are_found_for_a_built_in_whose_precondition_nothing_states():
    graph = dsl.load_text("cipher f(x: u16[8]) -> u16 = addmod(x[0], x[1], 97)").graph()
    drawer = Drawer(graph, {}, None, seed=0)
    assert len(list(drawer.cases(8))) >= 8
    assert "`require`" in drawer.notes()[0]


def test_a_requirement_that_nothing_meets_is_reported(cli):
    Path("f.df").write_text('cipher f(x: u8) -> u8 {\nrequire x * 2 == 1, "odd"\nreturn x\n}')
    outcome = cli("compile", "f.df", "--target", "ga144")
    assert outcome.status == 1
    assert "f.df:2:" in outcome.err


def signature(result, **sizes):
    inputs = tuple(Port(name, 8, (size,), once=name != "x") for name, size in sizes.items())
    return Signature("f", inputs, Port("result", 8, (result,)))


@pytest.mark.parametrize("mode", ["cbc", "cbc-decrypt", "ctr"])
def test_the_modes_are_those_of_pycryptodome(mode):
    key, first, data = Random(1).randbytes(16), b"\xff" * 8, Random(2).randbytes(24)
    if mode == "ctr":
        cipher = DES3.new(key, DES3.MODE_CTR, nonce=b"", initial_value=first)
    else:
        cipher = DES3.new(key, DES3.MODE_CBC, iv=first)
    expected = cipher.decrypt(data) if "decrypt" in mode else cipher.encrypt(data)
    shape = signature(8, k=16, v=8, x=8)
    # Other names, other word types, and the block declared first.
    shape = replace(shape, inputs=(Port("x", 32, (2,)), *shape.inputs[:2]))
    blocks = tuple({"x": int.from_bytes(data[at : at + 8])} for at in (0, 8, 16))
    session = Session({"k": int.from_bytes(key), "v": int.from_bytes(first)}, blocks)
    answers = built_in(f"des3-{mode}", shape).answers(session)
    assert b"".join(answer.to_bytes(8) for answer in answers) == expected


@pytest.mark.parametrize("function", HASHES.values(), ids=HASHES)
def test_a_hash_vouches_only_for_the_end_of_a_padded_message(function):
    size, message = function.block_size, bytes(range(function.block_size - 3))
    data = function.pad(message, 8 * len(message))
    session = Session({}, ({"x": int.from_bytes(data[:size])}, {"x": int.from_bytes(data[size:])}))
    answers = built_in(function.name, signature(function.digest_size, x=size)).answers(session)
    assert answers == [None, int.from_bytes(hashlib.new(function.name, message).digest())]


TESTED = """param N = 1
layer g(x: u8) -> u8 = x + N
cipher f(x: u8) -> u8 = g(x)
cipher h(x: u8) -> u8 = g(g(x))
test f(1) == 2
test g(1) == {}
test h(1) == {}
test f(1) == {} with N = 3
"""


@pytest.mark.parametrize("command", ["compile", "verify", "explore"])
@pytest.mark.parametrize(("answers", "line"), [((9, 3, 4), 6), ((2, 9, 4), 7), ((2, 3, 9), 8)])
def test_nothing_is_verified_while_any_test_fails(cli, command, answers, line):
    Path("tested.df").write_text(TESTED.format(*answers))
    outcome = cli(command, "tested.df", "--target", "lpsp", "--effort", "quick")
    assert (outcome.status, outcome.out) == (1, "")
    assert f"tested.df:{line}:" in outcome.err


def test_the_other_tests_are_counted_apart(tmp_path):
    (path := tmp_path / "tested.df").write_text(TESTED.format(2, 3, 4))
    outcome = dfc.Source(path).verify(trials=0)
    assert (outcome.tests, outcome.other_tests) == (1, 3)
