"""Files of blocks for `dfc run`, and its results as they arrive. No error here shows a value."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from dfc.cli.options import read_inputs
from dfc.compiler.backend import Progress
from dfc.compiler.errors import Span, UsageError
from dfc.compiler.graph import Port, Signature
from dfc.compiler.text import text_of
from dfc.compiler.values import Given, input_named, read_value, size_of
from dfc.files import read_bytes

_MOST_BYTES = 16 << 20
_ANNOUNCEMENTS = 10


def with_blocks(
    given: dict[str, list[str]], path: Path | None, is_raw: bool, signature: Signature
) -> dict[str, list[Given]]:
    """The inputs on the command line and those in the file, all of which is checked first."""
    inputs: dict[str, list[Given]] = {name: [*values] for name, values in given.items()}
    if path is None:
        return inputs
    ports = [port for port in signature.inputs if size_of(port) and not port.once]
    if not ports:
        raise UsageError(f"`{signature.name}` has only `once` inputs, so --blocks does not apply")
    if twice := [port.name for port in ports if port.name in given]:
        raise UsageError(f"`{twice[0]}` comes from --blocks, so it takes no value here")
    data = read_bytes(path, "a file of blocks", most=_MOST_BYTES)
    blocks = list(_raw(data, path, ports) if is_raw else _lines(data, path, ports, signature))
    if not blocks:
        raise UsageError(f"{path} holds no block")
    return inputs | {port.name: [block[i] for block in blocks] for i, port in enumerate(ports)}


def _raw(data: bytes, path: Path, ports: list[Port]) -> Iterator[list[Given]]:
    size = sum(map(size_of, ports))
    if len(data) % size:
        raise UsageError(
            f"{path} has {len(data):,} bytes, which is not a whole number of blocks of {size}",
            hint="pad it: dfc adds no padding",
        )
    rest = memoryview(data)
    while rest:
        block: list[Given] = []
        for port in ports:
            block.append(bytes(rest[: size_of(port)]))
            rest = rest[size_of(port) :]
        yield block


def _lines(
    data: bytes, path: Path, ports: list[Port], signature: Signature
) -> Iterator[list[Given]]:
    text = text_of(data)
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            is_bare = len(ports) == 1 and "=" not in words[0]
            named = {ports[0].name: [" ".join(words)]} if is_bare else read_inputs(words)
            counts = {input_named(signature, name): len(values) for name, values in named.items()}
            if counts != dict.fromkeys(ports, 1):
                form = " ".join(f"{port.name}=HEX" for port in ports)
                raise UsageError("this line is not one block", hint=f"write {form}")
            yield [read_value(port, named[port.name][0]) for port in ports]
        except UsageError as error:
            error.span = Span(str(path), number, 1)
            if not line.replace("\t", " ").isprintable() or "\ufffd" in line:
                error.hint = "a file of bytes needs --raw"
            raise


def counting(results: Iterable[bytes], total: int, progress: Progress) -> Iterator[bytes]:
    """The stage changes only now and then, since without a terminal each change takes a line."""
    step = -(-total // _ANNOUNCEMENTS)
    progress(f"0 of {total:,} blocks", 0)
    for done, result in enumerate(results, 1):
        shown = done if done == total else done - done % step
        progress(f"{shown:,} of {total:,} blocks", done / total)
        yield result


def print_results(results: Iterable[bytes], is_raw: bool, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"results": [result.hex() for result in results]}))
        return
    for result in results:
        if is_raw:
            sys.stdout.buffer.write(result)
        else:
            print(result.hex())
        sys.stdout.flush()
