"""The image as JSON. A file may come from anywhere, so reading one trusts nothing in it."""

import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from dfc.backends.ga144.machine.image import Host, Image, Node, Transfer, Work
from dfc.backends.ga144.machine.rules import (
    MAX_VALUE_BITS,
    RESULT,
    form_faults,
    hex_bits,
    signature_of,
)
from dfc.compiler.errors import ImageError
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.target.documents import read_document

FAMILY = "dfc-ga144"
VERSION = 1
FORMAT = f"{FAMILY}/{VERSION}"

_KINDS = {
    int: "a whole number",
    str: "a string",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_T = TypeVar("_T")


def to_json(image: Image, source: Mapping[str, object] | None = None) -> str:
    """One node or one transfer a line, so that two images can be compared with diff."""
    members = [f'"format": "{FORMAT}"']
    if source is not None:
        members.append(f'"source": {json.dumps(source)}')
    if image.signature:
        members.append(f'"signature": {json.dumps(_signature_json(image.signature))}')
    nodes = [f'"{n:03}": {json.dumps(_node_json(node))}' for n, node in sorted(image.nodes.items())]
    members.append(f'"nodes": {_nest("{", nodes, "}")}')
    instances = [
        _nest('{"hosts": [', [_host_text(host) for host in hosts], "]}")
        for hosts in image.instances
    ]
    members.append(f'"instances": {_nest("[", instances, "]")}')
    document = json.loads(_nest("{", members, "}"))
    members.append(f'"source_checksum": {_source_checksum(document)}')
    members.append(f'"checksum": {_interface_checksum(document)}')
    return _nest("{", members, "}") + "\n"


def from_json(text: str, file_name: str) -> Image:
    """Read an image that is fit to run, inferring a signature if it has none."""
    with read_document(text, file_name, FAMILY, VERSION) as document:
        root = _Object(document, "")
        image = _image(root)
        if not (fault := next(form_faults(image), None)):
            image = replace(image, signature=signature_of(image))
            fault = next(form_faults(image), None)
        if fault:
            raise ValueError(fault)
        # Taking out "checksum" declares an edit of anything but a node's own words.
        if root.optional("checksum", int) is not None:
            for key, part, checksum in (
                ("checksum", "signature and hosts", _interface_checksum),
                ("source_checksum", '"source" and node numbers', _source_checksum),
            ):
                if root.optional(key, int) not in (None, checksum(document)):
                    raise ImageError(
                        f"{file_name} is damaged: its {part} do not match its checksum",
                        hint='compile it again. If you edited them, take out the last "checksum"',
                    )
    return image


def _interface_checksum(document: dict[str, Any]) -> int:
    """Of what decides where each bit of a value goes. Each node has a checksum of its own."""
    return _crc([document.get("signature"), document["instances"]])


def _source_checksum(document: dict[str, Any]) -> int:
    """Of the rest: the masking, the `require`s, and where on the chip each node's words go."""
    return _crc([document.get("source"), sorted(map(int, document["nodes"]))])


def _crc(value: object) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def _nest(opening: str, items: list[str], closing: str) -> str:
    if not items:
        return opening + closing
    body = ",\n".join(items).replace("\n", "\n  ")
    return f"{opening}\n  {body}\n{closing}"


def _signature_json(signature: Signature) -> dict[str, object]:
    def port_json(port: Port) -> dict[str, object]:
        return {"name": port.name, "width": port.width, "shape": port.shape}

    return {
        "name": signature.name,
        "inputs": [port_json(port) | {"once": port.once} for port in signature.inputs],
        "result": port_json(signature.result),
    }


def _node_json(node: Node) -> dict[str, object]:
    optional = {
        "a": node.a,
        "b": node.b,
        "stack": node.stack or None,
        "rstack": node.rstack or None,
        "role": node.role,
        "layers": node.layers or None,
        "data": sorted(node.data) or None,
        "lines": [work._asdict() for work in node.lines] or None,
        "checksum": node.checksum() if node.stated_checksum is None else node.stated_checksum,
    }
    present = {key: value for key, value in optional.items() if value is not None}
    return {"ram": node.ram, "p": node.p, **present}


def _host_text(host: Host) -> str:
    members = [f'"node": {host.node}']
    for name, transfers in (("session", host.session), ("block", host.block)):
        lines = [json.dumps(_transfer_json(transfer)) for transfer in transfers]
        members.append(f'"{name}": {_nest("[", lines, "]")}')
    return _nest("{", members, "}")


def _transfer_json(transfer: Transfer) -> dict[str, object]:
    partner = {"to" if transfer.inbound else "from": transfer.neighbour}
    if transfer.name is None:
        return {**partner, "value": transfer.value}
    return {**partner, "name": transfer.name, "bit": transfer.bit, "width": transfer.width}


class _Object:
    """A JSON object that knows its place in the file, and raises ValueErrors that name it."""

    def __init__(self, members: dict[str, Any], path: str) -> None:
        self.members = members
        self.path = path

    def optional(self, key: str, kind: type[_T]) -> _T | None:
        value = self.members.get(key)
        return None if value is None else _typed(value, kind, self._path_to(key))

    def required(self, key: str, kind: type[_T]) -> _T:
        value = self.optional(key, kind)
        if value is None:
            raise ValueError(f"{self._path_to(key)} is missing")
        return value

    def items(self, key: str, kind: type[_T]) -> tuple[_T, ...]:
        values = enumerate(self.optional(key, list) or ())
        return tuple(_typed(value, kind, f"{self._path_to(key)}[{i}]") for i, value in values)

    def child(self, key: str) -> "_Object":
        return _Object(self.required(key, dict), self._path_to(key))

    def children(self, key: str) -> list["_Object"]:
        values = enumerate(self.items(key, dict))
        return [_Object(value, f"{self._path_to(key)}[{i}]") for i, value in values]

    def _path_to(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key


def _typed(value: object, kind: type[_T], path: str) -> _T:
    # Not isinstance alone, to which true is a whole number.
    if not isinstance(value, kind) or type(value) is not kind:
        raise ValueError(f"{path} must be {_KINDS[kind]}")
    if isinstance(value, str) and not value.isprintable():
        raise ValueError(f"{path} holds a character that cannot be printed")
    return value


def _image(root: _Object) -> Image:
    listed = root.child("nodes")
    nodes = {}
    for key in listed.members:
        if not re.fullmatch("[0-9]{1,3}", key):
            raise ValueError(f"{key!r} under nodes is not a node number")
        if int(key) in nodes:
            raise ValueError(f"node {int(key):03} is listed twice")
        nodes[int(key)] = _node(listed.child(key))
    instances = tuple(
        tuple(_host(host) for host in instance.children("hosts"))
        for instance in root.children("instances")
    )
    signed = root.optional("signature", dict) is not None
    return Image(nodes, instances, _signature(root.child("signature")) if signed else None)


def _node(node: _Object) -> Node:
    return Node(
        ram=node.items("ram", int),
        p=node.required("p", int),
        a=node.optional("a", int),
        b=node.optional("b", int),
        stack=node.items("stack", int),
        rstack=node.items("rstack", int),
        role=node.optional("role", str) or "compute",
        layers=node.items("layers", str),
        data=frozenset(node.items("data", int)),
        lines=tuple(map(_work, node.children("lines"))),
        stated_checksum=node.optional("checksum", int),
    )


def _work(work: _Object) -> Work:
    line, session, block = (work.required(key, int) for key in ("line", "session_ns", "block_ns"))
    if not all(0 <= number < 2**63 for number in (line, session, block)):
        raise ValueError(f"{work.path} has a number that is out of range")
    return Work(work.required("file", str), line, work.required("layer", str), session, block)


def _host(host: _Object) -> Host:
    session, block = (tuple(map(_transfer, host.children(key))) for key in ("session", "block"))
    return Host(host.required("node", int), session, block)


def _transfer(transfer: _Object) -> Transfer:
    inbound = "to" in transfer.members
    if inbound == ("from" in transfer.members):
        raise ValueError(f'{transfer.path} needs either "to" or "from"')
    neighbour = transfer.required("to" if inbound else "from", int)
    value, name = transfer.optional("value", int), transfer.optional("name", str)
    if name is None:
        return Transfer(neighbour, inbound, value)
    bit, width = transfer.required("bit", int), transfer.required("width", int)
    return Transfer(neighbour, inbound, value, name, bit, width)


def _signature(signature: _Object) -> Signature:
    inputs = tuple(_port(port) for port in signature.children("inputs"))
    result = _port(signature.child("result"))
    if len({port.name for port in inputs}) < len(inputs):
        raise ValueError("two inputs of the signature have the same name")
    if result.name != RESULT:
        raise ValueError(f"the signature's result must be named {RESULT!r}")
    return Signature(signature.required("name", str), inputs, result)


def _port(port: _Object) -> Port:
    width, shape = port.required("width", int), port.items("shape", int)
    read = Port(port.required("name", str), width, shape, bool(port.optional("once", bool)))
    sane = len(shape) <= 64 and all(0 <= size <= MAX_VALUE_BITS for size in (width, *shape))
    if not sane or hex_bits(read) > MAX_VALUE_BITS:
        raise ValueError(f"{port.path} must have between 0 and {MAX_VALUE_BITS} bits")
    if not width:
        raise ValueError(f"{port.path}.width must be at least 1")
    return read
