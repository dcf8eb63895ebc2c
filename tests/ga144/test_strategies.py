"""The first plan, the objectives, several instances, and plans that are stored or moved."""

import copy
from dataclasses import replace
from random import Random

import pytest

import dfc
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.check import check
from dfc.backends.ga144.machine.chip import IO_NODES
from dfc.backends.ga144.mapper import layout, map_graph
from dfc.backends.ga144.mapper.candidates import Catalogue
from dfc.backends.ga144.mapper.emit import emit
from dfc.backends.ga144.mapper.place import place
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.mapper.region import find_region
from dfc.backends.ga144.mapper.search import Trial
from dfc.backends.ga144.mapper.tiles import largest_tiles, most_tiles
from dfc.backends.ga144.mapper.tuning import TUNING
from dfc.backends.ga144.mapper.variants import Ranker
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import CompileError
from dfc.compiler.interpreter.sessions import interpret
from tests.shapes import SHAPES, graph_of, prepare, session_for

SUBSTITUTION = """
    const S = [(x * x * x + 5 * x + x / 7) as u8 for x in 0..256]
    cipher f(once k: u8[2], x: u8[2]) -> u8[2] {
        var (a, b) = x
        for r in 0..6 { (a, b) = (S[a ^ k[0]] ^ b, S[b ^ k[1]] + a) }
        return [a, b]
    }"""


@pytest.fixture(scope="module")
def substitution(tmp_path_factory):
    path = tmp_path_factory.mktemp("strategies") / "f.df"
    path.write_text(SUBSTITUTION)
    return path


def smallest(graph):
    return Ranker(144, TUNING).smallest(Catalogue(prepare(graph), Goal.LATENCY, 144, 2500).first(2))


@pytest.mark.parametrize("name", SHAPES)
def test_the_first_plan_fits_and_runs_without_any_annealing(name):
    graph = graph_of(SHAPES[name])
    for variant in smallest(graph):
        problem = variant.candidate.problem
        trial = Trial(
            problem, place(problem, find_region(Settings()), variant.copies, 144, (), 0), 1, 0
        )
        if trial.construct(0.02):
            break
    image, session = emit(problem, trial.plan), session_for(graph)
    assert not check(image, Settings()).faults
    assert list(simulate.run(image, [session]).results[0]) == interpret(graph, session)


def test_negotiation_alone_makes_a_miss_fit():
    graph = graph_of(SHAPES["bytes side by side"])
    variant, *_ = smallest(graph)
    problem = variant.candidate.problem
    start = place(problem, find_region(Settings()), variant.copies, 9, (), 1)
    trial = Trial(problem, start, TUNING.global_placement.cramped_from, 1)
    trial.search(0.002)
    list(trial.stages)
    assert not trial.plan.fits()
    list(trial._negotiate(2, 80))
    image, session = emit(problem, trial.plan), session_for(graph)
    assert not check(image, Settings(max_nodes=9)).faults
    assert list(simulate.run(image, [session]).results[0]) == interpret(graph, session)


@pytest.mark.parametrize(
    ("objective", "figure", "ratio"), [("energy", "energy_nj", 0.7), ("nodes", "nodes", 0.5)]
)
def test_each_objective_wins_on_its_own_figure(compiled, objective, figure, ratio):
    best, usual = compiled("speck.df", optimize=objective), compiled("speck.df")
    assert best.figures[figure] < ratio * usual.figures[figure]


@pytest.mark.parametrize("fix", [{}, {"k": "5ac3"}])
def test_a_pipeline_has_several_blocks_in_flight(compiled, substitution, fix):
    pipeline = compiled(substitution, optimize="throughput", fix=fix)
    (hosts,) = pipeline.image.instances
    period_ns = 16_000 / pipeline.figures["throughput_mbps"]
    assert len(hosts) == 2
    assert period_ns < pipeline.figures["latency_ns"] / (2 if fix else 1.2)


def test_one_io_node_rules_out_a_pipeline_and_two_name_its_ends(compiled, substitution):
    def hosts(io):
        (instance,) = compiled(substitution, optimize="throughput", io=io).image.instances
        return [host.node for host in instance]

    assert hosts([701]) == [701]
    assert hosts([701, 713]) == [701, 713]


def test_aes_beats_the_paper_in_about_its_room(compiled):
    aes = compiled("aes.df", max_nodes=18)
    assert aes.figures["nodes"] <= 18
    assert aes.figures["cold_latency_ns"] < 45_100


def test_instances_share_nothing_and_add_up(compiled):
    avoid = [404, 405]
    one, three = compiled("speck.df"), compiled("speck.df", instances=3, avoid=avoid)
    hosts = {host.node for instance in three.image.instances for host in instance}
    assert len(hosts) == three.figures["instances"] == 3
    assert hosts <= set(IO_NODES)
    assert three.image.nodes.keys().isdisjoint(avoid)
    assert three.figures["throughput_mbps"] > 2 * one.figures["throughput_mbps"]


def test_as_many_instances_as_fit(compiled):
    assert compiled("speck.df", instances="max").figures["instances"] > 15
    assert compiled("speck.df", instances="max", io=[708, 7]).figures["instances"] == 2


def test_instances_follow_the_objective(compiled):
    assert compiled("speck.df", instances=2, optimize="nodes").figures["nodes"] <= 8


def test_tiles_do_not_overlap():
    assert most_tiles(Settings(), 16) >= 8
    tiles = largest_tiles(Settings(), 6, 16, 144)
    assert sorted(len(tile.nodes) for tile in tiles) == [24] * 6
    assert len({node for tile in tiles for node in tile.nodes}) == 144


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("speck.df", {"instances": 3, "io": [708, 705]}, "need 3 I/O nodes"),
        ("speck.df", {"instances": 2, "max_nodes": 2}, "does not fit --max-nodes 2"),
        (
            "speck.df",
            {"instances": 2, "io": [708, 701], "avoid": [707, 709, 608]},
            "do not fit the chip",
        ),
    ],
)
def test_too_many_instances_are_explained(compiled, name, options, reason):
    with pytest.raises(CompileError, match=reason):
        compiled(name, **options)


@pytest.mark.parametrize("options", [{}, {"optimize": "throughput"}, {"instances": 2}])
def test_a_layout_rebuilds_the_image_without_a_search(
    compiled, substitution, tmp_path, monkeypatch, options
):
    first = compiled(substitution, **options)
    first.save_layout(tmp_path / "f.layout.json")
    monkeypatch.setattr("dfc.backends.ga144.mapper.find_instances", None)
    assert dfc.compile(substitution, layout=tmp_path / "f.layout.json").image == first.image


def test_a_damaged_layout_is_dropped_or_still_right():
    graph, random = graph_of(SUBSTITUTION), Random(0)
    sound = map_graph(
        prepare(graph), Settings(effort="quick"), lambda *_: None, lambda *_: None
    ).layout
    session, prepared, dropped = session_for(graph), prepare(graph), 0
    for _ in range(60):
        damaged = copy.deepcopy(sound)
        rows = damaged["plans"][0][random.choice(["events", "events", "banks", "node_hints"])]
        row = random.choice(rows)
        if random.random() < 0.3:
            rows.remove(row)
            rows.insert(random.randrange(len(rows)), row)
        elif random.random() < 0.2:
            rows.append([0, *row[1:]])
        else:
            row[random.randrange(len(row))] += random.choice([-100, -1, 1, 100, 10**6])
        instances = layout.from_json(prepared, Goal.LATENCY, replace(Settings(), layout=damaged))
        dropped += instances is None
        for instance in instances or ():
            image = emit(instance.candidate.problem, instance.plan)
            assert list(simulate.run(image, [session]).results[0]) == interpret(graph, session)
    assert 20 < dropped < 60
