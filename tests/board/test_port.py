"""`--port`, through pyserial and a pseudo-terminal."""

import errno
import json
import os
from dataclasses import replace
from pathlib import Path
from random import Random

import ga_tools
import pytest
import serial
from Crypto.Cipher import AES

import dfc
from dfc.backends.ga144.board import device, driver, extras, program
from dfc.backends.ga144.machine.image import Host
from dfc.backends.ga144.settings import Settings
from dfc.compiler.target.protocol import Link
from dfc.compiler.verify.sampling import random_session
from tests.board.chips import PATIENT, ga_tools_stream
from tests.board.lines import Line, plugged_in
from tests.product import tiny
from tests.product.tiny import CIPHERTEXT, KEY, PLAINTEXT

MASK = ("tiny.json", "key=ff00", "block=0ff0")


@pytest.fixture
def mask(cli, monkeypatch):
    tiny.install(monkeypatch)
    dfc.compile("tiny.df").save()


class Scripted(Line):
    """Gives `last` for the answer that follows so many right ones. None is a line that is gone."""

    def __init__(self, right, last):
        super().__init__()
        self.right, self.last = right, last

    def read(self, size):
        self.right -= 1
        if self.right >= 0:
            return super().read(size)
        if self.last is None:
            raise serial.SerialException("device disconnected")
        return self.last[:size]


# The answers up to the first block: the driver's, two for each pass of the boot, and the session's.
BEFORE_BLOCKS = 6


@pytest.mark.parametrize(("options", "nodes"), [({}, 10), ({"instances": "max"}, 110)])
def test_aes_with_two_keys_and_100_blocks(compiled, port, tmp_path, options, nodes):
    aes = compiled("aes.df", **options)
    assert aes.figures["nodes"] >= nodes
    rng = Random(0)
    with dfc.load(aes.save(tmp_path)[0]).connect(port, timeout=PATIENT) as board:
        for _ in range(2):
            key, blocks = rng.randbytes(16), [rng.randbytes(16) for _ in range(100)]
            expected = AES.new(key, AES.MODE_ECB).encrypt(b"".join(blocks))
            assert b"".join(board.run(key=key, block=blocks)) == expected


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("(once k: u16, x: u16) -> u16 {\nstate s = k\ns = s + x\nreturn s\n}", {"avoid": [608]}),
        ("(x: u16[2]) -> u16 = x[0] + x[1]", {"instances": 2, "io": [217, 708]}),
        ("(once k: u16, x: u16) -> u16 = k + x", {"fix": {"k": "1234"}}),
        ("(once k: u6, x: u6) -> u8 = [(i * i) as u8 for i in 0..64][k ^ x]", {"mask": 1}),
    ],
    ids=["state", "no session", "fixed", "masked"],
)
def test_other_kinds_of_image(port, tmp_path, source, options):
    (tmp_path / "f.df").write_text(f"cipher f{source}\n")
    built, rng = dfc.compile(tmp_path / "f.df", effort="quick", **options), Random(0)
    with built.connect(port, timeout=PATIENT) as board:
        for _ in range(2):
            session = random_session(built.open_signature, 3, rng)
            assert [*board.each_result(session)] == [*built.source.each_result(session)]


@pytest.mark.parametrize("made_by", ["dfc", "ga-tools"])
def test_the_files_boot_and_the_listener_of_ga_tools_reads_the_answer(
    compiled, port, tmp_path, made_by
):
    aes = compiled("aes.df")
    aes.save(tmp_path)
    ours = (tmp_path / "aes.boot").read_bytes()
    listener = ga_tools.GA144Serial(None, port, 460800)
    with listener.serial as line:
        line.timeout = PATIENT
        line.write(ours if made_by == "dfc" else ga_tools_stream(tmp_path / "aes.ga"))
        host, result, mirror = program.hosts_of(aes.image)[708], 0, driver.Mirror()
        for batch in (*driver.batches(host.session), *driver.batches(host.block)):
            code = driver.transfer_code(batch, {"key": int(KEY, 16), "block": int(PLAINTEXT, 16)})
            line.write(driver.request(code))
            listener.gather()
            *words, checksum, pattern = listener.data
            assert [checksum, pattern] == mirror.expect(code, (), words)
            reads = [transfer for transfer in batch if not transfer.inbound]
            result |= sum(word << t.bit for t, word in zip(reads, words, strict=True))
    assert (f"{result:032x}", listener.errors) == (CIPHERTEXT, [])


def test_a_program_that_owes_nothing_to_dfc(port, tmp_path):
    """Squares from a far node, sent with a bit time that is counted and not measured."""
    (tmp_path / "f.ga").write_text("""
node 608 north b! 1 dup 3 for over !b 2 . + dup push . + pop next warm
node 708
: bit !b unext_baud for unext ;
: byte 3 bit 7 for dup 1 and 3 or bit 2/ next 2 bit ;
: main south a! 3 for 0 byte @ byte byte byte next 1 byte warm
""")
    listener = ga_tools.GA144Serial(None, port, 460800)
    with listener.serial as line:
        line.timeout = PATIENT
        line.write(ga_tools_stream(tmp_path / "f.ga"))
        listener.gather()
    assert (listener.data, listener.errors) == ([1, 4, 9, 16], [])


def test_a_file_of_blocks_streams_with_progress(cli, mask, port):
    Path("blocks").write_text("# two forms\n" + "00 01\n\nblock=0x0002  # again\n" * 20)
    outcome = cli("run", *MASK[:2], "--blocks", "blocks", "--port", port, "--timeout", PATIENT)
    assert outcome.out == "ff01\nff02\n" * 20
    assert "40 of 40 blocks" in outcome.err
    assert len(outcome.err.splitlines()) < 15


def test_the_slowest_line(cli, mask, slow_port):
    outcome = cli("run", *MASK, "--port", slow_port, "--baud", 9600, "--timeout", PATIENT)
    assert outcome.out == "f0f0\n"


def test_verify_runs_the_cases_on_the_device(cli, mask, port, monkeypatch):
    on_board = ("--port", port, "--timeout", PATIENT, "--trials", 3)
    summary = json.loads(cli("verify", "tiny.df", "--target", "ga144", *on_board, "--json").out)
    assert summary["device_blocks"] == summary["simulated_blocks"] > 3

    verify = ("verify", "tiny.json", "--source", "tiny.df", *on_board)
    assert "and on the device" in cli(*verify).out
    monkeypatch.setattr(device, "serial_writes", lambda _: program.serial_writes(tiny.image("and")))
    outcome = cli(*verify)
    assert outcome.status == 1
    assert f"{port} gives a wrong result" in outcome.err


@pytest.mark.parametrize(
    ("right", "last", "message", "advice"),
    [
        (0, b"", "no answer from {} after the boot stream", "jumper"),
        (3, b"", "no answer from {} during the boot", "jumper"),
        (BEFORE_BLOCKS, b"", "no answer from {} in block 1", "supply"),
        (BEFORE_BLOCKS, b"\0\xf0", "short answer from {} in block 1: 2 of 13", "cable"),
        (0, b"login:", "garbled answer from {}", "--baud"),
        (BEFORE_BLOCKS, bytes(12) + b"\1", "wrong checksum from {} in block 1", "--baud"),
        (1, None, "lost the line to {}", "cable"),
    ],
)
def test_a_device_that_fails_says_what_to_check(cli, mask, right, last, message, advice):
    with plugged_in(Scripted(right, last)) as name:
        outcome = cli("run", *MASK, "--port", name)
    assert (outcome.status, outcome.out) == (1, "")
    assert message.format(name) in outcome.err
    assert advice in outcome.err.partition("hint:")[2]


def test_a_word_that_is_too_wide_is_a_wrong_answer(cli, mask, monkeypatch):
    monkeypatch.setattr(device, "serial_writes", lambda _: program.serial_writes(tiny.image("inv")))
    with plugged_in(Line()) as name:
        outcome = cli("run", *MASK, "--port", name)
    assert (outcome.status, outcome.out) == (1, "")
    assert "wrong answer" in outcome.err


def test_no_run_follows_one_that_was_cut_short(mask):
    """The chip would be in mid-block, and take the next key for data."""
    line = Scripted(BEFORE_BLOCKS, b"junk!")
    with plugged_in(line) as name, dfc.load("tiny.json").connect(name) as board:
        with pytest.raises(dfc.DeviceError, match="garbled"):
            board.run(key="ff00", block="0ff0")
        with pytest.raises(dfc.DeviceError, match="cut short"):
            board.run(key="ff00", block="0ff0")


def test_a_device_that_goes_away_during_the_reset(cli, mask, monkeypatch):
    master, slave = os.openpty()
    hang_up = iter([master])
    monkeypatch.setattr(device.time, "sleep", lambda _: [os.close(end) for end in hang_up])
    outcome = cli("run", *MASK, "--port", os.ttyname(slave))
    os.close(slave)
    assert outcome.status == 1
    assert "lost the line" in outcome.err


@pytest.mark.parametrize(
    ("hosts", "advice"),
    [
        ([[217]], "compile with --io 708."),
        ([[708, 517]], "--io 708, which rules out a pipeline"),
        ([[8], [417]], "--io 708,008"),
    ],
)
def test_an_image_that_the_line_cannot_serve_says_what_to_compile(hosts, advice):
    instances = tuple(tuple(Host(node, (), ()) for node in nodes) for nodes in hosts)
    image = replace(tiny.image(), instances=instances)
    with pytest.raises(dfc.UsageError) as caught, device.connect(image, Link("missing"), print):
        pass
    assert advice in caught.value.hint
    assert advice.rstrip(".") in next(program.notes(image, Settings()))


def test_a_device_that_cannot_be_opened(cli, mask, port, monkeypatch):
    def hint(name):
        outcome = cli("run", *MASK, "--port", name)
        assert outcome.status == 2
        assert f"cannot open {name}" in outcome.err
        return outcome.err.partition("hint:")[2]

    assert "the name" in hint("missing")
    assert "serial port" in hint("tiny.df")
    with serial.Serial(port, exclusive=True):
        assert "close the program" in hint(port)

    def denied(*_):  # a file's mode would not stop root
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(serial.serialposix.os, "open", denied)
    assert "dialout" in hint(port)


def test_a_missing_library_is_named(cli, mask, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert "needs the package pyserial" in cli("run", *MASK, "--port", "missing").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", *MASK, "--baud", "9600"], "without --port"),
        (["run", *MASK, "--port", "missing", "--baud", "300"], "from 9600"),
        (["run", *MASK, "--port", "missing", "--timeout", "nan"], "--timeout"),
        (["run", "tiny.df", *MASK[1:], "--port", "missing"], "add --target"),
        (["verify", "tiny.df", "--port", "missing"], "add --target"),
        (["run", "tiny.df", *MASK[1:], "--target", "lpsp", "--port", "missing"], "no devices"),
        (["board", "--baud", "0"], "from 9600"),
        (["board", "--target", "lpsp"], "no emulated board"),
    ],
)
def test_bad_usage(cli, mask, arguments, message):
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert message in outcome.err
