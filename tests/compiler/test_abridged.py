"""Long loops that the graph holds only in part. The full graph is the oracle."""

import os
import tracemalloc
from random import Random

import pytest

import dfc
from dfc import dsl
from dfc.compiler.abridged import Abridged, EveryTurnNeededError
from dfc.compiler.backend import Session
from dfc.compiler.errors import CompileError
from dfc.compiler.interpret import PreconditionError, interpret
from dfc.compiler.printing import graph_text
from dfc.compiler.sampling import random_session
from dfc.driver import build
from dfc.request import request_of
from dfc.verification import Checks
from tests.lpsp.wide_programs import wide_program

LONG = bool(os.environ.get("DFC_LONG"))
TARGETS = ("ga144", "lpsp")


def text_of(turn, turns=333, start="", width=528):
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


def graphs(text):
    program = dsl.load_text(text, "test.df")
    return program.graph(abridged=True), program.graph()


def session_for(graph):
    return random_session(graph.signature, 2, Random(0), Random.getrandbits)


def image_of(graph, target, **options):
    request = request_of(target, {"effort": "quick", **options})
    return request.backend.compile(graph, request.settings, lambda *_: None, lambda *_: None)


def simulated(image, target, session):
    return list(request_of(target, {}).backend.simulate(image, [session], 0).results[0])


STEADY = {
    "one word": text_of("a = (a <<< 7) + k"),
    "words that change places": text_of("(a, b, c) = (b, c, a + (b <<< 3))"),
    "the same key work in each turn": text_of("a = (a <<< 1) + (k ^ 5)"),
    "key work alone": text_of("b = b + (b <<< 5)"),
    "a known word in a cycle": text_of("n += 1\na += [b, c][n]", start="var n: u1 = 0"),
    "an inner loop": text_of("for j in 0..7 { a = (a <<< 1) + (k[j] ? b : c) }", 256),
    "an outer loop": text_of("for _ in 0..300 { a = (a <<< 1) + b }\nb += i", 3),
    "state": text_of("s = (s <<< 1) + a\nc = s").replace("var (a", "state s = k\nvar (a"),
}
AWKWARD = {
    "key work beside block work": text_of("b = b + (b <<< 5)\na = (a <<< 1) + b"),
    "seven words that change places": text_of(
        "w = w[1..7] ++ [w[0] + (w[3] <<< 1)]\na = w[6]", start="var w = [x + j for j in 0..7]"
    ),
    "a word that grows": text_of("b = b + b + 1\na += b", 600, "b = x[0..3] as u528"),
    "words that change places with no code": text_of(
        "w = w[1..7] ++ [w[0] << 0]\na += k", start="var w = [x + j for j in 0..7]"
    ).replace("return a", "return (w[0] <<< 1) ^ w[1] ^ w[2] ^ w[3] ^ w[4] ^ w[5] ^ w[6] ^ a"),
}
UNROLLED = {
    "few turns": text_of("a += a <<< 1", 255),
    "the index is read": text_of("a += a <<< i"),
    "an int counts": text_of("n += 1\na += n", start="var n = 0"),
    "a word counts": text_of("n += 1\na += n as u528", start="var n: u9 = 0"),
    "all is known": text_of("n = n * 3 + 1\nb = n", start="var n: u528 = 1"),
    "every seventh turn matters": text_of(
        "w = w[1..7] ++ [w[0] + k]\na = w[0]", 400, "var w = [x for _ in 0..7]"
    ),
    "only the last turns matter": text_of(
        "w = w[1..50] ++ [addmod(b, 0, c)]\nb -= 1\na = w[0]", 340, "var w = [k for _ in 0..50]"
    ),
    "words only change places": text_of(
        "w = w[1..7] ++ w[0..1]\na += w[0]", start="var w = [x + j for j in 0..7]"
    ),
    "a requirement": """
        layer stir(k: u8) -> u8 {
            var a = k
            for _ in 0..300 { a = a * 5 + 1 }
            return a
        }
        cipher f(x: u8) -> u8 {
            require stir(x) != 0
            return x
        }
    """,
}


@pytest.mark.parametrize("name", [*STEADY, *AWKWARD])
def test_the_interpreter_runs_every_turn(name):
    short, full = graphs({**STEADY, **AWKWARD}[name])
    assert isinstance(short, Abridged)
    assert len(short.ops) < len(full.ops)
    assert interpret(short, session_for(full)) == interpret(full, session_for(full))


@pytest.mark.parametrize("name", UNROLLED)
def test_other_loops_are_unrolled_in_full(name):
    short, full = graphs(UNROLLED[name])
    assert short is full
    assert graph_text(short) == graph_text(dsl.load_text(UNROLLED[name], "test.df").graph())


@pytest.mark.parametrize("turns", [256, 279, 280, 281, 1000])
def test_any_count_is_met_exactly(turns):
    graph, _ = graphs(text_of("a += 1", turns))
    assert interpret(graph, Session({"k": 0}, ({"x": 0},))) == [turns ^ 1]
    assert f"runs {(turns - 100) // 60} times" in graph_text(graph)


def test_long_loops_inside_one_another():
    text = text_of("for _ in 0..290 { a += 1 }\nb += 2", 300)
    graph = dsl.load_text(text).graph(abridged=True)
    session = Session({"k": 0}, ({"x": 0},))
    assert interpret(graph, session) == [290 * 300 ^ 600 ^ 1]
    for target in TARGETS if LONG else ("ga144",):
        assert simulated(image_of(graph, target), target, session) == [290 * 300 ^ 600 ^ 1]


def test_a_precondition_is_checked_in_turns_that_are_left_out():
    graph, _ = graphs(text_of("b ^= addmod(a, 0, 511)\na += 1", 1000, width=9))
    with pytest.raises(PreconditionError):
        interpret(graph, Session({"k": 0}, ({"x": 0},)))


def test_the_limits_count_every_turn():
    text = text_of("for _ in 0..10000 { a += a }", 10000)
    with pytest.raises(CompileError, match="more than the limit") as refusal:
        dsl.load_text(text).graph(abridged=True)
    assert refusal.value.span.line in (5, 6)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", STEADY)
def test_a_back_end_restores_the_turns(name, target):
    short, full = graphs(STEADY[name])
    session = session_for(full)
    assert simulated(image_of(short, target), target, session) == interpret(full, session)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", AWKWARD)
def test_turns_whose_code_may_differ_still_compile(name, target, tmp_path):
    (tmp_path / "f.df").write_text(AWKWARD[name])
    request = request_of(target, {"effort": "quick"})
    image = build(dfc.Source(tmp_path / "f.df"), request, Checks(trials=1)).image
    full = graphs(AWKWARD[name])[1]
    session = session_for(full)
    assert simulated(image, target, session) == interpret(full, session)


def test_one_loop_that_must_be_unrolled_leaves_the_others_abridged():
    other = "var n = 0\nfor _ in 0..300 {\nn += 1\nb += n\n}"
    short, full = graphs(text_of("a += a <<< 1", 5000, other))
    assert len(short.ops) < len(full.ops) / 5
    assert interpret(short, session_for(full)) == interpret(full, session_for(full))


@pytest.mark.parametrize("target", TARGETS if LONG else ("ga144",))
def test_the_compilers_memory_does_not_grow_with_the_turns(target):
    def peak(turns):
        text = text_of("a = montmul(a, a, k)", turns, width=128)
        tracemalloc.start()
        image_of(dsl.load_text(text).graph(abridged=True), target)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(400)
    assert peak(300_400) < 1.2 * peak(400)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(150) if LONG else (3,))
def test_random_programs(seed, target):
    short, full = graphs(wide_program(seed, 290))
    session = session_for(full)
    expected = interpret(full, session)
    assert interpret(short, session) == expected
    try:
        image = image_of(short, target)
    except EveryTurnNeededError:
        if not LONG:
            raise
        pytest.skip("it needs every turn")
    assert simulated(image, target, session) == expected
