"""Values and blocks from files and pipes, results as they arrive, and errors that show no key."""

import json
import os
import subprocess
import sys
import tracemalloc
from itertools import accumulate
from pathlib import Path

import pytest

from dfc.cli import blocks
from tests.product.tiny import CIPHERTEXT, PLAINTEXT
from tests.product.tiny import KEY as AES_KEY

KEY = "2b7e151628aed2a6abf7158809cf4f3c"
SUMS = """cipher f(once key: u16, x: u12) -> u16 {
    state sum = key
    require x != 0xbad, "x is good"
    sum += x as u16
    return sum
}"""
RUN = ("run", "f.df", "key=0100")
DFC = (sys.executable, "-m", "dfc")


@pytest.fixture(autouse=True)
def _program(cli):
    Path("f.df").write_text(SUMS)


@pytest.fixture
def piped(monkeypatch):
    """Makes standard input a pipe that holds these bytes."""
    streams = []

    def pipe(data):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        streams.append(os.fdopen(reading))
        monkeypatch.setattr(sys, "stdin", streams[-1])

    yield pipe
    for stream in streams:
        stream.close()


def test_a_value_comes_from_a_file_or_a_pipe(cli, piped):
    Path("key.json").write_bytes(bytes.fromhex(AES_KEY))
    for given in (["key=@key.json"], ["--fix", "key=@key.json"], ["key=@-"], ["--fix", "key=@-"]):
        piped(bytes.fromhex(AES_KEY))
        assert cli("run", "aes.df", *given, f"block={PLAINTEXT}").out == f"{CIPHERTEXT}\n"


def test_leak_takes_a_value_from_a_file(cli):
    Path("key.json").write_bytes(b"\0\1\2")
    outcome = cli("leak", "f.df", "--target", "lpsp", "key=@key.json")
    assert "`key` (u16) takes 2 bytes, but was given 3" in outcome.err


@pytest.mark.parametrize(
    ("data", "advice"), [(b"a1b2\n", "xxd -r -p"), (b"ab\n", "printf"), (b"", "given 0")]
)
def test_a_file_of_the_wrong_length_is_explained(cli, data, advice):
    Path("key").write_bytes(data)
    outcome = cli("run", "f.df", "key=@key", "x=0001")
    assert (outcome.status, outcome.out) == (2, "")
    assert advice in outcome.err


def test_standard_input_serves_once(cli, piped):
    piped(b"\1\0")
    assert "read already" in cli("run", "f.df", "key=@-", "--blocks", "-").err


def test_a_file_of_blocks_cannot_name_another(cli):
    Path("x").write_bytes(b"\0\1")
    Path("blocks").write_text("x=@x\n")
    assert "not hex" in cli(*RUN, "--blocks", "blocks").err


@pytest.mark.parametrize("file", ["blocks", "-"])
@pytest.mark.parametrize("is_raw", [False, True])
def test_state_goes_on_from_batch_to_batch(cli, piped, monkeypatch, file, is_raw):
    monkeypatch.setattr(blocks, "_BATCH_BLOCKS", 7)
    data = b"".join(x.to_bytes(2) for x in range(100))
    data = data if is_raw else data.hex("\n", 2).encode("utf-16")
    Path("blocks").write_bytes(data)
    piped(data)
    outcome = cli(*RUN, "--blocks", file, "--json", *["--raw"] * is_raw)
    expected = [f"{0x100 + total:04x}" for total in accumulate(range(100))]
    assert outcome.out == json.dumps({"results": expected}) + "\n"


@pytest.mark.parametrize(
    ("data", "flags", "message"),
    [
        (b"0001\n0002\n0bad\n0003\n", [], "in block 3, the inputs break"),
        (b"0001\n0002\nzz\n0003\n", [], ":3:1: error: the value of `x` (u12) is not hex"),
        (b"\0\1\0\2\0", ["--raw"], "5 bytes, which is not a whole number"),
        (b"\0\1\0\2\x10\0", ["--raw"], "at byte 4 of"),
    ],
)
def test_a_file_is_checked_first_and_a_pipe_runs_up_to_the_fault(cli, piped, data, flags, message):
    Path("blocks").write_bytes(data)
    from_file = cli(*RUN, "--blocks", "blocks", "--json", *flags)
    assert from_file.status and not from_file.out and message in from_file.err
    piped(data)
    from_pipe = cli(*RUN, "--blocks", "-", "--json", *flags)
    assert from_pipe.status == from_file.status and message in from_pipe.err
    assert json.loads(from_pipe.out)["results"] == ["0101", "0103"]
    assert json.loads(from_pipe.out)["error"]


def test_memory_does_not_grow_with_the_blocks(cli, monkeypatch):
    def peak(count):
        Path("blocks").write_bytes(bytes(2 * count))
        tracemalloc.start()
        try:
            assert cli(*RUN, "--blocks", "blocks", "--raw").status == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(blocks, "_BATCH_BLOCKS", 64)
    peak(1)
    assert peak(5000) < peak(500) + 200_000


def test_each_line_of_a_pipe_is_answered_before_the_next_is_read():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*DFC, *RUN, "--blocks", "-"], **pipes, bufsize=0) as process:
        for expected in (b"0101\n", b"0102\n"):
            process.stdin.write(b"0001\n")
            assert process.stdout.readline() == expected
    assert process.returncode == 0


@pytest.mark.parametrize(
    "arguments",
    [(*RUN, "x=0001", "--raw"), (*RUN, "x=0001", "--json"), ("check", "f.df"), ("--help",)],
)
def test_a_closed_pipe_is_a_plain_error(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*DFC, *arguments], stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert done.returncode == 2
    assert done.stderr == "error: cannot write to standard output: its reader has closed it\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [(*RUN, "x=0001", "--raw"), ("targets",), ("--version",)])
def test_a_full_disk_is_a_plain_error(cli, monkeypatch, arguments):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        outcome = cli(*arguments)
    assert outcome.status == 2
    assert outcome.err == "error: cannot write to standard output: No space left on device\n"


@pytest.mark.parametrize(
    "line",
    [
        *("{}", "key={}", "--key={}", "-k{}", "run key={}", "run {}", "run key={} f.df"),
        *("run {}.json", "run f.df --key {}", "run f.df --key={}", "run f.df key=@{}"),
        *("run f.df key=0100 --blocks {}", "run f.df --seed {}", "run f.df --entry {}"),
        *("run f.df -D{}", "run f.df -D {}=1", "run f.df --target {}", "run f.df --effort key={}"),
        *("run f.df --{}", "run f.df --fix {}=1 --fix {}=2", "run key.hex", "check {} --json"),
        *("verify f.df --reference {}", "verify f.df --vectors {} --json", "verify key={} --json"),
        *("compile f.df --target ga144 --io {}", "compile --layout key={}", "leak key={} --json"),
        *("leak f.df --target lpsp --cpa {}", "sim f.ga key={}", "disasm {}", "examples {}"),
        *("targets key={}", "explore key={} --target lpsp", "completion {}", "board --target {}"),
    ],
)
def test_no_error_shows_a_key(cli, line):
    Path("key.hex").write_text(f"{KEY}\n")
    for key in (KEY, f"0x{KEY.upper()}", bytes.fromhex(KEY).hex(":"), KEY[:8]):
        if key != KEY and line.endswith((".json", "--{}")):
            continue
        outcome = cli(*line.replace("{}", key).split())
        assert outcome.status
        said = "".join(filter(str.isalnum, (outcome.out + outcome.err).lower()))
        assert KEY[:8] not in said and KEY[-8:] not in said, outcome.err


def test_a_short_value_is_hidden_by_its_name_and_a_file_is_not(cli):
    assert "5a" not in cli("run", "k=5a").err + cli("targets", "k=5a").err
    assert "2b 7e" not in cli("targets", "k=2b", "7e", "15", "16").err
    Path(f"{KEY}.json").write_text("[]")
    assert f"{KEY}.json is not an image" in cli("run", f"{KEY}.json").err
    assert "20240101.df" in cli("run", "20240101.df").err
