"""The rules without which an image has no meaning. Loading, running and checking all apply them."""

from collections import Counter
from collections.abc import Iterator

from dfc.backends.ga144.machine import chip
from dfc.backends.ga144.machine.image import Host, Image, Node, Transfer
from dfc.backends.ga144.machine.isa import ADDRESS_MASK, P_MASK, WORD_BITS, WORD_MASK
from dfc.compiler.ir.graph import Port, Signature

MAX_VALUE_BITS = 1 << 24
RESULT = "result"

_ORDINARY_BITS = 160
_ORDINARY_NS = 100_000_000  # of all nodes together
_MOST_PATIENCE = 40


def form_faults(image: Image) -> Iterator[str]:
    """Yield each reason why `image` cannot be put on a chip and talked to."""
    for number, node in sorted(image.nodes.items()):
        if not chip.is_node(number):
            yield f"node {number:03} is not on the chip"
        yield from (f"node {number:03}: {fault}" for fault in node_faults(node))

    if not image.instances or not all(image.instances):
        yield "an image needs an instance, and each instance needs a host"
    hosts = [host for instance in image.instances for host in instance]
    for number, count in Counter(host.node for host in hosts).items():
        if count > 1:
            yield f"host {number:03} is listed {count} times"
    for host in hosts:
        yield from (f"host {host.node:03}: {fault}" for fault in _host_faults(host, image))


def hex_bits(port: Port) -> int:
    """The length of a value's hex form, in bits."""
    return port.count * port.stride


def patience(image: Image) -> int:
    """By how much to raise the budgets that catch a runaway. On wide words, honest work such as an
    exponentiation grows with the cube of their width. They may come in as bytes, so the
    compiler's estimate of the nodes' time counts too."""
    ports = signature_of(image).inputs
    widest = max((port.width for port in ports), default=0)
    lines = (work for node in image.nodes.values() for work in node.lines)
    busy_ns = sum(work.session_ns + work.block_ns for work in lines)
    return min(max(widest**3 // _ORDINARY_BITS**3, busy_ns // _ORDINARY_NS, 1), _MOST_PATIENCE)


def signature_of(image: Image) -> Signature:
    """The image's own signature, or else one in which each value is a single word, as wide as
    its transfers reach. An input is `once` if only sessions send it."""
    if image.signature:
        return image.signature
    widths: dict[str, int] = {}
    result_width = 1
    in_blocks = set()
    for host in (host for instance in image.instances for host in instance):
        in_blocks |= {transfer.name for transfer in host.block}
        for transfer in (*host.session, *host.block):
            top = transfer.bit + transfer.width
            if transfer.name is not None and transfer.inbound:
                widths[transfer.name] = max(top, widths.get(transfer.name, 0))
            elif transfer.name is not None:
                result_width = max(top, result_width)
    inputs = (Port(name, width, (), once=name not in in_blocks) for name, width in widths.items())
    return Signature("image", tuple(inputs), Port(RESULT, result_width, ()))


def node_faults(node: Node) -> Iterator[str]:
    for name, words, room in (
        ("RAM", node.ram, chip.RAM_WORDS),
        ("the data stack", node.stack, chip.STACK_DEPTH),
        ("the return stack", node.rstack, chip.RETURN_DEPTH),
    ):
        if len(words) > room:
            yield f"{len(words)} words do not fit in {name}, which holds {room}"
        for index, word in enumerate(words):
            if not 0 <= word <= WORD_MASK:
                yield f"word {index} of {name} does not fit in {WORD_BITS} bits"
    for name, value, mask in (
        ("P", node.p, P_MASK),
        ("A", node.a, WORD_MASK),
        ("B", node.b, ADDRESS_MASK),
    ):
        if value is not None and not 0 <= value <= mask:
            yield f"{name} does not fit in {mask.bit_length()} bits"


def _host_faults(host: Host, image: Image) -> Iterator[str]:
    if host.node not in chip.IO_NODES:
        yield "it is not an I/O node"
    if host.node in image.nodes:
        yield "it also has an entry under `nodes`"
    for partner in sorted({transfer.neighbour for transfer in (*host.session, *host.block)}):
        if partner not in chip.neighbours(host.node):
            yield f"node {partner:03} is not its neighbour"
        elif partner not in image.nodes:
            yield f"it talks to node {partner:03}, which is not under `nodes`"
    for name, transfers in (("session", host.session), ("block", host.block)):
        for index, transfer in enumerate(transfers):
            if fault := _transfer_fault(transfer, name == "session", image.signature):
                yield f"transfer {index} of `{name}` {fault}"


def _transfer_fault(
    transfer: Transfer, in_session: bool, signature: Signature | None
) -> str | None:
    if (transfer.value is None) == (transfer.name is None):
        return "needs either a value or a name"
    if transfer.value is not None:
        fits = 0 <= transfer.value <= WORD_MASK and 0 <= transfer.width <= WORD_BITS
        return None if fits else f"does not fit in {WORD_BITS} bits"
    if not 1 <= transfer.width <= WORD_BITS:
        return f"must be 1 to {WORD_BITS} bits wide"
    if not 0 <= transfer.bit <= MAX_VALUE_BITS - transfer.width:
        return f"must lie within the first {MAX_VALUE_BITS} bits of a value"
    if not transfer.inbound and (in_session or transfer.name != RESULT):
        return f"reads {transfer.name!r}, but only a block reads a value, and only {RESULT!r}"
    if signature is None:
        return None

    ports = signature.inputs if transfer.inbound else (signature.result,)
    port = next((port for port in ports if port.name == transfer.name), None)
    if port is None:
        return f"names {transfer.name!r}, which is not in the signature"
    if transfer.bit + transfer.width > hex_bits(port):
        return f"reaches past the {hex_bits(port)} bits of {port.name!r}"
    if transfer.inbound and in_session and not port.once:
        return f"sends {port.name!r}, which only a block has"
    return None
