"""Saving a layout, and rebuilding from it."""

import json
from pathlib import Path

import pytest

import dfc
from tests.product.tiny import KEY

pytestmark = pytest.mark.usefixtures("toy")

SOURCE = """\
param N = 1
cipher first(x: u8) -> u8 = x
cipher second(once key: u128, x: u128) -> u128 = (x + N) ^ (x <<< 3) ^ key
"""
REBUILD = ("compile", "f.df", "--layout", "f.layout.json", "-o", "again")


@pytest.fixture
def saved(cli):
    Path("f.df").write_text(SOURCE)
    Path("clock").write_text("7")
    options = ("--lanes", 1, "--padded", "--clock", Path("clock").resolve(), "--seed", 5)
    program = ("f.df", "--entry", "second", "-D", "N=9")
    outcome = cli(
        "compile", *program, "--target", "toy", *options, "--save-layout", "f.layout.json"
    )
    assert "scheduling" in outcome.err
    Path("clock").unlink()
    return Path("f.layout.json")


def edit(path, **members):
    path.write_text(json.dumps({**json.loads(path.read_text()), **members}))


def test_a_layout_alone_rebuilds_the_same_bytes_without_the_search(cli, saved):
    outcome = cli("compile", "--layout", saved, "-o", "again", "--save-layout", "again/layout")
    assert outcome.status == 0
    assert "scheduling" not in outcome.err
    assert Path("again/f.json").read_bytes() == Path("f.json").read_bytes()
    assert Path("again/layout").read_bytes() == saved.read_bytes()
    assert str(Path.cwd()) not in saved.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_layout_may_have_been_through_an_editor(cli, saved, encoding):
    saved.write_text(saved.read_text(), encoding=encoding, newline="\r\n")
    assert cli(*REBUILD).status == 0


def test_a_layout_may_be_sorted_and_with_no_checksum_edited(cli, saved):
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=1, sort_keys=True))
    assert "scheduling" not in cli(*REBUILD).err
    assert Path("again/f.json").read_bytes() == Path("f.json").read_bytes()
    edit(saved, options={"lanes": "3"}, checksum=None)
    assert dfc.compile("f.df", layout=saved).figures["nodes"] == 3


def test_options_beside_a_layout_replace_its_own(saved):
    rebuilt = dfc.compile("f.df", layout=saved, lanes=8, padded=False, defines={"N": 2})
    assert (rebuilt.figures["nodes"], rebuilt.image.cycle_ns) == (8, 7)
    assert rebuilt.run(key=0, x=0) == (2).to_bytes(16)


def test_decisions_that_no_longer_hold_still_give_a_verified_image(cli, saved):
    stale = [0] * len(json.loads(saved.read_text())["decisions"])
    edit(saved, dfc="0.0.1", decisions=stale, checksum=None)
    assert "the search was run again" in cli(*REBUILD).out
    assert Path("again/f.json").read_bytes() == Path("f.json").read_bytes()


def test_a_layout_holds_no_fixed_value_and_asks_for_it(cli, saved):
    dfc.compile("f.df", "toy", entry="second", fix={"key": KEY}).save_layout(saved)
    assert KEY[8:] not in saved.read_text()
    assert str(int(KEY, 16)) not in saved.read_text()
    assert "add --fix key=HEX" in cli(*REBUILD).err
    assert cli(*REBUILD, "--fix", f"key={KEY}").status == 0


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"format": "dfc-layout/2"}, "newer than dfc-layout/1"),
        ({"format": "dfc-toy/1"}, '"dfc-layout/1"'),
        ({"target": "gone"}, "not installed"),
        ({"decisions": [0]}, '"checksum"'),
        ({"options": {"lanes": "2"}}, "does not match its checksum"),
        ({"source": {"file": "f.df", "entry": "first"}}, "does not match its checksum"),
        ({"options": []}, '"options"'),
        ({"options": {"lanes": "99"}}, "from 0 to 64"),
        ({"options": {"lanes": [[]]}}, "--lanes"),
        ({"options": {"effort": {}}}, "damaged"),
        ({"options": {"clock": "f.df"}}, "wrong form"),
        ({"options": {"wings": "2"}}, "--wings"),
    ],
)
def test_a_damaged_or_newer_layout_is_refused(cli, saved, members, message):
    edit(saved, **members)
    outcome = cli(*REBUILD)
    assert outcome.status == 1
    assert message in outcome.err
    assert saved.name in outcome.err


def test_mix_ups_are_explained(cli, saved):
    assert "is for toy, not for ga144" in cli(*REBUILD, "--target", "ga144").err
    assert "is a layout, not an image" in cli("run", saved).err
    assert "cannot take the place" in cli(*REBUILD, "--save-layout", "again/f.json").err
    Path("notes").write_text("mine")
    assert cli(*REBUILD, "--save-layout", "notes").status == 2
    with pytest.raises(dfc.UsageError, match="no layout"):
        dfc.load("f.json").save_layout("other")
    saved.write_text(saved.read_text()[:90])
    assert "cut short" in cli(*REBUILD).err
