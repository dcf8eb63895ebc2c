"""`dfc completion`: its answers, and its scripts in whichever shells are installed."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def ask(cli, monkeypatch):
    def answer(line):
        words = "".join(f"{word}\n" for word in line.split(" "))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(words.encode())))
        outcome = cli("completion", "bash", "--ask")
        assert (outcome.status, outcome.err) == (0, "")
        paths, *offers = outcome.out.splitlines()
        return paths, [offer.partition("\t")[0] for offer in offers]

    return answer


@pytest.mark.parametrize(
    ("line", "paths", "words"),
    [
        ("ver", "nothing", ["verify"]),
        ("--v", "nothing", ["--version"]),
        ("unknown ", "nothing", []),
        ("compile spe", "files", ["speck.df"]),
        ("run --json -D N=1 spe", "files", ["speck.df"]),
        ("run -D N = 1 spe", "files", ["speck.df"]),
        ("run speck.df ", "nothing", []),
        ("run speck.df key =", "nothing", []),
        ("examples spe", "nothing", ["speck.df"]),
        ("sim ", "files", []),
        ("compile --target g", "nothing", ["ga144"]),
        ("compile --target=g", "nothing", ["ga144"]),
        ("compile --target = g", "nothing", ["ga144"]),
        ("compile --effort =", "nothing", ["quick", "normal", "high"]),
        ("compile -o ", "folders", []),
        ("compile --target ga144 --max-n", "nothing", ["--max-nodes"]),
        ("compile --target lpsp --mac", "nothing", ["--machine"]),
        ("compile --target lpsp --avo", "nothing", []),
        ("compile --instances ", "nothing", ["max"]),
        ("compile --driver 217 = sp", "files", []),
        ("verify --reference sha2", "files", ["sha224", "sha256"]),
        ("check --avo", "nothing", []),
        ("completion ", "nothing", ["bash", "zsh", "fish"]),
        ("completion --a", "nothing", []),
    ],
)
def test_what_is_offered(ask, line, paths, words):
    assert ask(line) == (paths, words)


def test_a_bundled_machine_is_offered_beside_files(ask):
    paths, words = ask("compile --machine ")
    assert paths == "files"
    assert words


@pytest.mark.parametrize(
    ("shell", "commands"),
    [
        (
            "bash",
            "source ./script; COMP_WORDS=(dfc run aes_c); COMP_CWORD=2; _dfc dfc aes_c run; "
            'printf "%s\\n" "${COMPREPLY[@]}"',
        ),
        (
            "zsh",
            # Its completion system needs a terminal, so these stand in for it.
            "compdef() {}; compset() {}; _files() { print -l $PREFIX* }; "
            "_describe() { print -rl -- ${${(P)2}%%:*} }; "
            "source ./script; words=(dfc run aes_c); CURRENT=3; PREFIX=aes_c; _dfc; true",
        ),
        ("fish", "source ./script; complete -C 'dfc run aes_c'"),
    ],
)
def test_the_script_offers_examples_and_files(cli, shell, commands):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    Path("script").write_text(cli("completion", shell).out)
    Path("aes_c 1.df").touch()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    out = subprocess.check_output([shell, "-c", commands], env={**os.environ, "PATH": path})
    offered = {line.partition("\t")[0] for line in out.decode().splitlines()}
    assert offered == {"aes_columns.df", "aes_ctr.df", "aes_c 1.df"}
