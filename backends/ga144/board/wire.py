"""What the ROM of node 708 expects on its serial line, and where its routines begin."""

from collections.abc import Iterable, Sequence

from dfc.backends.ga144.machine.isa import WORD_MASK
from dfc.compiler.errors import UsageError

DEFAULT_BAUD = 460_800
MIN_BAUD, MAX_BAUD = 9600, 1_000_000
WORD_BYTES = 3

# It is deaf for a while after a reset, and a stream that waits for it loses bits.
FLASH_NODE = 705
# By PB001 it too listens for a boot stream after a reset, and drops a neighbour's first word.
ONE_WIRE_NODE = 200

WARM = 0xA9  # in every node: executes whatever a neighbour writes
COLD = 0xAA  # sleeps until the line moves, then reads a frame
READ_FRAME = 0xAE
DELAY = 0xC8
READ_WORD = 0xCB

# The low six bits of every word on the line. The ROM times them to learn the baud rate.
_CALIBRATION, _CALIBRATION_BITS = 0x12, 6


def checked_baud(baud: int | None) -> int:
    if baud is not None and not MIN_BAUD <= baud <= MAX_BAUD:
        raise UsageError(f"--baud must be from {MIN_BAUD} to {MAX_BAUD}, which node 708 can follow")
    return baud or DEFAULT_BAUD


def frame(completion: int, address: int, words: Sequence[int]) -> list[int]:
    """Has the ROM store `words` from `address` on, or write them to a port, and then jump."""
    return [completion, address, len(words), *words]


def to_bytes(words: Iterable[int]) -> bytes:
    coded = ((~word & WORD_MASK) << _CALIBRATION_BITS | _CALIBRATION for word in words)
    return b"".join(number.to_bytes(WORD_BYTES, "little") for number in coded)


def to_words(data: bytes) -> list[int]:
    """The inverse of `to_bytes`. Raises `ValueError`."""
    words = []
    for start in range(0, len(data), WORD_BYTES):
        number = int.from_bytes(data[start : start + WORD_BYTES], "little")
        word, calibration = divmod(number, 1 << _CALIBRATION_BITS)
        if calibration != _CALIBRATION:
            raise ValueError(f"byte {start} does not begin a word")
        words.append(~word & WORD_MASK)
    if len(data) % WORD_BYTES:
        raise ValueError("it ends in the middle of a word")
    return words
