"""The masked graph computes what the plain one does, and none of its values tells a secret."""

from random import Random

import pytest

from dfc import dsl
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.graph import Kind
from dfc.compiler.masking import share, sums
from dfc.compiler.masking.share import mask
from dfc.verification.drawing import Drawer
from tests.masking.exact import leaking_values
from tests.masking.programs import TINY, tiny
from tests.random_programs import program
from tests.shapes import LONG, SHAPES, graph_of, session_for


def assert_same_results(graph, session):
    masked, masking = mask(graph)
    encoded = masking.encode(masked.signature, session, Random(0))
    assert interpret(masked, encoded) == interpret(graph, session)


@pytest.mark.parametrize("name", TINY)
def test_each_value_has_one_distribution_for_all_secrets(name):
    graph = tiny(name)
    assert_same_results(graph, session_for(graph, blocks=40))
    assert leaking_values(*mask(graph)) == []


@pytest.mark.parametrize("name", ["sum", "less"])
def test_carries_between_digits_are_masked(name, monkeypatch):
    monkeypatch.setattr(sums, "DIGIT_BITS", 2)
    assert leaking_values(*mask(tiny(name))) == []


@pytest.mark.parametrize("name", ["and of related words", "sum", "table"])
def test_the_check_finds_a_leak_if_an_input_mask_or_the_blind_is_missing(name):
    graph, masking = mask(tiny(name))
    inputs = len(graph.signature.inputs) - 1
    assert leaking_values(graph, masking, zeroed=[0])
    assert any(leaking_values(graph, masking, zeroed=[inputs + n]) for n in (0, 1))


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_of_program_keeps_its_results(name):
    graph = graph_of(SHAPES[name])
    assert_same_results(graph, session_for(graph))


@pytest.mark.parametrize("seed", range(1000 if LONG else 25))
def test_a_random_program_keeps_its_results_or_is_refused_by_line(seed):
    graph = dsl.load_text(program(seed), "random.df").graph()
    try:
        assert_same_results(graph, next(iter(Drawer(graph, {}, None, seed).cases(1))).session)
    except CompileError as error:
        assert "--mask" in error.message
        assert error.span.line > 0


def test_each_block_renews_the_shares_of_a_key():
    graph, _ = mask(graph_of("cipher f(once k: u8, x: u8) -> u8 = k ^ x"))

    def inputs_of(value):
        op = graph.ops[value]
        if op.kind is Kind.INPUT:
            return {graph.signature.inputs[op.attr[0]].name}
        return set().union(*map(inputs_of, op.args))

    found = [(inputs_of(state.initial), inputs_of(state.next)) for state in graph.states]
    assert found == [({"k_share0"}, {"random"}), ({"k_share1"}, {"random"})]


def test_a_wide_sum_takes_whole_words_of_randomness():
    graph, _ = mask(graph_of("cipher f(x: u32, y: u32) -> u32 = (((x + y) <<< 1) + y) <<< 1"))
    random = graph.signature.inputs[-1]
    assert (random.width, random.count) == (32, 5)  # two inputs, two sums and the blind


def test_added_inputs_keep_clear_of_the_programs_names():
    graph = graph_of("cipher f(once k: u8, k_share0: u8, random: u8) -> u8 = k & k_share0 ^ random")
    names = [port.name for port in mask(graph)[0].signature.inputs]
    assert names == ["k_share0_", "k_share1", "k_share0", "random", "random_"]
    assert_same_results(graph, session_for(graph))


@pytest.mark.parametrize(
    ("expression", "what"),
    [
        ("x * y", "a product of two data words"),
        ("montmul(x, y, 0xfff1)", "`montmul`"),
        ("[(i * i) as u16 for i in 0..2048][x[0..11]]", "a lookup at an index of 11 bits"),
    ],
)
def test_what_has_no_gadget_is_refused_at_its_line(expression, what):
    graph = graph_of(f"cipher f(x: u16, y: u16) -> u16 {{\n\n return y ^ {expression}\n}}")
    with pytest.raises(CompileError, match=f"cannot mask {what}") as refusal:
        mask(graph)
    assert refusal.value.span.line == 3
    assert "leave out --mask" in refusal.value.hint


def test_a_program_that_grows_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(share, "MOST_OPERATIONS", 500)
    with pytest.raises(CompileError, match="passes 500 operations") as refusal:
        mask(graph_of(SHAPES["swap"]))
    assert refusal.value.span.line == 4
