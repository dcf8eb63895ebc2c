"""The GA144's report, and figures at other supplies."""

import json
from dataclasses import asdict

import pytest

import dfc
from benchmarks.busy_chip import busy_image
from dfc.backends.ga144.machine.chip import DOWN, LEFT
from dfc.backends.ga144.machine.image import Host, Image, Transfer, Work
from dfc.backends.ga144.machine.simulate import measure
from dfc.backends.ga144.report import report_html
from dfc.backends.ga144.scenes import TRANSFERS, path_by_layer, stretches
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import Subject
from tests.ga144.rig import blocks, node, rig
from tests.reports import Document, data_of, rendered

INVERT = (
    "layer flip(x: u8) -> u8 = ~x\ncipher f(once key: u8, block: u8) -> u8 = flip(block) ^ key\n"
)


def page_of(image, session):
    return report_html(image, 1.8, Subject("", {}, None, session, asdict(measure(image, session))))


def test_the_runs_last_as_long_as_the_figures_say(compiled):
    speck = compiled("speck.df")
    first, later, stream = data_of(speck.files()[".html"])["scenes"]
    assert first["duration"] == speck.figures["cold_latency_ns"]
    assert later["duration"] == speck.figures["latency_ns"]
    assert stream["duration"] > 2 * later["duration"]
    for scene in (first, later, stream):
        total = sum(time for *_, time in scene["breakdown"])
        assert total == pytest.approx(scene["duration"], abs=0.02)


def test_each_node_has_its_words_and_its_source_lines(compiled):
    speck = compiled("speck.df")
    data = data_of(speck.files()[".html"])
    lines = [line for excerpt in data["source"] for line in excerpt["lines"]]
    parts = {int(part["name"]): part for part in data["parts"]}
    assert set(parts) == {*speck.image.nodes, 708}
    assert parts[708]["cell"] == [8, 0]
    for number, each in speck.image.nodes.items():
        rows = [data["listing"][row] for row in parts[number]["rows"]]
        words = [int(remark[:5] if code else text, 16) for _, text, remark, code, _ in rows]
        assert tuple(words) == each.ram
    marked = {lines[line] for part in parts.values() for line, _ in part["lines"]}
    assert any(">>> " in line and " + " in line for line in marked)


def test_a_later_block_is_not_charged_for_the_session():
    lines = (Work("f.df", 1, "setup", 30, 0), Work("f.df", 2, "mix", 0, 10))
    image = rig("@b . . . | !b jump 0", lines=lines)
    first, later, _ = (path_by_layer(image, each) for each in stretches(image, blocks(1)[0]))
    assert first == {TRANSFERS: 10600, "setup": 4275, "mix": 1425}
    assert later == {TRANSFERS: 10600, "mix": 5700}


def test_a_pipeline_of_144_nodes_is_shown_in_order_and_in_flight(tmp_path):
    page = page_of(busy_image(), Session({}, ({"block": 1},)))
    data = data_of(page)
    names = [part["name"] for part in data["parts"]]
    assert (len(names), names[:2], names[-1]) == (144, ["708", "707"], "709")
    assert data["scenes"][2]["about"].startswith("32 blocks")
    shown = rendered(page, tmp_path, "run=3&part=104")
    assert (len(shown.of_class("part")), len(shown.of_class("critical"))) == (144, 143)
    assert "words from 204 (32)" in shown.texts["facts"]


def test_instances_are_told_apart_and_the_slowest_has_the_path():
    def host(number, neighbour):
        send = Transfer(neighbour, True, name="x", width=8)
        return (Host(number, (), (send, Transfer(neighbour, False, name="result", width=8))),)

    quick, slow = node("@b !b jump 0", b=DOWN), node("@b . . . | !b jump 0", b=DOWN)
    idle = node("@b", b=LEFT, role="table")
    image = Image({608: quick, 609: slow, 610: idle}, (host(708, 608), host(709, 609)))
    data = data_of(page_of(image, blocks(1)[0]))
    groups = {part["name"]: part["group"][-1] for part in data["parts"]}
    assert groups == {"708": "1", "608": "1", "709": "2", "609": "2", "610": "2"}
    on_path = {data["parts"][part]["name"] for part, *_ in data["scenes"][1]["path"]["stays"]}
    assert on_path == {"709", "609"}


@pytest.mark.parametrize(("volts", "time", "energy"), [(2.0, 0.91, 1.2346), (2.2, 0.84, 1.4938)])
def test_a_higher_supply_is_faster_and_costs_energy(cli, tmp_path, volts, time, energy):
    (tmp_path / "f.df").write_text(INVERT)
    command = ("compile", "f.df", "--target", "ga144", "--effort", "quick", "--json")
    scaled = json.loads(cli(*command, "--vdd", volts).out)
    plain = dfc.load("f.json").figures
    assert (plain["supply_v"], scaled["supply_v"], scaled["nodes"]) == (1.8, volts, plain["nodes"])
    ratios = {"cold_latency_ns": time, "latency_ns": time, "throughput_mbps": 1 / time}
    for name, ratio in (ratios | {"energy_nj": energy, "energy_low_nj": energy}).items():
        assert scaled[name] == pytest.approx(plain[name] * ratio, rel=1e-4)

    page = (tmp_path / "f.html").read_text()
    assert f"supply{volts:g} V" in Document(page).texts["figures"]
    assert data_of(page)["scenes"][1]["duration"] == pytest.approx(scaled["latency_ns"], abs=1e-3)
    assert ("outside the recommended" in page) == (volts == 2.2)
    assert any("outside the recommended" in note for note in scaled["notes"]) == (volts == 2.2)
