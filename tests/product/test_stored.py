"""What users stored must open in every later version."""

import json
import shutil
from pathlib import Path

import pytest

import dfc

STORED = Path(__file__).parents[1] / "stored"
LEAK = ("leak", STORED / "ga144.json", "--traces", 40, "--until", 20, "--jobs", 1)


def mix(key, s):
    for _ in range(5):
        x, low = s ^ key, s % 16
        s = ((x << 3 | x >> 5) + (low * low + 3 * low + 1) % 16) % 256
    return bytes([s])


def stored(name):
    return json.loads((STORED / name).read_text())


def rebuilt(name):
    program = dfc.compile(STORED / "mix.df", layout=STORED / f"{name}.layout.json")
    assert program.run(key=0x5A, block=0xC3) == mix(0x5A, 0xC3)
    return program


@pytest.mark.parametrize("name", ["ga144", "lpsp", "masked", "slow"])
def test_a_stored_image_runs(name):
    assert dfc.load(STORED / f"{name}.json").run(key=0x5A, block=0xC3) == mix(0x5A, 0xC3)


@pytest.mark.parametrize("name", ["ga144", "masked"])
def test_a_stored_ga144_layout_is_reused_with_no_search(name, monkeypatch):
    monkeypatch.setattr(
        "dfc.backends.ga144.mapper.find_instances", lambda *_: pytest.fail("it searched anew")
    )
    program = rebuilt(name)
    assert program.image.nodes.keys() == dfc.load(STORED / f"{name}.json").image.nodes.keys()


def test_a_stored_lpsp_layout_holds_options_and_no_decisions_to_reuse():
    layout = stored("lpsp.layout.json")
    assert layout["decisions"] is None
    assert rebuilt("lpsp").request.given == layout["options"]


def test_a_stored_machine_file_describes_the_machine_that_it_did():
    program = dfc.compile(STORED / "mix.df", "lpsp", machine=STORED / "slow.toml", effort="quick")
    assert program.image.machine == dfc.load(STORED / "slow.json").image.machine
    assert program.image.machine != dfc.load(STORED / "lpsp.json").image.machine


def test_the_layout_of_an_explored_point_brings_its_machine():
    points = {point["name"]: point for point in stored("mix.lpsp.explore.json")["points"]}
    wanted = points["machine-32-entries"]["figures"]["buffer_entries"]
    assert rebuilt("point").figures["buffer_entries"] == wanted == 32


# Summaries and traces are for other tools. dfc looks at one only to say what it is, and before it
# writes over it.
@pytest.mark.parametrize(
    ("name", "what"),
    [("mix.lpsp.explore.json", "an exploration"), ("mix.leak.json", "a leakage assessment")],
)
def test_a_stored_summary_is_told_from_an_image(name, what):
    with pytest.raises(dfc.ImageError, match=f"is the summary of {what}, not an image"):
        dfc.load(STORED / name)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("mix.lpsp.explore.json", ("explore", STORED / "mix.df", "--target", "lpsp", "-o", ".")),
        ("mix.leak.json", (*LEAK, "-o", ".")),
        ("mix.npz", (*LEAK, "--export", "mix.npz")),
        ("mix.trs", (*LEAK, "--export", "mix.trs")),
    ],
)
def test_stored_results_are_not_written_over(cli, name, command):
    """They have no checksum, so nothing shows that the user has not edited them."""
    shutil.copy(STORED / name, name)
    outcome = cli(*command)
    assert outcome.status != 0
    assert f"{name} exists" in outcome.err
    assert "--force" in outcome.err
    assert Path(name).read_bytes() == (STORED / name).read_bytes()
