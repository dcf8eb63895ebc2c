"""`dfc leak` as a user meets it: its inputs, its files, its workers and its errors."""

import json
import signal
import stat
from pathlib import Path

import numpy as np
import pytest

import dfc
from tests.leakage.programs import KEY, ROUND

FEW = ("--traces", 200)


def test_a_program_its_image_and_its_layout_give_one_answer(cli, small, image, round_file):
    small.save_layout("round.layout.json")
    ways = [
        (round_file, "--target", "ga144", "--effort", "quick"),
        (image, "--source", round_file),
        (round_file, "--layout", "round.layout.json"),
    ]
    first, *others = (json.loads(cli("leak", *way, *FEW, "--json").out) for way in ways)
    assert (first["constant_time"], first["leaks"]) == (True, True)
    assert first["max_t"] > 4.5
    assert others == [first, first]
    assert not list(Path().glob("*.leak.json"))


def test_the_text_names_lines_and_nodes_but_not_the_key(cli, image, round_file):
    out = cli(
        "leak", image, f"key={KEY}", "--source", round_file, "--traces", 1000, "-o", "out"
    ).out
    assert "simulated" in out
    assert "source line" in out
    assert "round.df:2 sub" in out
    assert KEY not in out + Path("out/round.leak.json").read_text()
    assert "possible line" in cli("leak", image, *FEW).out


def test_cpa_writes_plots_and_a_summary_for_its_owner_alone(cli, image, round_file):
    from matplotlib.image import imread

    command = ("leak", image, f"key={KEY}", "--source", round_file, "--cpa", "sub", *FEW, "-o", "o")
    assert f"best guess: key={KEY}" in cli(*command).out
    summary = json.loads(Path("o/round.leak.json").read_text())
    assert summary["format"] == "dfc-leak/1"
    assert summary["cpa"]["recovered"] == {"key": KEY}
    assert [len(target["ranks"]) for target in summary["cpa"]["targets"]] == [20, 20]
    assert stat.S_IMODE(Path("o/round.leak.json").stat().st_mode) == 0o600
    plots = sorted(Path("o").glob("*.png"))
    assert len(plots) == 5
    assert all(imread(plot).std() > 0.05 for plot in plots)

    before = plots[-1].read_bytes()
    assert cli(*command).status == 0
    assert plots[-1].read_bytes() == before


def test_without_matplotlib_the_summary_is_still_written(cli, image, monkeypatch):
    monkeypatch.setattr("dfc.leakage.assessment.find_spec", lambda name: None)
    assert "pip install matplotlib" in cli("leak", image, *FEW, "-o", "o").err
    assert [path.name for path in Path("o").iterdir()] == ["round.leak.json"]


def test_both_formats_hold_the_same_traces(cli, image, small):
    import trsfile

    for name in ("t.npz", "t.trs") * 2:
        power = ("--rate", 250, "--noise", 1)
        assert cli("leak", image, f"key={KEY}", *FEW, *power, "--export", name).status == 0
    stored = np.load("t.npz")
    assert set(stored) == {"dfc_format", "times_ns", "traces", "block", "result"}
    assert np.diff(stored["times_ns"]) == pytest.approx(4)
    blocks, results = ([bytes(row) for row in stored[name]] for name in ("block", "result"))
    assert small.source.run(key=KEY, block=blocks) == results
    with trsfile.open("t.trs") as traces:
        assert np.array_equal([trace.samples for trace in traces], stored["traces"])
        assert [bytes(trace.parameters["block"].value) for trace in traces] == blocks


@pytest.mark.parametrize("name", ["t.npz", "t.trs"])
def test_an_export_is_private_and_once_changed_is_kept(cli, image, name):
    command, path = ("leak", image, *FEW, "--no-tvla", "--export", name), Path(name)
    assert cli(*command).status == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert "has changed" in cli(*command).err
    assert path.read_bytes() == data
    assert cli(*command, "--force").status == 0


def test_results_replace_only_those_of_the_same_cipher(cli, image, round_file, monkeypatch):
    monkeypatch.setattr("dfc.leakage.plots.plots", lambda *_: {".cpa-ranks.png": b"plot"})
    assert cli("leak", image, "--source", round_file, "--cpa", "sub", *FEW, "-o", "o").status == 0
    monkeypatch.setattr("dfc.leakage.plots.plots", lambda *_: {})
    assert cli("leak", image, *FEW, "-o", "o").status == 0
    assert [path.name for path in Path("o").iterdir()] == ["round.leak.json"]
    assert stat.S_IMODE(Path("o/round.leak.json").stat().st_mode) == 0o600
    other = ("leak", round_file, "--target", "lpsp", "--no-tvla", "-o", "o")
    assert "is for ga144, not for lpsp" in cli(*other).err
    assert cli(*other, "--name", "other").status == 0
    assert json.loads(Path("o/other.leak.json").read_text())["target"] == "lpsp"


def test_a_damaged_image_gets_no_verdict(cli, image):
    document = json.loads(image.read_text())
    next(node for node in document["nodes"].values() if node["ram"])["ram"][0] ^= 1
    Path("damaged.json").write_text(json.dumps(document))
    assert "has changed since it was compiled" in cli("leak", "damaged.json", *FEW).err


def test_no_input_takes_the_name_of_another_array(cli):
    Path("f.df").write_text("cipher f(result: u8, traces: u8) -> u8 = result ^ traces\n")
    assert cli("leak", "f.df", "--target", "lpsp", *FEW, "--export", "t.npz").status == 0
    stored = np.load("t.npz")
    assert np.array_equal(stored["input.result"] ^ stored["input.traces"], stored["result"])


def test_samples_sum_the_steps_and_noise_has_the_size_asked(small, tmp_path):
    def traces(**power):
        dfc.leak(small, tvla=False, traces=100, export=tmp_path / "t.npz", **power)
        return np.load(tmp_path / "t.npz")["traces"]

    totals, sampled = traces().sum(axis=1), traces(rate=500)
    assert np.array_equal(sampled.sum(axis=1), totals)
    assert np.array_equal(traces(average=True)[:, 0], totals)
    assert np.array_equal(traces(rate=1e-320)[:, 0], totals)
    assert (traces(rate=500, noise=3) - sampled).std() == pytest.approx(3, rel=0.05)

    def spread_of_start(**power):
        return (traces(rate=1000, vary="none", **power) > 0).argmax(axis=1).std()

    assert spread_of_start() == 0
    assert spread_of_start(jitter=5) == pytest.approx(5, rel=0.25)


def test_an_export_that_fails_leaves_the_earlier_one(cli, image, monkeypatch):
    cli("leak", image, *FEW, "--no-tvla", "--export", "t.npz")
    before = Path("t.npz").read_bytes()

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("dfc.leakage.export.to_bytes", full)
    assert "No space left" in cli("leak", image, *FEW, "--no-tvla", "--export", "t.npz").err
    assert [path.name for path in Path().iterdir()] == ["t.npz"]
    assert Path("t.npz").read_bytes() == before


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_an_export_that_is_told_to_end_leaves_nothing(cli, image, monkeypatch, how, status):
    def end(*_):
        assert list(Path().glob(".dfc-*.tmp"))
        assert callable(signal.getsignal(how)), "the signal would end pytest"
        signal.raise_signal(how)

    monkeypatch.setattr("dfc.leakage.export.to_bytes", end)
    before = signal.signal(how, signal.SIG_DFL)
    outcome = cli("leak", image, *FEW, "--no-tvla", "--export", "t.npz")
    assert signal.signal(how, before) == signal.SIG_DFL
    assert outcome.status == status
    assert not list(Path().iterdir())


def test_processes_and_dask_give_what_one_process_does(small, monkeypatch):
    from distributed import LocalCluster

    def summary(**where):
        return dfc.leak(small, traces=1100, cpa="sub", noise=2, **where).summary

    alone = summary(jobs=1)
    assert summary(jobs=1, seed=1) != alone
    monkeypatch.setattr("dfc.leakage.pool._WORTH_PROCESSES_SECONDS", -1)
    assert summary(jobs=2) == alone
    on_loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **on_loopback) as cluster:
        assert summary(scheduler=cluster.scheduler_address) == alone


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--traces 3", "at least 40"),
        ("--seed -1", "at least 0"),
        ("-j 0", "at least 1"),
        ("--noise nan", "--noise must be a number"),
        ("--rate -1", "--rate must be a number"),
        ("--rate 1e12", "lower --rate"),
        ("--jitter 1", "add --rate"),
        ("--average --rate 5", "--rate does not apply"),
        ("--start 5 --until 5", "must be later"),
        ("--start 1e9", "a trace runs from"),
        ("--nodes 999", "--nodes takes"),
        ("--vary kee", "did you mean `key`?"),
        ("--fresh block --vary block", "takes no value and no --vary"),
        ("--no-tvla --noise 3", "do not apply to the timing check"),
        ("key=zz", "not hex"),
        ("block=0000 block=0001", "a trace has one block"),
        ("--zero-masks", "only to a masked program"),
        ("--mask 1", "an image"),
        ("--cpa sub", "add --source"),
        ("--source round.df --cpa sup", "did you mean `sub`?"),
        ("--source round.df --cpa 99", "line 99 computes nothing"),
        ("--source round.df --cpa sub --vary none", "needs an input that varies"),
        ("--source round.df --cpa sub --vary key,block", "no secret has reached"),
        ("--source speck.df", "the image is encrypt("),
        ("--export t.csv", ".npz or .trs"),
        ("--export mine.npz", "export to another name"),
        ("--export o.npz -o o.npz", "both are outputs"),
        ("--name x", "a run without -o"),
        ("-o round.df", "is not a folder"),
        ("round.df", "one program, or several images"),
        ("IMAGE", "no steps in common"),
    ],
)
def test_bad_usage_is_explained(cli, image, arguments, message):
    Path("round.df").write_text(ROUND)
    Path("mine.npz").write_text("my own")
    outcome = cli(
        "leak", image, *(image if word == "IMAGE" else word for word in arguments.split())
    )
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert Path("mine.npz").read_text() == "my own"


def test_another_program_of_the_same_signature_is_refused(cli, image):
    Path("other.df").write_text(ROUND.replace("^ 9", "^ 8"))
    outcome = cli("leak", image, "--source", "other.df", "--cpa", "sub", "--json")
    assert outcome.status == 1
    assert "does not compute what other.df does" in json.loads(outcome.out)["error"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"trace": 5}, "no option `trace`"), ({"model": "x"}, "no model"), ({"inputs": 5}, "by name")],
)
def test_bad_options_from_python_are_explained(small, options, message):
    with pytest.raises(dfc.UsageError, match=message):
        dfc.leak(small, **options)
