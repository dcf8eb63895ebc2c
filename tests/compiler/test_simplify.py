"""The simplifier and the finder of repeats, each as a graph before and after."""

from dataclasses import replace
from random import Random

import pytest

import dfc
from dfc import dsl
from dfc.compiler.analysis.liveness import needed
from dfc.compiler.interpreter.sessions import interpret, requirements_hold
from dfc.compiler.ir.graph import Construct
from dfc.compiler.ir.parse import parse_graph
from dfc.compiler.ir.validate import validate
from dfc.compiler.passes.repeats import find_repeats, is_repeat
from dfc.compiler.passes.simplify import simplify
from dfc.compiler.reroll import Style, reroll
from dfc.compiler.reroll.replay import replay
from dfc.compiler.verify.sampling import random_session
from tests.random_programs import program

HEAD = "cipher f(x: u8, y: u8) -> u8\n%x: u8 = input x\n%y: u8 = input y\n"


def graph(lines):
    return parse_graph(HEAD + lines.replace("; ", "\n"))


def expression(graph, value):
    op = graph.ops[value]
    return op.kind, op.attr, op.known, *(expression(graph, arg) for arg in op.args)


def work(graph):
    return sum(bool(graph.ops[value].args) for value in needed(graph))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("%a: u8 = xor %x, 0:u8; return %a", "return %x"),
        ("%a: u8 = xor %x, %x; %b: u8 = add %a, %y; return %b", "return %y"),
        ("%a: u8 = and 255:u8, %x; %b: u8 = mul %a, 1:u8; return %b", "return %x"),
        ("%a: u8 = or %x, 255:u8; return %a", "return 255:u8"),
        ("%a: u8 = sub 0:u8, %x; return %a", "%a: u8 = sub 0:u8, %x; return %a"),
        ("%a: u8 = not %x; %b: u8 = not %a; return %b", "return %x"),
        ("%a: u8 = xor %x, %y; %b: u8 = xor %a, %y; return %b", "return %x"),
        (
            "%a: u8 = xor %x, %y; %b: u8 = xor %a, 5:u8; %c: u8 = xor %b, %x; return %c",
            "%c: u8 = xor %y, 5:u8; return %c",
        ),
        (
            "%a: u8 = rol %x, 7:u4; %b: u8 = ror %a, 2:u4; return %b",
            "%b: u8 = ror %x, 3:u4; return %b",
        ),
        ("%a: u8 = rol %x, 3:u4; %b: u8 = rol %a, 5:u4; return %b", "return %x"),
        (
            "%a: u8 = shl %x, 3:u4; %b: u8 = shl %a, 2:u4; return %b",
            "%b: u8 = shl %x, 5:u4; return %b",
        ),
        ("%a: u8 = shr %x, 3:u4; %b: u8 = shr %a, 5:u4; return %b", "return 0:u8"),
        (
            "%a: u8 = shr %x, 3:u4; %b: u8 = shl %a, 3:u4; return %b",
            "%a: u8 = shr %x, 3:u4; %b: u8 = shl %a, 3:u4; return %b",
        ),
        (
            "%a: u8 = add %x, %y; %b: u8 = add %y, %x; %c: u8 = mul %a, %b; return %c",
            "%a: u8 = add %x, %y; %c: u8 = mul %a, %a; return %c",
        ),
        ("%a: u1 = lt %x, %y; %b: u8 = select %a, %x, %x; return %b", "return %x"),
    ],
)
def test_a_rule(before, after):
    simplified, expected = simplify(graph(before)), graph(after)
    validate(simplified)
    assert expression(simplified, *simplified.outputs) == expression(expected, *expected.outputs)
    assert work(simplified) == work(expected)


def test_shares_are_left_as_they_stand():
    lines = "%a: u8 = xor %x, %y; %s: u8 = concat sealed, %a; %b: u8 = xor %s, %y; return %b"
    masked = replace(graph(lines), masked=True)
    assert simplify(masked) is masked
    assert work(simplify(graph(lines))) == 3


def looping(turn):
    return dsl.load_text(f"""cipher f(once k: u8, x: u8) -> u8 {{
        var a = x
        for i in 0..5 {{ {turn} }}
        return a
    }}""").graph()


@pytest.mark.parametrize(
    ("turn", "each"),
    [
        ("a = ((a + k) <<< 1) <<< 2", 2),
        ("a = (a + k) ^ i", 2),  # 0 in the first turn alone
        ("a ^= k", 1),  # two turns would cancel
        ("a <<<= 3", 1),
    ],
)
def test_all_turns_stay_alike(turn, each):
    assert work(simplify(looping(turn))) == 5 * each


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_keep_their_meaning(seed):
    before = dsl.load_text(program(seed)).graph()
    after = simplify(find_repeats(before))
    validate(after, flat=True)
    session = random_session(before.signature, 2, Random(seed))
    if requirements_hold(before, session):
        assert interpret(after, session) == interpret(before, session)


def pasted(turn, count):
    rounds = "\n".join(turn.format(i=i) for i in range(count))
    return f"""
        layer g(a: u16) -> u16 = a ^ (a >> 5)
        cipher f(once k: u16, x: u16[2]) -> u16[2] {{
            var (a, b) = x
            {rounds}
            return [a, b]
        }}
    """


ROUND = "(a, b) = (b, ((a <<< 3) + b) ^ k)"


@pytest.mark.parametrize(
    "turn", [ROUND, "(a, b) = (b, g(a + {i}) ^ g(b))", "for _ in 0..2 {{ a += b <<< 1 }}\nb ^= a"]
)
def test_pasted_rounds_become_one_body(turn):
    flat = dsl.load_text(pasted(turn, 30)).graph()
    found = find_repeats(flat)
    scopes = {scope for op in found.ops for scope in (op.scope, op.scope.parent) if scope}
    turns = [scope for scope in scopes if is_repeat(scope.body)]
    assert len(turns) == 30
    assert {scope.construct for scope in turns} == {Construct.LOOP}
    assert [op.span for op in found.ops] == [op.span for op in flat.ops]
    routine = reroll(simplify(found), {turns[0].body}, Style(), 64)
    assert sum(map(len, routine.blocks)) < 50
    session = random_session(flat.signature, 2, Random(0))
    assert replay(routine, session) == interpret(flat, session)


def test_work_side_by_side_is_no_repeat():
    items = ", ".join(f"(x[{i}] + 1) <<< 2" for i in range(40))
    flat = dsl.load_text(f"cipher f(x: u8[40]) -> u8[40] = [{items}]").graph()
    assert find_repeats(flat) is flat


def test_pasted_rounds_take_the_nodes_of_their_loop(tmp_path):
    def nodes(text):
        (tmp_path / "f.df").write_text(text)
        return dfc.compile(tmp_path / "f.df", effort="quick", optimize="nodes").figures["nodes"]

    assert nodes(pasted(ROUND, 60)) <= nodes(pasted(f"for _ in 0..60 {{{{ {ROUND} }}}}", 1)) + 1
