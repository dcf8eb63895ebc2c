"""Turns words back into the mnemonics that `assembler.py` reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dfc.backends.ga144.machine.chip import PORT_NAMES, neighbours, port_towards
from dfc.backends.ga144.machine.image import Image, Node
from dfc.backends.ga144.machine.isa import decode, encode

PASSIVE_ROLES = ("table", "memory")


class Row(NamedTuple):
    address: int
    word: int
    is_code: bool


def mnemonics(word: int, address: int = 0) -> str:
    """The ops of `word` as it would run from `address`."""
    instruction = decode(word)
    names = [op.mnemonic for op in instruction.ops]
    if instruction.field is not None:
        names.append(f"{instruction.destination(address):#04x}")
    return " ".join(names)


def rows(node: Node) -> Iterator[Row]:
    """Tell code from data: the literals after a word are data, as is what the node says is."""
    all_data = node.role in PASSIVE_ROLES and not node.data
    literals = 0
    for address, word in enumerate(node.ram):
        is_code = not (all_data or literals or address in node.data)
        literals = decode(word).literals if is_code else max(literals - 1, 0)
        yield Row(address, word, is_code)


def disassemble(node: Node) -> str:
    """A listing that assembles to exactly `node.ram`."""
    return "".join(f"{row.address:#04x}: {_text(row)}\n" for row in rows(node))


def listing(image: Image) -> str:
    """Every node's start state and words."""
    sections = []
    for number, node in sorted(image.nodes.items()):
        notes = [describe(node), _links(number, image), *start_state(node)]
        header = "".join(f"\\ {note}\n" for note in notes)
        sections.append(f"node {number:03}\n{header}{disassemble(node)}")
    return "\n".join(sections)


def describe(node: Node) -> str:
    """A node's role and layers, for a comment."""
    return plain(f"{node.role}: {', '.join(node.layers)}" if node.layers else node.role)


def plain(text: str) -> str:
    """A user's name on one line, in characters that no reader takes for syntax."""
    return "".join(c if c.isascii() and (c.isalnum() or c in " _.,:-") else "?" for c in text)


def _text(row: Row) -> str:
    if not row.is_code:
        return f"{row.word:#07x}"
    text = mnemonics(row.word, row.address)
    if encode(*decode(row.word)) != row.word:
        # Its unused bits are not the ones that the assembler would choose.
        return f"{row.word:#07x}".ljust(24) + f"\\ runs as {text}"
    return f"{text:<24}\\ {row.word:05x}"


def _links(number: int, image: Image) -> str:
    present = {*image.nodes, *(host.node for hosts in image.instances for host in hosts)}
    ports = {other: port_towards(number, other) for other in neighbours(number) if other in present}
    links = (f"{PORT_NAMES[port]} {port:#x} to {other:03}" for other, port in ports.items())
    return ", ".join(links) or "no neighbours"


def start_state(node: Node) -> Iterator[str]:
    registers = {"p": node.p, "a": node.a, "b": node.b, "io": node.io}
    yield ", ".join(
        f"{name} = {value:#x}" for name, value in registers.items() if value is not None
    )
    if node.stack:
        yield f"data stack, top last: {_numbers(node.stack)}"
    if node.rstack:
        yield f"return stack, top last: {_numbers(node.rstack)}"


def _numbers(values: Sequence[int]) -> str:
    return " ".join(f"{value:#x}" for value in values)
