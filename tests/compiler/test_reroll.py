"""Every way to roll a graph must compute what the graph does, and the good ways must be found."""

from itertools import product
from typing import get_args

import pytest

from dfc.compiler.interpreter.sessions import interpret, requirements_hold
from dfc.compiler.ir.graph import Construct, Kind
from dfc.compiler.ir.routine import Access, routine_text
from dfc.compiler.passes.legalise import legalise_arithmetic
from dfc.compiler.passes.regroup import regroup
from dfc.compiler.reroll import Irregular, Style, reroll
from dfc.compiler.reroll.choose import deeper, rollings
from dfc.compiler.reroll.coalesce import coalesce
from dfc.compiler.reroll.pairs import pair_bytes
from dfc.compiler.reroll.replay import replay
from tests.random_programs import program
from tests.shapes import HAND_OVERS, LONG, SHAPES, graph_of, prepare, session_for

PROGRAMS = SHAPES | HAND_OVERS
STYLES = [Style(*choice) for choice in product((False, True), get_args(Irregular), (1, 2))]


@pytest.fixture
def forwarding(monkeypatch):
    """Take the routine with forwarding, whatever it saves."""
    monkeypatch.setattr("dfc.compiler.reroll._LEAST_SAVING", -100)


def loops_of(graph):
    scopes = {op.scope for op in graph.ops}
    while parents := {scope.parent for scope in scopes if scope.parent} - scopes:
        scopes |= parents
    return frozenset(scope.body for scope in scopes if scope.construct is Construct.LOOP)


def rolled(name, style=STYLES[0]):
    graph = prepare(graph_of(PROGRAMS[name]))
    return reroll(graph, loops_of(graph), style, 64)


def kinds_in(routine):
    return [instruction.kind for block in routine.blocks for instruction in block]


def assert_all_rollings_agree(graph, styles=STYLES):
    session = session_for(graph)
    if not requirements_hold(graph, session):
        pytest.skip("the inputs drawn break a precondition")
    expected = interpret(graph, session)
    graph = prepare(graph)
    assert interpret(graph, session) == expected
    choices = {bodies for bodies, _ in rollings(graph, lambda graph, op: 10)} | {loops_of(graph)}
    routines = [reroll(graph, bodies, style, 64) for bodies in choices for style in styles]
    regrouped, loops = regroup(graph)
    routines.append(reroll(regrouped, loops, Style(), 16))
    assert any(routines)
    routines += [pair_bytes(routine) for routine in routines if routine]
    routines += [new for old in routines if old and (new := coalesce(old)) != old]
    for routine in filter(None, routines):
        assert replay(routine, session) == expected, routine_text(routine)


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_of_program(name):
    assert_all_rollings_agree(graph_of(SHAPES[name]))


@pytest.mark.parametrize("seed", range(1500 if LONG else 40))
def test_random_programs(seed):
    assert_all_rollings_agree(graph_of(program(seed)))


@pytest.mark.parametrize("name", [*PROGRAMS, *range(500 if LONG else 8)])
def test_rollings_with_forwarding_agree_too(name, forwarding):
    graph = graph_of(PROGRAMS.get(name) or program(name))
    assert_all_rollings_agree(
        graph, STYLES if LONG else [Style(), Style(True), Style(True, "peel")]
    )


def test_a_loop_is_one_block_however_long():
    short, long = (graph_of(SHAPES["swap"].replace("0..9", f"0..{n}")) for n in (9, 900))
    a, b = (reroll(graph, loops_of(graph), Style(), 64) for graph in (short, long))
    assert kinds_in(a) == kinds_in(b)
    assert max(map(b.block.count, b.block)) == 900


def test_turns_taken_together_make_a_pattern_constant():
    graph = graph_of(SHAPES["swap"].replace("0..9", "0..12").replace("<<< 3", "<<< [3, 5][i % 2]"))

    def amounts(turns):
        blocks = reroll(graph, loops_of(graph), Style(turns=turns), 64).blocks
        return [block[i.args[1]].kind for block in blocks for i in block if i.kind is Kind.ROL]

    assert Kind.CONST not in amounts(1)
    assert amounts(2) == [Kind.CONST] * 2
    assert reroll(graph, loops_of(graph), Style(turns=5), 64) is None


def test_a_sunk_schedule_needs_no_memory():
    assert rolled("schedule first").memories
    assert not rolled("schedule first", Style(sink=True)).memories


def test_a_schedule_read_backwards_is_stored_and_not_sunk():
    assert rolled("schedule read backwards", Style(sink=True)) is None
    routine = rolled("schedule read backwards")
    assert sum(routine.memories) >= 29
    assert len(routine.session) >= 29


def test_keys_in_rotation_are_made_once_and_read_from_a_memory():
    routine = rolled("keys in rotation")
    (loop,) = {block for block in routine.block if routine.block.count(block) > 1}
    kinds = [instruction.kind for instruction in routine.blocks[loop]]
    assert (kinds.count(Access.LOAD), kinds.count(Kind.XOR)) == (2, 1)


def test_pairing_halves_the_accesses_of_a_program_on_bytes():
    routine = rolled("bytes side by side")
    plain, paired = kinds_in(routine), kinds_in(pair_bytes(routine))
    for kind in (Access.LOAD, Access.STORE, Kind.XOR):
        assert 2 * paired.count(kind) == plain.count(kind) > 0
    assert pair_bytes(rolled("swap")) is None


def test_coalescing_keeps_one_of_two_variables_that_always_agree():
    routine = rolled("nested loops and state")
    assert kinds_in(coalesce(routine)).count(Access.WRITE) < kinds_in(routine).count(Access.WRITE)


def test_coalescing_keeps_one_of_two_counters_that_stay_as_far_apart():
    graph = graph_of("""
        cipher f(x: u16) -> u16 {
            var s = x
            for i in 0..20 { s = ((s ^ i as u16) <<< 3) + (i + 7) as u16 }
            return s
        }""")
    routine, session = reroll(graph, loops_of(graph), Style(), 64), session_for(graph)
    fewer = coalesce(routine)
    assert kinds_in(fewer).count(Access.WRITE) < kinds_in(routine).count(Access.WRITE)
    assert replay(fewer, session) == interpret(graph, session)


def test_several_passes_reuse_their_memory():
    assert max(rolled("several passes").memories) <= 16


def test_trimming_the_last_turn_leaves_one_block_in_the_loop():
    def looping_blocks(irregular):
        sequence = rolled("odd last turn", Style(irregular=irregular)).block
        return {block for block in sequence if sequence.count(block) > 1}

    assert len(looping_blocks("guard")) > 1
    assert len(looping_blocks("trim")) == len(looping_blocks("mask")) == 1


def test_an_irregular_condition_becomes_a_selection():
    routine = rolled("irregular condition")
    assert Kind.SELECT in kinds_in(routine)
    assert len(routine.blocks) <= 6


def test_a_register_of_bits_is_one_variable():
    assert kinds_in(rolled("bit register")).count(Access.WRITE) < 16


def test_a_sponge_needs_no_memory_and_its_rounds_are_one_block(forwarding):
    routine = rolled("sponge")
    assert not routine.memories
    assert len(routine.session) == 1
    runs = sorted(map(routine.block.count, set(routine.block)))
    assert runs[-2:] == [32, 7 + 3 + 2 * 32 + 7]
    assert kinds_in(routine).count(Kind.SLICE) < 32


def test_a_loop_over_pieces_of_a_word_shifts_the_word(forwarding):
    kinds = kinds_in(rolled("pairs of bits"))
    assert (kinds.count(Kind.SHR), kinds.count(Access.STORE)) == (1, 0)


def test_long_inputs_pass_through_loops():
    assert kinds_in(rolled("long inputs")).count(Access.RECEIVE) < 10


def test_a_table_across_columns_becomes_logic():
    assert Kind.LOOKUP not in kinds_in(rolled("table across columns"))


def test_rows_of_a_linear_layer_share_their_pairs():
    assert kinds_in(rolled("linear layer")).count(Kind.XOR) < 15


def test_the_sequential_loop_is_rolled_before_the_layer_in_it():
    text = """
        layer g(x: u16, y: u16) -> u16 = ((x + y) <<< 3) ^ (y >>> 2) ^ (x & y)
        cipher f(x: u16[8]) -> u16[8] {
            var s = x
            for r in 0..12 { s = [g(s[i], s[(i + 1) % 8]) for i in 0..8] }
            return s
        }"""
    graph = graph_of(text)
    (none, large), (first, small), *_ = rollings(graph, lambda graph, op: 10)
    assert (none, first) == (frozenset(), loops_of(graph))
    assert small < large / 10


def test_a_loop_inside_a_rolled_one_can_take_its_place():
    graph = graph_of("""
        cipher f(x: u16) -> u16 {
            var s = x
            for r in 0..2 { for i in 0..12 { s = ((s + 0x1234) <<< 3) ^ (s >> 2) } }
            return s
        }""")
    inner = frozenset(op.scope.body for op in graph.ops if op.kind is Kind.XOR)
    assert deeper(graph, lambda graph, op: 10, loops_of(graph) - inner)[0] == inner
    assert deeper(graph, lambda graph, op: 10, inner) is None


@pytest.mark.parametrize(
    ("types", "body"),
    [
        ("u100", "a * b"),
        ("u37", "a <<< b ^ a >>> b"),
        ("u5", "gfinv(a, 0x25) ^ gfmul(a, b, 0x25)"),
        ("u17", "gfinv(a, 0x20009) ^ gfmul(a, b, 0x20009) ^ gfinv(a ^ a, 0x20009)"),
        ("u1", "montmul(a, b & 0, 1)"),
        ("u45", "montmul(a, b >> 1, a | 1 | 1 << 44)"),
        ("u64", "addmod(a >> 1, b >> 1, a | 1 << 63) ^ submod(a >> 1, b >> 1, b | 1 << 63)"),
    ],
)
def test_expansions_keep_their_meaning(types, body):
    graph = graph_of(f"cipher f(a: {types}, b: {types}) -> {types} = {body}")
    expanded, session = legalise_arithmetic(graph, 16), session_for(graph, blocks=40)
    assert interpret(expanded, session) == interpret(graph, session)
    assert not {op.kind for op in expanded.ops} & {Kind.GFINV, Kind.MONTMUL, Kind.ADDMOD}


@pytest.mark.parametrize(("join", "split"), [("join", "split"), ("join_le", "split_le")])
def test_a_change_of_word_size_can_be_a_loop(join, split):
    graph = graph_of(f"""
        cipher f(x: u8[52]) -> u8[52] {{
            let words = {split}({join}(x), 32)
            return {split}({join}([words[i] + words[(i + 5) % 13] for i in 0..13]), 8)
        }}""")
    regrouped, loops = regroup(graph)
    routine, session = reroll(regrouped, loops, Style(), 16), session_for(graph)
    assert len(loops) == 2
    assert kinds_in(routine).count(Access.RECEIVE) == kinds_in(routine).count(Access.SEND) == 4
    assert replay(routine, session) == interpret(graph, session)
