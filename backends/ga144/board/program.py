"""An image with drivers in its hosts: everything that is put on a chip."""

from collections.abc import Iterator, Mapping

from dfc.backends.ga144.assembler import assemble
from dfc.backends.ga144.board.driver import DRIVER
from dfc.backends.ga144.board.stream import boot_stream
from dfc.backends.ga144.chip import SERIAL_NODE, neighbours, port_towards
from dfc.backends.ga144.image import Host, Image, Node
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import ImageError, UsageError

_DISCARD = assemble("@b drop jump 0")


def hosts_of(image: Image) -> dict[int, Host]:
    return {host.node: host for instance in image.instances for host in instance}


def driver_nodes(image: Image, settings: Settings) -> dict[int, Node]:
    """The user's drivers, with any nodes that help them, and dfc's own for a host at 708."""
    hosts = hosts_of(image)
    nodes: dict[int, Node] = {}
    for host, own in settings.drivers:
        for number, node in own if host in hosts else ():
            if number != host and (number in hosts or number in image.nodes or number in nodes):
                raise UsageError(f"--driver: the driver for {host:03} needs node {number:03} too")
            nodes[number] = node
    return ({SERIAL_NODE: DRIVER} if SERIAL_NODE in hosts else {}) | nodes


def boot_bytes(image: Image, settings: Settings) -> bytes:
    parked = {number: _parked(host) for number, host in hosts_of(image).items()}
    nodes: Mapping[int, Node] = {**image.nodes, **parked, **driver_nodes(image, settings)}
    return boot_stream(nodes, settings.avoid)


def boot_file(image: Image, settings: Settings) -> dict[str, bytes]:
    """By suffix. Where there can be none, `notes` says why."""
    try:
        return {".boot": boot_bytes(image, settings)}
    except ImageError:
        return {}


def notes(image: Image, settings: Settings) -> Iterator[str]:
    hosts = hosts_of(image)
    if missing := sorted(hosts.keys() - driver_nodes(image, settings).keys()):
        listed = ", ".join(f"{number:03}" for number in missing)
        yield (
            f"no driver for host{'s' * (len(missing) > 1)} {listed}: to use a board, "
            f"give your own with --driver {missing[0]:03}=FILE.ga"
        )
    for number, _ in settings.drivers:
        if number not in hosts:
            yield f"the driver for {number:03} is left out, since that node is not a host"
    try:
        boot_bytes(image, settings)
    except ImageError as error:
        yield f"there is no boot stream, because {error.message}: {error.hint}"


def _parked(host: Host) -> Node:
    """For a host without a driver. Left as it was reset, it would execute a result."""
    reads = (transfer for transfer in (*host.block, *host.session) if not transfer.inbound)
    partner = next((transfer.neighbour for transfer in reads), neighbours(host.node)[0])
    return Node(_DISCARD, 0, b=port_towards(host.node, partner))
