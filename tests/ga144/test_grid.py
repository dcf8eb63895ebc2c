"""The picture of the chip in the summary."""

import io
from dataclasses import replace

from rich.console import Console

from benchmarks.busy_chip import busy_image
from dfc.backends.ga144.grid import Grid
from dfc.backends.ga144.machine.chip import NODES, RIGHT
from tests.ga144.rig import node, rig


def drawn(image, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(Grid(image))
    return console.file.getvalue()


def test_a_small_image_spells_its_layers_out():
    table = node("1 | 2", p=RIGHT, role="table", layers=("[red]box",))
    assert drawn(rig("@b !b jump 0", layers=("mix", "add"), others={609: table})).splitlines() == [
        "708         .",
        "I/O",
        "",
        "",
        "608        609",
        "mix add    #[red]box",
        "1          2",
        "",
        "node, layers, words used of 64; I/O host, # table",
    ]


def test_a_full_chip_fits_in_80_columns_with_a_legend():
    image = busy_image()
    nodes = {
        number: replace(each, layers=tuple(f"layer{k}" for k in range(number % 6)))
        for number, each in image.nodes.items()
    }
    lines = drawn(replace(image, nodes=nodes)).splitlines()
    assert [line.split() for line in lines[28::-4]] == [
        [f"{number:03}" for number in NODES[start : start + 18]] for start in range(0, 144, 18)
    ]
    assert lines[29].split()[:5] == ["A", "AB", "ABC", "AB…", "AB…"]
    assert lines[-1] == "A:layer0  B:layer1  C:layer2  D:layer3  E:layer4"
