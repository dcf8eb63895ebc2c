"""Loops that stay loops all the way to the machine. The flat graph is the oracle."""

import os
import tracemalloc
from random import Random

import pytest

import dfc
from dfc import dsl
from dfc.compiler.errors import CompileError, PreconditionError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.values import Session
from dfc.compiler.passes.long_loops import BUDGET
from dfc.compiler.verify.sampling import random_session
from dfc.request import request_of
from tests import indexed_programs, random_programs
from tests.loops import keeping_loops
from tests.lpsp.wide_programs import wide_program

LONG = bool(os.environ.get("DFC_LONG"))
TARGETS = ("ga144", "lpsp")


def text_of(turn, turns=9, start="", width=528):
    return f"""
        cipher f(once k: u{width}, x: u{width}) -> u{width} {{
            var (a, b, c) = (x, k, k + 1)
            {start}
            for i in 0..{turns} {{
                {turn}
            }}
            return a ^ b ^ c
        }}
    """


def image_of(graph, target, **options):
    request = request_of(target, {"effort": "quick", **options})
    image = request.backend.compile(graph, request.settings, lambda *_: None, lambda *_: None)
    assert not request.backend.check(image, request.settings)[0]
    return image


def simulated(image, target, session):
    return list(request_of(target, {}).backend.simulate(image, [session], 0).results[0])


def assert_kept_loops_are_right(text, target, **options):
    program = dsl.load_text(text, "test.df")
    session = random_session(program.signature(), 2, Random(0))
    try:
        expected = interpret(program.graph(), session)
    except (PreconditionError, CompileError):
        pytest.skip("the program or the inputs drawn are wrong")
    with keeping_loops():
        image = image_of(program.structured(), target, **options)
    assert simulated(image, target, session) == expected


TURNS = {
    "one word": ("a = (a <<< 7) + k", ""),
    "words that change places": ("(a, b, c) = (b, c, a + (b <<< 3))", ""),
    "words that change places with no code": (
        "w = w[1..7] ++ [w[0] << 0]\na += k\nb = w[2]",
        "var w = [x + j for j in 0..7]",
    ),
    "key work alone": ("b = b + (b <<< 5)", ""),
    "key work beside block work": ("b = b + (b <<< 5)\na = (a <<< 1) + b", ""),
    "a known word in a cycle": ("n += 1\na += [b, c][n]", "var n: u1 = 0"),
    "the index": ("a += k[i] ? b : c + i", ""),
    "a table of the variables": ("(a, b) = ([a, b, c, k][b[0..2]] + 1, a)", ""),
    "a store at the index": ("w[i % 3] += a\na = w[0] + k", "var w = [x, k, k]"),
    "loops in and after a loop": (
        "for j in 0..3 { a = (a <<< 1) + b }\nb += a\n}\nfor j in 0..2 { c += a",
        "",
    ),
}


@pytest.mark.parametrize("width", [12, 528])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", TURNS)
def test_a_back_end_keeps_a_loop(name, target, width):
    turn, start = TURNS[name]
    assert_kept_loops_are_right(text_of(turn, start=start, width=width), target)


@pytest.mark.parametrize("width", [12, 528])
@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_may_start_and_advance_a_state(target, width):
    text = text_of("s = (s <<< 1) + a\nc = s", width=width)
    text = (
        text.replace("var (a", "state s = warm(k)\nvar (a")
        + f"""
        layer warm(k: u{width}) -> u{width} {{
            var w = k
            for _ in 0..5 {{ w += w <<< 3 }}
            return w
        }}
    """
    )
    assert_kept_loops_are_right(text, target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(60) if LONG else (3,))
@pytest.mark.parametrize("kind", ["wide", "indexed", "any"])
def test_random_programs(kind, seed, target):
    draw = {
        "wide": lambda seed: wide_program(seed, 2),
        "indexed": indexed_programs.program,
        "any": random_programs.program,
    }
    assert_kept_loops_are_right(draw[kind](seed), target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_rare_input_finds_no_word_out_of_place(target, tmp_path):
    """Words that go round a cycle of seven, which only one input in 2^20 would show."""
    text = text_of("w = w[1..7] ++ [w[0] << 0]\na += k", 9001, "var w = [x + j for j in 0..7]")
    (tmp_path / "f.df").write_text(text.replace("a ^ b ^ c", "x[0..20] == 77 ? w[0] : a"))
    request = request_of(target, {"effort": "quick"})
    image = image_of(dfc.Source(tmp_path / "f.df").graph_for(request.backend), target)
    assert simulated(image, target, Session({"k": 5}, ({"x": 77},))) == [77 + 9001 % 7]


@pytest.mark.parametrize("target", TARGETS)
def test_a_count_past_the_machines_counter_is_met_exactly(target):
    graph = dsl.load_text(text_of("a += 1", 262_147, width=20)).structured()
    assert simulated(image_of(graph, target), target, Session({"k": 0}, ({"x": 0},))) == [262_146]


@pytest.mark.parametrize(
    ("turn", "turns", "is_kept"),
    [
        ("a += a <<< 1", 1000, False),
        ("a += a <<< 1", 10_000, True),
        ("a += i", 100_000, True),
        ("a += (3 * i + 1) % 65521", 100_000, True),
        ("for _ in 0..2 { a += a }", 10_000, True),
        ("for _ in 0..10000 { a += a }\nb += a", 2, False),
        ("for _ in 0..20000 { a += a }\nb += a", 2, True),
        ("a += a <<< i", 20_000, False),
        ("a += a <<< i", 500_000, True),
    ],
)
def test_which_loops_are_kept(turn, turns, is_kept):
    graph = dsl.load_text(text_of(turn, turns, width=32)).graph(budget=BUDGET)
    assert [region.turns for region in graph.regions] == [turns] * is_kept
    assert not is_kept or sum(len(body.ops) for body in graph.bodies()) < 40


def test_loops_that_are_long_only_together_are_kept():
    graph = dsl.load_text(text_of("for _ in 0..200 { a += a <<< 1 }", 200)).graph(budget=BUDGET)
    assert [region.turns for region in graph.regions] == [200]


@pytest.mark.parametrize("turns", [300, 5000])
def test_what_a_layer_computes_from_the_index_is_not_left_to_the_target(turns):
    layers = """
        layer mix(z: u32) -> u32 = (z ^ z >> 7) * 0x9e3779b1 + 1
        layer four(z: u32) -> u32 = mix(mix(mix(mix(z))))
        layer constant(n: int) -> u32 = four(four(four(four(n as u32))))
    """
    text = layers + text_of("a = ((a <<< 3) + b) ^ c ^ constant(i)", turns, width=32)
    graph = dsl.load_text(text).graph(budget=BUDGET)
    assert not [op for body in graph.bodies() for op in body.ops if op.kind is Kind.MUL]


@pytest.mark.parametrize(
    ("turn", "said"),
    [
        ("a ^= k as u8", "cannot mix `u16` with `u8`"),
        ("if i % 2 { a ^= k }\na = (a <<< 3) + b ^ c + (a >> 1) + (b << 1)", "line 6, column 20"),
    ],
)
def test_a_long_loop_that_is_refused_says_what_to_mend(turn, said):
    with pytest.raises(CompileError, match=said):
        dsl.load_text(text_of(turn, 1_000_000, width=16)).check()


@pytest.mark.parametrize(
    ("turn", "said"),
    [
        ("a = montmul(a, b, 7 + i as u16)", "odd modulus, not 8"),
        ("a = addmod(a, b, i as u16)", "above 0"),
        ("a += other(i as u16)", "can never hold"),
    ],
)
def test_what_is_known_is_checked_in_every_turn(turn, said):
    other = "cipher other(y: u16) -> u16 {\nrequire y != 3\nreturn y\n}"
    with pytest.raises(CompileError, match=said):
        dsl.load_text(other + text_of(turn, width=16)).check()


def test_a_loop_on_fixed_inputs_is_run_by_the_compiler():
    graph = dsl.load_text(text_of("b += 3", 50_000, width=32)).graph(None, {"k": 4}, BUDGET)
    assert not graph.regions
    assert interpret(graph, Session({}, ({"x": 0},))) == [150_004 ^ 5]


def test_a_precondition_is_checked_in_every_turn():
    graph = dsl.load_text(text_of("b ^= addmod(a, 0, 9000)\na += 1", 9001, width=16))
    with pytest.raises(PreconditionError):
        interpret(graph.graph(budget=BUDGET), Session({"k": 0}, ({"x": 0},)))


def test_a_flat_graph_has_its_limit():
    program = dsl.load_text(text_of("for _ in 0..3000 { a += a }", 3000))
    with pytest.raises(CompileError, match="750,000 operations") as refusal:
        program.graph()
    assert refusal.value.span.line == 5


@pytest.mark.parametrize(("turn", "width"), [("a = montmul(a, a, k)", 128), ("a += a <<< 3", 16)])
def test_the_compilers_memory_does_not_grow_with_the_turns(turn, width):
    def peak(turns):
        request = request_of("ga144", {"effort": "quick"})
        tracemalloc.start()
        graph = dsl.load_text(text_of(turn, turns, width=width)).structured()
        request.backend.compile(graph, request.settings, lambda *_: None, lambda *_: None)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(20_000)
    assert peak(200_000) < 1.5 * peak(20_000)


@pytest.mark.parametrize("target", TARGETS)
def test_an_image_refuses_what_a_long_loop_would(target, tmp_path):
    text = text_of("b ^= addmod(a, 0, 20000)\na += 1", 9000, width=16)
    (tmp_path / "f.df").write_text(text + "test f(0, 0) == 9001")
    built = dfc.compile(tmp_path / "f.df", target, effort="quick")
    image = dfc.load(built.save(tmp_path)[0])
    assert image.run(k=0, x=11_000) == dfc.Source(tmp_path / "f.df").run(k=0, x=11_000)
    with pytest.raises(PreconditionError, match="below the modulus"):
        image.run(k=0, x=11_001)
