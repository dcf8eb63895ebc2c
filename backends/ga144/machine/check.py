"""Judges an image by the image and the user's options alone, trusting nothing that made it.

The rules of form, of hosts and of placement are checked here. The native prover then runs the
words on sets of values, to show that no data can cause a deadlock or change the timing.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.machine.chip import neighbours
from dfc.backends.ga144.machine.image import Host, Image, Transfer
from dfc.backends.ga144.machine.rules import form_faults, patience, signature_of
from dfc.compiler.ir.graph import Port, Signature

MAX_CONSTANTS = 32

BUDGET = 200_000_000
"""Instructions that the prover follows in one session or block, times the image's `patience`."""

# Each of session and block follows each, and a block follows a block that followed a block.
_SESSION, _BLOCK = True, False
_SCHEDULE = (_SESSION, _BLOCK, _BLOCK, _BLOCK, _SESSION, _SESSION, _BLOCK, _BLOCK)


class Constraints(Protocol):
    """The user's options that an image can break."""

    @property
    def max_nodes(self) -> int | None: ...

    @property
    def io(self) -> tuple[int, ...]: ...

    @property
    def avoid(self) -> tuple[int, ...]: ...


class Verdict(NamedTuple):
    faults: tuple[str, ...]  # rules that the image breaks
    unproved: tuple[str, ...]  # what the prover could not follow; the image may still be right

    @property
    def proved(self) -> bool:
        return not self.faults and not self.unproved


def check(
    image: Image, options: Constraints | None = None, *, budget: int | None = None
) -> Verdict:
    if malformed := tuple(form_faults(image)):
        return Verdict(malformed, ())
    signature = signature_of(image)
    faults = [fault for hosts in image.instances for fault in _host_faults(hosts, signature)]
    if options:
        faults += _option_faults(image, options)
    findings = _simulator.prove(image, _SCHEDULE, budget or BUDGET * patience(image))
    return Verdict((*faults, *findings.faults), tuple(findings.unproved))


def _host_faults(hosts: Sequence[Host], signature: Signature) -> Iterator[str]:
    """The hosts of one instance must be no more than pin drivers."""
    once = {port.name for port in signature.inputs if port.once}
    for host in hosts:
        for name in sorted(once & {transfer.name for transfer in host.block if transfer.inbound}):
            yield f"host {host.node:03} sends the `once` input {name!r} with every block"
        for list_name, transfers in (("session", host.session), ("block", host.block)):
            constants = sum(t.inbound and t.value is not None for t in transfers)
            if constants > MAX_CONSTANTS:
                yield (
                    f"host {host.node:03} sends {constants} constants in `{list_name}`, "
                    f"and may send {MAX_CONSTANTS}"
                )
            for name, bit in _repeats([t for t in transfers if t.inbound]):
                yield f"host {host.node:03} sends bit {bit} of {name!r} twice in `{list_name}`"

    instance = f"the instance at host {hosts[0].node:03}"
    reads = [transfer for host in hosts for transfer in host.block if not transfer.inbound]
    for _, bit in _repeats(reads):
        yield f"{instance} reads bit {bit} of the result twice"
    unread = _bits_of(signature.result)
    for transfer in reads:
        unread &= ~_mask(transfer)
    if unread:
        yield f"{instance} never reads bit {_lowest(unread)} of the result"


def _repeats(transfers: Sequence[Transfer]) -> Iterator[tuple[str, int]]:
    """The name and the first repeated bit of each transfer that overlaps an earlier one."""
    seen: dict[str, int] = {}
    for transfer in transfers:
        if transfer.name is not None:
            earlier = seen.get(transfer.name, 0)
            if overlap := earlier & _mask(transfer):
                yield transfer.name, _lowest(overlap)
            seen[transfer.name] = earlier | _mask(transfer)


def _mask(transfer: Transfer) -> int:
    return 0 if transfer.name is None else (1 << transfer.width) - 1 << transfer.bit


def _bits_of(port: Port) -> int:
    """The bits of a value's hex form that are not padding."""
    word = ((1 << port.width) - 1).to_bytes(port.stride // 8)
    return int.from_bytes(word * port.count)


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _option_faults(image: Image, options: Constraints) -> Iterator[str]:
    hosts = {host.node for instance in image.instances for host in instance}
    if options.io:
        for node in sorted(hosts - set(options.io)):
            yield f"host {node:03} is not among the nodes given with --io"
    for node in sorted({*hosts, *image.nodes} & set(options.avoid)):
        yield f"node {node:03} is used, though --avoid names it"
    if options.max_nodes is not None:
        for count, instances in _populations(image):
            if count > options.max_nodes * instances:
                who = "an instance takes" if instances == 1 else f"{instances} instances take"
                yield f"{who} {count} nodes, and --max-nodes is {options.max_nodes}"


def _populations(image: Image) -> Iterator[tuple[int, int]]:
    """Counts of nodes, each with the number of instances that share them.

    An image does not say which instance owns a node, so instances that touch are counted together.
    """
    groups = [({host.node for host in hosts}, 1) for hosts in image.instances]
    if len(groups) == 1:
        yield len(image.nodes) + len(groups[0][0]), 1
        return
    for node in image.nodes:
        near = {node, *neighbours(node)}
        touching = [group for group in groups if group[0] & near]
        groups = [group for group in groups if not group[0] & near]
        members = {node}.union(*(nodes for nodes, _ in touching))
        groups.append((members, sum(instances for _, instances in touching)))
    yield from ((len(nodes), instances) for nodes, instances in groups if instances)
