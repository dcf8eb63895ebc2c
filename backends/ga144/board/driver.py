"""The serial driver in node 708, and the requests with which the computer steers it.

The driver knows no image. A request is a boot frame that puts code for the next few transfers
into the driver's free RAM, and runs it. So the ROM does all the receiving, and it has finished
before any neighbour can make the node wait. The answer has 0x00 and three bytes for each word
that was read, and ends with 0x01, which is also what the listener of ga-tools expects.

Two more words follow those read. The first is a checksum. It covers the node's whole RAM as it was
before the request ran, and so both the driver and the request, and then each word that was relayed
or read. It stays in the RAM, so an answer to an earlier request cannot pass for this one's. The
second has alternating bits. A flipped bit can make the driver answer at a slightly wrong rate,
which spoils all words alike, the checksum too, and only such a pattern is sure to show that.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import groupby
from operator import xor

from dfc.backends.ga144.board import wire
from dfc.backends.ga144.board.straight import StraightStep, how_many_fit, literal, packed
from dfc.backends.ga144.machine.assembler import assemble
from dfc.backends.ga144.machine.chip import SERIAL_NODE, port_towards
from dfc.backends.ga144.machine.image import Node, Transfer
from dfc.backends.ga144.machine.isa import WORD_MASK, Op

WORD_MARK, END_MARK = 0, 1
ANSWER_BYTES = 1 + wire.WORD_BYTES
CHECK_WORDS = 2

_DONE, _IDLE, _READ, _BEGIN, _BUFFER, _CHECKSUM, _LAST = 0, 2, 19, 28, 42, 62, 63
_PATTERN = 0x15555

# B points at io throughout. d is one bit time, in turns of the ROM's loop: the ROM measures it on
# every word that it receives, so the answer follows the baud rate, the supply and the heat.
# c is the checksum. The stack is a ring, so old copies of both may be left under the new.
_LISTING = rf"""
{_DONE}:  @p call byte
          {END_MARK}
{_IDLE}:  @p a! . .
          up
          @ drop . .          \ sleeps until the line goes high; DB001 3.4.1 demands the drop
          jump {wire.READ_FRAME}

byte:     @p >r . .           \ ( d w -- d w>>8 )
          7
          dup 2* call bit     \ the start bit
data:     drop dup call bit
          drop 2/ dup .
          next data
          2* inv call bit     \ the stop bit
          drop ;
bit:      @p and @p .         \ ( d w b -- d w io ) sends the low bit of b
          1
          3                   \ 2 drives the pin low, for a one, and 3 high
          xor !b over .
          >r jump {wire.DELAY}

{_READ}:  >r dup dup .        \ ( c d count-1 -- c d ) from A on; a port stays put
word:     xor call byte
          drop over @+ dup
          >r xor over .
          r> call byte
          call byte
          call byte
          dup next word
          drop drop ;

{_BEGIN}: @p . + .            \ sending a bit takes three turns besides the wait
          {-3 & WORD_MASK}
          @p dup dup .        \ the first c, the first address and the count
          {_LAST}
          a! >r . .
sum:      dup 2* . +
          @+ xor next sum
          over call {_BUFFER}
          over @p a! .
          {_CHECKSUM}
          ! @p . .
          {CHECK_WORDS - 1}
          call {_READ}
          jump {_DONE}
"""

# Summing the RAM takes longer than the gap between two words, so the words wait for a mark.
_RELAY = rf"""
{_BUFFER}: @p a! @p .         \ ( c d -- c d )
          {{port}}
          {{turns}}
          >r @p . .
          {END_MARK}
          call byte
          drop . . .
more:     dup call {wire.READ_WORD}
          drop dup ! .
          >r drop over dup
          2* . + .
          r> xor over .
          next more
          ;
"""

# Every word is given, since the checksum covers them all.
DRIVER = Node((*assemble(_LISTING), *[0] * (_LAST - _BUFFER), _PATTERN), _IDLE, role="driver")
# Reads take next to no code, but their answer should not overrun a serial port's buffer.
_LONGEST = 128


class Mirror:
    """The computer's copy of the driver's RAM, from which it knows how each answer must end."""

    def __init__(self) -> None:
        self._ram = list(DRIVER.ram)

    def expect(self, code: Sequence[int], relayed: Iterable[int], read: Iterable[int]) -> list[int]:
        """The check words of the next exchange. Call it once for each, in order."""
        self._ram[_BUFFER : _BUFFER + len(code)] = code
        checksum = _LAST
        # Each step can be undone, so one wrong word always shows in the end.
        for word in (self._ram[_LAST], *self._ram[:_LAST], *relayed):
            checksum = 3 * checksum & WORD_MASK ^ word
        self._ram[_CHECKSUM] = reduce(xor, read, checksum)
        return self._ram[_CHECKSUM:]


def batches(transfers: Sequence[Transfer]) -> Iterator[Sequence[Transfer]]:
    """Cut a host's list into runs that each fit in one request."""
    code = partial(transfer_code, values={})
    while transfers:
        count = how_many_fit(transfers[:_LONGEST], code, _CHECKSUM - _BUFFER)
        yield transfers[:count]
        transfers = transfers[count:]


def request(code: Sequence[int]) -> bytes:
    return wire.to_bytes(wire.frame(_BEGIN, _BUFFER, code))


def transfer_code(batch: Sequence[Transfer], values: Mapping[str, int]) -> list[int]:
    steps: list[StraightStep] = []
    for neighbour, with_one in groupby(batch, lambda transfer: transfer.neighbour):
        steps += literal(port_towards(SERIAL_NODE, neighbour), Op.SET_A)
        for inbound, run in groupby(with_one, lambda transfer: transfer.inbound):
            if inbound:
                steps += (step for t in run for step in literal(_word(t, values), Op.STORE))
            else:
                steps += [*literal(len(list(run)) - 1), StraightStep(Op.CALL, _READ)]
    return packed([*steps, StraightStep(Op.RETURN)])


def relay_code(port: int, count: int) -> Sequence[int]:
    """Sends `END_MARK`, and then passes `count` words from the line on to a neighbour."""
    return assemble(_LISTING + _RELAY.format(port=port, turns=count - 1))[_BUFFER:]


def _word(transfer: Transfer, values: Mapping[str, int]) -> int:
    if transfer.value is not None:
        return transfer.value
    return values.get(transfer.name or "", 0) >> transfer.bit & (1 << transfer.width) - 1
