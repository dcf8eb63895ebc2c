"""The grammar for editors keeps up with the language. Its patterns are also valid for `re`."""

import json
import re
from pathlib import Path

import pytest

from dfc.dsl import bundled_examples
from dfc.dsl.builtins import BUILTINS
from dfc.dsl.parse import _lex, _parser
from dfc.dsl.source import Source

FOLDER = Path(__file__).parents[2] / "editors/vscode"
(DECLARED,) = json.loads((FOLDER / "package.json").read_text())["contributes"]["grammars"]
GRAMMAR = json.loads((FOLDER / DECLARED["path"]).read_text())
FIXED = {term.pattern.value for term in _parser().terminals if term.pattern.type == "str"}
KEYWORDS = {text for text in FIXED if text.isalpha()}


def pattern_of(rule):
    if "match" in rule:
        return rule["match"]
    inner = "".join(f"{pattern_of(each)}|" for each in rule["patterns"])
    return rf"{rule['begin']}(?:{inner}[\s\S])*?(?:{rule['end']})"


RULES = GRAMMAR["patterns"]
SCANNER = re.compile("|".join(f"({pattern_of(rule)})" for rule in RULES), re.MULTILINE)


def scoped(text):
    """As in TextMate, the leftmost match wins, and of those the first rule."""
    return [(m[0].strip(), RULES[m.lastindex - 1]["name"]) for m in SCANNER.finditer(text)]


def words_of(*scopes):
    patterns = [r["match"] for r in RULES if r["name"].startswith(scopes)]
    return {word for text in patterns for word in re.findall(r"(?<=[:|b])[a-z_]{2,}", text)}


def test_the_extension_names_the_grammar():
    assert DECLARED["scopeName"] == GRAMMAR["scopeName"]


def test_the_keywords_are_those_of_the_language():
    reserved = ("keyword.control", "storage", "support.type")
    assert words_of(*reserved) == KEYWORDS | {"reference", "require"}
    for word in KEYWORDS:
        assert scoped(word)[0][1].startswith(reserved)
        assert scoped(f"{word}_x") == [(f"{word}_x", "variable.other.df")]


def test_the_built_ins_are_those_of_the_language():
    assert words_of("support.function") == set(BUILTINS)


@pytest.mark.parametrize(
    ("line", "is_keyword"),
    [
        ('reference f = "aes"', True),
        ("    require (a | b) != 0", True),
        ("    require = 1", False),
        ("    reference[0] ^= 1", False),
        ("let reference = require", False),
    ],
)
def test_two_keywords_may_be_names(line, is_keyword):
    assert any(scope == "keyword.control.df" for _, scope in scoped(line)) == is_keyword


def test_text_is_cut_into_the_lexer_s_tokens():
    rare = " ".join(sorted(FIXED)) + r' <<<= >>= *= 0B1_0 "a\"#" X"00 # one' + '\n01"'
    for text in [rare, *(path.read_text() for path in bundled_examples().glob("*.df"))]:
        found = [token for token, scope in scoped(text) if not scope.startswith("comment")]
        assert found == [token.text for token in _lex(Source(text, "any.df"))]
