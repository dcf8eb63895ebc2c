"""Loops, calls and arrays in the graph. The oracle is the program's text, run a turn at a time."""

import os
from random import Random

import pytest

from dfc import dsl
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret, requirements_hold
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.parse import parse_graph
from dfc.compiler.ir.printing import graph_text
from dfc.compiler.ir.validate import validate
from dfc.compiler.ir.values import Session
from dfc.compiler.passes.repeats import find_repeats
from dfc.compiler.passes.simplify import simplify
from dfc.compiler.passes.unroll import unroll
from dfc.compiler.reroll import Style, reroll
from dfc.compiler.reroll.choose import rollings
from dfc.compiler.reroll.coalesce import coalesce
from dfc.compiler.reroll.replay import replay
from dfc.compiler.verify.sampling import random_session
from tests.indexed_programs import program
from tests.loops import keeping_loops

LONG = bool(os.environ.get("DFC_LONG"))


def cipher(body, start="", turns=10):
    return dsl.load_text(f"""
        const K: u16[8] = [3, 1, 4, 1, 5, 9, 2, 6]
        layer step(a: u16, n: int) -> u16 = (a <<< 3) + n as u16
        cipher f(once k: u16, x: u16[8]) -> u16 {{
            var (a, w) = (x[0], x)
            {start}
            for i in 0..{turns} {{ {body} }}
            return a ^ w[1]
        }}
    """)


def size_of(graph):
    return sum(len(body.ops) for body in graph.bodies())


def traced(loaded, session):
    calls = loaded.trace(None, session)
    return [int.from_bytes(bytes(call.result)) for call in calls if call.name == "body"]


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("a = (a <<< 1) + k", ""),
        ("a ^= i as u16", ""),
        ("a += K[i % 8] <<< i", ""),
        ("a = step(a, 3 * i + 1)", ""),
        ("w[i % 8] += w[(i + 5) % 8] ^ k", ""),
        ("w[i / 7 % 8] ^= k[i % 13] as u16", ""),
        ("a = k[i % 16] ? step(a, 1) : a", ""),
        ("n = n[0] ? n >> 1 ^ 0xb400 : n >> 1\na += n", "var n: u16 = 1"),
        ("for j in 0..3 { n += 2\na += n as u16 }", "var n = 0"),
    ],
)
def test_the_graph_does_not_grow_with_the_turns(body, start):

    few, many = (cipher(body, start, turns).structured() for turns in (1000, 100_000))
    assert size_of(few) == size_of(many) < 60


@pytest.mark.parametrize(
    "body", ["if i % 3 { a += k }", "a ^= x[0..i % 8 + 1][0]", "a = i ? step(a, 1) : a"]
)
def test_a_body_that_needs_its_index_is_unrolled(body):
    graph = cipher(body).structured()
    assert Kind.LOOP not in {op.kind for op in graph.ops}


def test_calls_with_alike_arguments_share_a_region():
    graph = cipher("", "a = step(step(step(a, 1), 1), 2)", 0).structured()
    assert [op.attr for op in graph.ops if op.kind is Kind.CALL] == [0, 0, 1]


def test_what_a_loop_leaves_known_stays_known():
    text = """cipher f(x: u8[4]) -> u8 {
        var (n, t, a): (u8, u8[4], u8) = (1, 0, 0)
        for i in 0..3 { (n, t[i], a) = (n * 3, i == 1 ? x[0] : n, a + x[i]) }
        for i in 0..1000 { n += 1 }
        assert n == (27 + 1000) % 256 && t[2] == 9 && t[3] == 0
        return x[n as int % 4] + a + t[1]
    }"""
    session = Session({}, ({"x": 0x01020304},))
    assert interpret(dsl.load_text(text).structured(), session) == [4 + 6 + 1]
    with pytest.raises(CompileError, match="depends on data"):
        dsl.load_text(text.replace("t[3] == 0", "a == 0")).structured()


def test_a_mistake_in_one_turn_is_named_exactly():
    with pytest.raises(CompileError, match="index 8 is out of range") as caught:
        cipher("a += K[i]").structured()
    assert caught.value.span.line == 7


@pytest.mark.parametrize("seed", range(5000 if LONG else 120))
def test_random_programs_mean_what_their_text_does(seed):
    loaded = dsl.load_text(program(seed))
    session = random_session(loaded.signature(), 2, Random(seed))
    try:
        expected = traced(loaded, session)
    except CompileError as error:
        with pytest.raises(CompileError) as caught:
            loaded.structured()
        assert (caught.value.message, caught.value.span) == (error.message, error.span)
        return
    structured = loaded.structured()
    flat = unroll(structured)
    validate(flat, flat=True)
    with keeping_loops(Random(seed)):
        kept = unroll(structured, 0)
        fixed = unroll(loaded.structured(None, session.once), 0)
    simplified = simplify(find_repeats(kept))
    reread = parse_graph(graph_text(structured))
    for graph in (
        structured,
        flat,
        kept,
        fixed,
        simplified,
        reread,
        loaded.graph(None, session.once),
    ):
        validate(graph)
        assert interpret(graph, session) == expected
    for bodies, _ in rollings(simplified, lambda graph, op: 30):
        if routine := reroll(simplified, bodies, Style(), 64):
            assert replay(routine, session) == replay(coalesce(routine), session) == expected


def test_a_cipher_called_in_a_loop_keeps_its_requirement_in_every_turn():
    graph = dsl.load_text("""
        cipher f(x: u16) -> u16 {
            var a = x
            for _ in 0..1000 { a = outer(a) }
            return a
        }
        layer outer(a: u16) -> u16 = inner(a)
        cipher inner(a: u16) -> u16 {
            require a != 2000
            return a + 1
        }
    """).structured()
    assert size_of(graph) < 30
    for form in (graph, unroll(graph)):
        sessions = (Session({}, ({"x": x},)) for x in (1000, 1001, 2000, 2001))
        assert [requirements_hold(form, each) for each in sessions] == [True, False, False, True]


def test_a_plugin_meets_a_states_first_value_before_the_state():
    text = "cipher f(once k: u8, x: u8) -> u8 {\nstate (s, t) = (k + 1, 3 as u8)\nreturn s ^ t\n}"
    graph = dsl.load_text(text).graph(None, {"k": 1})
    reads = [(value, op.attr) for value, op in enumerate(graph.ops) if op.kind is Kind.STATE]
    assert [graph.states[number].initial < value for value, number in reads] == [True, True]
