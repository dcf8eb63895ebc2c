"""Runs sessions on a board, through a serial port and the driver in node 708."""

import termios
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from dfc.backends.ga144.board import driver, wire
from dfc.backends.ga144.board.program import (
    hosts_of,
    how_to_get_serial_host,
    serial_host,
    serial_writes,
)
from dfc.backends.ga144.board.serial_port import open_port
from dfc.backends.ga144.board.stream import boot_stream
from dfc.backends.ga144.machine.chip import SERIAL_NODE
from dfc.backends.ga144.machine.image import Host, Image, Transfer
from dfc.backends.ga144.machine.isa import WORD_MASK
from dfc.backends.ga144.machine.simulate import placed
from dfc.compiler.errors import DeviceError, SimulationError, UsageError
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import Device, Link, Progress

# pyserial lets the second through, from a device that goes away while it is flushed.
_LINE_ERRORS = (OSError, termios.error)

_BITS_A_BYTE = 10
_EXCHANGE_BYTES = 1024  # more than any request and its answer
# Node 300 can be deaf for 4.1 ms after a reset. The rest is for the USB bridge.
_RESET_SECONDS = 0.02

_NO_BOOT = (
    "check that the board has power, that this is its port to node 708, that RTS resets the chip "
    "(or press reset first) and that the no-boot jumper is fitted; then try a lower --baud"
)
_BAD_LINE = "check the cable and try a lower --baud"
_WRONG = "check the supply. `dfc verify` without --port tells whether the image is at fault"
_STUCK = (
    "check the cable and the supply. `dfc verify` without --port tells whether the image is at "
    "fault. A slow program needs a longer --timeout, above all on `dfc board`"
)


@contextmanager
def connect(image: Image, link: Link, progress: Progress) -> Iterator[Device]:
    """Reset the chip and boot the image."""
    host, baud = _serial_host(image), wire.checked_baud(link.baud)
    writes = serial_writes(image)
    longest = max((len(words) for _, words in writes), default=0) * wire.WORD_BYTES
    # Set once, for the longest wait: a new timeout configures the port anew, in mid-stream.
    patience = link.timeout + (longest + _EXCHANGE_BYTES) * _BITS_A_BYTE / baud
    with open_port(link.port, baud, patience) as port:
        board = _Board(port, link.port, host)
        try:
            board.boot(writes, progress)
            yield board.run
        finally:
            # Closing waits for unsent bytes, which a dead line never takes.
            with suppress(Exception):
                port.reset_output_buffer()


def _serial_host(image: Image) -> Host:
    if host := serial_host(image):
        return host
    listed = ", ".join(f"{number:03}" for number in hosts_of(image))
    raise UsageError(
        f"--port needs an instance whose only host is node 708, and this image's are at {listed}",
        hint=f"{how_to_get_serial_host(image)}. Or send the .boot file, and talk to a --driver of "
        "your own",
    )


class _Board:
    def __init__(self, port: Any, name: str, host: Host) -> None:
        self.port = port
        self.name = name
        self.host = host
        self.session_batches = list(driver.batches(host.session))
        self.block_batches = list(driver.batches(host.block))
        self.mirror = driver.Mirror()
        self.is_in_step = True
        self.sessions = 0

    def boot(self, writes: Sequence[tuple[int, Sequence[int]]], progress: Progress) -> None:
        """The driver comes first and passes the rest on, so that its checksum covers every word."""
        with self._line():
            for level in (False, True):
                # A pseudo-terminal has no RTS, and nor have some cables.
                with suppress(OSError):
                    self.port.rts = level
                time.sleep(_RESET_SECONDS)
            self.port.reset_input_buffer()
            self.port.write(boot_stream({SERIAL_NODE: driver.DRIVER}))
        self._exchange((), {}, "after the boot stream", _NO_BOOT)

        when, done, total = "during the boot", 0, sum(len(words) for _, words in writes)
        for port, words in writes:
            progress("booting", done / total)
            code = driver.relay_code(port, len(words))
            self._ask(driver.request(code), 0, when, _NO_BOOT)
            checks = self._ask(wire.to_bytes(words), driver.CHECK_WORDS, when, _NO_BOOT)
            self._compare(checks, self.mirror.expect(code, words, ()), when)
            done += len(words)

    def run(self, session: Session) -> Iterator[int]:
        self.sessions += 1
        own = self.sessions
        self._transfer(self.session_batches, session.once, "at the start of a session")
        for number, block in enumerate(session.blocks, 1):
            # The chip holds one key and one state, which by now would be another session's.
            if self.sessions != own:
                raise UsageError(
                    f"this session on {self.name} ended when a later one began",
                    hint="a board runs one session at a time",
                )
            yield self._transfer(
                self.block_batches, {**session.once, **block}, f"in block {number}"
            )

    def _transfer(
        self, batches: Sequence[Sequence[Transfer]], values: Mapping[str, int], when: str
    ) -> int:
        # After an error or Ctrl-C in mid-list, the chip would take the next words for the rest of
        # that list, and could give a wrong result that looks right.
        if not self.is_in_step:
            raise DeviceError(
                f"an earlier run on {self.name} was cut short", hint="connect again, to boot anew"
            )
        self.is_in_step = False
        result = 0
        for batch in batches:
            for transfer, word in self._exchange(batch, values, when, _STUCK):
                try:
                    result |= placed(word, transfer, self.host)
                except SimulationError as error:
                    message = f"wrong answer from {self.name} {when}: {error.message}"
                    raise DeviceError(message, hint=_WRONG) from None
        self.is_in_step = True
        return result

    def _exchange(
        self, batch: Sequence[Transfer], values: Mapping[str, int], when: str, if_silent: str
    ) -> list[tuple[Transfer, int]]:
        reads = [transfer for transfer in batch if not transfer.inbound]
        code = driver.transfer_code(batch, values)
        answer = self._ask(driver.request(code), len(reads) + driver.CHECK_WORDS, when, if_silent)
        words, checks = answer[: len(reads)], answer[len(reads) :]
        self._compare(checks, self.mirror.expect(code, (), words), when)
        return list(zip(reads, words, strict=True))

    def _compare(self, checks: list[int], expected: list[int], when: str) -> None:
        if checks != expected:
            raise DeviceError(f"wrong checksum from {self.name} {when}", hint=_BAD_LINE)

    def _ask(self, request: bytes, count: int, when: str, if_silent: str) -> list[int]:
        """Send bytes, and read an answer of `count` words."""
        marks = bytes([driver.WORD_MARK] * count + [driver.END_MARK])
        size = count * driver.ANSWER_BYTES + 1
        with self._line():
            self.port.write(request)
            answer = self.port.read(size)

        source = f"from {self.name} {when}"
        if not answer:
            raise DeviceError(f"no answer {source}", hint=if_silent)
        if not marks.startswith(answer[:: driver.ANSWER_BYTES]):
            raise DeviceError(f"garbled answer {source}", hint=_BAD_LINE)
        if len(answer) < size:
            raise DeviceError(f"short answer {source}: {len(answer)} of {size} bytes", hint=_STUCK)
        starts = range(1, size, driver.ANSWER_BYTES)
        words = (int.from_bytes(answer[i : i + wire.WORD_BYTES], "little") for i in starts)
        return [word & WORD_MASK for word in words]

    @contextmanager
    def _line(self) -> Iterator[None]:
        try:
            yield
        except _LINE_ERRORS as error:
            raise DeviceError(
                f"lost the line to {self.name}: {error}",
                hint="check the cable, and that no other program uses the port",
            ) from None
