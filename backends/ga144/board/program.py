"""An image with drivers in its hosts: everything that is put on a chip."""

from collections.abc import Iterator
from typing import Protocol

from dfc.backends.ga144.board.driver import DRIVER
from dfc.backends.ga144.board.header import with_header
from dfc.backends.ga144.board.stream import boot_stream, port_writes
from dfc.backends.ga144.board.user_drivers import Drivers
from dfc.backends.ga144.machine.assembler import assemble
from dfc.backends.ga144.machine.chip import NODES, SERIAL_NODE, neighbours, port_towards
from dfc.backends.ga144.machine.image import Host, Image, Node
from dfc.compiler.errors import ImageError, UsageError

_DISCARD = assemble("@b drop jump 0")


class BootSettings(Protocol):
    """The user's options that bear on booting."""

    @property
    def drivers(self) -> Drivers: ...

    @property
    def avoid(self) -> tuple[int, ...]: ...


def hosts_of(image: Image) -> dict[int, Host]:
    return {host.node: host for instance in image.instances for host in instance}


def serial_host(image: Image) -> Host | None:
    """The host of the instance, if any, that the serial line can serve by itself."""
    sole_hosts = (hosts[0] for hosts in image.instances if len(hosts) == 1)
    return next((host for host in sole_hosts if host.node == SERIAL_NODE), None)


def how_to_get_serial_host(image: Image) -> str:
    if len(image.instances) == 1:
        is_pipeline = len(image.instances[0]) > 1
        return "compile with --io 708" + ", which rules out a pipeline" * is_pipeline
    others = [node for node in hosts_of(image) if node != SERIAL_NODE][: len(image.instances) - 1]
    listed = ",".join(f"{node:03}" for node in (SERIAL_NODE, *others))
    return f"compile one instance, or name 708 among the hosts, as in --io {listed}"


def driver_nodes(image: Image, settings: BootSettings) -> dict[int, Node]:
    """The user's drivers, with any nodes that help them, and dfc's own for a host at 708."""
    hosts = hosts_of(image)
    nodes: dict[int, Node] = {}
    for host, own in settings.drivers:
        for number, node in own if host in hosts else ():
            if number != host and (number in hosts or number in image.nodes or number in nodes):
                raise UsageError(f"--driver: the driver for {host:03} needs node {number:03} too")
            nodes[number] = node
    return ({SERIAL_NODE: DRIVER} if SERIAL_NODE in hosts else {}) | nodes


def boot_bytes(image: Image, settings: BootSettings) -> bytes:
    nodes = _with_parked_hosts(image) | driver_nodes(image, settings)
    return with_header(boot_stream(nodes, settings.avoid))


def serial_writes(image: Image) -> list[tuple[int, list[int]]]:
    """The `port_writes` that load the instance of host 708.

    An instance is in one piece, so these are the nodes that 708 reaches through the image's own.
    No other node is touched, and so none that `--avoid` named, which an image does not record.
    """
    nodes = _with_parked_hosts(image)
    reached = [SERIAL_NODE]
    for number in reached:
        reached += [n for n in neighbours(number) if n in nodes and n not in reached]
    return port_writes({n: nodes[n] for n in reached}, {*NODES} - {*reached}, {})


def boot_file(image: Image, settings: BootSettings) -> dict[str, bytes]:
    """By suffix. Where there can be none, `notes` says why."""
    try:
        return {".boot": boot_bytes(image, settings)}
    except ImageError:
        return {}


def notes(image: Image, settings: BootSettings) -> Iterator[str]:
    hosts = hosts_of(image)
    if missing := sorted(hosts.keys() - driver_nodes(image, settings).keys()):
        listed = ", ".join(f"{number:03}" for number in missing)
        otherwise = "" if serial_host(image) else f". For --port, {how_to_get_serial_host(image)}"
        yield (
            f"no driver for host{'s' * (len(missing) > 1)} {listed}: to use a board, "
            f"give your own with --driver {missing[0]:03}=FILE.ga{otherwise}"
        )
    for number, _ in settings.drivers:
        if number not in hosts:
            yield (
                f"the driver for {number:03} is left out, since that node is not a host: "
                f"choose it with --io {number:03}"
            )
    try:
        boot_bytes(image, settings)
    except ImageError as error:
        yield f"there is no boot stream, because {error.message}: {error.hint}"


def _with_parked_hosts(image: Image) -> dict[int, Node]:
    return {**image.nodes, **{number: _parked(host) for number, host in hosts_of(image).items()}}


def _parked(host: Host) -> Node:
    """For a host without a driver. Left as it was reset, it would execute a result."""
    reads = (transfer for transfer in (*host.block, *host.session) if not transfer.inbound)
    partner = next((transfer.neighbour for transfer in reads), neighbours(host.node)[0])
    return Node(_DISCARD, 0, b=port_towards(host.node, partner))
