"""Decides which line ends end a statement, so that the grammar need not know about lines.

Needs the lexer's tokens and gives the parser's: brackets are known to match, each statement is
followed by one `_END`, and `reference` and `require` are keywords where they start one.
"""

from collections.abc import Sequence
from typing import NamedTuple

from dfc.compiler.errors import CompileError, Span
from dfc.dsl.limits import MAX_BRACKETS


class Token(NamedTuple):
    kind: str  # the grammar's name for the terminal
    text: str
    span: Span
    starts_line: bool


END = "_END"
DECLARATION_WORDS = frozenset({"assert", "cipher", "const", "import", "layer", "param", "test"})
STATEMENT_WORDS = frozenset({"for", "if", "let", "return", "state", "var"})
_STARTERS = DECLARATION_WORDS | STATEMENT_WORDS

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERANDS = ("NAME", "NUMBER", "BYTES", "STRING")


def lay_out(tokens: Sequence[Token]) -> list[Token]:
    laid: list[Token] = []
    opened: list[Token] = []
    for at, token in enumerate(tokens):
        enclosed = bool(opened) and opened[-1].text != "{"
        if enclosed and token.starts_line and token.text in _STARTERS - {"for", "if", "state"}:
            raise _unclosed(opened[-1])
        if laid and not enclosed and _ends_before(laid[-1], tokens, at):
            _end_statement(laid)
        if not laid or laid[-1].kind in (END, "LBRACE"):
            if token.text == "reference" and not opened:
                token = token._replace(kind="_REFERENCE")
            elif token.text == "require" and not _is_assigned(tokens, at):
                token = token._replace(kind="REQUIRE")
        if token.text == "with" and laid and laid[-1].text == ",":
            laid.pop()
        _match_bracket(token, opened)
        laid.append(token)
    if opened:
        raise _unclosed(opened[-1])
    if laid:
        _end_statement(laid)
    return laid


def _ends_before(last: Token, tokens: Sequence[Token], at: int) -> bool:
    token = tokens[at]
    if last.text == "{" or token.text == "else":
        return False
    if last.text == "}" or token.text == "}":
        return True
    if not token.starts_line:
        return False
    if token.text in _STARTERS:
        return last.text != "else"
    if last.text == "," and token.text == "reference":
        return at + 1 < len(tokens) and tokens[at + 1].kind == "NAME"
    complete = last.kind in _OPERANDS or last.text in (")", "]", "int")
    return complete and (token.kind in _OPERANDS or token.text in ("(", "[", "~"))


def _end_statement(laid: list[Token]) -> None:
    last = laid.pop() if laid[-1].text == "," else laid[-1]
    span = last.span
    after = Span(span.file, span.line, span.column + span.length, 1, span.text)
    laid.append(Token(END, "", after, False))


def _is_assigned(tokens: Sequence[Token], at: int) -> bool:
    """Whether the name at `at` is followed by any subscripts and then `=` or `op=`."""
    depth = 0
    for following in range(at + 1, len(tokens)):
        token = tokens[following]
        if depth == 0 and token.text != "[":
            return token.kind in ("EQUAL", "UPDATE")
        depth += (token.text == "[") - (token.text == "]")
    return False


def _match_bracket(token: Token, opened: list[Token]) -> None:
    if token.text in _CLOSERS:
        if token.text == "{" and opened and opened[-1].text != "{":
            raise _unclosed(opened[-1])
        opened.append(token)
        if len(opened) > MAX_BRACKETS:
            raise CompileError(
                f"brackets nest past the limit of {MAX_BRACKETS} levels",
                span=token.span,
                hint="name the inner parts with `let`, or move them to a layer",
            )
    elif token.text in (")", "]", "}"):
        if not opened or (opened[-1].text == "{" and token.text != "}"):
            raise CompileError(
                f"this `{token.text}` closes nothing",
                span=token.span,
                hint="remove it, or add the bracket that it should close",
            )
        opener = opened.pop()
        if token.text == "}" and opener.text != "{":
            raise _unclosed(opener)
        if token.text != _CLOSERS[opener.text]:
            raise CompileError(
                f"expected `{_CLOSERS[opener.text]}`, found `{token.text}`",
                span=token.span,
                hint=f"the `{opener.text}` at line {opener.span.line}, "
                f"column {opener.span.column} is still open",
            )


def _unclosed(opener: Token) -> CompileError:
    return CompileError(
        f"this `{opener.text}` is never closed",
        span=opener.span,
        hint=f"add the `{_CLOSERS[opener.text]}` that ends it",
    )
