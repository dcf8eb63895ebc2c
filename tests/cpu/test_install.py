"""Without the extra `cpu`."""

import subprocess
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "stored"
MIX, INPUTS = STORED / "mix.df", ("key=5a", "block=c3")


def dfc_without(packages, *arguments, cwd):
    """In a new process, since this one has imported them."""
    code = f"import sys, dfc.cli; sys.modules.update(dict.fromkeys({packages})); dfc.cli.main()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (("targets",), "rv32 "),
        (("compile", "--help"), "--table-bytes"),
        (("compile", MIX, "--target", "c"), "wrote"),
    ],
)
def test_all_but_rv32_works(tmp_path, arguments, shown):
    done = dfc_without(["unicorn", "ziglang"], *arguments, cwd=tmp_path)
    assert done.returncode == 0
    assert shown in done.stdout
    assert "error" not in done.stderr


@pytest.mark.parametrize(
    ("package", "arguments"),
    [
        ("ziglang", ("compile", MIX, "--target", "rv32")),
        ("unicorn", ("compile", MIX, "--target", "rv32")),
        ("unicorn", ("explore", STORED / "layers.df", "--target", "rv32")),
        ("unicorn", ("run", STORED / "rv32.json", *INPUTS)),
        ("unicorn", ("verify", STORED / "rv32.json", "--source", MIX)),
    ],
)
def test_rv32_says_what_to_install(cli, monkeypatch, package, arguments):
    monkeypatch.setitem(sys.modules, package, None)
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert f"needs the package {package}" in outcome.err
    assert "pip install '.[cpu]'" in outcome.err
    assert not list(Path().iterdir())


def test_an_rv32_image_runs_with_no_cross_compiler(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert cli("run", STORED / "rv32.json", *INPUTS).out == cli("run", MIX, *INPUTS).out != ""
