"""The syntax tree. Each node has the span that errors and operations made from it point at."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

from dfc.compiler.errors import Span

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True)
def _node(cls: type[_T]) -> type[_T]:
    return dataclass(frozen=True, slots=True, eq=False, repr=False)(cls)


@_node
class Lexeme:
    """A token: a name, an operator, a bracket or a literal's text."""

    text: str
    span: Span


@_node
class Number:
    value: int
    span: Span


@_node
class Bytes:
    value: bytes
    span: Span


@_node
class Name:
    """`x`, or `module.x`."""

    path: tuple[Lexeme, ...]
    span: Span

    @property
    def text(self) -> str:
        return ".".join(part.text for part in self.path)


@_node
class Call:
    callee: Name
    args: tuple[Expression, ...]
    span: Span


@_node
class Chain:
    """Operators of one precedence, applied from the left. Flat, so that length costs no depth."""

    first: Expression
    rest: tuple[tuple[Lexeme, Expression], ...]
    span: Span


@_node
class Unary:
    operator: Lexeme
    operand: Expression
    span: Span


@_node
class Cast:
    operand: Expression
    keyword: Lexeme
    type: WordType | IntType
    span: Span


@_node
class Choice:
    condition: Expression
    mark: Lexeme
    then: Expression
    otherwise: Expression
    span: Span


@_node
class Range:
    start: Expression
    stop: Expression
    span: Span


@_node
class Subscript:
    """An element, or a slice if the index is a `Range`."""

    base: Expression
    index: Expression
    span: Span


@_node
class ArrayLiteral:
    items: tuple[Expression, ...]
    span: Span


@_node
class TupleLiteral:
    items: tuple[Expression, ...]
    span: Span


@_node
class Clause:
    """`for pattern in items`, of a loop or a comprehension."""

    pattern: Pattern
    items: Expression
    span: Span


@_node
class Comprehension:
    item: Expression
    clauses: tuple[Clause, ...]
    span: Span


@_node
class WordType:
    width: Expression
    span: Span


@_node
class IntType:
    span: Span


@_node
class ArrayType:
    element: Type
    lengths: tuple[Expression, ...]  # outermost first
    span: Span


@_node
class TupleType:
    items: tuple[Type, ...]
    span: Span


@_node
class Unpacking:
    parts: tuple[Pattern, ...]
    span: Span


@_node
class Binding:
    keyword: str  # let, var or state
    pattern: Pattern
    type: Type | None
    value: Expression
    span: Span


@_node
class Assignment:
    target: Expression
    operator: Lexeme
    value: Expression
    span: Span


@_node
class Block:
    statements: tuple[Statement, ...]
    span: Span  # the closing brace


@_node
class For:
    clause: Clause
    body: Block
    span: Span


@_node
class If:
    branches: tuple[tuple[Expression, Block], ...]
    otherwise: Block | None
    span: Span


@_node
class Require:
    condition: Expression
    message: str | None
    span: Span


@_node
class Assert:
    condition: Expression
    message: str | None
    span: Span


@_node
class Return:
    value: Expression
    span: Span


@_node
class Constant:
    """A `const` or a `param`."""

    name: Lexeme
    type: Type | None
    value: Expression
    is_param: bool


@_node
class Parameter:
    name: Lexeme
    type: Type
    once: bool


@_node
class Function:
    """A `layer` or a `cipher`."""

    name: Lexeme
    parameters: tuple[Parameter, ...]
    result: Type
    body: Block
    is_cipher: bool

    @property
    def has_state(self) -> bool:
        return any(isinstance(s, Binding) and s.keyword == "state" for s in self.body.statements)


@_node
class Setting:
    name: Lexeme
    value: Expression


@_node
class Import:
    file: Lexeme
    name: Lexeme
    settings: tuple[Setting, ...]


@_node
class Reference:
    cipher: Lexeme
    name: Lexeme


@_node
class Test:
    answers: tuple[tuple[Call, Expression | None], ...]  # the last has a result
    settings: tuple[Setting, ...]
    span: Span


@_node
class File:
    declarations: tuple[Declaration, ...]
    tokens: int
    span: Span  # its start


Expression = (
    Number
    | Bytes
    | Name
    | Call
    | Chain
    | Unary
    | Cast
    | Choice
    | Range
    | Subscript
    | ArrayLiteral
    | TupleLiteral
    | Comprehension
)
Type = WordType | IntType | ArrayType | TupleType
Pattern = Lexeme | Unpacking
Statement = Binding | Assignment | For | If | Require | Assert | Return
Declaration = Constant | Assert | Function | Import | Reference | Test
