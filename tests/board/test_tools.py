"""`dfc sim`, `dfc disasm`, `--driver` and `--blocks`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from vcd.reader import TokenKind, tokenize

import dfc
from dfc.backends.ga144.backend import GA144
from dfc.backends.ga144.board import driver
from dfc.backends.ga144.board.replay import read_stream
from dfc.backends.ga144.board.stream import boot_stream
from dfc.backends.ga144.board.waves import Happening
from dfc.backends.ga144.machine.chip import port_towards
from dfc.backends.ga144.machine.image import Host
from tests.board.chips import booted, ga_tools_stream
from tests.ga144.rig import node
from tests.product import tiny

PAIR = """\
node 100 /b east
3 for 21 !b next warm
node 101 /a west
: main @ 2* !b main ;
"""
# Sends a key and a block, and shows the result on its pins. Node 216 does no more than load.
OWN_DRIVER = """\
node 217 /a north /io 0x20000
1 ! 0xff00 ! 0 ! 0x0ff0 ! @ !b @
node 216 warm
"""
COMPILE = ("compile", "tiny.df", "--target", "ga144", "--io", 217)


@pytest.fixture
def at_217(cli, monkeypatch):
    """Makes the back end answer with the tiny image, moved to node 317 with its host at 217."""
    Path("tiny.df").write_text(tiny.SOURCE)
    image = tiny.image()
    host = image.instances[0][0]
    lists = (tuple(replace(t, neighbour=317) for t in ts) for ts in (host.session, host.block))
    nodes = {317: replace(image.nodes[608], b=port_towards(317, 217))}
    moved = replace(image, nodes=nodes, instances=((Host(217, *lists),),))
    monkeypatch.setattr(GA144, "compile", lambda _, g, *__: replace(moved, signature=g.signature))


def test_sim_traces_the_chosen_nodes(cli):
    Path("f.ga").write_text(PAIR)
    outcome = cli("sim", "f.ga", "--trace", "101")
    _, *lines, last = outcome.out.splitlines()
    assert re.fullmatch(r"every node is waiting after [0-9]{2,3}\.[0-9] ns", last)
    assert sum("-> 101: 00015" in line for line in lines) == 4
    assert sum("-> io: 0002a" in line for line in lines) == 4
    assert {line.split()[1] for line in lines if "->" not in line} == {"101"}
    assert lines[0].split()[:6] == ["4.30", "101", "000", "@", "2*", "!b"]
    times = [float(line.split()[0]) for line in lines]
    assert times == sorted(times)


def test_waveforms_show_traffic_and_activity(cli):
    Path("f.ga").write_text(PAIR)
    assert cli("sim", "f.ga", "--vcd", "f.vcd").status == 0
    assert cli("sim", "f.ga", "--vcd", "f.vcd").status == 0
    names, changes = {}, {}
    with Path("f.vcd").open("rb") as file:
        for kind, _, data in tokenize(file):
            if kind is TokenKind.SCOPE:
                scope = data.ident
            elif kind is TokenKind.VAR:
                names[data.id_code] = f"{scope}.{data.reference}"
            elif kind in (TokenKind.CHANGE_SCALAR, TokenKind.CHANGE_VECTOR):
                changes.setdefault(names[data.id_code], []).append(data.value)
    assert changes["node_100.to_101"][-1] == 21
    assert len(changes["node_100.to_101_sent"]) == 4
    assert changes["node_101.io"][-1] == 42
    assert changes["node_101.awake"][:3] == ["1", "0", "1"]
    assert cli("sim", "f.ga", "--vcd", "f.ga").status == 2


def test_sim_runs_a_compiled_file_with_serial_input(cli, monkeypatch):
    tiny.install(monkeypatch)
    host = dfc.compile("tiny.df").image.instances[0][0]
    dfc.compile("tiny.df").save()
    code = driver.transfer_code(host.session + host.block, {"key": 5, "block": 6})
    Path("in").write_bytes(driver.request(code))
    assert "reads it: 3 " in cli("sim", "tiny.ga", "--send", "in").out


@pytest.mark.parametrize(
    ("source", "options", "status", "message"),
    [
        ("node 1 : main main ;", ["--until", "2us"], 0, "still running after 2,000.0 ns"),
        ("node 1\n dup xor", [], 1, "f.ga:2:"),
        ("node 1 " + ", 0 " * 65, [], 1, "65 words do not fit"),
        ("", [], 1, "node 708"),
        ("node 101 relay", [], 1, "ROM routine"),
        ("node 101 asm\ndup dup +\njump warm", [], 0, "warning: node 101 at 0x000 adds before"),
        ("node 101 asm\n.\ndup +*\njump warm", [], 0, "warning: node 101 at 0x001 adds before"),
        ("node 101 asm\ndup\ndup", [], 0, "warning: node 101 at 0x002 has come to undefined RAM"),
        ("node 303 east a! { @p b! @b } ! 0x100 ! warm", [], 0, "warning: node 304 executing"),
        ("node 117 ldata a! @ warm", [], 1, "reads 0x171, which is `ldata`, the data register"),
        ("node 9 data a! ! warm", [], 1, "writes to 0x141, which is `data`, the data register"),
        ("\\ old line ends\rnode\u00a01 warm", [], 0, "every node is waiting"),
        ("dup drop", [], 1, "before any line like `node 708`"),
        ("node 008 warm", [], 1, "write 8, not 008"),
        ("node 1 dup if", [], 1, "without its `then`"),
        ("include f.ga", [], 1, "include itself"),
        ("include missing.ga", [], 1, "cannot read"),
        # ga-tools itself turns each of these into other code, without a word.
        ("node 1 asm\n\ndup xor", [], 1, "f.ga:3:"),
        ("node 1 asm\ndup dup dup drop", [], 1, "`drop` does not fit"),
        ("node 1 asm\n/p 1", [], 1, "no `/p`"),
        ("node 1 asm\n: main dup", [], 1, "a line of its own"),
        ("node 1 asm\ndup dup jump 9", [], 1, "cannot reach 0x9"),
        ("node 1 asm\n: on\n@p !b jump on\n7", ["--until", "1US"], 0, "still running"),
        ("node 1 warm", ["--trace", "718"], 2, "no node `718`"),
        ("node 1 warm", ["--until", "5"], 2, "unit"),
    ],
)
def test_how_sim_ends(cli, source, options, status, message):
    Path("f.ga").write_text(source)
    outcome = cli("sim", "f.ga", *options)
    assert outcome.status == status
    assert message in outcome.out + outcome.err


def test_sim_goes_on_after_an_unsettled_sum_and_warns_once(cli):
    Path("f.ga").write_text("node 303 asm\n@p push\n2\n@p @p +\n40\n2\n!b next 2\njump warm")
    outcome = cli("sim", "f.ga", "--trace", 303)
    assert (outcome.out.count("-> io: 0002a"), outcome.out.count("warning")) == (3, 1)


def test_a_booted_node_still_hangs_at_an_unsettled_sum():
    board = booted(b"")
    board.send(boot_stream({608: node("dup dup +")}))
    board.run(100_000)
    assert "before its operands have settled" in board.take_faults()[0]


@pytest.mark.parametrize(
    ("a", "b", "product"), [(0x10000, 0x10000, 0x8000), (0x30000, 0x1001, 0x3F7FF)]
)
def test_sim_multiplies_fractions_as_the_rom_does(cli, a, b, product):
    Path("f.ga").write_text(f"node 404 {a} {b} *.17 !b !b warm")
    shown = re.findall(r"io: (\w+)", cli("sim", "f.ga", "--trace", 404).out)
    assert shown == [f"{product:05x}", f"{a:05x}"]


def test_disasm_reads_an_image_and_the_streams_of_both_tools(cli, compiled):
    aes = compiled("aes.df")
    aes.save()
    Path("theirs.boot").write_bytes(ga_tools_stream("aes.ga"))
    for name in ("aes.json", "aes.boot", "theirs.boot"):
        headings = [line for line in cli("disasm", name).out.splitlines() if line[:4] == "node"]
        nodes = {*aes.image.nodes, *([708] if name != "aes.json" else [])}
        assert headings == [f"node {number:03}" for number in sorted(nodes)]
    ours, theirs = (read_stream(Path(n).read_bytes(), n) for n in ("aes.boot", "theirs.boot"))
    assert {n: replace(own, ram=own.ram or (0,)) for n, own in ours.items()} == theirs
    outcome = cli("disasm", Path("aes.html").rename("page"))
    assert outcome.status == 1
    assert "no boot stream" in outcome.err


@pytest.mark.parametrize(
    ("command", "file", "advice"),
    [
        ("run", "f.ga", "dfc sim f.ga"),
        ("run", "f.lpsp", "python -m dfc.backends.lpsp f.lpsp"),
        ("verify", "f.boot", "f.json"),
        ("check", "f.json", "dfc run f.json"),
        ("sim", "a b.df", "dfc run 'a b.df'"),
        ("disasm", "f.GA", "dfc sim"),
    ],
)
def test_a_file_of_another_kind_names_its_command(cli, command, file, advice):
    Path(file).touch()
    outcome = cli(command, file)
    assert outcome.status == 2
    assert advice in outcome.err.partition("hint:")[2]


def test_two_drivers_cannot_share_a_node(cli, at_217):
    Path("own.ga").write_text("node 217 warm node 117 warm")
    outcome = cli(*COMPILE, "--driver", "217=own.ga", "--driver", "117=own.ga")
    assert (outcome.status, "two files have code" in outcome.err) == (2, True)


def test_the_summary_says_when_a_driver_is_missing(cli, at_217):
    assert "--driver 217=FILE.ga" in cli(*COMPILE).out
    assert "no driver for host 217" in json.loads(cli(*COMPILE, "--json").out)["notes"][0]
    outcome = cli("run", "tiny.json", "key=0000", "block=0000", "--port", "missing")
    assert "--io 708" in outcome.err


def test_your_own_driver_is_in_both_files_and_in_the_layout(cli, at_217):
    Path("own.ga").write_text(OWN_DRIVER)
    assert "note:" not in cli(*COMPILE, "--driver", "217=own.ga", "--save-layout", "layout").out
    for stream in (Path("tiny.boot").read_bytes(), ga_tools_stream("tiny.ga")):
        events = booted(stream, stepped=[]).take_events()
        shown = [event[3][0] for event in events if event[1:3] == (Happening.IO_WRITE, 217)]
        assert shown == [0x20000, 0xF0F0]
    from_python = dfc.compile("tiny.df", io=[217], driver={217: "own.ga"})
    assert from_python.request.settings.avoid == (216,)
    Path("own.ga").unlink()
    assert cli("compile", "--layout", "layout", "-o", "again").status == 0
    assert Path("again/tiny.boot").read_bytes() == from_python.files()[".boot"]


@pytest.mark.parametrize(
    ("value", "source", "message"),
    [
        ("own.ga", "", "takes NODE=FILE.ga"),
        ("217=missing.ga", "", "cannot read missing.ga"),
        ("216=own.ga", "", "not a node with pins"),
        ("217=own.ga", "node 216 warm", "no code for node 217"),
        ("217=own.ga", "include tiny.df", "cannot use `include`"),
        ("117=own.ga", "node 117 warm", "left out"),
    ],
)
def test_a_driver_that_cannot_be_used(cli, at_217, value, source, message):
    Path("own.ga").write_text(source)
    outcome = cli(*COMPILE, "--driver", value)
    assert message in outcome.out + outcome.err


def test_blocks_of_several_inputs_as_text_and_as_bytes(cli):
    Path("f.df").write_text("cipher f(once k: u8, x: u8, y: u8[2]) -> u8 = k + x + y[1]")
    Path("text").write_text("y=00 01 x=10\r\nx=20 y=0002\r\n", encoding="utf-16")
    Path("bytes").write_bytes(b"\x10\0\1\x20\0\2")
    assert cli("run", "f.df", "k=30", "--blocks", "text").out == "41\n52\n"
    assert cli("run", "f.df", "k=30", "--blocks", "bytes", "--raw").out == "AR"


@pytest.mark.parametrize(
    ("data", "more", "message"),
    [
        (b"0001\n5ec2e7\n", [], "blocks:2:1: error: `block` (u16) takes 4 hex digits"),
        (b"block=0001 key=5ec2", [], "write block=HEX"),
        (b"\x89\x01\xfe", [], "needs --raw"),
        (b"abc", ["--raw"], "whole number of blocks of 2"),
        (b"# nothing", [], "holds no block"),
        (b"0001", ["block=0001"], "comes from --blocks"),
    ],
)
def test_a_bad_file_of_blocks_runs_none(cli, data, more, message):
    Path("tiny.df").write_text(tiny.SOURCE)
    Path("blocks").write_bytes(data)
    outcome = cli("run", "tiny.df", "key=0000", *more, "--blocks", "blocks")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert "5ec2" not in outcome.err
