"""Keeps whatever may be a key out of error messages, wherever on the command line it was put.

A misplaced key is taken for a file, a number, a command or an option, and the parser, dfc and back
ends all quote those. So every error passes through here on its way out.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from os.path import lexists
from typing import Any

from typer.core import TyperGroup

from dfc.compiler.errors import DfcError

HIDDEN = "[hidden]"

_BYTES = r"(?:0x[0-9a-f]+|(?:[0-9a-f]{2})+)"
# Hex of 8 digits or more, or groups of it, that stand apart; or 16 digits in the midst of anything.
_APART = re.compile(rf"(?<![\w./])({_BYTES}(?:[ _:,-]+{_BYTES})+|(?:0x)?[0-9a-f]+)(?![\w./])", re.I)
_LONG = re.compile("[0-9a-f]{16,}", re.I)
_FEWEST_DIGITS = 8
_NAMED = re.compile(r"([a-z_]\w*=)(?!@).+(?<!\.df)(?<!\.json)", re.I | re.S)

_arguments: ContextVar[Sequence[str]] = ContextVar("arguments", default=())


@contextmanager
def hiding(arguments: Sequence[str]) -> Iterator[None]:
    token = _arguments.set(arguments)
    try:
        yield
    finally:
        _arguments.reset(token)


def without_keys(error: DfcError) -> DfcError:
    """The error as it may be shown."""
    span, quoted = error.span, []
    # A key file given in place of a program, or of some other text, fails on the key itself.
    if span and not span.file.lower().endswith((".df", ".ga", ".toml")) and _is_data(span.text):
        span, quoted = replace(span, text=""), [span.text]
    hint = error.hint and _hidden(error.hint, quoted)
    return DfcError(_hidden(error.message, quoted), span=span, hint=hint)


class HidingGroup(TyperGroup):
    """The parser prints its own errors, wrapped to the terminal, so they are mended before that."""

    def make_context(self, *args: Any, **keywords: Any) -> Any:
        with _parser_errors_hidden():
            return super().make_context(*args, **keywords)

    def invoke(self, ctx: Any) -> Any:
        with _parser_errors_hidden():
            return super().invoke(ctx)


@contextmanager
def _parser_errors_hidden() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Their class is click's or typer's own, depending on the version of typer.
        if message := getattr(error, "format_message", None):
            vars(error)["format_message"] = lambda: _hidden(message())
        raise


def _hidden(text: str, quoted: Iterable[str] = ()) -> str:
    words = [*(word for word in _arguments.get() if not _names_a_file(word)), *quoted]
    words += [word[2:] for word in words if re.match(r"-\w", word)]  # as in -DVALUE
    line = " ".join(words)
    # Groups may be quoted together or one at a time.
    runs = {run for each in (line, *words, *re.split("[,:]", line)) for run in _APART.findall(each)}
    keys = {run for run in runs if len(re.sub(r"0x|[\W_]", "", run)) >= _FEWEST_DIGITS}
    for key in sorted(keys | {*_LONG.findall(line)}, key=len, reverse=True):
        text = re.sub(re.escape(key), HIDDEN, text, flags=re.I)
    # However short a value is, its name says that it is an input.
    for named in filter(None, map(_NAMED.fullmatch, words)):
        text = re.sub(rf"(?<!\w){re.escape(named[0])}(?!\w)", named[1] + HIDDEN, text)
    return text


def _is_data(line: str) -> bool:
    """Whether it may be bytes, base64 or hex."""
    is_text = "\ufffd" not in line and line.isprintable() and " " in line.strip()
    return not is_text or _hidden(line, [line]) != line


def _names_a_file(word: str) -> bool:
    return lexists(word) or lexists(word.partition("=")[2].removeprefix("@"))
