"""Writes an image as source for ga-tools, which can load it onto a board.

Every word is given as a number, with its mnemonics in a comment. Given ops, ga-tools would pack
and pad them in its own way, and the image would no longer be the one that was verified.
"""

from collections.abc import Iterator, Mapping

from dfc.backends.ga144.machine.disassembler import describe, mnemonics, plain, rows
from dfc.backends.ga144.machine.image import Host, Image, Node, Transfer
from dfc.backends.ga144.machine.image_file import FORMAT
from dfc.backends.ga144.machine.isa import Op

OLD_NAMES = {Op.INVERT: "-", Op.XOR: "or", Op.TO_RETURN: "push", Op.FROM_RETURN: "pop"}
"""The ops that ga-tools knows only by their earlier names."""


def ga_source(image: Image, drivers: Mapping[int, Node] | None = None) -> str:
    nodes = {**image.nodes, **(drivers or {})}
    title = plain(image.signature.name) if image.signature else "An image"
    lines = [
        f"\\ {title} for the GA144, written by dfc from an image in the format {FORMAT}",
        "\\ Comments name ops as the F18A data book does: its xor is the or of ga-tools.",
    ]
    for hosts in image.instances:
        for host in hosts:
            lines += _host_lines(host, host.node in nodes)
    for number, node in sorted(nodes.items()):
        lines += ["", f"node {number}", *_node_lines(node)]
    return "\n".join(lines) + "\n"


def _host_lines(host: Host, has_driver: bool) -> Iterator[str]:
    yield ""
    driver = "Its pin driver" if has_driver else "It is left empty for a pin driver that"
    yield f"\\ Node {host.node:03} is a host. {driver} transfers,"
    for heading, transfers in (("for each session", host.session), ("for each block", host.block)):
        yield f"\\ {heading}:" + ("" if transfers else " nothing")
        yield from (f"\\   {transfer_text(transfer)}" for transfer in transfers)


def transfer_text(transfer: Transfer) -> str:
    partner = f"{'to' if transfer.inbound else 'from'} {transfer.neighbour:03}"
    if transfer.name is None:
        return f"{partner}: the constant {transfer.value}"
    top = transfer.bit + transfer.width - 1
    return f"{partner}: {plain(transfer.name)}, bits {top}-{transfer.bit}"


def _node_lines(node: Node) -> Iterator[str]:
    yield f"\\ {describe(node)}"
    yield f"/p {node.p:#x}"
    # The directives /a and /b run after the boot code, and would push a full data stack over.
    # The return stack is filled through the data stack, so the data stack comes last.
    registers = ((node.io, "!b"), (node.a, "a!"), (node.b, "b!"))
    boot = [f"@p .. , {value:#x} {op} .." for value, op in registers if value is not None]
    boot += [f"@p .. , {value:#x} {OLD_NAMES[Op.TO_RETURN]} .." for value in node.rstack]
    boot += [f"@p .. , {value:#x}" for value in node.stack]
    if boot:
        yield "boot"
        yield from (f"  {line}" for line in boot)
        yield "org 0"
    if not node.ram:
        # ga-tools lets an empty node listen to all its neighbours before its boot code has run.
        yield "  , 0x00000  \\ unused"
    for row in rows(node):
        meaning = mnemonics(row.word, row.address) if row.is_code else "data"
        yield f"  , {row.word:#07x}  \\ {row.address:02x}  {meaning}"
