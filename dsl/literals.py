"""The values of number, byte and text literals, and of type names."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from dfc.compiler.errors import CompileError, Span
from dfc.dsl.limits import MAX_DECIMAL_DIGITS, MAX_INT_BITS, MAX_WIDTH
from dfc.dsl.source import UNPRINTABLE

_NUMBER = re.compile(r"0x(?P<hex>[0-9a-f]+)|0b(?P<binary>[01]+)|(?P<decimal>[0-9]+)")
_BASES = {"hex": 16, "binary": 2, "decimal": 10}
_CHARACTER = re.compile(r"\\x(?P<hex>[0-9A-Fa-f]{2})|\\?.")
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\"": '"', r"\\": "\\"}
_UNDECODED = "\ufffd"
_NAMES = {"\t": "tab", _UNDECODED: "a control character, or a byte that is not UTF-8"}

SAVE_AS_UTF8 = "save the file as UTF-8, or retype the line"


def about_character(message: str, character: str) -> str:
    """A message with a character at its `{}`, and the name of one that could pass for another."""
    shown = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
    if character.isascii() and character.isprintable():
        return message.format(shown)
    name = _NAMES.get(character) or unicodedata.name(character, "control code").lower()
    return f"{message.format(shown)} ({name})"


def number_value(text: str, span: Span) -> int:
    match = _NUMBER.fullmatch(text.lower().replace("_", ""))
    if not match or not match.lastgroup:
        raise CompileError(
            f"`{text[:40]}` is not a number",
            span=span,
            hint="write 27, 0x1b or 0b11011, with no suffix; `27 as u8` makes a word",
        )
    digits, base = match[match.lastgroup], _BASES[match.lastgroup]
    if base != 10 or len(digits) <= MAX_DECIMAL_DIGITS:
        value = int(digits, base)
        if value.bit_length() <= MAX_INT_BITS:
            return value
    raise CompileError(
        f"this number is past the limit of {MAX_INT_BITS:,} bits "
        f"or {MAX_DECIMAL_DIGITS:,} decimal digits",
        span=span,
        hint='write long data as an array of bytes: x"00 ff"',
    )


def bytes_value(text: str, span: Span) -> bytes:
    groups = re.sub(r"#.*|_", "", text[2:-1]).lower().split()
    digits = "".join(group.removeprefix("0x") for group in groups)
    if stray := re.search("[^0-9a-f]", digits):
        raise CompileError(
            about_character("{} is not a hex digit", stray[0]),
            span=span,
            hint='write two digits for each byte and close with a straight quote: x"00 ff"',
        )
    if len(digits) % 2 or any(group.startswith("0x") and len(group) % 2 for group in groups):
        raise CompileError(
            "these bytes have an odd number of hex digits",
            span=span,
            hint="write two digits for each byte, leading zeros included",
        )
    return bytes.fromhex(digits)


def text_value(text: str, span: Span) -> bytes:
    """Only visible ASCII and spaces, whose bytes no editor changes and no reader mistakes."""
    hint = f"write any byte as `\\x` and two hex digits, or use {' '.join(_ESCAPES)}"
    _check_characters(text, span, str.isascii, "is not ASCII", hint)
    _check_characters(text, span, str.isprintable, "cannot be typed into text", hint)
    value = bytearray()
    for match in _CHARACTER.finditer(text, 1, len(text) - 1):
        character = _ESCAPES.get(match[0], match[0])
        if match["hex"]:
            value.append(int(match["hex"], 16))
        elif len(character) == 1:
            value.append(ord(character))
        else:
            place = replace(span, column=span.column + match.start(), length=len(character))
            raise CompileError(f"`{character}` is not an escape", span=place, hint=hint)
    return bytes(value)


def name_value(text: str, span: Span) -> str:
    """The name of a file or a reference."""
    hint = "remove it, or put a plain space in its place"
    _check_characters(text, span, str.isprintable, "cannot be part of a name", hint)
    return message_value(text, span)


def message_value(text: str, span: Span) -> str:
    def is_safe(character: str) -> bool:
        return character == "\t" or not (character == _UNDECODED or UNPRINTABLE.match(character))

    _check_characters(text, span, is_safe, "cannot be printed", "remove it")
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])


def _check_characters(
    text: str, span: Span, is_allowed: Callable[[str], bool], problem: str, hint: str
) -> None:
    for at, character in enumerate(text):
        if not is_allowed(character):
            raise CompileError(
                about_character("{} " + problem, character),
                span=replace(span, column=span.column + at, length=1),
                hint=SAVE_AS_UTF8 if character == _UNDECODED else hint,
            )


def type_width(name: str, span: Span) -> int:
    """The N of `uN`. Whether it is in range is checked along with `uint(N)`."""
    if match := re.fullmatch("u([0-9]{1,100})", name):
        return int(match[1])
    digits = re.search("[0-9]+", name)
    guess = digits[0] if digits else {"bool": "1", "bit": "1", "byte": "8"}.get(name)
    raise CompileError(
        f"unknown type `{name}`",
        span=span,
        hint=f"did you mean `u{guess}`?"
        if guess
        else f"a word is `u1` to `u{MAX_WIDTH}`, or `uint(N)` for a computed width",
    )
