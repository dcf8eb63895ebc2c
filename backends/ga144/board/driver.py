"""The serial driver in node 708, and the requests with which the computer steers it.

The driver knows no image. A request is a boot frame that puts code for the next few transfers
into the driver's free RAM, and runs it. So the ROM does all the receiving, and it has finished
before any neighbour can make the node wait. The answer has 0x00 and three bytes for each word
that was read, and ends with 0x01, which is also what the listener of ga-tools expects.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby

from dfc.backends.ga144.assembler import assemble
from dfc.backends.ga144.board import wire
from dfc.backends.ga144.board.straight import Step, how_many_fit, literal, packed
from dfc.backends.ga144.chip import RAM_WORDS, SERIAL_NODE, port_towards
from dfc.backends.ga144.image import Node, Transfer
from dfc.backends.ga144.isa import WORD_MASK, Op

WORD_MARK, END_MARK = 0, 1
ANSWER_BYTES = 1 + wire.WORD_BYTES

_DONE, _IDLE, _READ, _BEGIN = 0, 2, 19, 28

# B points at io throughout. d is one bit time, in turns of the ROM's loop: the ROM measures it on
# every word that it receives, so the answer follows the baud rate, the supply and the heat.
_LISTING = rf"""
{_DONE}:  @p call byte
          {END_MARK}
{_IDLE}:  @p a! @ .           \ sleeps until the line goes high
          up
          jump {wire.READ_FRAME}

byte:     @p call bit         \ ( d w -- d w>>8 )
          3
          drop @p >r .
          7
data:     dup @p and @p       \ 2 drives the pin low, for a one, and 3 high
          1
          3
          xor call bit
          drop 2/ next data
          @p call bit
          2
          drop ;
bit:      !b over >r .        \ ( d w level -- d w io )
          jump {wire.DELAY}

{_READ}:  >r . . .            \ ( d count-1 -- d ) from the port in A
word:     dup dup xor .
          call byte
          drop @ . .
          call byte
          call byte
          call byte
          drop next word
          ;

{_BEGIN}: @p . + .            \ sending a bit takes three turns besides the wait
          {-3 & WORD_MASK}   \ the request follows
"""

DRIVER = Node(assemble(_LISTING), _IDLE, role="driver")
_BUFFER = len(DRIVER.ram)
# Reads take next to no code, but their answer should not overrun a serial port's buffer.
_LONGEST = 128


def batches(transfers: Sequence[Transfer]) -> Iterator[Sequence[Transfer]]:
    """Cut a host's list into runs that each fit in one request."""
    while transfers:
        count = how_many_fit(transfers[:_LONGEST], partial(_code, values={}), RAM_WORDS - _BUFFER)
        yield transfers[:count]
        transfers = transfers[count:]


def request(batch: Sequence[Transfer], values: Mapping[str, int]) -> bytes:
    return wire.to_bytes(wire.frame(_BEGIN, _BUFFER, _code(batch, values)))


def _code(batch: Sequence[Transfer], values: Mapping[str, int]) -> list[int]:
    steps: list[Step] = []
    for neighbour, with_one in groupby(batch, lambda transfer: transfer.neighbour):
        steps += literal(port_towards(SERIAL_NODE, neighbour), Op.SET_A)
        for inbound, run in groupby(with_one, lambda transfer: transfer.inbound):
            if inbound:
                steps += (step for t in run for step in literal(_word(t, values), Op.STORE))
            else:
                steps += [*literal(len(list(run)) - 1), Step(Op.CALL, _READ)]
    return packed([*steps, Step(Op.JUMP, _DONE)])


def _word(transfer: Transfer, values: Mapping[str, int]) -> int:
    if transfer.value is not None:
        return transfer.value
    return values.get(transfer.name or "", 0) >> transfer.bit & (1 << transfer.width) - 1
