"""Shares out the block memory and the S-box store.

Tables and arrays are aligned, so that an address is the base joined to an index. The lowest
addresses are the cheapest, since an immediate reaches them, and so is a table that starts at 0.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import IMMEDIATES, Cell, NoRoomError, mask
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import SBOX_BITS, WORD_BITS, Unit

Table = tuple[int, ...]

_MOST_WRITE_TAGS = 8
_KEPT_SHARE = 8  # tables are packed together, rather than take the last eighth of the memory


@dataclass(slots=True)
class _Bank:
    unit: Unit
    base: int
    size: int
    used: int = 0  # bits of each entry


class Column(NamedTuple):
    """Where the next `width` bits of a table's entries are: from bit `offset` of a bank."""

    unit: Unit
    base: int
    offset: int
    width: int


def index_bits(entries: int) -> int:
    return (entries - 1).bit_length()


class Storage:
    def __init__(self, machine: Machine, table_uses: Mapping[Table, int]) -> None:
        self.contents: dict[Unit, dict[int, int]] = {Unit.READREG: {}, Unit.READSBOX: {}}
        self._free = {
            Unit.READREG: [True] * machine.memory_words,
            Unit.READSBOX: [True] * machine.sbox_entries,
        }
        self.ones: dict[tuple[Unit, int], int] = {}  # the bits that a bank's entries use
        self._banks: list[_Bank] = []
        self.columns = {
            table: self._place_table(table, table_uses[table])
            for table in sorted(table_uses, key=lambda table: -table_uses[table])
        }
        # A write that is only there to order others has a word of its own for each tag.
        tags = min(machine.entries, _MOST_WRITE_TAGS, max(self.room // _MOST_WRITE_TAGS, 1))
        self.scratch = [self.array(1) for _ in range(tags)]

    @property
    def room(self) -> int:
        return sum(self._free[Unit.READREG])

    def array(self, words: int) -> int:
        """The base of an aligned stretch of the block memory, a power of two long."""
        base = self._claim(Unit.READREG, 1 << index_bits(words), lowest=False)
        if base is None:
            raise self._full()
        return base

    def stretch(self, words: int) -> int:
        """The base of the highest free stretch of the block memory that is so long."""
        free, run = self._free[Unit.READREG], 0
        base = len(free)
        while run < words:
            if not base:
                raise self._full()
            base -= 1
            run = run + 1 if free[base] else 0
        free[base : base + words] = [False] * words
        return base

    def preload(self, base: int, words: Iterable[int]) -> None:
        self.contents[Unit.READREG].update(enumerate(words, base))

    def seat(self, cells: Iterable[Cell], kept_low: int) -> list[int]:
        """Give the cells the lowest addresses, in order, except for `kept_low` that an immediate
        reaches. Returns the addresses left over, lowest first."""
        free = [address for address, free in enumerate(self._free[Unit.READREG]) if free]
        kept = [address for address in free[:kept_low] if address < IMMEDIATES]
        cells = [cell for cell in cells if not cell.fixed]
        if len(kept) + len(cells) > len(free):
            raise self._full()
        for cell, address in zip(cells, free[len(kept) :], strict=False):
            cell.address = address
        return kept + free[len(kept) + len(cells) :]

    def _full(self) -> NoRoomError:
        words = len(self._free[Unit.READREG])
        message = f"its tables and values need more than the block memory's {words:,} words"
        return NoRoomError(message, "memories.block_words")

    def _claim(self, unit: Unit, size: int, lowest: bool) -> int | None:
        free = self._free[unit]
        bases = range(0, len(free) - size + 1, size)
        for base in bases if lowest else reversed(bases):
            if all(free[base : base + size]):
                free[base : base + size] = [False] * size
                return base
        return None

    def _place_table(self, table: Table, uses: int) -> list[Column]:
        size = 1 << index_bits(len(table))
        columns: list[Column] = []
        done, width = 0, max(table).bit_length()
        while done < width:
            step = min(width - done, WORD_BITS)
            bank = self._bank(size, step, uses)
            if bank is None:
                step = min(step, SBOX_BITS)
                bank = self._bank(size, step, uses)
            if bank is None:
                raise self._full()
            columns.append(Column(bank.unit, bank.base, bank.used, step))
            words = self.contents[bank.unit]
            for index in range(size):
                part = (table[index % len(table)] >> done & mask(step)) << bank.used
                words[bank.base + index] = words.get(bank.base + index, 0) | part
                self.ones[bank.unit, bank.base] = self.ones.get((bank.unit, bank.base), 0) | part
            bank.used += step
            done += step
        return columns

    def _bank(self, size: int, width: int, uses: int) -> _Bank | None:
        """A bank of its own if there is room, since its entries then need no extracting."""
        if width <= SBOX_BITS and (bank := self._new_bank(Unit.READSBOX, size, lowest=True)):
            return bank
        kept = len(self._free[Unit.READREG]) // _KEPT_SHARE
        if self.room - size < kept or width <= SBOX_BITS:
            for bank in self._banks:
                bits = WORD_BITS if bank.unit is Unit.READREG else SBOX_BITS
                if bank.size == size and bank.used + width <= bits:
                    return bank
        if self.room - size < kept // 4:
            return None
        at_zero = uses > IMMEDIATES and self._free[Unit.READREG][0]
        return self._new_bank(Unit.READREG, size, lowest=at_zero)

    def _new_bank(self, unit: Unit, size: int, lowest: bool) -> _Bank | None:
        base = self._claim(unit, size, lowest)
        if base is None:
            return None
        self._banks.append(_Bank(unit, base, size))
        return self._banks[-1]
