"""What the checker knows of the operands, addresses and memory words at one point of a program."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache

from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.isa import SBOX_BITS, WORD_BITS, Command, Unit
from dfc.backends.lpsp.machine.ranges import Range, anything, result_of

Known = dict[Hashable, Range]


class Contents:
    def __init__(self, image: Image, constants: Mapping[int, int]) -> None:
        """`constants` are the preloaded words that are taken never to be written."""
        # By key: an int is an address in the block memory, and the others are the caller's own.
        # A key that is absent may have any value.
        self.known: Known = {}
        self.turns: list[int] = []
        self.written: set[Range] = set()
        self._constants = _Table(constants, WORD_BITS)
        self._sbox = _Table(image.sbox, SBOX_BITS)

    def execute(self, command: Command, operands: Sequence[Range]) -> Range:
        """The command's result, after its effect on the memory."""
        if command.unit is Unit.READSBOX:
            return self._sbox.read(self.address(operands).bounds(self.turns)).cut(command.size, ())
        if command.unit is Unit.READREG:
            address = self.address(operands).bounds(self.turns)
            word = self.known.get(address.constant) or self._constants.read(address)
            return word.cut(command.size, self.turns)
        result = result_of(command.unit, command.size, operands, self.turns)
        if command.unit is Unit.WRITEREG:
            self._write(self.address(operands).bounds(self.turns), result)
        return result

    def address(self, operands: Sequence[Range]) -> Range:
        return operands[-1].cut(WORD_BITS, self.turns)

    def forget(self, address: Range) -> None:
        if address.constant is not None:
            self.known.pop(address.constant, None)
            return
        for key in list(self.known):
            if isinstance(key, int) and address.low <= key <= address.high:
                del self.known[key]

    def _write(self, address: Range, word: Range) -> None:
        self.written.add(address)
        self.forget(address)
        if address.constant is not None and word != anything():
            self.known[address.constant] = word


class _Table:
    def __init__(self, cells: Mapping[int, int], bits: int) -> None:
        self._cells = cells
        self._bits = bits
        self.read = cache(self._read)

    def _read(self, address: Range) -> Range:
        addresses = range(address.low, address.high + 1)
        if not all(at in self._cells for at in addresses):
            return anything(self._bits)
        values = [self._cells[at] for at in addresses]
        return Range(min(values), max(values))
