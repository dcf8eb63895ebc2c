"""Whole programs through the code generator, the checker and the simulator."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from benchmarks.measure import APART
from dfc import bundled, dsl
from dfc.backends.lpsp.codegen import candidates
from dfc.backends.lpsp.compile import compile_graph
from dfc.backends.lpsp.machine import simulate
from dfc.backends.lpsp.machine.check import check
from dfc.backends.lpsp.machine.description_file import bundled_machine
from dfc.backends.lpsp.machine.isa import Call, Loop, Unit, commands_in, stored_words
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret
from dfc.verification.drawing import Drawer
from tests.random_programs import program

LONG = bool(os.environ.get("DFC_LONG"))
ROOT = Path(__file__).parents[2]
FILES = [*sorted(ROOT.glob("examples/*.df")), *sorted(ROOT.glob("tests/programs/*.df"))]
FILES = [path for path in FILES if path.name not in APART]
DEFAULT = bundled_machine()


def build(graph, machine=DEFAULT, effort="quick", seed=0, shuffle=None):
    return compile_graph(graph, machine, effort, seed, shuffle, lambda *_: None, lambda *_: None)


def verified(graph, machine=DEFAULT, **options):
    """The image, once it is proven safe and has given right results under hostile arbitration."""
    image = build(graph, machine, **options)
    assert check(image) == ([], [])
    sessions = [case.session for case in Drawer(graph, {}, None, 0).cases(3)]
    wanted = [interpret(graph, session) for session in sessions]
    assert simulate.run(image, sessions, 1, simulate.Arbitration.HOSTILE)[0] == wanted
    assert image.lower_bound_ns <= block_of(image).time_ns
    return image


def source(text):
    return dsl.load_text(text, "test.df").graph()


@cache
def example(name, **params):
    return dsl.load(bundled.locate(name), params).graph()


@cache
def example_image(path):
    return verified(example(path))


def block_of(image):
    return simulate.measure(image)[1]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_cipher_comes_near_its_bound(path):
    image = example_image(path)
    assert block_of(image).time_ns < 1.2 * image.lower_bound_ns


@pytest.mark.parametrize(
    ("name", "nanoseconds"), [("aes", 4000), ("rc6", 4100), ("twofish", 10_000)]
)
def test_latency(name, nanoseconds):
    assert block_of(example_image(ROOT / f"examples/{name}.df")).time_ns < nanoseconds


def test_two_spellings_of_a_cipher_are_equally_fast():
    paths = (ROOT / "examples/aes.df", ROOT / "tests/programs/aes_fips.df")
    first, second = (block_of(example_image(path)).commands for path in paths)
    assert first == pytest.approx(second, rel=0.02)


@pytest.mark.parametrize("path", FILES if LONG else ["aes.df", "rc6.df", "sha256.df"], ids=str)
def test_ciphers_with_four_buffer_entries(path):
    image = verified(example(path), replace(DEFAULT, entries=4))
    assert max(command.tag for command in commands_in(image.block)) == 3


@pytest.mark.parametrize("seed", range(600 if LONG else 40))
def test_random_programs(seed):
    machines = [DEFAULT, replace(DEFAULT, entries=4), replace(DEFAULT, entries=2)]
    machines.append(replace(bundled_machine("synchronous"), sbox_entries=0))
    verified(source(program(seed)), machines[seed % len(machines)])


@pytest.mark.parametrize("width", [1, 4, 7, 16, 31, 32, 33, 64, 100, 256])
def test_operators_at_any_width(width):
    results = (
        "a + b, a - b, a * b, a * (2 * a + 1), a & ~b, a | b, a << b, a >> n, a <<< n, a >>> b"
    )
    flags = f"(a < b) as u{width}, a == b ? ~a : b"
    if width == 1:
        results = results.replace("2 * a", "b")
    verified(
        source(f"cipher f(a: u{width}, b: u{width}, n: u9) -> u{width}[12] = [{results}, {flags}]")
    )


@pytest.mark.parametrize(
    ("width", "body", "units"),
    [
        (32, "a ^ b ^ (a <<< 1)", {Unit.XOR3, Unit.ROL}),
        (32, "a * b", {Unit.MUL}),
        (32, "a >>> b", {Unit.ROR}),
        (16, "addmod(a >> 1, b >> 1, 0xfff1)", {Unit.ADDMOD}),
        (16, "gfinv(a, 0x1002b) ^ b", {Unit.MULINV}),
        (32, "gfmul(a, b, 0x10000008d)", {Unit.GFMUL}),
        (7, "gfmul(a, b, 0x83) ^ gfmul(a, b, 0x89)", {Unit.GFMUL, Unit.MUX}),
    ],
)
def test_function_units_are_used(width, body, units):
    image = verified(source(f"cipher f(a: u{width}, b: u{width}) -> u{width} = {body}"))
    assert units <= set(block_of(image).firings)


def test_the_block_does_none_of_the_sessions_work():
    image = verified(source("cipher f(once k: u32, x: u32) -> u32 = (x + k * k + 7) ^ ~(k <<< 3)"))
    wanted = {Unit.READREG: 3, Unit.ADD: 1, Unit.XOR2: 1, Unit.WRITEREG: 1}
    assert block_of(image).firings == wanted


@pytest.mark.parametrize(
    "inputs", ["once t: u8[16], i: u4", "t: u8[16], i: u4", "t: u8[16], once i: u4"]
)
def test_arrays_at_a_data_index(inputs):
    image = verified(source(f"cipher f({inputs}) -> u8[2] = [t[i], t[t[i] as u4]]"))
    assert Unit.MUX not in block_of(image).firings


def test_a_state_is_read_before_it_is_replaced():
    text = "cipher f(x: u32) -> u32 {\nstate a: u32 = 1\nstate b: u32 = 2\n"
    verified(source(text + "let old = a\n(a, b) = (b, x)\nreturn old\n}"))


def test_a_long_session_is_rolled_and_leaves_the_block_straight():
    image = verified(example("rc6.df"), replace(DEFAULT, store_words=1500))
    assert any(isinstance(item, Loop) for item in image.session)
    assert not any(isinstance(item, Loop | Call) for item in image.block)


@pytest.mark.parametrize("name", ["aes.df", "sha256.df", "chacha20.df"])
def test_loops_stay_loops_in_a_small_store(name):
    image = verified(example(name), replace(DEFAULT, store_words=1000))
    assert block_of(image).commands > sum(map(stored_words, image.routines))


def test_a_rolled_block_still_leaves_the_key_schedule_to_the_session():
    image = verified(example("twofish.df"), replace(DEFAULT, store_words=3000))
    assert any(isinstance(item, Loop) for item in image.block)
    # Two halves of four bytes pass three tables in each of 16 rounds.
    assert block_of(image).firings[Unit.READSBOX] == 2 * 4 * 3 * 16


def test_a_layer_whose_runs_differ_in_length_gives_way_to_its_loop(monkeypatch):
    graph = source("""
        layer stir(start: u32[8], rounds: int) -> u32[8] {
            var s = start
            for _ in 0..rounds {
                s = [(s[j] + s[(j + 3) % 8] <<< 5) ^ s[(j + 1) % 8] for j in 0..8]
            }
            return s
        }
        cipher f(x: u32[8], y: u32) -> u32[8] {
            var s = stir(x, 6)
            for i in 0..40 {
                s[0] ^= y
                s = stir(s, i < 39 ? 1 : 6)
            }
            return s
        }
    """)
    machine = replace(DEFAULT, store_words=1000)
    chosen = block_of(verified(graph, machine)).time_ns
    monkeypatch.setattr(candidates, "_RIVAL_ROLLINGS", 1)
    assert chosen < 0.8 * block_of(build(graph, machine)).time_ns


def test_code_does_not_grow_with_the_trip_count():
    loop = "for i in 0..{} {{ a = (a <<< 3) + y }}"
    text = "cipher f(x: u32, y: u32) -> u32 {{\nvar a = x\n" + loop + "\nreturn a\n}}"
    machine = replace(DEFAULT, store_words=400)
    short, long = (verified(source(text.format(turns)), machine) for turns in (300, 3000))
    assert sum(map(stored_words, long.routines)) < 2 * sum(map(stored_words, short.routines))


def test_a_shuffle_is_another_valid_order():
    graph = example("speck.df")
    orders = [verified(graph, shuffle=seed).block for seed in (None, 1, 2, 1)]
    assert len({tuple(command.unit for command in order) for order in orders}) == 3
    assert orders[1] == orders[3]


def test_more_effort_is_repeatable_and_no_slower():
    graph = source(program(5))
    image = verified(graph, effort="normal")
    assert image == build(graph, effort="normal")
    assert block_of(image).time_ns <= block_of(build(graph)).time_ns


def test_an_order_that_overflows_the_store_only_loses_its_trial():
    graph = example("keccak.df", ROUNDS=2)
    words = sum(map(stored_words, build(graph, effort="normal").routines))
    verified(graph, replace(DEFAULT, store_words=words + 10), effort="normal")


def test_the_bound_is_the_largest_of_three():
    issue = verified(source("cipher f(x: u32[16]) -> u32[16] = x <<< 1"))
    assert issue.lower_bound_ns == 5 * block_of(issue).commands
    # MULINV takes a cycle of 10 ns for each of 16 bits.
    unit = verified(source("cipher f(x: u16[4]) -> u16[4] = [gfinv(w, 0x1002b) for w in x]"))
    assert unit.lower_bound_ns == 4 * 160
    path = verified(source("cipher f(x: u16) -> u16 = gfinv(gfinv(x, 0x1002b) + 1, 0x1002b)"))
    assert path.lower_bound_ns > 2 * 160 + 8


@pytest.mark.parametrize(
    ("change", "key"),
    [({"store_words": 40}, "issue.store_words"), ({"memory_words": 16}, "memories.block_words")],
)
def test_what_does_not_fit_is_refused_with_the_key_to_raise(change, key):
    with pytest.raises(CompileError, match="`compress` does not fit") as refusal:
        build(example("md5.df"), replace(DEFAULT, **change))
    assert key in refusal.value.hint
    assert refusal.value.span.line
