import json
import re
from pathlib import Path

from dfc.backends.lpsp.machine.assembler import assemble
from dfc.backends.lpsp.machine.check import check
from dfc.backends.lpsp.machine.description_file import parse_machine
from dfc.backends.lpsp.machine.image_file import from_binary, from_json, to_json
from dfc.conformance import Conformance

DOC = (Path(__file__).parents[2] / "docs/lpsp.md").read_text(encoding="utf-8")
QUICK = ("--target", "lpsp", "--effort", "quick")


class TestLPSP(Conformance):
    target = "lpsp"


def example(language):
    return re.search(f"(?s)```{language}\n(.*?)```", DOC)[1]


def test_the_listing_in_the_docs_runs(cli):
    image = assemble(example("lpsp"))
    assert check(image) == ([], [])
    Path("triple.json").write_text(to_json(image))
    assert cli("run", "triple.json", "x=00000005")[:2] == (0, "0000000f\n")


def test_a_compile_writes_one_program_in_three_forms(cli):
    Path("small.toml").write_text(example("toml"))
    outcome = cli("compile", "speck.df", *QUICK, "--machine", "small.toml", "-o", ".", "--json")
    summary = json.loads(outcome.out)
    assert summary["verified"]
    assert 0 < summary["lower_bound_ns"] <= summary["latency_ns"] <= summary["cold_latency_ns"]
    assert min(summary[name] for name in ("throughput_mbps", "commands", "parallelism")) > 0
    image = from_json(Path("speck.json").read_text(), "speck.json")
    assert image.machine == parse_machine(example("toml"), "small.toml")
    assert assemble(Path("speck.lpsp").read_text()) == image
    assert from_binary(Path("speck.bin").read_bytes(), "speck.bin") == image


def test_the_summary_shows_model_time_and_the_units(cli):
    outcome = cli("compile", "speck.df", *QUICK, "-o", ".")
    assert "model time" in outcome.out
    assert re.search(r"ADD +[0-9,]+ +[0-9]+%", outcome.out)
    assert re.search(r"4, 100 MHz +off", outcome.out)


def test_a_wrong_machine_is_bad_usage(cli):
    Path("m.toml").write_text(example("toml").replace("4", "99"))
    outcome = cli("compile", "speck.df", *QUICK, "--machine", "m.toml")
    assert outcome.status == 2
    assert "m.toml:4:1: error: buffers.entries must be" in outcome.err
