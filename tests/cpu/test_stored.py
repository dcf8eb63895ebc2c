"""What the release wrote for `c` and `rv32` must open in every later version."""

from pathlib import Path

import pytest

import dfc

STORED = Path(__file__).parents[1] / "stored"
INPUTS = {"key": 0x5A, "block": 0xC3}


@pytest.mark.parametrize(
    ("image", "source"),
    [("c", "mix"), ("rv32", "mix"), ("c-loop", "rounds"), ("rv32-hardware", "layers")],
)
def test_a_stored_image_runs(image, source):
    loaded = dfc.load(STORED / f"{image}.json")
    assert loaded.run(**INPUTS) == dfc.Source(STORED / f"{source}.df").run(**INPUTS)


def test_the_repeats_of_a_stored_image_are_loops_in_its_c():
    assert "for (uint32_t turn = 0; turn < " in dfc.load(STORED / "c-loop.json").files()[".c"]


@pytest.mark.parametrize("target", ["c", "rv32"])
def test_a_stored_layout_gives_a_right_image(target):
    compiled = dfc.compile(STORED / "mix.df", layout=STORED / f"{target}.layout.json")
    assert compiled.run(**INPUTS) == dfc.load(STORED / f"{target}.json").run(**INPUTS)


def test_a_stored_machine_charges_what_it_did():
    compiled = dfc.compile(STORED / "layers.df", "rv32", machine=STORED / "cpu-machine.toml")
    stored = dfc.load(STORED / "rv32-hardware.json")
    assert compiled.figures["hardware_cycles"] == stored.figures["hardware_cycles"] == 3 + 1 + 2 + 1
    assert compiled.notes == stored.notes
