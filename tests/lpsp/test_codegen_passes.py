"""The code generator's parts, and the graph passes that it brought."""

from collections import Counter
from itertools import product

import pytest

from dfc.backends.lpsp.codegen.dag import ALL
from dfc.backends.lpsp.codegen.moves import MoveStep, find_move, groups
from dfc.backends.lpsp.codegen.rolled import unrolled
from dfc.backends.lpsp.machine.isa import Unit
from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.loop_tree import Repeat, find_loops
from dfc.compiler.passes.fuse_tables import Budget, fuse_tables
from dfc.compiler.passes.interleave import interleave
from dfc.compiler.passes.packing import pack_input_xors
from dfc.compiler.passes.tabulate import tabulate
from dfc.compiler.passes.xor_sharing import share_pairs
from dfc.verification.drawing import Drawer
from tests.lpsp.test_codegen import LONG, example, source, verified
from tests.random_programs import program

BUDGET = Budget(32, 768, 1024)


def same(old, new):
    for case in Drawer(old, {}, None, 0).cases(2):
        assert interpret(new, case.session) == interpret(old, case.session)
    return new


def block_ops(graph):
    flags = zip(graph.ops, live_values(graph), varying(graph), strict=True)
    return [op for op, live, varies in flags if live and varies]


def tables(graph):
    return Counter(op.attr for op in block_ops(graph) if op.kind is Kind.LOOKUP)


def test_fusion_finds_one_table_for_all_rotations_and_leaves_no_products():
    fused = same(example("aes.df"), fuse_tables(example("aes.df"), BUDGET, 0))
    assert sorted(tables(fused).values()) == [16, 144]
    assert not any(op.kind is Kind.GFMUL for op in block_ops(fused))


def test_fusion_keeps_to_its_budget():
    graph = example("twofish.df")
    fused = same(graph, fuse_tables(graph, BUDGET._replace(words=512), 0))
    assert sum(max(table) > 0xFF for table in tables(fused)) == 2


def test_fusion_joins_small_lookups():
    graph = example("present.df")
    fused = same(graph, fuse_tables(graph, BUDGET, 8))
    # Eight in each of 31 rounds, and eight more where the last one spreads over two words.
    assert (tables(graph).total(), tables(fused).total()) == (16 * 31, 8 * 32)


def test_a_calculation_on_a_byte_becomes_one_lookup():
    graph = source("cipher f(x: u8) -> u8 = (x * x + (x >> 3)) ^ (x & (x <<< 1))")
    assert [op.kind for op in block_ops(same(graph, tabulate(graph)))] == [Kind.INPUT, Kind.LOOKUP]


def test_interleaving_leaves_no_wide_move():
    steps = "a = (a <<< i) ^ (a >> i) ^ (~a & (a >>> 2 * i + 1)) ^ (a << 3 * i) ^ 0x123456789 ^ k"
    loop = f"for i in 0..24 {{ {steps} }}"
    graph = source(f"cipher f(once k: u64, x: u64) -> u64 {{\nvar a = x\n{loop}\nreturn a\n}}")
    widths = {
        op.width for op in block_ops(same(graph, interleave(graph, 32))) if op.kind is Kind.ROR
    }
    assert widths == {32}


def test_long_xors_share_their_pairs():
    sums = "x[0] ^ x[1] ^ x[2] ^ k, x[1] ^ x[3] ^ x[0], x[2] ^ x[3] ^ x[1] ^ x[2] ^ x[0]"
    graph = source(f"cipher f(once k: u8, x: u8[4]) -> u8[3] = [{sums}]")
    assert sum(op.kind is Kind.XOR for op in block_ops(same(graph, share_pairs(graph)))) == 4


def test_input_bytes_meet_the_key_a_word_at_a_time():
    graph = source("cipher f(once k: u8[8], x: u8[8]) -> u8[8] = x ^ k")
    packed = same(graph, pack_input_xors(graph, 32))
    assert [op.width for op in block_ops(packed) if op.kind is Kind.XOR] == [32, 32]


@pytest.mark.parametrize("seed", range(400 if LONG else 30))
def test_passes_keep_the_meaning_of_random_programs(seed):
    graph = source(program(seed))
    same(graph, pack_input_xors(share_pairs(fuse_tables(tabulate(graph), BUDGET, 8)), 32))


def test_every_boolean_function_of_three_words():
    terms = [" & ".join(literals) for literals in product(*((f"~{v}", v) for v in "abc"))]
    sums = [" | ".join(t for n, t in enumerate(terms) if f >> n & 1) for f in range(1, 256)]
    verified(source(f"cipher f(a: u32, b: u32, c: u32) -> u32[255] = [{', '.join(sums)}]"))


@pytest.mark.parametrize(
    ("shifts", "care", "steps"),
    [
        ({0: 0xFF}, 0xFF, []),
        ({-16: 0xFF}, ALL, [(Unit.EXTRACT, 8, 2)]),
        ({-8: 0xFF}, ALL, [(Unit.SHR, 16, 8)]),
        ({3: 0xFFF8, -13: 0x7}, ALL, [(Unit.ROL, 16, 3)]),
        ({-5: 0x3F}, ALL, [(Unit.SHL, 32, 21), (Unit.SHR, 32, 26)]),
    ],
)
def test_bits_move_in_the_fewest_commands(shifts, care, steps):
    (group,) = groups(shifts)
    assert find_move(ALL, group, care) == (tuple(MoveStep(*step) for step in steps), None)


def spelled(items):
    return [n for i in items for n in ([i] if isinstance(i, int) else spelled(i.body) * i.times)]


def test_loops_fold_within_the_nesting_and_unroll_within_the_size():
    sequence = [0, *([1] * 7 + [2]) * 5, 3]
    items = find_loops(sequence, 8)
    assert items == (0, Repeat(5, (Repeat(7, (1,)), 2)), 3)
    assert find_loops(sequence, 1) == (0, *(Repeat(7, (1,)), 2) * 5, 3)
    assert unrolled(items, [1] * 4, 4)[1].body == (Repeat(2, (1, 1, 1)), 1, 2)
    assert all(spelled(unrolled(items, [1] * 4, most)) == sequence for most in range(50))
