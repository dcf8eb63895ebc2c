"""The commands, their exit statuses and their files, with a stand-in for the mapper."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import dfc
from dfc.backends.ga144.backend import GA144
from tests.product import tiny
from tests.product.tiny import CIPHERTEXT, KEY, PLAINTEXT

COMPILE = ("compile", "tiny.df", "--target", "ga144")


def files():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


def test_version_and_targets(cli):
    assert cli("--version").out == f"dfc {dfc.__version__}\n"
    assert any(line.startswith("ga144 ") for line in cli("targets").out.splitlines())


def test_help_imports_no_heavy_library():
    code = "import sys, dfc.cli; print({'lark', 'ortools', 'Crypto', 'networkx'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_examples_are_listed_printed_and_copied_but_never_over_a_file(cli):
    assert "speck.df" in json.loads(cli("examples", "--json").out)
    text = cli("examples", "speck").out
    assert cli("examples", "speck.df", "-o", "mine").status == 0
    assert Path("mine/speck.df").read_text() == text
    Path("mine/speck.df").write_text("edited")
    assert cli("examples", "speck.df", "-o", "mine").status == 2
    assert Path("mine/speck.df").read_text() == "edited"


def test_a_missing_file_that_names_an_example_means_it_and_says_so(cli):
    assert "bundled speck.df" in cli("check", "speck.df").err
    Path("speck.df").write_text(tiny.SOURCE)
    outcome = cli("check", "speck.df")
    assert (outcome.err, outcome.out.split("(")[0]) == ("", "mask")
    assert cli("check", "elsewhere/aes.df").status == 2


def test_check_runs_every_test_under_its_own_params(cli):
    source = (
        "param N = 1\ncipher f(x: u8) -> u8 = x + N\ntest f(1) == 2\ntest f(1) == {} with N = 5\n"
    )
    Path("f.df").write_text(source.format(6))
    assert json.loads(cli("check", "f.df", "--json").out)["tests"] == 2
    Path("f.df").write_text(source.format(7))
    outcome = cli("check", "f.df")
    assert outcome.status == 1
    assert outcome.err.startswith("f.df:4:")


def test_check_knows_the_references(cli):
    Path("f.df").write_text('cipher f(x: u8) -> u8 = x\nreference f = "sha265"\n')
    outcome = cli("check", "f.df")
    assert outcome.status == 1
    assert outcome.err.startswith("f.df:2:")
    assert 'did you mean "sha256"' in outcome.err


@pytest.mark.parametrize(
    "key",
    [
        [f"key={KEY.upper()}"],
        [f"key=0x{KEY}"],
        [f"key={bytes.fromhex(KEY).hex(' ')}"],
        [f"key={bytes.fromhex(KEY).hex(':')}"],
        [f"key={', '.join(map(hex, range(16)))}"],
        [f"key={KEY[:16]}", KEY[16:]],
    ],
)
def test_hex_is_read_as_people_write_it(cli, key):
    assert cli("run", "aes.df", *key, f"block={PLAINTEXT}").out == f"{CIPHERTEXT}\n"


def test_run_keeps_state_from_block_to_block(cli):
    Path("f.df").write_text("cipher f(x: u12) -> u12 {\nstate s: u12 = 0\ns += x\nreturn s\n}")
    assert cli("run", "f.df", "x=0fff", "x=0002").out == "0fff\n0001\n"
    assert cli("run", "f.df", "x=1000").status == 2


def test_run_refuses_inputs_that_break_a_requirement(cli):
    Path("f.df").write_text('cipher f(x: u8) -> u8 {\nrequire x < 9, "a digit"\nreturn x\n}')
    outcome = cli("run", "f.df", "x=09")
    assert (outcome.status, outcome.out) == (1, "")
    assert "a digit" in outcome.err


def test_trace_lists_the_layers(cli):
    outcome = cli("run", "aes.df", f"key={KEY}", f"block={PLAINTEXT}", "--trace")
    assert outcome.out == f"{CIPHERTEXT}\n"
    assert ") = 63cab7040953d051cd60e0e7ba70e18c\n" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "aes.df", f"key={KEY}"], "no value for `block`"),
        (["run", "aes.df", f"key={KEY}00", f"block={PLAINTEXT}"], "takes 32 hex digits"),
        (["run", "aes.df", f"key={KEY}g", f"block={PLAINTEXT}"], "not hex"),
        (["run", "aes.df", f"kye={KEY}"], "did you mean `key`"),
        (["run", "aes.df", f"{KEY}=key"], "no input of that name"),
        (["run", "aes.df", KEY], "has no name"),
        (["run", "aes.df", f"key={KEY}", f"key={KEY}", f"block={KEY}"], "has 2 values"),
        (["run", "aes.df", "--fix", f"key={KEY}", f"key={KEY}"], "was fixed"),
        (["run", "aes.json"], "cannot read aes.json"),
        (["run", "aes.json", "-D", "N=1"], "-D does not apply"),
        (["compile", "aes.df"], "--target ga144"),
        (["compile", "aes.df", "--target", "ga14"], "did you mean `ga144`"),
        (["compile", "aess.df", "--target", "ga144"], "did you mean aes.df"),
        (["compile", "aes.df", "--target", "ga144", "--fix", KEY], "NAME=HEX"),
        (["compile", "aes.df", "--target", "ga144", "--fix", "key=", KEY], "quotes"),
        (["compile", "aes.df", "--target", "ga144", "--fix", f"block={KEY}"], "not a `once`"),
        (["compile", "speck.df", "--target", "ga144", "--io", "404"], "has no pins"),
        (["compile", "speck.df", "--target", "ga144", "--avoid", "118"], "no node 118"),
        (["compile", "speck.df", "--target", "ga144", "--avoid", "1;2"], "not a node number"),
        (["compile", "speck.df", "--target", "ga144", "--max-nodes", "0"], "from 1"),
        (["compile", "speck.df", "--target", "ga144", "--seed", "-1"], "between 0"),
        (["check", "aes.df", "-D", "KEY_BITS"], "whole number"),
        (["check", "aes.df", "-D", "KEYBITS=192"], "KEY_BITS"),
        (["check", "aes.df", "--entry", "decript"], "decrypt"),
        (["verify", "aes.df", "--reference", "md5"], "does not fit"),
        (["verify", "aes.df", "--trials", "-1"], "--trials"),
        (["verify", "aes.df", "--vectors", "none.rsp"], "cannot read none.rsp"),
    ],
)
def test_bad_usage_is_status_2_and_repeats_no_key(cli, arguments, message):
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert KEY[4:20] not in outcome.err
    assert files() == []


def test_compile_writes_files_that_run_without_the_source(cli, monkeypatch):
    tiny.install(monkeypatch)
    outcome = cli(*COMPILE, "-o", "a/b")
    assert outcome.status == 0
    assert all(part in outcome.out for part in ("608", "mask", "cold latency", "simulated"))
    assert files() == [f"a/b/tiny.{kind}" for kind in ("boot", "ga", "html", "json")] + ["tiny.df"]
    assert cli("verify", "a/b/tiny.json", "--source", "tiny.df").status == 0
    Path("tiny.df").unlink()
    assert cli("run", "a/b/tiny.json", "key=ff00", "block=0ff0", "block=0000").out == "f0f0\nff00\n"


def test_the_json_summary_is_all_that_goes_to_stdout(cli, monkeypatch):
    tiny.install(monkeypatch)
    outcome = cli(*COMPILE, "--json", "--dump", "graph")
    summary = json.loads(outcome.out)
    assert (summary["verified"], summary["nodes"]) == (True, 2)
    assert 0 < summary["latency_ns"] < summary["cold_latency_ns"]
    assert summary["throughput_mbps"] > 0 < summary["energy_nj"]
    assert "== graph ==" in outcome.err


def test_an_unknown_stage_is_refused_before_the_compile(cli, monkeypatch):
    tiny.install(monkeypatch)
    monkeypatch.setattr(GA144, "compile", lambda *_: pytest.fail("it compiled"))
    outcome = cli(*COMPILE, "--dump", "grpah")
    assert outcome.status == 2
    assert "graph, unroll, repeats, simplify" in outcome.err


@pytest.mark.parametrize(
    ("work", "message"), [("and", "wrong result"), ("xor @b drop", "error: the image fails")]
)
def test_a_wrong_image_is_not_written_over_a_good_one(cli, monkeypatch, work, message):
    tiny.install(monkeypatch)
    cli(*COMPILE)
    good = Path("tiny.json").read_text()
    tiny.install(monkeypatch, work)
    outcome = cli(*COMPILE, "--json")
    assert (outcome.status, json.loads(outcome.out)["verified"]) == (1, False)
    assert message in outcome.err
    assert Path("tiny.json").read_text() == good


@pytest.mark.parametrize(("work", "message"), [("and", "wrong result"), ("@b", "the checker")])
def test_an_edited_image_is_explained_by_its_changed_nodes(cli, monkeypatch, work, message):
    tiny.install(monkeypatch)
    cli(*COMPILE)
    document = json.loads(Path("tiny.json").read_text())
    document["nodes"]["608"]["ram"] = tiny.image(work).nodes[608].ram
    Path("tiny.json").write_text(json.dumps(document))
    outcome = cli("verify", "tiny.json", "--source", "tiny.df")
    assert outcome.status == 1
    assert message in outcome.err
    assert "node 608 has changed since it was compiled; it serves `mask`" in outcome.err


def test_no_node_is_blamed_in_an_image_that_is_as_compiled(cli, monkeypatch):
    tiny.install(monkeypatch, "and")
    error = cli(*COMPILE).err
    assert "wrong result" in error
    assert "has changed" not in error


def test_constraints_are_checked_apart_from_the_mapper(cli, monkeypatch):
    tiny.install(monkeypatch)
    outcome = cli(*COMPILE, "--avoid", "008,608")
    assert outcome.status == 1
    assert "node 608 is used" in outcome.err


@pytest.mark.parametrize("name", ["tiny.json", "tiny.ga"])
def test_a_file_of_the_users_own_is_not_replaced(cli, monkeypatch, name):
    tiny.install(monkeypatch)
    Path(name).write_text("mine")
    assert cli(*COMPILE).status == 2
    assert (files(), Path(name).read_text()) == (["tiny.df", name], "mine")


def test_an_output_folder_that_is_a_file_is_refused(cli, monkeypatch):
    tiny.install(monkeypatch)
    assert "not a folder" in cli(*COMPILE, "-o", "tiny.df/out").err


def test_ctrl_c_while_writing_leaves_nothing(cli, monkeypatch):
    tiny.install(monkeypatch)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupt)
    assert cli(*COMPILE).status == 130
    assert files() == ["tiny.df"]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": "dfc-ga144/1", "nod', '{"format":"dfc-x/1"}']
)
def test_a_file_that_is_no_image_is_status_1(cli, text):
    Path("a.json").write_text(text)
    outcome = cli("run", "a.json")
    assert outcome.status == 1
    assert "a.json" in outcome.err


def test_a_failing_test_gives_its_place_once(cli):
    Path("f.df").write_text("cipher f(x: u8) -> u8 = x + 1\ntest f(1) == 3\n")
    outcome = cli("check", "f.df")
    assert outcome.status == 1
    assert outcome.err.startswith("f.df:2:1: error: `f` disagrees with this test\n")
    assert outcome.err.count("f.df:2") == 1
