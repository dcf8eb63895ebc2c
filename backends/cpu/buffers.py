"""Between a session's numbers and the byte buffers of the emitted functions."""

from collections.abc import Mapping

from dfc.backends.cpu.c.names import Names, size_of


def arguments(names: Names, values: Mapping[str, int], *, once: bool) -> list[bytes]:
    """The inputs of the session function or of the block function, in their order."""
    ports = (each.port for each in names.inputs_of(once=once).values())
    return [values[port.name].to_bytes(size_of(port)) for port in ports]
