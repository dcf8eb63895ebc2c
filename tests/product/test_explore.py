"""`dfc explore`, on the toy back end, whose --hold stops a point until the test lets it go."""

import csv
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import dfc
from dfc.exploring import search
from dfc.exploring.points import candidates_of, try_point
from dfc.exploring.results import front_of
from dfc.request import request_of

pytestmark = pytest.mark.usefixtures("toy")

SOURCE = "param N = 1\ncipher f(once k: u8, x: u8[8]) -> u8[8] = (x + k) ^ (x <<< N)\n"
EXPLORE = ("explore", "f.df", "--target", "toy")
FRONT = ["lanes-1", "default", "lanes-4"]


@pytest.fixture(autouse=True)
def source(cli):
    Path("f.df").write_text(SOURCE)


@pytest.fixture
def in_process(monkeypatch):
    """Spares the start of a process for each point."""

    def run(jobs, at_once):
        return ((name, try_point(*job)) for name, job in jobs.items())

    monkeypatch.setattr(search, "run_here", run)


@pytest.fixture
def no_plot(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)


@pytest.fixture
def gate():
    """The one point with a single lane waits for as long as this file exists."""
    path = Path("hold-1").resolve()
    path.touch()
    yield path
    path.unlink(missing_ok=True)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def held_process():
    marker = wait_for(lambda: next(Path().glob("hold-1.pid*"), None))
    marker.unlink()
    return int(marker.suffix.removeprefix(".pid"))


def names(points):
    return [point.name for point in points]


def test_the_front_is_what_nothing_beats():
    points = {
        "slow": {"nodes": 1, "x_mbps": 1},
        "beaten": {"nodes": 3, "x_mbps": 4},
        "fast": {"nodes": 3, "x_mbps": 5},
        "twin": {"nodes": 3, "x_mbps": 5},
    }
    assert front_of(points, ["nodes", "x_mbps"]) == {"slow", "fast"}


def test_every_point_is_reported_and_rebuilds_from_its_layout(cli):
    outcome = cli(*EXPLORE, "-o", "out")
    assert outcome.status == 0
    assert "3 of 5 points on the front; model figures" in outcome.out
    assert "lanes-0  =nothing runs on no lanes" in outcome.out
    assert Path("out/f.toy.explore.png").read_bytes().startswith(b"\x89PNG")

    stored = json.loads(Path("out/f.toy.explore.json").read_text())
    assert (stored["format"], stored["front"]) == ("dfc-explore/1", FRONT)
    assert [point["status"] for point in stored["points"]] == ["verified"] * 4 + ["refused"]
    rows = list(csv.DictReader(Path("out/f.toy.explore.csv").read_text().splitlines()))
    for point, row in zip(stored["points"][:4], rows, strict=False):
        rebuilt = dfc.compile("f.df", layout=Path("out", point["layout"]))
        assert rebuilt.figures == point["figures"]
        assert float(row["latency_ns"]) == point["figures"]["latency_ns"]
    assert rows[-1]["reason"].startswith("'=")

    assert cli(*outcome.out.splitlines()[-1].partition(": dfc ")[2].split()).status == 0
    assert json.loads(cli(*EXPLORE, "-o", "out", "--json").out)["resumed"] == 5
    assert "kept from an earlier run: 5 points" in cli(*EXPLORE, "-o", "out").out


@pytest.mark.usefixtures("in_process", "no_plot")
def test_only_the_same_problem_is_resumed():
    def resumed(**options):
        return dfc.explore("f.df", "toy", force=True, **options).resumed

    assert [resumed(), resumed(), resumed(seed=1), resumed(defines={"N": 2})] == [0, 5, 0, 0]
    assert [resumed(fix={"k": k}) for k in (1, 1, 2)] == [0, 5, 0]
    assert resumed() == 5
    for record in Path("f.toy.points/.finished").iterdir():
        record.write_text(record.read_text().replace('"nodes": 4', '"nodes": 1'))
    assert resumed() == 3
    Path("f.df").write_text(SOURCE.replace("+", "-"))
    assert resumed() == 0


@pytest.mark.usefixtures("in_process", "no_plot")
def test_without_matplotlib_all_else_is_written(cli):
    outcome = cli(*EXPLORE)
    assert outcome.status == 0
    assert "pip install matplotlib" in outcome.err
    assert sorted(path.suffix for path in Path().glob("f.toy.explore.*")) == [".csv", ".json"]


@pytest.mark.usefixtures("in_process", "no_plot")
def test_a_point_that_fails_verification_is_no_layout(cli, toy, monkeypatch):
    monkeypatch.setattr(toy, "check", lambda _, image, __: (["bent"] * (image.lanes == 1), ()))
    outcome = cli(*EXPLORE, "--json")
    assert (outcome.status, json.loads(outcome.out)["front"]) == (1, FRONT[1:])
    assert not Path("f.toy.points/lanes-1.layout.json").exists()


@pytest.mark.usefixtures("in_process")
def test_it_is_an_error_if_every_point_is_refused(cli, toy, monkeypatch):
    monkeypatch.setattr(toy, "choices", lambda *_: [{"padded": True}])
    outcome = cli(*EXPLORE, "--lanes", "0")
    assert outcome.status == 1
    assert "refused every point" in outcome.err


@pytest.mark.parametrize("name", ["f.toy.explore.csv", "f.toy.explore.png", "f.toy.points"])
def test_a_file_of_the_users_own_stops_it_before_any_work(cli, name):
    Path(name).write_text("mine")
    assert cli(*EXPLORE).status == 2
    assert sorted(map(str, Path().iterdir())) == ["f.df", name]


@pytest.mark.usefixtures("in_process", "no_plot")
def test_it_keeps_edits_and_the_front_of_another_cipher(cli):
    assert cli(*EXPLORE).status == 0
    for name in ("f.toy.explore.json", "f.toy.explore.csv", "f.toy.points/lanes-1.layout.json"):
        text = Path(name).read_text()
        Path(name).write_text(text.replace("1", "2"))
        assert cli(*EXPLORE).status == 2
        assert Path(name).read_text() == text.replace("1", "2")
        Path(name).write_text(text)
    assert "another value of N" in cli(*EXPLORE, "-D", "N=2").err
    assert cli(*EXPLORE, "-D", "N=2", "--name", "two").status == 0
    assert Path("two.toy.points/lanes-1.layout.json").exists()
    assert json.loads(cli(*EXPLORE, "--json").out)["resumed"] == 5


def test_the_ga144s_ladder_keeps_to_what_the_user_asked():
    given = {"max_nodes": 20, "optimize": "energy", "avoid": [1, 2]}
    graph = dfc.Source("speck.df").graph
    tried = [each.given for each in candidates_of(request_of("ga144", given), given, graph)]
    assert [int(each["max_nodes"]) for each in tried] == [20, 17, 12, 8, 6]
    assert {(each["optimize"], each["avoid"]) for each in tried} == {("energy", "1,2")}


@pytest.mark.usefixtures("no_plot")
@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="it waits for another's child")
@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_it_resumes_after_an_interrupt_and_leaves_no_process(cli, gate, how, status):
    command = [sys.executable, "-m", "dfc", *EXPLORE, "--hold", "hold", "--jobs", "2"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            worker = os.pidfd_open(held_process())
            wait_for(lambda: len(list(Path("f.toy.points/.finished").glob("[!.]*"))) == 4)
            process.send_signal(how)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == status
    assert select.select([worker], [], [], 60)[0]
    os.close(worker)
    gate.unlink()
    found = dfc.explore("f.df", "toy", hold="hold")
    assert (found.resumed, names(found.front)) == (4, FRONT)


@pytest.mark.usefixtures("no_plot")
def test_a_process_that_dies_costs_one_point_until_the_next_run(gate):
    with ThreadPoolExecutor() as threads:
        exploring = threads.submit(dfc.explore, "f.df", "toy", hold="hold")
        os.kill(held_process(), signal.SIGKILL)
        found = exploring.result()
    assert [p.reason for p in found.points if p.status == "failed"] == [
        "its process was killed by signal 9"
    ]
    gate.unlink()
    assert dfc.explore("f.df", "toy", hold="hold").verified


@pytest.mark.usefixtures("no_plot")
def test_dask_finishes_though_a_worker_is_killed(gate):
    from distributed import LocalCluster

    on_loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    options = {"hold": gate.with_name("hold"), "folder": Path.cwd()}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **on_loopback) as cluster,
        ThreadPoolExecutor() as threads,
    ):
        address = cluster.scheduler_address
        exploring = threads.submit(dfc.explore, "f.df", "toy", scheduler=address, **options)
        try:
            worker = held_process()
            Path("f.df").unlink()  # workers on other machines would not have it
            os.kill(worker, signal.SIGKILL)
            assert held_process() != worker
        finally:
            gate.unlink()
        found = exploring.result()
    assert found.verified
    assert names(found.front) == FRONT


def test_a_scheduler_that_is_not_there_gets_a_message(cli, monkeypatch):
    monkeypatch.setattr("dfc.exploring.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        scheduler = ("--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
        outcome = cli(*EXPLORE, *scheduler)
        assert outcome.status == 2
        assert "cannot reach a Dask scheduler" in outcome.err
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "pip install distributed" in cli(*EXPLORE, *scheduler).err
