"""The README and the tutorial, followed as a reader would follow them."""

import re
import shlex
from pathlib import Path

import dfc

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PROGRESS = re.compile(r"^\[ *\d+%\].*\n", re.MULTILINE)


def fences(page):
    """The language, the file that it is added to, and the text of each block of code."""
    return FENCE.findall((ROOT / page).read_text(encoding="utf-8"))


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines())
    return [words for words in lines if words]


def at_quick_effort(arguments):
    searches = "--target" in arguments and "--effort" not in arguments
    return [*arguments, "--effort", "quick"] if searches else arguments


def assert_transcript(cli, text):
    """Each `$ dfc` line prints what follows it, where `...` stands for anything."""
    for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        program, *arguments = shlex.split(command)
        assert program == "dfc"
        status, out, err = cli(*at_quick_effort(arguments))
        printed = PROGRESS.sub("", err) + out
        assert bool(status) == ("error:" in shown), printed
        pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", shown)))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"$ {command}\n{printed}"


def test_the_tutorial(cli):
    for language, file, text in fences("docs/tutorial.md"):
        if file:
            with Path(file).open("a", encoding="utf-8") as added:
                added.write(f"{text}\n")
        else:
            assert language == "console"
            assert_transcript(cli, text)
    assert dfc.check("wren.df").tests == 4


def test_the_readme_s_commands(cli):
    """Installing is left to `make install-check`, and make's targets are only looked up."""
    makefile, ran = (ROOT / "Makefile").read_text(), set()
    for language, _, text in fences("README.md"):
        if language == "console":
            assert_transcript(cli, text)
        for program, *arguments in commands(text) if language == "sh" else ():
            if program == "make":
                assert re.search(rf"^{arguments[0]}:", makefile, re.MULTILINE)
            elif program != "pip":
                assert program == "dfc"
                outcome = cli(*at_quick_effort(arguments))
                assert outcome.status == 0, outcome.err
                ran.add(arguments[0])
    assert {"compile", "run"} <= ran


def test_the_readme_s_programs(tmp_path):
    programs = [text for _, _, text in fences("README.md") if re.search(r"(?m)^cipher ", text)]
    assert programs
    for text in programs:
        (path := tmp_path / "readme.df").write_text(text, encoding="utf-8")
        assert dfc.check(path).tests
