from dataclasses import replace

import pytest

from dfc.backends.lpsp.design_space import variations
from dfc.backends.lpsp.machine.description_file import (
    BUNDLED,
    bundled_machine,
    parse_machine,
    to_toml,
)
from dfc.backends.lpsp.machine.isa import Unit
from dfc.plugin import UsageError

DEFAULT = BUNDLED["default"].read_text()
FORMAT = 'format = "dfc-lpsp-machine/1"\n'


def test_the_default_machine_has_the_papers_regions():
    machine = bundled_machine()
    assert [region.period_ps for region in machine.regions] == [4000, 6250, 10000, 8000]
    shared = (Unit.EXTRACT, Unit.COMBINE, Unit.REPLICATE, Unit.READSBOX, Unit.READREG)
    assert {machine.region_of[unit].name for unit in shared} == {"3"}
    assert machine.region_of[Unit.GFMUL].name == "4"
    assert (
        machine.delivery_ps(Unit.ADD, Unit.XOR2) == machine.delivery_ps(Unit.ADD, Unit.SUB) == 8000
    )


def test_nothing_crosses_in_the_synchronous_machine():
    machine = bundled_machine("synchronous")
    assert not any(machine.crosses(Unit.ADD, unit) for unit in Unit)
    assert machine.issue_mhz == machine.regions[0].mhz


def test_the_50_mhz_machine_differs_from_the_default_in_its_clocks_alone():
    default = bundled_machine()
    regions = tuple(replace(region, mhz=50) for region in default.regions)
    slow = replace(default, name="50mhz", regions=regions, issue_mhz=50, global_mhz=50)
    assert bundled_machine("50mhz") == slow


def test_a_key_that_is_left_out_has_its_default():
    machine = parse_machine(FORMAT + "[buffers]\nentries = 4\n", "folder/small.toml")
    assert machine == replace(bundled_machine(), name="small", entries=4)


@pytest.mark.parametrize("name", BUNDLED)
def test_every_variation_is_a_valid_and_distinct_machine(name):
    machines = list(variations(bundled_machine(name)))
    assert len({replace(machine, name="") for machine in machines}) == len(machines) > 3
    for machine in machines:
        assert parse_machine(to_toml(machine), "m.toml") == machine


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("entries = 16", "entrys = 16", "buffers.entrys is not a known key.*did you mean entries"),
        ("[buffers]", "[buffer]", "buffer is not a known key"),
        ("entries = 16", "entries = 0", "buffers.entries must be a whole number from 1 to 64"),
        ("entries = 16", "entries = true", "buffers.entries must be a whole number"),
        ("entries = 16", "entries = 17", "buffers.entries is 17.*set buffers.tag_bits to 5"),
        ("mhz = 160", "mhz = nan", "regions.3.mhz must be a number"),
        ("mhz = 160", 'mhz = "fast"', "regions.3.mhz must be a number"),
        ("mhz = 160", "mhz = ", "this is not TOML"),
        ('"SUB", "MUL"', '"SUB", "MUL", "AND"', "regions.5.units lists 'AND', which is no unit"),
        ('"SUB", "MUL"', '"SUB", "MUL", "OR"', "regions.5.units lists OR, .* already in region 2"),
        ("machine/1", "machine/2", "format is newer"),
    ],
)
def test_an_error_names_the_line_and_the_key(old, new, message):
    line = DEFAULT[: DEFAULT.index(old)].count("\n") + 1
    with pytest.raises(UsageError, match=f"(?s)^m.toml:{line}:[0-9]+: error: {message}"):
        parse_machine(DEFAULT.replace(old, new), "m.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "format is missing"),
        (FORMAT + "issue = 3", "m.toml:2:1: error: issue must be a table"),
        (FORMAT + "\nissue.mhz = 0", "m.toml:3:1: error: issue.mhz must"),
        (FORMAT + "[regions.2]\nmhz = 300", "regions.2.units is missing"),
        (FORMAT + "name = " + "[" * 5000, "not TOML"),
        (DEFAULT.replace(', "MUL"', ""), "regions has no place for MUL"),
        (
            DEFAULT.replace('"WRITEPOLY", ', "").replace('"SUB"', '"SUB", "WRITEPOLY"'),
            "shares the polynomial register",
        ),
    ],
    ids=range(7),
)
def test_a_description_must_be_whole(text, message):
    with pytest.raises(UsageError, match=message):
        parse_machine(text, "m.toml")
