"""Reads `--driver NODE=FILE.ga`."""

from collections import Counter
from collections.abc import Mapping

from dfc.backends.ga144.board.source import assembled
from dfc.backends.ga144.machine.chip import IO_NODES
from dfc.backends.ga144.machine.image import Node
from dfc.compiler.errors import UsageError
from dfc.compiler.target.options import TextFile

Drivers = tuple[tuple[int, tuple[tuple[int, Node], ...]], ...]
"""Each host with the numbered nodes of its driver, which may be more than the host itself."""


def read_drivers(files: Mapping[str, TextFile]) -> Drivers:
    drivers = {}
    for key, file in files.items():
        host = int(key) if key.isdecimal() and len(key) <= 3 else None
        if host is None or host not in IO_NODES:
            raise UsageError(
                f"--driver: `{key}` is not a node with pins",
                hint=f"the I/O nodes are {', '.join(f'{node:03}' for node in IO_NODES)}",
            )
        if host in drivers:
            raise UsageError(f"--driver gives node {host:03} two files")
        # A layout carries this text, and must not be able to name a file to read.
        drivers[host] = assembled(file, may_include=False)
        if host not in dict(drivers[host]):
            raise UsageError(
                f"--driver: {file.name} has no code for node {host:03}",
                hint=f"begin it with `node {host}`",
            )
    uses = Counter(number for nodes in drivers.values() for number, _ in nodes)
    if shared := [number for number, count in uses.items() if count > 1]:
        raise UsageError(
            f"--driver: two files have code for node {shared[0]:03}",
            hint="give each host a file with only its own nodes",
        )
    return tuple(sorted(drivers.items()))
