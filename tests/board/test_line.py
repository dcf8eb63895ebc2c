"""What crosses the line under `--port`: flipped bits, the nodes that it reaches, and URLs."""

import os
import socket
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
import serial
import serial.rfc2217

import dfc
from dfc.backends.ga144.board import device
from dfc.backends.ga144.board.waves import Happening
from dfc.backends.ga144.machine.chip import port_towards
from dfc.backends.ga144.machine.image import Host
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import Link
from tests.board.chips import PATIENT
from tests.board.lines import Line, on_terminal, plugged_in
from tests.ga144.rig import node, rig
from tests.product import tiny

STORED = Path(__file__).parents[1] / "stored" / "ga144.json"
RUN_STORED = ("run", STORED, "key=5a", "block=c3")
# Equal blocks make equal requests, which must not pass for each other.
SESSION = Session({"key": 0x1234}, ({"block": 0xFF}, {"block": 0xFF}, {"block": 0}))
RIGHT = [0x12CB, 0x12CB, 0x1234]


@contextmanager
def connected(image, name, timeout=PATIENT):
    with device.connect(image, Link(name, timeout=timeout), lambda *_: None) as run:
        yield run


def outcome(name, timeout=PATIENT):
    results = []
    try:
        with connected(tiny.image(), name, timeout) as run:
            results.extend(run(SESSION))
    except dfc.DeviceError as error:
        assert results == RIGHT[: len(results)]
        return error.message.split()[0]
    assert results == RIGHT
    return "right"


def all_flips():
    line = Line()
    with plugged_in(line) as name:
        assert outcome(name) == "right"
    return [(way, bit) for way, count in line.counts.items() for bit in range(count)]


def test_a_flipped_bit_gives_the_right_result_or_an_error():
    flips, outcomes = all_flips(), Counter()
    for flip in flips if os.environ.get("DFC_LONG") else Random(0).sample(flips, 400):
        with plugged_in(Line(flip, seed=flip[1], work=100_000)) as name:
            outcomes[outcome(name)] += 1
    assert {"right", "wrong", "garbled", "no"} <= outcomes.keys()


def test_flipped_bits_on_a_pseudo_terminal():
    with on_terminal(Line()) as name:
        assert outcome(name) == "right"
    outcomes = Counter()
    for flip in Random(1).sample(all_flips(), 16):
        with on_terminal(Line(flip, work=100_000)) as name:
            outcomes[outcome(name, timeout=0.2)] += 1
    assert outcomes["right"] < 8


def test_an_answer_at_a_slightly_wrong_rate_is_not_believed():
    """Entered at 30 for 28, the driver holds each bit too long, so that bit 7 reads as bit 6."""
    echo, clean = rig("@b !b jump 0"), Line()
    with plugged_in(clean) as name, connected(echo, name):
        second_bit_of_request = clean.counts["sent"] + 7
    for word in range(0x40, 0x80, 2):
        line = Line(("sent", second_bit_of_request))
        with plugged_in(line) as name, connected(echo, name) as run, pytest.raises(dfc.DeviceError):
            next(run(Session({}, ({"x": word},))))


def test_no_node_outside_the_instance_is_touched():
    """The way to the other instance, and the way round 705, lead through nodes left out."""
    chain = dict.fromkeys((707, 706, 705, 704, 317), node("@b", b=port_towards(706, 606)))
    image = tiny.image()
    image = replace(
        image, nodes=image.nodes | chain, instances=(*image.instances, (Host(217, (), ()),))
    )
    line = Line()
    line.board.run(10_000)  # the reset, in which 705 is deaf
    line.board.watch([])
    with plugged_in(line) as name, connected(image, name) as run:
        assert [*run(SESSION)] == RIGHT
    readers = {e[3][0] for e in line.board.take_events() if e[1] == Happening.TRANSFER}
    assert readers == {708, 608, 707, 706, 705, 704}


def test_a_block_is_asked_for_only_after_the_result_before_it():
    results = [1]
    blocks = ({"x": results[-1]} for _ in range(5))
    with plugged_in(Line()) as name, connected(rig("@b 2* !b . | jump 0"), name) as run:
        for result in run(Session({}, blocks)):
            results.append(result)
    assert results == [1, 2, 4, 8, 16, 32]


def test_a_session_does_not_go_on_under_the_key_of_a_later_one():
    with plugged_in(Line()) as name, connected(tiny.image(), name) as run:
        first, second = run(SESSION), run(replace(SESSION, once={"key": 0}))
        assert (next(first), next(second)) == (RIGHT[0], 0xFF)
        with pytest.raises(dfc.UsageError, match="a later one began"):
            next(first)
        assert [*second] == [0xFF, 0]


@contextmanager
def served(scheme):
    """The URL of a serial server on this computer, with a chip behind it."""
    line = Line()

    def serve():
        client, _ = server.accept()
        with client:
            if scheme == "rfc2217":
                writer = SimpleNamespace(write=client.sendall)
                telnet = serial.rfc2217.PortManager(serial.serial_for_url("loop://"), writer)
            while data := client.recv(1 << 16):
                if scheme == "socket":
                    client.sendall(line.answer(data))
                else:
                    answer = line.answer(b"".join(telnet.filter(data)))
                    client.sendall(b"".join(telnet.escape(answer)))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"{scheme}://127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.filterwarnings("ignore:set(Daemon|Name):DeprecationWarning")  # within pyserial
@pytest.mark.parametrize("scheme", ["socket", "rfc2217"])
def test_a_stored_image_runs_through_a_url(cli, scheme):
    with served(scheme) as url:
        on_board = cli(*RUN_STORED, "--port", url, "--timeout", PATIENT)
    assert (on_board.status, on_board.out) == (0, cli(*RUN_STORED).out)


@pytest.mark.parametrize(
    ("url", "status", "message"),
    [
        ("loop://", 1, "garbled answer from loop://"),
        ("loop://?colour=red", 2, "cannot open"),
        ("pigeon://loft", 2, "write socket://HOST:PORT"),
    ],
)
def test_a_url_with_no_board(cli, url, status, message):
    failed = cli(*RUN_STORED, "--port", url)
    assert (failed.status, failed.out) == (status, "")
    assert message in failed.err
