"""Wide words on systolic rows, at small widths. `benchmarks/public_key.py` has the full sizes."""

import os
from dataclasses import replace
from functools import cache
from random import Random
from unittest.mock import patch

import pytest

import dfc
from dfc import bundled, dsl
from dfc.backends.ga144 import scenes
from dfc.backends.ga144.compile import compile_graph
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.check import check
from dfc.backends.ga144.machine.chip import NODES, neighbours
from dfc.backends.ga144.settings import Settings
from dfc.backends.ga144.systolic import build_rows
from dfc.backends.ga144.systolic.seat import seat
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.values import Session
from dfc.compiler.passes.recurrences import with_recurrences
from dfc.compiler.verify.sampling import edge_word, random_session
from dfc.references.rsa import Form, draw_key
from tests.lpsp.wide_programs import UNEVEN_TURNS, loop_program, wide_program

LONG = bool(os.environ.get("DFC_LONG"))
PLAIN = Settings()
PRODUCT = "cipher f(a: u128, b: u128) -> u128 = a * b"


def rows(graph, settings=PLAIN):
    return build_rows(with_recurrences(graph), settings, lambda *_: None)


def chosen(graph, settings=PLAIN, mapper=lambda *_: None):
    """None stands for the mapper's image."""
    with patch("dfc.backends.ga144.compile.map_graph", mapper):
        return compile_graph(graph, settings, lambda *_: None, lambda *_: None)


def refuse(*_):
    raise CompileError("the mapper's reason")


def graph_of(text):
    return dsl.load_text(text, "test.df").graph()


@cache
def example(name, entry, **params):
    return dsl.load(bundled.named(name), params).graph(entry)


def agrees(graph, settings=PLAIN, prove=True):
    image, rng = rows(graph, settings), Random(0)
    words = (Random.getrandbits, edge_word, edge_word)
    sessions = [random_session(graph.signature, 3, rng, word) for word in words]
    results = simulate.run(image, sessions).results
    assert [list(each) for each in results] == [interpret(graph, each) for each in sessions]
    assert not prove or check(image, settings).proved
    return image


def cold_ps(image, session):
    return simulate.run(image, [session]).session_times[0].duration_ps


@pytest.mark.parametrize("width", [512, 515, 2048])
@pytest.mark.parametrize(
    "expression",
    [
        "a + b - 1",
        "(a < b ? ~a : a | b) ^ ((a == b) as W)",
        "(a - b <<< 77) ^ (a >> 31) ^ (b << 16)",
        "a * (b[0..40] as W)",
        "montmul(a, b >> 1, a | 1 | 1 << N - 1)",
        "addmod(a >> 1, submod(1, b >> 1, ~(0 as W)), ~(0 as W))",
    ],
)
def test_operators(expression, width):
    text = f"cipher f(a: W, b: W) -> W = {expression}"
    graph = graph_of(text.replace("W", f"u{width}").replace("N", str(width)))
    agrees(graph, prove=width < 2048)


@pytest.mark.parametrize("kind", ["<<", ">>", "<<<", ">>>"])
def test_shifts_by_data(kind):
    agrees(graph_of(f"cipher f(a: u130, n: u9) -> u130 = a * 3 {kind} n"))


@pytest.mark.parametrize("order", ["", "_le"])
@pytest.mark.parametrize(("width", "count"), [(8, 32), (8, 33), (32, 8), (20, 7)])
def test_arrays_of_narrow_words_come_in_and_go_out(order, width, count):
    words = f"u{width}[{count}]"
    text = f"""
        cipher f(once k: {words}, x: u8[40]) -> {words} {{
            let clamped = [k[0] & 248] ++ k[1..{count}]
            let product = join{order}(clamped) * (join_le(x[1..17]) as u{width * count})
            return split{order}(product ^ (x[39] as u{width * count}), {width})
        }}
    """
    agrees(graph_of(text))


@pytest.mark.parametrize(
    "expression",
    [
        "a + b - 1",
        "(a < b ? ~a : a | b) ^ ((a == b) as u1000) ^ ((a[0..9] as u1000 < b) as u1000)",
        "(a - b <<< 77) ^ (a >> 500) ^ (b << 16)",
        "a * (b[0..40] as u1000) + (a[0..300] as u1000)",
        "[a, b, 1 << 700, c][a[998..1000]]",
    ],
)
def test_a_row_is_shortened_to_meet_the_budget(expression):
    text = f"""
        cipher f(once k: u1000, a: u1000) -> u1000 {{
            state (b, c) = (k, 5 as u1000)
            (b, c) = (c, b)
            b ^= {expression}
            return b
        }}
    """
    assert len(agrees(graph_of(text), Settings(max_nodes=55)).nodes) < 55


@pytest.mark.parametrize(("width", "nodes"), [(1024, 66), (1043, 66), *[(4096, 144)] * LONG])
def test_a_row_may_be_shorter_than_the_modulus(width, nodes):
    text = f"""
        cipher f(once k: u{width}, x: u{width}) -> u{width} {{
            let m = k | 1 | 1 << {width - 1}
            return submod(montmul(x, k >> 1, m), addmod(x >> 1, k >> 1, m), m)
        }}
    """
    image = agrees(graph_of(text), Settings(max_nodes=nodes), prove=width == 1024)
    assert len(image.nodes) < min(nodes, width // 16)


def test_the_fewest_nodes_are_those_that_a_refusal_names():
    graph = graph_of(f"cipher f(x: u768) -> u768 = montmul(x >> 1, x, {2**768 - 825})")
    fewest = len(agrees(graph, Settings(optimize="nodes"), prove=False).nodes) + 1
    assert fewest < 768 // 16
    with pytest.raises(CompileError, match=f"needs {fewest} nodes"):
        rows(graph, Settings(max_nodes=fewest - 1))


def test_values_that_the_registers_cannot_hold_are_spilled():
    text = """
        const T: u9[64] = [(i * i * 7 % 512) as u9 for i in 0..64]
        cipher f(once k: u200, x: u200) -> u200 {
            state last = k
            var table = [k * k for _ in 0..32]
            for i in 1..32 { table[i] = table[i - 1] + (i < 9 ? k * k : x) <<< 3 }
            last += table[x[0..5]] ^ table[last[7..12]] ^ (T[k[0..6]] as u200)
            return last
        }
    """
    assert any(node.role == "memory" for node in agrees(graph_of(text)).nodes.values())


def test_more_words_go_in_and_out_than_a_driver_can_list():
    text = """
        cipher f(once k: u40[12], x: u40[36]) -> u40[36] =
            [x[i] ^ k[i / 3] + x[35 - i] for i in 0..36]
    """
    agrees(graph_of(text))


def test_a_word_is_joined_from_more_parts_than_there_are_registers():
    agrees(graph_of("cipher f(a: u130) -> u130 = join(reverse(split(a * 3, 2)))"))


def test_both_kinds_of_product_in_one_program():
    agrees(graph_of("cipher f(a: u33, b: u33) -> u33 = gfmul(a * b, b, 1 << 33 | 0x401)"))


def test_narrow_words_tables_and_state():
    text = """
        const T: u8[4] = [7, 200, 0, 31]
        cipher f(once k: u128, x: u128, n: u8) -> u128[2] {
            state (a, b, count) = (k, k * k, 250 as u8)
            (a, b) = (b, a)
            count += n * 3 - T[n[2..4]]
            return [[a, b, x, 5][count[0..2]], join([count, n]) as u128]
        }
    """
    agrees(graph_of(text))


@pytest.mark.parametrize("seed", range(300) if LONG else (1, 2, 3, 4, 5, 7, 8, 9, 12, 13))
def test_random_programs(seed):
    try:
        agrees(graph_of(wide_program(seed)), prove=seed % 4 == 0)
    except CompileError as refusal:
        if not LONG:
            raise
        pytest.skip(refusal.message)


@pytest.mark.parametrize("window", [1, 3, 4, 5])
def test_modexp_at_the_edges(window):
    bits, rng = 128, Random(window)
    ones = (1 << bits) - 1
    sessions = [
        Session({"modulus": m, "exponent": e}, tuple({"block": x} for x in (0, 1, m - 1, ones - 2)))
        for m, e in ((ones, ones), (3, 0), (rng.getrandbits(70) | 1, rng.getrandbits(bits)))
    ]
    image = rows(example("rsa", "modexp", BITS=bits, WINDOW=window))
    for session, results in zip(sessions, simulate.run(image, sessions).results, strict=True):
        m, e = session.once.values()
        assert list(results) == [pow(block["block"], e, m) for block in session.blocks]


def test_independent_halves_run_on_two_rows():
    graph, key = example("rsa", "crt", BITS=256), draw_key(256, Random(1))
    once = dict(zip(("p", "q", "dp", "dq", "qinv"), key.parts(Form.FACTORS), strict=True))
    session = Session(once, ({"block": 12345},))
    two, one = rows(graph), rows(graph, Settings(optimize="nodes"))
    for image in (two, one):
        assert simulate.run(image, [session]).results == ((pow(12345, key.d, key.p * key.q),),)
    assert check(two).proved
    assert cold_ps(two, session) < 0.6 * cold_ps(one, session)
    assert len(rows(graph, Settings(max_nodes=len(two.nodes))).nodes) == len(one.nodes)


def test_a_fixed_key_needs_no_session():
    key = draw_key(128, Random(2))
    fixed = {"modulus": key.p * key.q, "exponent": key.d}
    graph = dfc.Source("rsa.df", defines={"BITS": 128}).program.graph(None, fixed)
    assert len(agrees(graph).instances[0][0].session) == 1


@pytest.mark.parametrize("turn", UNEVEN_TURNS)
def test_code_does_not_grow_with_trip_counts(turn):
    def words(image):
        return sum(len(node.ram) for node in image.nodes.values())

    few, many = (graph_of(loop_program(turn, turns)) for turns in (70, 250))
    image, session = rows(few), random_session(few.signature, 1, Random(0))
    assert list(simulate.run(image, [session]).results[0]) == interpret(few, session)
    assert words(rows(many)) < 1.1 * words(image)


@pytest.mark.parametrize(
    ("name", "entry", "defines"),
    [
        ("rsa.df", "encrypt", {"BITS": 128}),
        ("ecc163.df", "b163_point", {"SCALAR_BITS": 8}),
    ],
)
def test_examples_compile_verify_and_save(name, entry, defines, tmp_path):
    compiled = dfc.compile(name, entry=entry, defines=defines)
    assert compiled.verification.tests == 1
    assert not any("prove" in note for note in compiled.verification.notes)
    assert {work.file for node in compiled.image.nodes.values() for work in node.lines} == {name}
    assert {".json", ".html"} <= {path.suffix for path in compiled.save(tmp_path)}


def test_a_long_first_block_is_profiled_with_no_run_to_time_it(monkeypatch):
    image, session = rows(graph_of(PRODUCT)), Session({}, ({"a": 3, "b": 5},))
    timed = next(scenes.stretches(image, session))
    monkeypatch.setattr(scenes, "_LONG_PS", 0)
    (alone,) = scenes.stretches(image, session, timed.duration_ps)
    assert alone.profile.path == timed.profile.path


@pytest.mark.parametrize(
    "options", [{"io": (217,), "avoid": (216, 316, 115)}, {"avoid": (708,)}, {"instances": 3}]
)
def test_placement_options(options):
    settings = replace(PLAIN, **options)
    assert len(agrees(graph_of(PRODUCT), settings).instances) == settings.instances


@pytest.mark.parametrize("lengths", [[140], [76, 44], [60, 70]])
def test_chains_are_paths_that_do_not_meet(lengths):
    host, switch, chains = seat(lengths, [708], {303})
    used = [node for chain in chains for node in chain]
    assert [len(chain) for chain in chains] == lengths
    assert len(set(used)) == len(used)
    assert set(used) <= set(NODES) - {host, switch, 303}
    for chain in chains:
        assert all(
            b in neighbours(a) for a, b in zip([switch or host, *chain], chain, strict=False)
        )


@pytest.mark.parametrize(
    ("params", "settings", "reason"),
    [
        ({"BITS": 128}, Settings(max_nodes=15), r"needs \d+ nodes, and may have 15"),
        ({"BITS": 64, "WINDOW": 1}, Settings(avoid=(707, 709, 608)), "no free path"),
    ],
)
def test_refusals_give_the_reason(params, settings, reason):
    with pytest.raises(CompileError, match=reason):
        rows(example("rsa", "modexp", **params), settings)


def test_each_way_of_mapping_is_the_other_s_last_resort():
    total = graph_of("cipher f(a: u300, b: u300) -> u300 = a < b ? a + b : a")
    assert chosen(total) is None
    assert chosen(total, mapper=refuse)
    with pytest.raises(CompileError, match="the mapper's reason"):
        chosen(total, Settings(max_nodes=5), refuse)
    with pytest.raises(CompileError, match="may have 5"):
        chosen(graph_of(PRODUCT), Settings(max_nodes=5), refuse)


def test_rows_are_no_last_resort_for_shares_or_narrow_work():
    assert chosen(graph_of(PRODUCT.replace("128", "89")), mapper=refuse)
    for graph in (replace(graph_of(PRODUCT), masked=True), example("speck", None)):
        with pytest.raises(CompileError, match="the mapper's reason"):
            chosen(graph, mapper=refuse)


def test_the_mapper_gets_what_is_narrow_or_small_and_does_not_fit():
    assert chosen(graph_of(PRODUCT))
    assert chosen(example("rsa", "encrypt", BITS=64))
    rounds = "var x = a as u32\nfor _ in 0..99 { x += x <<< 7 }\nreturn a * (x as u128)"
    assert chosen(graph_of(f"cipher f(a: u128) -> u128 {{\n{rounds} }}")) is None
    assert chosen(graph_of(PRODUCT.replace("128", "64"))) is None
    assert chosen(graph_of(PRODUCT), Settings(max_nodes=6)) is None
