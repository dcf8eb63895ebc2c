"""The bundled examples: as they are, as other editors save them, and damaged."""

import hashlib
import os
import random
import re
from pathlib import Path

import pytest

from dfc.compiler.errors import CompileError, DfcError
from dfc.compiler.interpreter.sessions import interpret
from dfc.compiler.ir.printing import graph_text
from dfc.compiler.ir.values import Session
from dfc.dsl import bundled_examples, load, load_text

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted(bundled_examples().glob("*.df"))


def assert_answers(program):
    program.check()
    assert program.tests()
    for test in program.tests():
        graph = program.with_params(test.params).structured(test.entry)
        assert tuple(interpret(graph, test.session)) == test.expected


@pytest.mark.parametrize(
    "path", [*EXAMPLES, ROOT / "tests/programs/aes_fips.df"], ids=lambda path: path.name
)
def test_example_gives_its_published_answers(path):
    assert path.read_text().startswith("# ")
    assert_answers(load(path))


def test_the_manual_s_programs_run():
    programs = re.findall(r"```df\n(.*?)```", (ROOT / "docs/language.md").read_text(), re.DOTALL)
    assert programs
    for text in programs:
        assert_answers(load_text(text))


@pytest.mark.parametrize(("name", "order"), [("md5", "little"), ("sha256", "big")])
def test_a_hash_chains_its_blocks(name, order):
    message = bytes(range(150))
    padded = message + b"\x80" + bytes(33) + (8 * len(message)).to_bytes(8, order)
    blocks = tuple({"block": int.from_bytes(padded[at : at + 64])} for at in (0, 64, 128))
    results = interpret(load(bundled_examples() / f"{name}.df").graph(), Session({}, blocks))
    assert results[-1] == int(hashlib.new(name, message).hexdigest(), 16)


def test_keccak_with_64_bit_lanes_is_sha3():
    graph = load(bundled_examples() / "keccak.df", {"LANE_BITS": 64}).graph()
    block = b"\x06" + bytes(134) + b"\x80" + bytes(64)
    (result,) = interpret(graph, Session({}, ({"block": int.from_bytes(block)},)))
    assert result.to_bytes(200)[:32] == hashlib.sha3_256().digest()


CLEAN = "# Café, by Gödel\n" + (bundled_examples() / "speck.df").read_text()

SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "tabs": CLEAN.replace("    ", "\t").encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "trailing blanks": CLEAN.replace("\n", " \t\n").encode() + b"\n\n\x1a",
    "no-break spaces": CLEAN.replace(" ", "\u00a0").encode(),
    "Latin-1": CLEAN.encode("latin-1"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-le"),
    "UTF-16 unmarked, big-endian": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_is_saved(name, tmp_path):
    (tmp_path / "saved.df").write_bytes(SAVED[name])
    assert graph_text(load(tmp_path / "saved.df").graph()) == graph_text(load_text(CLEAN).graph())


@pytest.mark.parametrize(
    "line", ['const S = "a{}b"', 'import "a{}b.df" as m', 'reference f = "a{}"']
)
@pytest.mark.parametrize(
    ("character", "name"),
    [("\t", "tab"), ("\u00a0", "no-break space"), ("\u00ad", "soft hyphen"), ("\x1a", "control")],
)
def test_what_does_not_show_between_quotes_is_refused_by_name(line, character, name):
    with pytest.raises(CompileError, match=name) as caught:
        load_text(f"#\u200b\u200b\n{line.format(character)}")
    assert (caught.value.span.line, caught.value.span.column) == (2, line.index("{") + 1)


def test_outside_text_it_changes_nothing():
    text = 'cipher\u00a0f(x: u8) -> u8[5] = \u200b"a \\t"\u00ad ++ x"01\u00a0\u200b02"\t^ x'
    graph = load_text(text).graph()
    assert interpret(graph, Session({}, ({"x": 0},))) == [int.from_bytes(b"a \t\1\2")]


def test_a_message_is_kept_as_typed():
    message = "trop\u00a0grand\u00ad\t: clé"
    with pytest.raises(CompileError) as caught:
        load_text(f'assert 0, "{message}"')
    assert message in caught.value.message


@pytest.mark.parametrize("text", ['assert 1, "clé"', 'const S = "é"', "const\u00a0N = 1"])
def test_windows_1252_outside_a_comment_says_how_to_save_the_file(tmp_path, text):
    (tmp_path / "old.df").write_text(text, encoding="cp1252")
    with pytest.raises(CompileError, match="save the file as UTF-8"):
        load(tmp_path / "old.df")


def test_a_binary_file_is_called_that(tmp_path):
    (tmp_path / "noise.df").write_bytes(random.Random(0).randbytes(4000))
    with pytest.raises(CompileError, match="not a text file"):
        load(tmp_path / "noise.df")


TOKEN = re.compile(r'x?"[^"]*"|\w+|<<<|>>>|[<>=!]=|<<|>>|\.\.|->|\|>|\+\+|\S|\n')
SPARE = [
    *TOKEN.findall("""( ) [ ] { } , : ? = ^= .. . |> ++ && - ~ / % <<< == as int uint u1 u4096 let
        var state once for in if else return require reference test with len join split reverse
        gfinv montmul 0 1 255 4096 x"" " ; é _"""),
    *["[]", "-1", "(1, 2)", "[[]]", "[(1, 2)]", "(0..0)", "(1 as u1)", "(1 << 99)", "\0", "\n"],
]


def damaged(text, rng):
    """Mostly swaps like for like, so that the damage gets past the parser to the checks."""
    tokens = TOKEN.findall(re.sub("#.*", "", text))
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(tokens))
        alike = [t for t in tokens + SPARE if t[-1].isalnum() == tokens[at][-1].isalnum()]
        match rng.randrange(8):
            case 0:
                del tokens[at : at + rng.choice([1, 1, 5])]
            case 1:
                tokens.insert(at, rng.choice(SPARE))
            case 2 | 3:
                tokens[at] = rng.choice(SPARE)
            case _:
                tokens[at] = rng.choice(alike)
    return " ".join(tokens)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_damaged_source_never_gives_a_traceback(path):
    refused = 0
    for seed in range(2000 if os.environ.get("DFC_LONG") == "1" else 15):
        text = damaged(path.read_text(), random.Random(f"{path.name} {seed}"))
        try:
            program = load_text(text)
            program.check()
            for test in program.tests():
                interpret(program.with_params(test.params).structured(test.entry), test.session)
        except DfcError as error:
            assert error.span, text
            refused += 1
    assert refused
