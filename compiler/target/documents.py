"""Reads JSON files that name their format. They may come from anywhere, so nothing is trusted."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any, TypeVar

from dfc.compiler.errors import ImageError, Span
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.target.options import Json

MAX_VALUE_BITS = 1 << 24

_REMEDY = "copy the file again, or make a new one"
_T = TypeVar("_T")


@contextmanager
def read_document(text: str, file_name: str, family: str, version: int) -> Iterator[dict[str, Any]]:
    """The object in a file of the format `family/N`, for N up to `version`.

    Whatever a wrong shape raises while the `with` block takes it apart becomes an `ImageError`.
    """
    try:
        document = json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_without_repeats)
        stated = document.get("format") if isinstance(document, dict) else None
        found = re.fullmatch(rf"{re.escape(family)}/([1-9][0-9]{{0,8}})", str(stated))
        if not found:
            raise ImageError(f'{file_name} does not have the "format" "{family}/{version}"')
        if int(found[1]) > version:
            raise ImageError(
                f"{file_name} is in the format {stated}, which is newer than {family}/{version}",
                hint="upgrade to the version that wrote it",
            )
        yield document
    except json.JSONDecodeError as error:
        raise ImageError(
            f"the file is cut short or is not JSON: {error.msg}",
            span=Span(file_name, error.lineno, error.colno),
            hint=_REMEDY,
        ) from None
    except RecursionError:
        raise ImageError(f"{file_name} is nested too deeply", hint=_REMEDY) from None
    except (LookupError, TypeError, ValueError) as error:
        reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ImageError(f"{file_name} is damaged: {reason}", hint=_REMEDY) from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members: dict[str, object] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} appears twice in one object")
        members[key] = value
    return members


def member(parent: object, key: str, kind: type[_T]) -> _T:
    """`parent[key]`, which must be of exactly that type. For use inside `read_document`."""
    value = parent.get(key) if isinstance(parent, dict) else None
    if type(value) is not kind:
        raise ValueError(f'"{key}" is missing, or is not of the type {kind.__name__}')
    return value


def signature_json(signature: Signature) -> Json:
    def described(port: Port) -> Json:
        return {"name": port.name, "width": port.width, "shape": [*port.shape], "once": port.once}

    inputs = [described(port) for port in signature.inputs]
    return {"name": signature.name, "inputs": inputs, "result": described(signature.result)}


def read_signature(stored: object) -> Signature:
    """The inverse of `signature_json`. For use inside `read_document`."""
    inputs = tuple(map(_port, member(stored, "inputs", list)))
    return Signature(_name(stored), inputs, _port(member(stored, "result", dict)))


def _port(stored: object) -> Port:
    name, width, shape = _name(stored), member(stored, "width", int), member(stored, "shape", list)
    if any(type(length) is not int or length < 0 for length in shape):
        raise ValueError(f"the shape of `{name}` is not a list of lengths")
    if not 0 < width * max(prod(shape), 1) <= MAX_VALUE_BITS:
        raise ValueError(f"the size of `{name}` is out of range")
    return Port(name, width, tuple(shape), member(stored, "once", bool))


def _name(stored: object) -> str:
    name = member(stored, "name", str)
    if not name.isprintable():
        raise ValueError("a name cannot be printed")
    return name
