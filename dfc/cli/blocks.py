"""Reads the blocks of `dfc run --blocks` in batches, so that memory stays bounded.

No error here shows a value.
"""

import io
import os
import select
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, count, pairwise

from dfc.cli.options import named_values
from dfc.cli.streams import name_of, opened, reading
from dfc.compiler.errors import Span, UsageError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import input_named, read_value, size_of, spare_bits
from dfc.compiler.text import text_stream
from dfc.running.sessions import Block

_BATCH_BLOCKS = 4096
_BATCH_BYTES = 1 << 20
_COMMENT_CHARACTERS = 1 << 20
_CHARACTERS_A_BYTE = 8  # more than `0x2b, ` takes


class BlockReader:
    def __init__(
        self, stream: io.BufferedReader, file: str, is_raw: bool, signature: Signature
    ) -> None:
        self._stream, self._file, self._is_raw = stream, file, is_raw
        self._name, self._signature = name_of(file), signature
        inputs = [port for port in signature.inputs if not port.once]
        self._ports = [port for port in inputs if size_of(port)]
        self._empty = {port.name: 0 for port in inputs if not size_of(port)}
        self._size = sum(map(size_of, self._ports))
        largest = max(self._size, size_of(signature.result))
        self._most = min(max(_BATCH_BYTES // largest, 1), _BATCH_BLOCKS)
        self.is_repeatable = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
        self._start = stream.tell() if self.is_repeatable else 0

    def batches(self) -> Iterator[list[Block]]:
        """From the start, if it `is_repeatable`. An error comes after all the blocks before it."""
        batch: list[Block] = []
        total = 0
        try:
            with reading(self._file):
                if self.is_repeatable:
                    self._stream.seek(self._start)
                for block in self._raw() if self._is_raw else self._lines():
                    if block is not None:
                        batch.append(block)
                        total += 1
                    if batch and (block is None or len(batch) == self._most):
                        yield batch
                        batch = []
        except UsageError:
            if batch:
                yield batch
            raise
        if batch:
            yield batch
        if not total:
            raise UsageError(f"{self._name} holds no block")

    def _raw(self) -> Iterator[Block | None]:
        """Like `_lines`, it yields None where the writer may be waiting for the results so far."""
        size, ends = self._size, pairwise(accumulate(map(size_of, self._ports), initial=0))
        fields = [(p, *end, spare_bits(p)) for p, end in zip(self._ports, ends, strict=True)]
        if self.is_repeatable:
            self._refuse_part_of_a_block(os.fstat(self._stream.fileno()).st_size - self._start)
        data, done = b"", 0
        while more := self._stream.read1(self._most * size):
            data += more
            whole = len(data) - len(data) % size
            for at in range(0, whole, size):
                block = self._empty.copy()
                for port, start, end, spare in fields:
                    block[port.name] = value = int.from_bytes(data[at + start : at + end])
                    if value & spare:
                        raise UsageError(
                            f"at byte {done + at + start:,} of {self._name}, the value of "
                            f"`{port.name}` does not fit words of {port.width} bits",
                            hint="each word takes whole bytes, with its spare high bits zero",
                        )
                yield block
            data, done = data[whole:], done + whole
            yield None
        self._refuse_part_of_a_block(done + len(data))

    def _refuse_part_of_a_block(self, length: int) -> None:
        if length % self._size:
            raise UsageError(
                f"{self._name} has {length:,} bytes, which is not a whole number of blocks "
                f"of {self._size}",
                hint="pad it: dfc adds no padding",
            )

    def _lines(self) -> Iterator[Block | None]:
        longest = _CHARACTERS_A_BYTE * self._size + _COMMENT_CHARACTERS
        text = text_stream(self._stream)
        try:
            for number in count(1):
                if not (line := text.readline(longest + 1)):
                    return
                try:
                    if len(line) > longest:
                        raise UsageError(f"this line passes the limit of {longest:,} characters")
                    if words := line.partition("#")[0].split():
                        yield self._block_in(words)
                except UsageError as error:
                    error.span = Span(self._name, number, 1)
                    if not "".join(line.split()).isprintable() or "\ufffd" in line:
                        error.hint = "a file of bytes needs --raw"
                    raise
                if not (self.is_repeatable or select.select([self._stream], [], [], 0)[0]):
                    yield None
        finally:
            # The wrapper would close the file, which may be read again, or be closed already.
            with suppress(ValueError):
                text.detach()

    def _block_in(self, words: list[str]) -> Block:
        ports = self._ports
        if len(ports) == 1 and "=" not in words[0]:
            return {**self._empty, ports[0].name: read_value(ports[0], " ".join(words))}
        named = named_values(words)
        counts = {input_named(self._signature, name): len(each) for name, each in named.items()}
        if counts != dict.fromkeys(ports, 1):
            form = " ".join(f"{port.name}=HEX" for port in ports)
            raise UsageError("this line is not one block", hint=f"write {form}")
        return self._empty | {port.name: read_value(port, named[port.name][0]) for port in ports}


@contextmanager
def block_reader(
    file: str, is_raw: bool, signature: Signature, given: Collection[str]
) -> Iterator[BlockReader]:
    """`given` names the inputs that the command line has."""
    ports = [port for port in signature.inputs if size_of(port) and not port.once]
    if not ports:
        raise UsageError(f"`{signature.name}` has only `once` inputs, so --blocks does not apply")
    if twice := [port.name for port in ports if port.name in given]:
        raise UsageError(f"`{twice[0]}` comes from --blocks, so it takes no value here")
    with opened(file) as stream:
        yield BlockReader(stream, file, is_raw, signature)
