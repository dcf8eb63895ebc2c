"""Reads the text that `graph_text` prints, so that a test can give a pass any graph.

Values may have any names. Scopes are comments and so are lost, and an operation's span is its line.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from lark import Lark, Token, UnexpectedInput

from dfc.compiler.errors import CompileError, Span
from dfc.compiler.ir.builder import Builder, Word
from dfc.compiler.ir.graph import (
    FIXED,
    NESTING,
    SEAL,
    Construct,
    Graph,
    Kind,
    Port,
    Region,
    Requirement,
    Scope,
    Signature,
    State,
    Value,
    region_graph,
)

_GRAMMAR = r"""
start: _NL? cipher region* table*
cipher: [MASKED] "cipher" NAME "(" ports ")" "->" type _NL body
ports: (port ("," port)*)?
port: [ONCE] NAME ":" type
type: WIDTH ("[" NUMBER "]")*
region: "region" REGION NAME ["," NUMBER "turns"] _NL body
body: (op | require | state)* "return" operands _NL
op: VALUE [":" WIDTH] "=" NAME operands ["(=" NUMBER ")"] _NL
operands: (_operand ("," _operand)*)?
_operand: _value | NUMBER | REGION | TABLE | NAME | element
_value: VALUE | CONSTANT
element: NAME "[" NUMBER "]"
require: "require" _value "," ESCAPED_STRING _NL
state: "state" PLACE ":" "first" _value "," "next" _value _NL
table: "table" TABLE "=" HEX* _NL

MASKED: "masked"
ONCE: "once"
NAME: /[A-Za-z_][\w.]*/
PLACE: /[A-Za-z_][^:]*/
WIDTH: /u\d+/
VALUE: /%\w+/
REGION: /@\w+/
TABLE: /\$\w+/
CONSTANT.2: /(fixed )?(0x[0-9a-f]+|\d+):u\d+/
NUMBER: /0x[0-9a-f]+|\d+/
HEX: /[0-9a-f]+/
_NL: /(\n[ \t]*(#[^\n]*)?)+/
%import common.ESCAPED_STRING
%ignore " "
"""
_FILE = "<graph>"
_T = TypeVar("_T")


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def parse_graph(text: str) -> Graph:
    """It is not validated."""
    try:
        cipher, *rest = _parser().parse(text + "\n").children
    except UnexpectedInput as error:
        span = Span(_FILE, error.line, error.column)
        raise CompileError("this is not the text of a graph", span=span) from None
    return _Reader(rest).cipher(cipher)


def _span(token: Token) -> Span:
    return Span(_FILE, token.line or 0, token.column or 0, len(token))


def _port(name: str, type_: Any, once: bool = False) -> Port:
    width, *shape = type_.children
    return Port(str(name), int(width[1:]), tuple(int(length) for length in shape), once)


class _Reader:
    def __init__(self, parts: Sequence[Any]) -> None:
        self._named = {part.children[0]: part.children[1:] for part in parts}
        self._regions: dict[str, Region] = {}
        self._inputs: list[str] = []

    def cipher(self, tree: Any) -> Graph:
        masked, name, ports, result, body = tree.children
        listed = (port.children for port in ports.children)
        inputs = tuple(_port(name, type_, bool(once)) for once, name, type_ in listed)
        self._inputs = [port.name for port in inputs]
        signature = Signature(str(name), inputs, _port("result", result))
        graph = self._body(body, name, Construct.CIPHER)
        return replace(graph, signature=signature, masked=bool(masked))

    def _region(self, token: Token, kind: Kind) -> Region:
        if token not in self._regions:
            name, turns, body = _found(self._named, token)
            construct = Construct.LOOP if kind is Kind.LOOP else Construct.LAYER
            self._regions[token] = Region(self._body(body, name, construct), int(turns or 1))
        return self._regions[token]

    def _body(self, tree: Any, name: Token, construct: Construct) -> Graph:
        span = _span(name)
        out = Builder(Scope(None, construct, span, span, 0, str(name)))
        values: dict[str, Value] = {}

        def value(token: Token) -> Value:
            if token.type == "VALUE":
                return _found(values, token)
            number, _, width = token.removeprefix("fixed ").partition(":u")
            if token.startswith("fixed"):
                return out.add(Kind.CONST, int(width), (), _span(token), FIXED, int(number, 0))
            return out.ref(Word(int(width), int(number, 0)), _span(token))

        *lines, outputs = tree.children
        states, requirements = [], []
        for line in lines:
            first, *rest = line.children
            if line.data == "state":
                states.append(State(str(first), *map(value, rest)))
            elif line.data == "require":
                requirements.append(Requirement(value(first), json.loads(rest[0]), _span(first)))
            else:
                width, word, operands, known = rest
                kind = _found({each.name.lower(): each for each in Kind}, word)
                items = list(operands.children)
                has_attr = items and getattr(items[0], "type", "") not in ("VALUE", "CONSTANT")
                attr = self._attr(out, kind, items.pop(0)) if has_attr else None
                size, number = int(width[1:]) if width else 0, known and int(known, 0)
                values[first] = out.add(kind, size, map(value, items), _span(first), attr, number)
        ends = tuple(map(value, outputs.children))
        graph = region_graph(str(name), span, tuple(out.ops), ends)
        graph = replace(graph, states=tuple(states), requirements=tuple(requirements))
        return out.with_regions(graph)

    def _attr(self, out: Builder, kind: Kind, item: Any) -> int | tuple[int, ...]:
        if kind is Kind.INPUT:
            name, word = getattr(item, "children", (item, 0))
            return _found({name: n for n, name in enumerate(self._inputs)}, name), int(word)
        if kind in NESTING:
            out.regions.append(self._region(item, kind))
            return len(out.regions) - 1
        if item.type == "TABLE":
            return out.table(tuple(int(word, 16) for word in _found(self._named, item)))
        return int(item, 0) if item.type == "NUMBER" else _found({"sealed": SEAL}, item)


def _found(known: Mapping[str, _T], token: Any) -> _T:
    if token not in known:
        raise CompileError(f"`{token}` is not defined here", span=_span(token))
    return known[token]
