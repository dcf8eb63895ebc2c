"""An image made again from its listing or its binary refuses and masks as the first does."""

import json
import sys
from pathlib import Path

import pytest

from dfc.backends.lpsp.__main__ import main
from dfc.backends.lpsp.machine.assembler import assemble
from dfc.backends.lpsp.machine.image_file import from_binary, from_json, to_binary
from dfc.backends.lpsp.machine.listing import listing
from dfc.plugin import ImageError

QUICK = ("--target", "lpsp", "--effort", "quick")
BELOW = """\
cipher f(once top: u32, x: u32) -> u32 {
    require x < top, "too  large; é"
    return x ^ (top >> 16)
}
"""
TOP = "7a5c3e19"


@pytest.fixture
def assembled(cli, monkeypatch, capsys):
    def run(file):
        monkeypatch.setattr(sys, "argv", ["assembler", file])
        status = main()
        out, err = capsys.readouterr()
        Path("again.json").write_text(out)
        return status, err

    return run


def forms(cli, stem):
    Path("listed.lpsp").write_text(cli("disasm", f"{stem}.json").out)
    return f"{stem}.bin", f"{stem}.lpsp", "listed.lpsp"


def test_it_refuses_the_same_inputs_and_shows_no_fixed_value(cli, assembled):
    Path("a  b;c.df").write_text(BELOW)
    assert cli("compile", "a  b;c.df", *QUICK, "--fix", f"top={TOP}", "--name", "f").status == 0
    refusal = cli("run", "f.json", f"x={TOP}")
    assert refusal.status != 0
    assert "large; é" in refusal.err
    for file in forms(cli, "f"):
        assert TOP.encode() not in Path(file).read_bytes()
        assert assembled(file) == (0, "")
        assert cli("run", "again.json", f"x={TOP}") == refusal
        assert cli("run", "again.json", "x=00000001").out == "00007a5d\n"
        first, again = (json.loads(Path(name).read_text()) for name in ("f.json", "again.json"))
        assert again["source"] == first["source"]


def test_it_stays_masked(cli, assembled):
    Path("f.df").write_text("cipher f(once k: u8, x: u8) -> u8 = (k ^ x) & (k >> 1)")
    assert cli("compile", "f.df", *QUICK, "--mask", 1).status == 0
    for file in forms(cli, "f"):
        assert assembled(file) == (0, "")
        assert cli("run", "again.json", "k=3c", "x=0f").out == "12\n"


def test_a_dump_and_an_edit_do_not_lose_the_source_unnoticed(cli, assembled):
    Path("f.df").write_text(BELOW)
    dump = cli("compile", "f.df", *QUICK, "--dump", "listing", "--json").err
    assert "cipher f\n" in dump
    assert "format dfc-lpsp" not in dump
    text = Path("f.lpsp").read_text()
    first, _, rest = text.split("\n", 2)
    for edited, message in (
        (text[: text.index("\nsource ")], "does not match this checksum"),
        (f"{first}\n{rest}".replace(" top ", " most "), "does not fit its inputs"),
        (f"{first}\n{rest}".replace('"requires":"', '"requires":"!'), "`source` is damaged"),
    ):
        Path("edit.lpsp").write_text(edited)
        status, error = assembled("edit.lpsp")
        assert status == 1
        assert message in error


def test_a_released_image_keeps_its_source_in_every_form():
    text = (Path(__file__).parents[1] / "stored/lpsp.json").read_text()
    image = from_json(text, "lpsp.json")
    for again in (assemble(listing(image)), from_binary(to_binary(image), "a.bin")):
        assert again.source == json.loads(text)["source"]


@pytest.mark.parametrize("source", ["[]", "{", '{"requires":1}', "[" * 100_000], ids=range(4))
def test_a_wrong_source_line_is_refused(source):
    with pytest.raises(ImageError, match="`source` is damaged"):
        assemble(f"format dfc-lpsp/1\nsource {source}\n")


def test_disasm_names_a_binary_and_a_listing(cli):
    Path("f.df").write_text(BELOW)
    cli("compile", "f.df", *QUICK)
    Path("f.lpsp").rename("f.txt")
    for file, kind in (("f.bin", "binary"), ("f.txt", "listing")):
        for target in ((), ("--target", "lpsp")):
            outcome = cli("disasm", file, *target)
            assert outcome.status == 2
            assert f"is an LPSP {kind}" in outcome.err
            assert f"python -m dfc.backends.lpsp {file}" in outcome.err
