"""A stranger's back end gets all of dfc, and a broken one takes nothing with it."""

import inspect
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import typer

import dfc
from dfc import plugin
from dfc.cli.commands import app
from dfc.compiler.reroll.replay import replay
from dfc.conformance import Conformance
from dfc.conformance.suite import PROGRAMS
from dfc.targets import RESERVED

pytestmark = pytest.mark.usefixtures("toy")

COMPILE = ("compile", PROGRAMS, "--target", "toy")
GUIDE = Path(__file__).parents[2] / "docs/backends.md"
STORED = Path(__file__).parents[1] / "stored"
STATES = """cipher f(once k: u8, x: u8) -> u8 {
    state s = 5 as u8
    state t = [k + 1, 3]
    s += x ^ t[0]
    t = [t[1], s]
    return s
}"""
LONG_LOOP = """cipher f(x: u16) -> u16 {
    var a = x
    for i in 0..6000 { a = ((a <<< 3) + a) ^ x }
    return a
}"""


def test_its_options_reach_it_from_the_command_line_and_from_python(cli):
    Path("clock").write_bytes("7\r\n".encode("utf-16"))
    arguments = ("compile", "--padded", "--lanes=3", PROGRAMS, "--clock", "clock", "--target=TOY")
    summary = json.loads(cli(*arguments, "--json").out)
    assert (summary["nodes"], summary["latency_ns"]) == (3, 14)
    compiled = dfc.compile(PROGRAMS, "toy", lanes=3, padded=True, clock=Path("clock"))
    assert compiled.save("api")[0].read_text() == Path("programs.json").read_text()
    assert dfc.compile(PROGRAMS, "toy", padded=False, lanes=None).figures["latency_ns"] == 10


def test_help_and_targets_list_its_options(cli):
    for text in (cli("compile", "--help").out, cli("explore", "-h").out, cli("targets").out):
        assert all(part in text for part in ("--lanes", "[lanes]", "--padded", "--max-nodes"))
    assert json.loads(cli("targets", "--json").out)["toy"]["optimize"] == ["latency", "energy"]


def test_only_the_back_end_in_use_is_loaded():
    code = (
        "import sys, atexit, dfc.cli\natexit.register(lambda: print(*sys.modules))\ndfc.cli.main()"
    )

    def loaded(*arguments):
        out = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
        return {"dfc_toy", "dfc.backends"}.intersection(out.split())

    assert loaded("--help") == set()
    assert loaded("verify", PROGRAMS, "--target", "toy", "--lanes", "1") == {"dfc_toy"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*COMPILE, "--max-nodes", "4"], "does not apply to toy\nhint: it is an option of ga144"),
        (["compile", PROGRAMS, "--target", "ga144", "--padded"], "it is an option of toy"),
        (["run", PROGRAMS, "key=0001", "block=0001", "--lanes", "2"], "add --target"),
        (["verify", "a.json", "--lanes", "2"], "--lanes does not apply to an image"),
        ([*COMPILE, "--lane", "2"], "--lanes"),
        ([*COMPILE, "--lanes", "two"], "whole number from 0 to 64"),
        ([*COMPILE, "--lanes", "1", "--lanes", "2"], "two values"),
        ([*COMPILE, "--clock", "none"], "--clock: cannot read none"),
        ([*COMPILE, "--optimize", "nodes"], "--optimize latency|energy"),
        (["compile", PROGRAMS, "--target", "ga144", "--vdd", "3.3"], "1.8, 2.0, 2.2"),
        (["compile", PROGRAMS, "--target", "ga144", "--instances", "23"], "to 22, or `max`"),
    ],
)
def test_a_wrong_or_misplaced_option_is_a_usage_error(cli, arguments, message):
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    "options", [{"lane": 1}, {"lanes": [1]}, {"padded": "no"}, {"clock": 3}, {"seed": "1"}]
)
def test_python_gets_usage_errors_too(options):
    with pytest.raises(dfc.UsageError, match=f"--{next(iter(options))}"):
        dfc.compile(PROGRAMS, "toy", **options)


def test_its_files_are_written_and_its_image_runs_and_verifies(cli):
    assert "model figures" in cli(*COMPILE).out
    assert Path("programs.bin").read_bytes() == b"\xff\n\0"
    assert "cipher chain(" in Path("programs.txt").read_text()
    assert cli(*COMPILE).status == 0
    assert cli("run", "programs.json", "key=0010", "block=0001", "block=0002").out == "0011\n0013\n"
    assert cli("verify", "programs.json", "--source", PROGRAMS).status == 0


def test_a_binary_file_with_no_image_beside_it_is_the_users_own(cli):
    Path("programs.bin").write_bytes(b"mine")
    assert cli(*COMPILE).status == 2
    assert Path("programs.bin").read_bytes() == b"mine"


def test_more_arbitrations_find_a_rare_race(cli, toy, monkeypatch):
    right = toy.simulate

    def racy(self, image, sessions, seed):
        simulation = right(self, image, sessions, seed)
        wrong = [[result ^ 1 for result in results] for results in simulation.results]
        return replace(simulation, results=wrong) if seed == 300 else simulation

    monkeypatch.setattr(toy, "simulate", racy)
    verify = ("verify", PROGRAMS, "--target", "toy", "--arbitrations")
    assert "from 200 seeds" in cli(*verify, 200).out
    outcome = cli(*verify, 400)
    assert outcome.status == 1
    assert "wrong result" in outcome.err
    assert "seed 300" in outcome.err


def test_time_may_depend_on_the_seed_but_not_on_data(toy, monkeypatch):
    right = toy.simulate

    def timed(timing):
        def simulate(self, image, sessions, seed):
            return replace(right(self, image, sessions, seed), timing=timing(sessions[0], seed))

        monkeypatch.setattr(toy, "simulate", simulate)
        return dfc.compile(PROGRAMS, "toy").verification.constant_time

    assert timed(lambda session, seed: seed) is True
    assert timed(lambda session, seed: None) is None
    with pytest.raises(dfc.VerificationError, match="same time"):
        timed(lambda session, seed: seed + session.once["key"] % 2)


SUBCLASS = "from dfc_toy import Toy, p\nclass Other(Toy):\n    "


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import not_installed", "ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("class Other: pass", "not a subclass"),
        ("from dfc.plugin import Backend as Other", "abstract"),
        (SUBCLASS + "options = (p.Option('seed', 'N', ''),)", "`seed` is taken"),
        (SUBCLASS + "options = ('lanes',)", "must be an `Option`"),
        (SUBCLASS + "objectives = ()", "objectives"),
    ],
)
def test_a_broken_plugin_gives_a_message_and_leaves_the_others_working(cli, install, code, message):
    install("broken", code)
    listing = cli("targets")
    assert listing.status == 0
    assert "toy " in listing.out
    assert message in listing.err
    assert "other 1.0" in listing.err
    outcome = cli("compile", PROGRAMS, "--target", "broken", "--its-option", "1")
    assert outcome.status == 1
    assert message in outcome.err
    assert cli(*COMPILE, "--lanes", "1").status == cli("compile", "--help").status == 0


def test_a_crash_in_a_plugin_is_laid_at_its_door(cli, install):
    install("Crashing", SUBCLASS + "def compile(*_): 1 / 0")
    outcome = cli("compile", PROGRAMS, "--target", "crashing")
    assert outcome.status == 1
    assert "other.py:3: ZeroDivisionError" in outcome.err
    assert "a bug in other 1.0" in outcome.err


def test_two_plugins_may_not_claim_one_name(cli, install):
    install("toy", SUBCLASS + "pass")
    outcome = cli(*COMPILE)
    assert outcome.status == 1
    assert "dfc_toy 1.0" in outcome.err
    assert "other 1.0" in outcome.err
    assert "ga144 " in cli("targets").out


def test_a_plugin_that_claims_a_target_of_dfcs_own_is_the_one_to_go(cli, install):
    install("c", SUBCLASS + "pass")
    outcome = cli("compile", PROGRAMS, "--target", "c")
    assert outcome.status == 1
    assert "hint: uninstall other 1.0, or" in outcome.err


def test_two_plugins_may_give_one_name_to_different_options(cli, install):
    install("first", SUBCLASS + "options = (p.Option('lanes', '', 'A switch here.'),)")
    assert json.loads(cli(*COMPILE, "--lanes", "5", "--json").out)["nodes"] == 5


def test_no_back_end_can_take_a_name_that_dfc_uses():
    commands = typer.main.get_command(app).commands
    params = (p for name in ("compile", "run", "verify", "explore") for p in commands[name].params)
    used = {flag[2:].replace("-", "_") for p in params for flag in p.opts if flag.startswith("--")}
    used.update(*(inspect.signature(f).parameters for f in (dfc.compile, dfc.explore)))
    assert used - RESERVED == {"options"}


def test_the_toolkit_rolls_loops_and_keeps_their_meaning():
    graph = plugin.expand(dfc.Source("speck.df").graph, 16)
    session = plugin.Session({"key": 0x1918111009080100}, ({"block": 0x6574694C},))
    flat, *_, rolled = plugin.routines(graph)
    assert sum(map(len, rolled.blocks)) < sum(map(len, flat.blocks)) / 4
    assert replay(flat, session) == replay(rolled, session) == [0xA86842F2]


def test_the_guide_names_all_of_the_toolkit_and_the_protocol():
    members = {*vars(plugin.Backend), *plugin.Backend.__annotations__}
    for name in (*plugin.__all__, *(name for name in members if not name.startswith("_"))):
        assert re.search(rf"`{name}\b", GUIDE.read_text()), name


def test_the_back_end_that_the_releases_guide_printed_works(cli, install):
    install("serial", (STORED / "serial_plugin.txt").read_text() + "\nOther = Serial")
    for entry in ("chain", *Conformance.programs):
        outcome = cli("compile", PROGRAMS, "--entry", entry, "--target", "serial", "--name", entry)
        assert outcome.status == 0
    assert cli("run", "chain.json", "key=0010", "block=0001", "block=0002").out == "0011\n0013\n"
    assert "200 ns" in cli("compile", PROGRAMS, "--target", "serial", "--mhz", "5").out
    assert "no choices" in cli("explore", PROGRAMS, "--target", "serial").err


@pytest.mark.parametrize("options", [(), ("--fix", "k=01"), ("--mask", "1")])
def test_that_back_end_finds_each_states_first_value_before_the_state(cli, install, options):
    install("serial", (STORED / "serial_plugin.txt").read_text() + "\nOther = Serial")
    Path("f.df").write_text(STATES)
    outcome = cli("compile", "f.df", "--target", "serial", *options)
    assert outcome.status == 0, outcome.err


def test_a_plugin_gets_a_flat_graph_unless_it_takes_structure(toy, monkeypatch, tmp_path):
    (path := tmp_path / "long.df").write_text(LONG_LOOP)
    source = dfc.Source(path)
    assert not source.graph_for(toy()).regions
    monkeypatch.setattr(toy, "takes_structure", True)
    graph = plugin.unroll(source.graph_for(toy()), plugin.LOOP_BUDGET)
    assert [region.turns for region in graph.regions] == [6000]
    assert max(plugin.runs(next(plugin.routines(graph)).block).values()) == 6000
