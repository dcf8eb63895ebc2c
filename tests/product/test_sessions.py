"""`session`: the state goes on from one `run` to the next, on every kind of machine."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

import dfc
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.chip import IO_REGISTER
from dfc.backends.lpsp.backend import LPSP
from dfc.compiler.target.protocol import Backend
from tests.ga144.rig import rig

SUMS = """
cipher total(once key: u16, x: u16) -> u16 {
    state sum = key
    require x != 0xdead, "x is alive"
    sum += x
    return sum
}
cipher plain(once key: u16, x: u16) -> u16 = key ^ x
"""
MACHINES = {
    "ga144": {"target": "ga144"},
    "two instances": {"target": "ga144", "instances": 2},
    "pipeline": {"target": "ga144", "optimize": "throughput"},
    "lpsp": {"target": "lpsp"},
    "masked": {"target": "lpsp", "mask": 1},
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("sums") / "sums.df").write_text(SUMS)
    return path


def assert_state_goes_on(machine):
    for key in (0x100, 0x200):
        with machine.session(key=key) as session:
            assert session.run(x=1) == (key + 1).to_bytes(2)
            with pytest.raises(dfc.DfcError, match="x is alive"):
                session.run(x=[7, 0xDEAD])
            assert session.run(x=[2, 3]) == [(key + 3).to_bytes(2), (key + 6).to_bytes(2)]
        with pytest.raises(dfc.UsageError, match="has ended"):
            session.run(x=1)
    assert machine.run(key=5, x=1) == machine.run(key=5, x=1) == b"\0\6"


@contextmanager
def counting_simulations(monkeypatch):
    """Gives the number of blocks in each call of the LPSP's `simulate`."""
    lengths, whole = [], LPSP.simulate

    def counted(self, image, sessions, seed):
        lengths.append(len(sessions[0].blocks))
        return whole(self, image, sessions, seed)

    monkeypatch.setattr(LPSP, "simulate", counted)
    yield lengths


def test_the_interpreter(path):
    assert_state_goes_on(dfc.Source(path))


@pytest.mark.parametrize("options", MACHINES.values(), ids=MACHINES)
def test_a_loaded_image(compiled, path, tmp_path, monkeypatch, options):
    loaded = dfc.load(compiled(path, **options).save(tmp_path)[0])
    monkeypatch.setattr(type(loaded.backend), "simulate", lambda *_: pytest.fail("it replays"))
    assert_state_goes_on(loaded)


def test_two_sessions_do_not_share_their_state(compiled, path):
    for machine in (dfc.Source(path), compiled(path, target="ga144")):
        with machine.session(key=1) as first, machine.session(key=9) as second:
            assert [s.run(x=1)[1] for s in (first, second, first, second)] == [2, 10, 3, 11]


def test_a_back_end_that_only_simulates(compiled, path, tmp_path, monkeypatch):
    chained, plain = (compiled(path, entry, target="lpsp") for entry in ("total", "plain"))
    monkeypatch.setattr(LPSP, "open_session", Backend.open_session)
    assert_state_goes_on(dfc.load(chained.save(tmp_path / "chained")[0]))
    plain = dfc.load(plain.save(tmp_path / "plain")[0])
    with counting_simulations(monkeypatch) as lengths, plain.session(key=1) as session:
        assert [session.run(x=x)[1] for x in (2, 4, 6)] == [3, 5, 7]
    assert lengths == [1, 1, 1]


def test_a_device_that_needs_all_of_its_blocks_first(compiled, path, monkeypatch):
    @contextmanager
    def connect(self, image, link, progress):
        yield lambda whole: iter(self.simulate(image, [whole], len(whole.blocks)).results[0])

    monkeypatch.setattr(LPSP, "connect", connect)
    with compiled(path, target="lpsp").connect("any") as device:
        assert_state_goes_on(device)


def test_a_board(compiled, path):
    command = [sys.executable, "-m", "dfc", "board"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = process.stdout.readline().strip()
            with compiled(path, target="ga144").connect(port, timeout=60) as board:
                assert_state_goes_on(board)
                with board.session(key=1) as earlier:
                    earlier.run(x=1)
                    assert board.run(key=7, x=1) == b"\0\x08"
                    with pytest.raises(dfc.UsageError, match="a later session"):
                        earlier.run(x=1)
        finally:
            process.terminate()


@pytest.mark.parametrize(
    "code",
    [
        "poll: @ 2* 2* . | 2* 2* -if poll | @b !b jump poll",
        "@b !b @b . | !b | again: @b @ drop . | !b jump again",
    ],
    ids=["polls from the start", "reads io from the third block on"],
)
def test_an_open_chip_that_needs_time_order(code):
    run = simulate.open_session(rig(code, a=IO_REGISTER), {}, 0)
    assert [run([{"x": x}, {"x": x + 1}]) for x in (1, 3, 5)] == [[1, 2], [3, 4], [5, 6]]


def test_a_session_that_was_cut_short_does_not_go_on(compiled, path, monkeypatch):
    def interrupt(blocks):
        raise KeyboardInterrupt

    built = compiled(path, target="ga144")
    monkeypatch.setattr(simulate, "open_session", lambda *_: interrupt)
    with built.session(key=1) as session:
        with pytest.raises(KeyboardInterrupt):
            session.run(x=1)
        with pytest.raises(dfc.UsageError, match="cut short"):
            session.run(x=1)


def test_each_input_has_its_place(path):
    source = dfc.Source(path)
    with pytest.raises(dfc.UsageError, match="`x` is not a `once` input"):
        source.session(key=1, x=1)
    with pytest.raises(dfc.UsageError, match="no value for `key`"):
        source.session()
    with source.session(key=1) as session, pytest.raises(dfc.UsageError, match="is a `once`"):
        session.run(key=1, x=1)
    with dfc.Source(path, fix={"key": 4}).session() as session:
        assert session.run(x=1) == b"\0\5"
