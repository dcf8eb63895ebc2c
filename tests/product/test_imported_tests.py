"""The tests of what a program takes from other files count, and no others run."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("toy")

LIBRARY = """\
param N = 1
layer twice(x: u8) -> u8 = x + x
layer step(x: u8) -> u8 = twice(x) + N
layer idle(x: u8) -> u8 = x
layer hides(idle: u8) -> u8 = idle
const TABLE = [twice(i) for i in 0..4]
cipher whole(once k: u8, x: u8) -> u8 = step(x) ^ k
"""
MIDDLE = 'import "lib.df" as inner\nlayer pass(x: u8) -> u8 = inner.step(x)\n'
COMMANDS = (("check",), ("compile", "--target", "toy"), ("verify", "--target", "toy"))


def write(body, tests, middle_tests=""):
    Path("lib.df").write_text(LIBRARY + tests)
    Path("mid.df").write_text(MIDDLE + middle_tests)
    imports = 'import "lib.df" as lib with N = 2\nimport "mid.df" as mid\n'
    Path("f.df").write_text(f"{imports}cipher f(x: u8) -> u8 = {body}\n")


@pytest.mark.parametrize(
    ("body", "test"),
    [
        ("lib.step(x)", "step(1) == 0"),
        ("x |> lib.step", "twice(1) == 0"),
        ("lib.step(x)", "step(1) == 3 with N = 5"),
        ("lib.twice(x)", "idle(twice(1)) == 0"),
        ("x ^ lib.TABLE[1]", "twice(1) == 0"),
        ("mid.pass(x)", "twice(1) == 0"),
        ("mid.inner.twice(x)", "twice(1) == 0"),
        ("lib.whole(7, x)", "whole(0, 1) == 0"),
    ],
)
def test_a_failing_test_of_what_is_used_fails_the_program(cli, body, test):
    write(body, f"test {test}")
    for command, *options in COMMANDS:
        outcome = cli(command, "f.df", *options)
        assert outcome.status == 1
        assert "lib.df:8" in outcome.err
    assert not Path("f.json").exists()


def test_a_file_may_test_what_it_imports(cli):
    write("lib.twice(x)", "", "test inner.twice(1) == 0")
    assert "mid.df:3" in cli("check", "f.df").err


def test_the_rest_do_not_run_and_each_counts_once(cli):
    tests = "test step(1) == 3\ntest twice(2) == 4\ntest idle(1) == 0\ntest whole(0, 1) == 0\n"
    write("lib.step(x) ^ mid.pass(lib.hides(x))", tests, "test pass(1) == 3")
    assert "3 tests passed" in cli("check", "f.df").out
    summary = json.loads(cli("compile", "f.df", "--target", "toy", "--json").out)
    assert summary["verification"]["other_tests"] == 3
