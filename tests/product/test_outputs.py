"""What dfc replaces and what it keeps, and the checksums that decide it."""

import json
import os
import shutil
import stat
from pathlib import Path
from random import Random

import pytest

import dfc
from dfc.backends.ga144.backend import GA144
from dfc.backends.ga144.board import program
from tests.product import tiny

pytestmark = pytest.mark.usefixtures("toy")

STORED = Path(__file__).parents[1] / "stored"
SOURCE = """\
param N = 1
cipher up(once key: u8, x: u8) -> u8 = (x ^ key) + N
cipher down(once key: u8, x: u8) -> u8 = (x - N) ^ key
"""
TOY = ("compile", "f.df", "--target", "toy")
TINY = ("compile", "tiny.df", "--target", "ga144")


@pytest.fixture(autouse=True)
def source(cli, monkeypatch):
    Path("f.df").write_text(SOURCE)
    tiny.install(monkeypatch)


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def refused(cli, toy):
    """The error of a command that must start no search and change no file."""

    def error_of(*arguments):
        before = contents()
        with pytest.MonkeyPatch.context() as patch:
            for backend in (GA144, toy):
                patch.setattr(backend, "compile", lambda *_: pytest.fail("it searched"))
            outcome = cli(*arguments)
        assert (outcome.status, contents()) == (2, before), outcome.err
        return outcome.err

    return error_of


@pytest.mark.parametrize("suffix", [".json", ".ga", ".boot", ".html"])
def test_a_users_file_and_an_edited_output_are_kept(cli, refused, suffix):
    path = Path("tiny" + suffix)
    path.write_text('{"format": "dfc-ga144/1", "note": "for dfc"}')
    assert "nothing shows" in refused(*TINY)
    assert cli(*TINY, "--force").status == 0
    assert cli(*TINY).status == 0
    path.write_bytes(path.read_bytes().replace(b"{", b'{"a": 1, ', 1) + b" ")
    assert f"{path} has changed" in refused(*TINY)


def test_a_file_of_an_undeclared_suffix_is_kept_too(cli):
    assert cli(*TOY).status == 0
    Path("f.bin").write_bytes(b"dfc, my own")
    before = contents()
    assert (cli(*TOY, "--lanes", 3).status, contents()) == (2, before)
    assert cli(*TOY, "-o", "o", "--save-layout", "o/f.txt").status == 2
    assert contents() == before


def test_no_input_is_replaced_even_by_force(cli, refused):
    Path("lib.inc").write_text("const UNUSED = 1\n")
    Path("f.df").write_text(f'import "lib.inc" as lib\n{SOURCE}')
    Path("clock").write_text("7")
    Path("link").symlink_to("f.df")
    Path("here").symlink_to(".")
    os.link("f.df", "twin")
    assert cli(*TOY, "--save-layout", "layout").status == 0
    for name in ("f.df", "lib.inc", "clock", "link", "twin", "here/f.df", "layout"):
        options = ("--clock", "clock", "--layout", "layout", "--force")
        assert "is an input" in refused(*TOY, *options, "--save-layout", name)
    Path("tiny.ga").write_text("node 217\n: main main ;\n")
    assert "is an input" in refused(*TINY, "--io", 217, "--driver", "217=tiny.ga", "--force")
    assert "is an input" in refused(
        "sim", "tiny.ga", "--send", "clock", "--vcd", "clock", "--force"
    )
    with pytest.raises(dfc.UsageError, match="is an input"):
        dfc.compile("f.df", layout="layout").save_layout("layout", force=True)


def test_no_output_takes_the_place_of_another(cli, refused):
    Path("here").symlink_to(".")
    for name in ("o/tiny.ga", "here/o/../o/tiny.boot", "o", "o/tiny.html/layout"):
        assert "both are outputs" in refused(*TINY, "-o", "o", "--save-layout", name, "--force")
    compiled = dfc.compile("f.df", "toy")
    for path in compiled.save():
        with pytest.raises(dfc.UsageError, match="nothing shows"):
            compiled.save_layout(path)


def test_a_link_or_a_folder_is_not_replaced(cli, refused):
    Path("tiny.ga").symlink_to("gone")
    assert "is a link" in refused(*TINY)
    Path("tiny.json").mkdir()
    assert "not a regular file" in refused(*TINY, "--force")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("", "--entry down", "for the cipher `up`, not for `down`"),
        ("--mask 1", "", "for the masked cipher"),
        ("", "--mask 1", "for the unmasked cipher"),
        ("-D N=2", "", "another value of N"),
        ("", "-D N=2", "another value of N"),
        ("--fix key=a7", "", "with `key` fixed"),
        ("--fix key=a7", "--fix key=a8", "another fixed value of `key`"),
        ("", "--target ga144", "for toy, not for ga144"),
    ],
)
def test_another_cipher_is_refused(cli, refused, first, second, message):
    assert [cli(*TOY, *first.split(), "--lanes", lanes).status for lanes in (1, 2)] == [0, 0]
    assert message in refused(*TOY, *second.split())


def test_name_keeps_both_and_force_replaces(cli, refused):
    up, down = (dfc.compile("f.df", "toy", entry=entry) for entry in ("up", "down"))
    up.save()
    with pytest.raises(dfc.UsageError, match="`up`"):
        down.save()
    assert [path.name for path in down.save(name="g")] == ["g.json", "g.txt", "g.bin"]
    assert [cli("run", f"{stem}.json", "key=00", "x=05").out for stem in "fg"] == ["06\n", "04\n"]
    assert cli(*TOY, "--entry", "down", "--name", "g").status == 0
    assert cli(*TOY, "--entry", "down", "--force").status == 0
    assert cli("run", "f.json", "key=00", "x=05").out == "04\n"
    for name in ("", "..", "a/b", "a\nb", "n" * 300):
        refused(*TOY, "--name", name)


def test_an_edited_source_is_the_same_cipher(cli):
    cli(*TOY)
    Path("f.df").write_text(SOURCE.replace("N = 1", "N = 3").replace("+ N", "+ N + 1"))
    assert cli(*TOY).status == 0
    assert cli("run", "f.json", "key=00", "x=05").out == "09\n"


def test_another_source_of_the_same_name_is_not(cli, refused):
    try:
        os.setxattr("f.df", "user.test", b"")
    except (AttributeError, OSError):
        pytest.skip("files have no extended attributes here")
    Path("b").mkdir()
    Path("b/f.df").write_text(SOURCE.replace("+", "-"))
    other = ("compile", "b/f.df", "--target", "toy", "-o", "o")
    cli(*TOY, "-o", "o")
    assert "not from" in refused(*other)
    shutil.copytree("o", "with_attributes")
    assert "not from" in refused(*other[:-1], "with_attributes")
    Path("f.df").unlink()
    assert cli(*other).status == 0


def test_copied_moved_and_reloaded_outputs_stay_dfcs_own(cli):
    fixed = (*TOY, "--fix", "key=a7")
    cli(*fixed, "-o", "a")
    Path("b").mkdir()
    for path in Path("a").iterdir():
        shutil.copyfile(path, Path("b", path.name))
    Path("a").rename("c")
    dfc.load("c/f.json").save("c")
    assert [cli(*fixed, "--lanes", 3, "-o", folder).status for folder in "bc"] == [0, 0]


def test_companions_with_no_successor_go(cli, monkeypatch):
    cli(*TINY)
    monkeypatch.setattr(program, "boot_file", lambda *_: {})
    assert cli(*TINY).status == 0
    assert not Path("tiny.boot").exists()
    Path("tiny.html").write_text("mine")
    assert cli(*TINY[:-1], "toy", "--force").status == 0
    assert {path.suffix for path in Path().glob("tiny.*")} == {
        ".df",
        ".json",
        ".txt",
        ".bin",
        ".html",
    }


def test_an_image_with_no_record_takes_force_once(cli, refused, monkeypatch):
    shutil.copy(STORED / "ga144.json", "tiny.json")
    Path("tiny.boot").write_bytes(b"\1\2")
    assert "--force" in refused(*TINY)
    monkeypatch.setattr(program, "boot_file", lambda *_: {})
    assert [cli(*TINY, "--force").status, cli(*TINY).status] == [0, 0]
    assert not Path("tiny.boot").exists()


def test_waveforms_are_private_and_once_edited_are_kept(cli, refused):
    Path("a.ga").write_text(
        "node 608\n: main east a! 5 ! main ;\nnode 609\n: main west a! @ main ;\n"
    )
    command, path = ("sim", "a.ga", "--until", "1us", "--vcd", "a.vcd"), Path("a.vcd")
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text(path.read_text() + "$comment mine $end\n")
    assert "has changed" in refused(*command)


@pytest.mark.parametrize("target", ["toy", "lpsp"])
def test_any_changed_digit_of_an_image_is_refused(target):
    compiled = dfc.compile("f.df", target, effort="quick")
    path = compiled.save()[0]
    text = path.read_text()
    digits = [at for at, character in enumerate(text) if character.isdigit()]
    for at in Random(0).sample(digits, 60):
        path.write_text(text[:at] + str(int(text[at]) ^ 1) + text[at + 1 :])
        with pytest.raises(dfc.ImageError):
            dfc.load(path)

    # As jq does it, with 2 for 2.0.
    document = json.loads(text.replace(".0,", ","))
    path.write_text(json.dumps(document, indent=1, sort_keys=True), "utf-16")
    assert dfc.load(path).figures == compiled.figures
    document["source"]["entry"] = "edited"
    del document["dfc_checksum"]
    path.write_text(json.dumps(document))
    assert dfc.load(path).run(key=1, x=4) == b"\6"


@pytest.mark.parametrize("name", ["ga144", "lpsp", "masked"])
def test_a_stored_image_opens_with_its_keys_reversed(name):
    stored = STORED / f"{name}.json"
    document = json.loads(stored.read_text(), object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    Path("a.json").write_text(json.dumps(document))
    assert dfc.load("a.json").run(key=1, block=2) == dfc.load(stored).run(key=1, block=2)


def test_a_back_end_reads_the_very_text_that_it_wrote(toy, monkeypatch):
    compiled, read, texts = dfc.compile("f.df", "toy"), toy.read, []
    monkeypatch.setattr(toy, "read", lambda *args: texts.append(args[1]) or read(*args))
    dfc.load(compiled.save()[0])
    assert texts == [compiled.files()[".json"]]


@pytest.fixture
def stdin_from(monkeypatch):
    """Does what a shell's `<` does."""
    saved = os.dup(0)

    def redirect(descriptor):
        os.dup2(descriptor, 0)
        os.close(descriptor)
        monkeypatch.setattr("sys.stdin", os.fdopen(0, closefd=False))

    yield redirect
    os.dup2(saved, 0)
    os.close(saved)


def test_the_file_on_stdin_is_an_input(refused, stdin_from):
    Path("f.json").write_bytes(b"skip\xa7")
    descriptor = os.open("f.json", os.O_RDONLY)
    os.lseek(descriptor, 4, os.SEEK_SET)  # so that its bytes do not give it away
    stdin_from(descriptor)
    assert "f.json is an input" in refused(*TOY, "--fix", "key=@-", "--force")


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("f.json", "compile f.df --fix key=@-"),
        ("f.toy.explore.csv", "explore f.df --fix key=@-"),
        ("f.leak.json", "leak f.df key=@- -o ."),
    ],
)
def test_a_key_file_that_was_piped_in_is_an_input(refused, stdin_from, file, command):
    Path(file).write_bytes(b"\xa7")
    reader, writer = os.pipe()
    os.write(writer, b"\xa7")
    os.close(writer)
    stdin_from(reader)
    assert f"{file} is an input" in refused(*command.split(), "--target", "toy", "--force")


def test_a_key_file_in_the_home_folder_is_an_input(refused, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("f.json").write_bytes(b"\xa7")
    assert "f.json is an input" in refused(*TOY, "--fix", "key=@~/f.json", "--force")


def test_disasm_names_the_code_of_another_target(cli):
    cli(*TOY)
    outcome = cli("disasm", "f.bin")
    assert outcome.status == 2
    assert "is code for toy" in outcome.err
    assert "take the image, f.json" in outcome.err
    Path("f.json").unlink()
    assert "another machine's code" in cli("disasm", "f.bin").err
