"""Text to syntax tree: lark lexes, `layout` ends the statements, and lark's LALR parser builds."""

from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

import lark

from dfc.compiler.errors import CompileError
from dfc.dsl import literals, syntax
from dfc.dsl.layout import Token, lay_out
from dfc.dsl.limits import MAX_TOKENS
from dfc.dsl.source import Source, through
from dfc.dsl.syntax import Expression, Lexeme
from dfc.dsl.syntax_errors import refuse_foreign_operator, stray_character, unexpected_token


def parse(source: Source) -> syntax.File:
    tokens = lay_out(_lex(source))
    parser = _parser().parse_interactive("")
    for at, token in enumerate(tokens):
        try:
            parser.feed_token(_Placed.of(token))
        except lark.UnexpectedToken:
            raise unexpected_token(tokens, at, _accepted(tokens[:at])) from None
    declarations = parser.feed_token(lark.Token("$END", ""))
    return syntax.File(declarations, len(tokens), source.span(1, 1, 1))


def _accepted(tokens: list[Token]) -> set[str]:
    """What could follow. The parser that failed has reduced too far to tell, so start again."""
    parser = _parser().parse_interactive("")
    parser.parser_state.parse_conf.callbacks = {}
    for token in tokens:
        parser.feed_token(lark.Token(token.kind, ""))
    accepted: set[str] = parser.accepts()  # type: ignore[no-untyped-call]
    return accepted


def _lex(source: Source) -> list[Token]:
    tokens: list[Token] = []
    last_line = 0
    try:
        for lexed in _parser().lex(source.text):
            assert lexed.line and lexed.column and lexed.end_line
            span = source.span(lexed.line, lexed.column, len(lexed))
            is_quoted = lexed.type == "STRING"
            text = source.as_typed(lexed.start_pos or 0, len(lexed)) if is_quoted else str(lexed)
            token = Token(lexed.type, text, span, lexed.line > last_line)
            last_line = lexed.end_line
            if tokens:
                refuse_foreign_operator(tokens[-1], token)
            if len(tokens) == MAX_TOKENS:
                raise CompileError(
                    f"the file passes the limit of {MAX_TOKENS:,} tokens here",
                    span=span,
                    hint='write repetition as a loop, and a long table as x"…"',
                )
            tokens.append(token)
    except lark.UnexpectedCharacters as error:
        span = source.span(error.line, error.column, 1)
        raise stray_character(error.char, span, tokens) from None
    return tokens


class _Placed(lark.Token):
    """Carries a token's span through lark to `_Tree`, which can then serve every file."""

    lexeme: Lexeme

    @classmethod
    def of(cls, token: Token) -> "_Placed":
        placed = cls(token.kind, token.text)
        placed.lexeme = Lexeme(token.text, token.span)
        return placed


@cache
def _parser() -> lark.Lark:
    grammar = files("dfc.dsl").joinpath("grammar.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", lexer="basic", transformer=_Tree())


def _chain(_: object, first: Expression, *rest: Any) -> syntax.Chain:
    links = tuple((op.lexeme, operand) for op, operand in zip(rest[::2], rest[1::2], strict=True))
    return syntax.Chain(first, links, through(first.span, rest[-1].span))


def _gather(_: object, *items: object) -> tuple[object, ...]:
    return items


@lark.v_args(inline=True)
class _Tree(lark.Transformer[lark.Token, Any]):
    """One method for each rule of grammar.lark."""

    start = parameters = answers = answer = settings = _gather
    either = both = joined = bit_or = bit_xor = bit_and = shift = sum = product = _chain

    def param(self, name: Lexeme, value: Expression) -> syntax.Constant:
        return syntax.Constant(name, syntax.IntType(name.span), value, is_param=True)

    def const(self, name: Lexeme, type_: syntax.Type | None, value: Expression) -> syntax.Constant:
        return syntax.Constant(name, type_, value, is_param=False)

    def assertion(self, condition: Expression, message: str | None) -> syntax.Assert:
        return syntax.Assert(condition, message, condition.span)

    def function(
        self,
        keyword: _Placed,
        name: Lexeme,
        parameters: tuple[syntax.Parameter, ...],
        result: syntax.Type,
        body: syntax.Block,
    ) -> syntax.Function:
        return syntax.Function(name, parameters, result, body, is_cipher=keyword == "cipher")

    def parameter(self, once: _Placed | None, name: Lexeme, type_: syntax.Type) -> syntax.Parameter:
        return syntax.Parameter(name, type_, once is not None)

    def formula(self, value: Expression) -> syntax.Block:
        return syntax.Block((syntax.Return(value, value.span),), value.span)

    def import_(
        self, file: Lexeme, name: Lexeme, settings: tuple[syntax.Setting, ...]
    ) -> syntax.Import:
        return syntax.Import(file, name, settings)

    def reference(self, cipher: Lexeme, name: Lexeme) -> syntax.Reference:
        return syntax.Reference(cipher, name)

    def test(
        self,
        keyword: _Placed,
        answers: tuple[tuple[syntax.Call, Expression | None], ...],
        settings: tuple[syntax.Setting, ...],
    ) -> syntax.Test:
        if answers[-1][1] is None:
            raise CompileError(
                "a `test` must end with an answer",
                span=answers[-1][0].span,
                hint="add `== result`; only the earlier blocks of a session may go without",
            )
        span = through(keyword.lexeme.span, answers[0][0].callee.span)
        return syntax.Test(answers, settings, span)

    def setting(self, name: Lexeme, value: Expression) -> syntax.Setting:
        return syntax.Setting(name, value)

    def array_type(self, element: syntax.Type, *rest: Any) -> syntax.ArrayType:
        return syntax.ArrayType(element, rest[::2], through(element.span, rest[-1].lexeme.span))

    def tuple_type(self, opener: _Placed, *rest: Any) -> syntax.TupleType:
        return syntax.TupleType(rest[:-1], through(opener.lexeme.span, rest[-1].lexeme.span))

    def named_type(self, name: _Placed) -> syntax.WordType:
        span = name.lexeme.span
        return syntax.WordType(syntax.Number(literals.type_width(name, span), span), span)

    def uint_type(self, keyword: _Placed, width: Expression, closer: _Placed) -> syntax.WordType:
        return syntax.WordType(width, through(keyword.lexeme.span, closer.lexeme.span))

    def int_type(self, keyword: _Placed) -> syntax.IntType:
        return syntax.IntType(keyword.lexeme.span)

    def block(self, opener: _Placed, *rest: Any) -> syntax.Block:
        return syntax.Block(rest[:-1], rest[-1].lexeme.span)

    def binding(
        self,
        keyword: _Placed,
        pattern: syntax.Pattern,
        type_: syntax.Type | None,
        value: Expression,
    ) -> syntax.Binding:
        span = through(keyword.lexeme.span, pattern.span)
        return syntax.Binding(str(keyword), pattern, type_, value, span)

    def unpacking(self, opener: _Placed, *rest: Any) -> syntax.Unpacking:
        return syntax.Unpacking(rest[:-1], through(opener.lexeme.span, rest[-1].lexeme.span))

    def assignment(self, target: Expression, op: _Placed, value: Expression) -> syntax.Assignment:
        return syntax.Assignment(target, op.lexeme, value, through(target.span, value.span))

    def for_(self, clause: syntax.Clause, body: syntax.Block) -> syntax.For:
        return syntax.For(clause, body, clause.span)

    def clause(self, keyword: _Placed, pattern: syntax.Pattern, items: Expression) -> syntax.Clause:
        return syntax.Clause(pattern, items, through(keyword.lexeme.span, items.span))

    def if_(self, keyword: _Placed, *rest: Any) -> syntax.If:
        branches = tuple(zip(rest[:-1:2], rest[1::2], strict=True))
        return syntax.If(branches, rest[-1], keyword.lexeme.span)

    def require(
        self, keyword: _Placed, condition: Expression, message: str | None
    ) -> syntax.Require:
        span = through(keyword.lexeme.span, condition.span)
        return syntax.Require(condition, message, span)

    def return_(self, keyword: _Placed, value: Expression) -> syntax.Return:
        return syntax.Return(value, keyword.lexeme.span)

    def range(self, start: Expression, stop: Expression) -> syntax.Range:
        return syntax.Range(start, stop, through(start.span, stop.span))

    def pipe(self, value: Expression, stage: syntax.Name | syntax.Call) -> syntax.Call:
        if isinstance(stage, syntax.Name):
            return syntax.Call(stage, (value,), stage.span)
        return syntax.Call(stage.callee, (value, *stage.args), stage.span)

    def choice(
        self, condition: Expression, mark: _Placed, then: Expression, otherwise: Expression
    ) -> syntax.Choice:
        span = through(condition.span, otherwise.span)
        return syntax.Choice(condition, mark.lexeme, then, otherwise, span)

    def comparison(self, first: Expression, *rest: Any) -> syntax.Chain:
        if len(rest) > 2:
            raise CompileError(
                "comparisons cannot be chained",
                span=rest[2].lexeme.span,
                hint="write `a < b && b < c` on `int`, and `(a < b) & (b < c)` on words",
            )
        return _chain(self, first, *rest)

    def cast(
        self, operand: Expression, keyword: _Placed, type_: syntax.WordType | syntax.IntType
    ) -> syntax.Cast:
        return syntax.Cast(operand, keyword.lexeme, type_, through(operand.span, type_.span))

    def unary(self, op: _Placed, operand: Expression) -> syntax.Unary:
        return syntax.Unary(op.lexeme, operand, through(op.lexeme.span, operand.span))

    def subscript(self, base: Expression, index: Expression, closer: _Placed) -> syntax.Subscript:
        return syntax.Subscript(base, index, through(base.span, closer.lexeme.span))

    def number(self, token: _Placed) -> syntax.Number:
        return syntax.Number(literals.number_value(token, token.lexeme.span), token.lexeme.span)

    def hex_bytes(self, token: _Placed) -> syntax.Bytes:
        return syntax.Bytes(literals.bytes_value(token, token.lexeme.span), token.lexeme.span)

    def text_bytes(self, token: _Placed) -> syntax.Bytes:
        return syntax.Bytes(literals.text_value(token, token.lexeme.span), token.lexeme.span)

    def parentheses(self, opener: _Placed, *rest: Any) -> Expression:
        items: tuple[Expression, ...] = rest[:-1]
        span = through(opener.lexeme.span, rest[-1].lexeme.span)
        return replace(items[0], span=span) if len(items) == 1 else syntax.TupleLiteral(items, span)

    def array(self, opener: _Placed, *rest: Any) -> syntax.ArrayLiteral:
        return syntax.ArrayLiteral(rest[:-1], through(opener.lexeme.span, rest[-1].lexeme.span))

    def comprehension(self, opener: _Placed, item: Expression, *rest: Any) -> syntax.Comprehension:
        span = through(opener.lexeme.span, rest[-1].lexeme.span)
        return syntax.Comprehension(item, rest[:-1], span)

    def call(self, callee: syntax.Name, *rest: Any) -> syntax.Call:
        return syntax.Call(callee, rest[:-1], through(callee.span, rest[-1].lexeme.span))

    def name(self, *path: Lexeme) -> syntax.Name:
        span = through(path[0].span, path[-1].span) if len(path) > 1 else path[0].span
        return syntax.Name(path, span)

    def identifier(self, token: _Placed) -> Lexeme:
        return token.lexeme

    def string(self, token: _Placed) -> Lexeme:
        return Lexeme(literals.name_value(token, token.lexeme.span), token.lexeme.span)

    def message(self, token: _Placed) -> str:
        return literals.message_value(token, token.lexeme.span)
