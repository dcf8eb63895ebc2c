"""What users stored must open in every later version."""

from pathlib import Path

import pytest

import dfc

STORED = Path(__file__).parents[1] / "stored"
NAMES = ["ga144", "lpsp", "masked"]


def mix(key, s):
    for _ in range(5):
        x, low = s ^ key, s % 16
        s = ((x << 3 | x >> 5) + (low * low + 3 * low + 1) % 16) % 256
    return bytes([s])


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_image_runs(name):
    assert dfc.load(STORED / f"{name}.json").run(key=0x5A, block=0xC3) == mix(0x5A, 0xC3)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_layout_gives_a_right_image(name):
    program = dfc.compile(STORED / "mix.df", layout=STORED / f"{name}.layout.json")
    assert program.run(key=0x5A, block=0xC3) == mix(0x5A, 0xC3)
