"""Explains text that does not parse. Most of it is a habit from another language."""

# ruff: noqa: RUF001 (characters that look like ASCII are the subject here)

from collections.abc import Collection, Sequence

from dfc.compiler.errors import CompileError, Span, printable
from dfc.dsl.diagnostics import near_miss
from dfc.dsl.layout import DECLARATION_WORDS, END, STATEMENT_WORDS, Token
from dfc.dsl.literals import SAVE_AS_UTF8, about_character

_RESERVED = (
    DECLARATION_WORDS | STATEMENT_WORDS | {"as", "else", "in", "int", "once", "uint", "with"}
)

_CHARACTER_HINTS = {
    ";": "a statement ends with its line: remove the `;`",
    "“”„‟«»″": 'use straight double quotes (") in place of curly quotes',
    "'‘’`´": 'text goes in straight double quotes ("), and a name has only letters, digits and `_`',
    '"': 'close the text with a straight `"` on the same line',
    "!¬": "write `x == 0` for a logical not, and `~x` to flip every bit",
    "\\": "a line goes on by itself after an operator or inside brackets: remove the `\\`",
    "−–—‐‑": "write a plain `-`",
    "⊕": "write `^`",
    "×·∗": "write `*`",
    "≤≥≠": "write `<=`, `>=` or `!=`",
    "→": "write `->`",
    "←": "write `=`",
    "…": "write `..`",
    "⋘⋙≪≫": "write `<<` or `>>` to shift, `<<<` or `>>>` to rotate",
    "‖∥": "write `++` to join arrays, and `join([a, b])` to join words",
    "\ufffd": SAVE_AS_UTF8,
}

_PAIR_HINTS = {
    "//": "a comment starts with `#`, and `/` already rounds down",
    "/*": "a comment starts with `#` and runs to the end of its line",
    "**": "there is no power operator: write 2 to the n as `1 << n`",
    "..=": "a range leaves out its end: write `a..b + 1`",
    "...": "a range has two dots: `a..b`",
    ":=": "write `let x = …`, or `x = …` to change a `var`",
    "/=": "write `x = x / …`",
    "%=": "write `x = x % …`",
    "++=": "a variable keeps its type, so an array cannot grow: declare it at its full length",
    "===": "write `==`",
    "=>": "write `->` before a result type, and `>=` to compare",
}

_WORD_HINTS = {
    "def fn func function": "a function is declared with `layer`, an entry point with `cipher`",
    "while loop do repeat": "every loop has a known length: write `for i in 0..n { … }`",
    "elif elsif elseif": "write `else if`",
    "mut": "a variable that changes is declared with `var`",
    "and or not": "write `&&`, `||` and `x == 0` on `int`; `&`, `|` and `~` on words",
    "xor": "write `^`",
    "mod": "write `%`",
    "break continue": "a loop runs all its turns: put the rest of the body under an `if`",
    "include use from": 'write `import "file.df" as name`',
}

_TERMINALS = {
    END: "the end of the line",
    "NAME": "a name",
    "STRING": "text in double quotes",
    "LBRACE": "`{`",
    "EQUAL": "`=`",
    "COLON": "`:`",
    "COMMA": "`,`",
    "RPAR": "`)`",
    "RSQB": "`]`",
    "IN": "`in`",
}


def stray_character(character: str, span: Span, before: Sequence[Token]) -> CompileError:
    hint = next((hint for group, hint in _CHARACTER_HINTS.items() if character in group), None)
    if character == '"':
        return CompileError("this text is never closed", span=span, hint=hint)
    if character == ";" and len(before) > 1 and before[-2].text == "[" and before[-1].text != "]":
        hint = "an array's type is written `u8[4]`, and `var x: u8[4] = 0` fills one"
    if not character.isascii():
        hint = hint or "outside comments and messages, a program is written in ASCII"
    message = about_character("unexpected character {}", character)
    return CompileError(message, span=span, hint=hint or "remove it")


def refuse_foreign_operator(before: Token, token: Token) -> None:
    """Called while lexing, since the prose after a `//` may not even lex."""
    pair = before.text + token.text
    if pair in _PAIR_HINTS:
        start = before.span
        if (token.span.line, token.span.column) == (start.line, start.column + start.length):
            span = Span(start.file, start.line, start.column, len(pair), start.text)
            raise CompileError(f"unexpected `{pair}`", span=span, hint=_PAIR_HINTS[pair])


def unexpected_token(tokens: Sequence[Token], at: int, accepted: Collection[str]) -> CompileError:
    """`accepted` names the terminals that the parser could have taken in place of `tokens[at]`."""
    token = tokens[at]
    start = at
    while start and tokens[start - 1].kind not in (END, "LBRACE"):
        start -= 1
    statement = tokens[start : at + 1]
    start_of_token = printable(token.text.partition("\n")[0][:40])
    found = "the end of the line" if token.kind == END else f"`{start_of_token}`"
    wanted = _wanted(accepted)
    message = f"expected {wanted}, found {found}" if wanted else f"unexpected {found}"
    return CompileError(message, span=token.span, hint=_hint(statement, accepted))


def _wanted(accepted: Collection[str]) -> str | None:
    if "PARAM" in accepted:
        return "a declaration"
    if "LET" in accepted:
        return "a statement"
    if "NUMBER" in accepted:
        return "a value"
    if "UINT" in accepted:
        return "a type"
    return " or ".join(text for kind, text in _TERMINALS.items() if kind in accepted) or None


def _hint(statement: Sequence[Token], accepted: Collection[str]) -> str | None:
    first, token = statement[0], statement[-1]
    texts = [each.text for each in statement]
    before = texts[-2] if len(texts) > 1 else ""
    for words, hint in _WORD_HINTS.items():
        if {first.text, token.text, before} & set(words.split()):
            return hint
    if "PARAM" in accepted:
        if token.text in STATEMENT_WORDS or token.kind == "REQUIRE":
            return f"`{token.text}` belongs in a body; outside one, name a value with `const`"
        return near_miss(token.text, DECLARATION_WORDS | {"reference"}) or (
            "a declaration starts with `param`, `const`, `assert`, `layer`, `cipher`, `import`, "
            "`reference` or `test`"
        )
    if "LET" in accepted and token.text in DECLARATION_WORDS:
        return (
            f"`{token.text}` belongs outside every body: is a `}}` missing above? "
            "Inside one, name a value with `let`"
        )
    if token.text == "if" and "LET" not in accepted:
        return "choose between two values with `c ? a : b`; a comprehension has no filter"
    if "NAME" in accepted and token.text in _RESERVED:
        return f"`{token.text}` is a reserved word and cannot be a name"
    if first.kind == "NAME" and "=" not in texts:
        if len(texts) == 2 and (slip := near_miss(first.text, STATEMENT_WORDS | {"require"})):
            return slip
        return "a statement is `let x = …`, `var x = …`, `x = …`, `for`, `if` or `return …`"
    if token.text == "," and len(texts) == 3 and first.text in ("let", "var", "state"):
        return f"several names go in parentheses: `{first.text} (a, b) = …`"
    if token.text == "=" and "EQ" in accepted and first.text not in ("let", "var", "state"):
        return "write `==` to compare"
    if token.text == "[" and "as" in texts[-6:]:
        return "`as` takes a word type and converts each element; to index, write `(x as u8)[i]`"
    if token.text == "{" and "NUMBER" in accepted:
        return "an array is written `[a, b]`, and a body in braces has no `=` before it"
    if token.text == ":" and texts.count("[") > texts.count("]"):
        return "a slice is written `a[i..j]`"
    if token.text == "," and "RSQB" in accepted:
        return "give each dimension its own brackets: `a[i][j]`"
    if before == ".." or (token.text == ".." and before == "["):
        return "a range needs both ends, as in `0..len(a)`"
    if "|>" in texts[-4:] and "NAME" not in accepted:
        return "`|>` binds loosest: put the pipeline in parentheses to go on with its result"
    if token.kind in ("NAME", "NUMBER") and "COMMA" in accepted:
        return "is a `,` or an operator missing before it?"
    return _FORMS.get(first.text)


_FORMS = {
    "param": "the form is `param N = 128`",
    "const": "the form is `const X = …` or `const X: u8[4] = …`",
    "assert": 'the form is `assert condition, "message"`',
    "require": 'the form is `require condition, "message"`',
    "layer": "the form is `layer f(x: u8) -> u8 = …`, or with a body in braces",
    "cipher": "the form is `cipher f(once key: u8, block: u8) -> u8 = …`, or with a body in braces",
    "import": 'the form is `import "file.df" as name`',
    "reference": 'the form is `reference f = "name"`',
    "test": "the form is `test f(inputs) == result`",
    "let": "the form is `let x = …` or `let x: u8 = …`",
    "var": "the form is `var x = …` or `var x: u8[4] = 0`",
    "state": "the form is `state x = …` or `state x: u8 = 0`; `state` cannot be a name",
    "for": "the form is `for i in 0..n { … }`",
    "if": "the form is `if condition { … } else { … }`",
    "return": "the form is `return value`, or `return (a, b)` for two",
}
