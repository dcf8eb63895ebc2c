"""The mapper on programs that are small enough to try every candidate, and on its constraints."""

import pytest

import dfc
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.check import check
from dfc.backends.ga144.mapper.candidates import Catalogue
from dfc.backends.ga144.mapper.emit import emit
from dfc.backends.ga144.mapper.estimate import replications
from dfc.backends.ga144.mapper.place import dedicated_tables, place
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.region import find_region
from dfc.backends.ga144.mapper.search import Trial, run_side_by_side
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret, requirements_hold
from tests.ga144.ga_tools_checks import assert_ga_source_loads, assert_listing_assembles
from tests.random_programs import program
from tests.shapes import LONG, SHAPES, graph_of, prepare, session_for


def assert_each_candidate_runs(graph, most_nodes):
    """A compile only shows the winner, but the losers must be right too."""
    sessions = [session_for(graph, seed) for seed in (1, 2)]
    if not all(requirements_hold(graph, session) for session in sessions):
        pytest.skip("the inputs drawn break a precondition")
    expected = tuple(tuple(interpret(graph, session)) for session in sessions)
    region, fitted = find_region(Settings()), 0
    # With little room, the same rollings are lowered in other ways.
    candidates = [
        c for room in (144, 6) for c in Catalogue(prepare(graph), Goal.LATENCY, room, 1e9).all()
    ]
    for candidate in {c.recipe: c for c in candidates}.values():
        if candidate.nodes > max(most_nodes, min(other.nodes for other in candidates)):
            continue
        problem = candidate.problem
        dedicated = dedicated_tables(problem) if candidate.recipe.compact else ()
        start = place(problem, region, next(replications(problem)), 144, dedicated, 0)
        trial = Trial(problem, start, 1, 0)
        trial.search(len(problem.program.atoms) / 4000 + 0.01)
        run_side_by_side([trial], lambda done: None)
        if trial.plan.fits():
            fitted += 1
            image = emit(problem, trial.plan)
            assert not check(image, Settings()).faults
            assert simulate.run(image, sessions).results == expected
    assert fitted


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_of_program(name):
    assert_each_candidate_runs(graph_of(SHAPES[name]), 14)


@pytest.mark.parametrize("seed", range(5000, 5400 if LONG else 5008))
def test_random_programs(seed):
    assert_each_candidate_runs(graph_of(program(seed)), 16)


def compile_text(tmp_path, text, **options):
    path = tmp_path / "f.df"
    path.write_text(text)
    return dfc.compile(path, effort="quick", **options)


@pytest.mark.parametrize(
    ("entries", "width"), [(2, 18), (32, 5), (64, 20), (128, 16), (256, 3), (256, 18), (512, 9)]
)
def test_tables_of_each_kind(tmp_path, entries, width):
    bits = entries.bit_length() - 1
    text = f"""
        const T = [((x * x * x * 2654435761 + 12345 * x) >> 3) as u{width} for x in 0..{entries}]
        cipher f(x: u{bits}) -> u{width} = T[x]"""
    compiled = compile_text(tmp_path, text)
    graph = graph_of(text)
    session = session_for(graph, blocks=4 * entries)
    assert list(simulate.run(compiled.image, [session]).results[0]) == interpret(graph, session)


def test_aes_beats_the_paper_even_at_quick_effort(compiled):
    figures = compiled("aes.df").figures
    assert figures["cold_latency_ns"] < 15_000


@pytest.mark.parametrize("name", ["aes.df", "rc6.df"])
def test_ga_tools_agrees_on_compiled_code(compiled, name):
    assert_listing_assembles(compiled(name).image)
    assert_ga_source_loads(compiled(name).image)


def test_max_nodes_is_kept(compiled):
    assert compiled("speck.df", max_nodes=4).figures["nodes"] <= 4


def test_a_corridor_is_enough(tmp_path):
    """Only the top row is left, so every table and route must make do with two neighbours."""
    walls = [600 + column for column in range(18)]
    compiled = compile_text(
        tmp_path, SHAPES["schedule read backwards"].replace("30", "12"), avoid=walls
    )
    assert all(node >= 700 for node in compiled.image.nodes)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"avoid": [708]}, "the host must be 708, which --avoid rules out"),
        ({"avoid": [707, 608, 709]}, "leaves the host 708 without a neighbour"),
        ({"avoid": [707, 709, 607, 609, 508]}, "the 2 nodes that --avoid leaves within reach"),
        ({"max_nodes": 1}, "does not fit --max-nodes 1"),
    ],
)
def test_impossible_constraints_are_explained(tmp_path, options, reason):
    with pytest.raises(CompileError, match=reason):
        compile_text(tmp_path, SHAPES["several passes"], **options)


def test_a_refusal_names_the_layer_that_takes_the_room(tmp_path):
    text = (
        "const T = [(x * x * 77 % 65521) as u16 for x in 0..16384]\n"
        "layer small(x: u14) -> u14 = x + 1\n"
        "layer large(x: u14) -> u16 = T[x]\n"
        "cipher f(x: u14) -> u16 = large(small(x))\n"
    )
    with pytest.raises(CompileError, match=r"about \d+ nodes.*\n  large \(.*f.df:3\)") as refusal:
        compile_text(tmp_path, text)
    assert refusal.value.span.line == 3
    assert refusal.value.hint


def test_tables_are_seated_beyond_a_corridor(tmp_path):
    text = "const T = [(x * x + x / 3) as u8 for x in 0..256]\ncipher f(x: u8) -> u8 = T[x]"
    corridor = [700, *range(600, 617)]
    assert compile_text(tmp_path, text, io=[701], avoid=corridor).figures["nodes"] > 16
    with pytest.raises(CompileError, match="no place for its tables"):
        compile_text(tmp_path, text, avoid=list(range(600, 618)))


def test_a_block_with_nothing_in_or_out_is_refused(tmp_path):
    with pytest.raises(CompileError, match="nothing going in or out"):
        compile_text(tmp_path, "cipher f(x: u8[0]) -> u8[0] = x")


def test_deep_nesting_and_long_chains_of_casts(tmp_path):
    layers = "".join(
        f"layer g{n}(x: u8) -> u8 = [[[[g{n - 1}(x) for a in 0..1][0] for b in 0..1][0]"
        " for c in 0..1][0] for d in 0..1][0]\n"
        for n in range(1, 190)
    )
    text = f"""layer g0(x: u8) -> u8 = x + 1
        {layers}
        cipher f(x: u8) -> u8 {{
            var y = g189(x)
            for i in 0..1500 {{ y = y as u9 as u8 }}
            return y * x
        }}"""
    assert compile_text(tmp_path, text).run(x="05") == b"\x1e"
