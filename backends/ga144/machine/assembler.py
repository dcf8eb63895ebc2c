r"""Assembles one node's listing: a word a line, so that the text decides the packing.

    loop: @p . + .      \ up to four ops, padded with nops
          0x1b          \ a data word: a number, a label, or right, down, left, up or io
          !b jump loop

A number before the colon states the address that the word must land on.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dfc.backends.ga144.machine.chip import IO_REGISTER, PORT_NAMES, RAM_WORDS
from dfc.backends.ga144.machine.isa import OPS, P9, P_MASK, WORD_MASK, decode, encode
from dfc.compiler.errors import ImageError, Span

_ADDRESSES = {name: address for address, name in PORT_NAMES.items()} | {"io": IO_REGISTER}


class _Line(NamedTuple):
    span: Span
    labels: list[str]
    tokens: list[str]


def assemble(text: str, file_name: str = "<listing>") -> tuple[int, ...]:
    """The words of `text`, from address 0."""
    symbols = dict(_ADDRESSES)
    lines: list[_Line] = []
    for line in _split(text, file_name):
        for label in line.labels:
            _define(label, len(lines), symbols, line.span)
        if line.tokens:
            lines.append(line)
    if len(lines) > RAM_WORDS:
        raise ImageError(
            f"{len(lines)} words do not fit in a node's {RAM_WORDS}", span=lines[RAM_WORDS].span
        )
    words = []
    for address, line in enumerate(lines):
        try:
            words.append(_word(line.tokens, address, symbols))
        except ValueError as error:
            raise ImageError(str(error), span=line.span) from None
    return tuple(words)


def _split(text: str, file_name: str) -> Iterator[_Line]:
    for number, line in enumerate(text.splitlines(), 1):
        code = line.partition("\\")[0]
        tokens = code.split()
        labels = []
        while tokens and tokens[0].endswith(":"):
            labels.append(tokens.pop(0)[:-1])
        column = len(code) - len(code.lstrip()) + 1
        yield _Line(Span(file_name, number, column, len(code.strip()), line), labels, tokens)


def _define(label: str, address: int, symbols: dict[str, int], span: Span) -> None:
    stated = _number(label)
    if stated is None:
        if label in symbols or label in OPS:
            raise ImageError(f"the name `{label}` is taken", span=span)
        symbols[label] = address
    elif stated != address:
        raise ImageError(f"this word is at {address:#04x}, not at {label}", span=span)


def _number(token: str) -> int | None:
    try:
        return int(token, 0)
    except ValueError:
        return None


def _value(token: str, symbols: Mapping[str, int], limit: int) -> int:
    value = symbols.get(token, _number(token))
    if value is None:
        raise ValueError(f"`{token}` is not an op, a label or a number")
    if not 0 <= value <= limit:
        raise ValueError(f"{token} is not between 0 and {limit:#x}")
    return value


def _word(tokens: list[str], address: int, symbols: Mapping[str, int]) -> int:
    *names, last = tokens
    for name in names:
        if name not in OPS:
            raise ValueError(f"`{name}` is not an op")
    ops = [OPS[name] for name in names]
    if last in OPS:
        return encode([*ops, OPS[last]])
    if not ops:
        return _value(last, symbols, WORD_MASK)

    target = _value(last, symbols, P_MASK)
    word = encode(ops, target)
    if len(ops) > 1 and not _same_word(decode(word).destination(address), target):
        raise ValueError(f"a transfer in slot {len(ops) - 1} cannot reach {last} from here")
    return word


def _same_word(reached: int, target: int) -> bool:
    # RAM appears twice in the address space, and a short transfer keeps P9 as it finds it.
    return (reached ^ target) & ~(P9 | RAM_WORDS) == 0
