"""Runs sessions on a board, through a serial port and the driver in node 708."""

import errno
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from dfc.backends.ga144.board import driver, wire
from dfc.backends.ga144.board.extras import extra
from dfc.backends.ga144.board.program import (
    boot_bytes,
    hosts_of,
    how_to_get_serial_host,
    serial_host,
)
from dfc.backends.ga144.image import Host, Image, Transfer
from dfc.backends.ga144.isa import WORD_MASK
from dfc.backends.ga144.settings import Settings
from dfc.backends.ga144.simulate import placed
from dfc.compiler.backend import Device, Link, Progress, Session
from dfc.compiler.errors import DeviceError, SimulationError, UsageError

if sys.platform == "win32":
    _LINE_ERRORS: tuple[type[Exception], ...] = (OSError,)
else:
    import termios

    # pyserial lets the second through, from a device that goes away while it is set up or flushed.
    _LINE_ERRORS: tuple[type[Exception], ...] = (OSError, termios.error)
# The last two are for a --baud that the port does not offer.
_OPEN_ERRORS: tuple[type[Exception], ...] = (*_LINE_ERRORS, ValueError, NotImplementedError)

_BITS_A_BYTE = 10
_BOOT_CHUNK_BYTES = 3072
_EXCHANGE_BYTES = 1024  # more than any request and its answer
# The chip needs 1 ms after a reset. The rest is for the USB bridge.
_RESET_SECONDS = 0.02

_NO_BOOT = (
    "check that the board has power, that this is its port to node 708, that RTS resets the chip "
    "(or press reset first) and that the no-boot jumper is fitted; then try a lower --baud"
)
_BAD_LINE = "check the cable and try a lower --baud"
_STUCK = (
    "check the cable and the supply. `dfc verify` without --port tells whether the image is at "
    "fault. A slow program needs a longer --timeout, above all on `dfc board`"
)
_OPEN_HINTS = {
    errno.ENOENT: "check the cable and the name: ports are called /dev/ttyUSB0, "
    "/dev/cu.usbserial-* or COM3, and `dfc board` prints its own",
    errno.EACCES: "join the group that owns the device, often dialout or uucp, and log in again",
    errno.EBUSY: "close the program that is using it",
    errno.EAGAIN: "close the program that is using it",
}


@contextmanager
def connect(image: Image, link: Link, progress: Progress) -> Iterator[Device]:
    """Reset the chip and boot the image."""
    host, baud = _serial_host(image), wire.checked_baud(link.baud)
    stream = boot_bytes(image, Settings())
    # Set once, for the longest wait: a new timeout configures the port anew, in mid-stream.
    patience = link.timeout + (len(stream) + _EXCHANGE_BYTES) * _BITS_A_BYTE / baud
    with _open(link.port, baud, patience) as port:
        board = _Board(port, link.port, host)
        try:
            board.boot(stream, progress)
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


def _open(name: str, baud: int, patience: float) -> Any:
    serial = extra("serial", "--port")
    try:
        return serial.Serial(name, baud, timeout=patience, write_timeout=patience, exclusive=True)
    except _OPEN_ERRORS as error:
        number = getattr(error, "errno", None)
        reason = os.strerror(number) if number else str(error)
        if number == errno.EAGAIN:
            reason = "it is in use"
        hint = _OPEN_HINTS.get(
            number or 0, "check that it is a serial port that offers this --baud"
        )
        raise UsageError(f"cannot open {name}: {reason}", hint=hint) from None


class _Board:
    def __init__(self, port: Any, name: str, host: Host) -> None:
        self.port = port
        self.name = name
        self.host = host
        self.session_batches = list(driver.batches(host.session))
        self.block_batches = list(driver.batches(host.block))
        self.is_in_step = True

    def boot(self, stream: bytes, progress: Progress) -> None:
        with self._line():
            for level in (False, True):
                # A pseudo-terminal has no RTS, and nor have some cables.
                with suppress(OSError):
                    self.port.rts = level
                time.sleep(_RESET_SECONDS)
            self.port.reset_input_buffer()
            for start in range(0, len(stream), _BOOT_CHUNK_BYTES):
                progress("booting", start / len(stream))
                self.port.write(stream[start : start + _BOOT_CHUNK_BYTES])
        self._exchange((), {}, "after the boot stream", _NO_BOOT)

    def run(self, session: Session) -> Iterator[int]:
        self._transfer(self.session_batches, session.once, "at the start of a session")
        for number, block in enumerate(session.blocks, 1):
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
                    raise DeviceError(message, hint=_BAD_LINE) from None
        self.is_in_step = True
        return result

    def _exchange(
        self, batch: Sequence[Transfer], values: Mapping[str, int], when: str, if_silent: str
    ) -> list[tuple[Transfer, int]]:
        reads = [transfer for transfer in batch if not transfer.inbound]
        request = driver.request(batch, values)
        marks = bytes([driver.WORD_MARK] * len(reads) + [driver.END_MARK])
        size = len(reads) * driver.ANSWER_BYTES + 1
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
        return [(transfer, word & WORD_MASK) for transfer, word in zip(reads, words, strict=True)]

    @contextmanager
    def _line(self) -> Iterator[None]:
        try:
            yield
        except _LINE_ERRORS as error:
            raise DeviceError(
                f"lost the line to {self.name}: {error}",
                hint="check the cable, and that no other program uses the port",
            ) from None
