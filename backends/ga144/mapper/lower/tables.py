"""Constant tables and memories: in the node that uses them if small, else in banks beside it."""

from collections import Counter
from functools import cache, reduce
from operator import or_

from dfc.backends.ga144.machine.chip import RAM_WORDS
from dfc.backends.ga144.machine.isa import WORD_BITS
from dfc.backends.ga144.mapper.atoms import Role, Table
from dfc.backends.ga144.mapper.lower import snippets
from dfc.backends.ga144.mapper.lower.limbs import ones
from dfc.backends.ga144.mapper.lower.words import (
    Word,
    Words,
    constant_word,
    cuts,
    number_of,
    resize,
)
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.loop_tree import runs
from dfc.compiler.ir.routine import Access, Routine
from dfc.compiler.reroll.replay import stored_addresses

_LOCAL_TABLE = 32  # words; a larger table would leave a node no room for code
_LOCAL_MEMORY = 22
_LOADS_PER_COPY = 7
_PACKED = 4 * RAM_WORDS  # entries in two banks, two to a word


def look_up(words: Words, index: Word, entries: tuple[int, ...], width: int) -> Word:
    # A constant bit of the index halves the table.
    for place in reversed(range(len(index))):
        bit = index[place]
        if isinstance(bit, int):
            entries = tuple(e for i, e in enumerate(entries) if i >> place & 1 == bit) or (0,)
            index = index[:place] + index[place + 1 :]
    if len(set(entries)) == 1:
        return constant_word(entries[0], width)
    if len(entries) > _PACKED:
        low = (_PACKED - 1).bit_length()
        pieces = [entries[i : i + _PACKED] for i in range(0, len(entries), _PACKED)]
        pieces[-1] += (0,) * (_PACKED - len(pieces[-1]))
        return words.pick(index[low:], [look_up(words, index[:low], p, width) for p in pieces])

    address = words.limb(index[: (len(entries) - 1).bit_length()], clean=True)
    used = max(entries).bit_length()
    parts = list(cuts(used))
    if len(entries) > 2 * RAM_WORDS:
        size = WORD_BITS // 2 if -(-used // 9) < -(-used // 8) else 8
        parts = [slice(start, min(start + size, used)) for start in range(0, used, size)]
    out: Word = ()
    for part in parts:
        size = part.stop - part.start
        column = tuple(entry >> part.start & ones(size) for entry in entries)
        if len(set(column)) == 1:
            out += constant_word(column[0], size)
            continue
        if len(column) > 2 * RAM_WORDS:
            snippet = snippets.read_half(_packed(column, max(size, 8)), size)
        else:
            banks = 0 if len(column) <= _LOCAL_TABLE else -(-len(column) // RAM_WORDS)
            snippet = snippets.read(Table(column, banks))
        (value,) = words.limbs.compute(snippet, (address,), ~reduce(or_, column))
        out += words.of(value, size)
    return resize(out, width)


@cache
def _packed(entries: tuple[int, ...], shift: int) -> Table:
    entries += (0,) * (_PACKED - len(entries))
    lows = (i for i in range(_PACKED) if not i & RAM_WORDS)
    return Table(tuple(entries[i] | entries[i + RAM_WORDS] << shift for i in lows), banks=2)


def _swept_memories(routine: Routine) -> set[int]:
    addresses, sweep = stored_addresses(routine), [*range(RAM_WORDS)]
    blocks = (routine.blocks[number] for number in runs(routine.session))
    early = {i.attr for block in blocks for i in block if i.kind is Access.STORE}
    return {memory for memory in addresses if addresses[memory] == sweep and memory not in early}


class Memories:
    """Each limb of a memory's words has a memory of its own, so that they can work side by side.

    A masked table is read in more places than one node has room for. It has several copies, which
    all take every store and share the loads. If each block fills it from end to end, it is *swept*:
    addresses wrap round, so its stores need none.
    """

    def __init__(self, words: Words, routine: Routine) -> None:
        self._words = words
        self._sizes = routine.memories
        self._next: dict[tuple[int, Table], int | None] = {}  # where a bank's A points
        self._loads = Counter(
            i.attr
            for block in routine.blocks
            for i in block
            if routine.masked and i.kind is Access.LOAD and block[i.args[0]].kind is not Kind.CONST
        )
        self._dealt: Counter[int] = Counter()
        self._swept = _swept_memories(routine) if self._loads else set()

    def access(self, memory: int, address: Word, width: int, stored: Word | None) -> Word:
        loads = max(self._loads[memory], 1)
        copies = -(-loads // _LOADS_PER_COPY)
        if stored is not None:
            for copy in range(copies):
                self._access(memory, copy, address, width, stored)
            return ()
        copy = self._dealt[memory] * copies // loads % copies
        self._dealt[memory] += 1
        return self._access(memory, copy, address, width, None)

    def _access(
        self, memory: int, copy: int, address: Word, width: int, stored: Word | None
    ) -> Word:
        words, limbs, size = self._words, self._words.limbs, self._sizes[memory]
        swept = memory in self._swept
        fixed = None if swept else number_of(address)
        out: Word = ()
        for part, cut in enumerate(cuts(width)):
            table = Table((0,) * size, int(size > _LOCAL_MEMORY), (memory, part, copy), swept)
            inputs = [] if stored is None else [words.limb(stored[cut], clean=True)]
            if swept and stored is not None:
                snippet = snippets.write_next(table)
            elif fixed is None:
                snippet = snippets.read(table) if stored is None else snippets.write(table)
                inputs.append(words.limb(address, clean=True))
            else:
                follows = self._next.get((limbs.block, table)) == fixed
                snippet = snippets.access_at(table, fixed, stored is not None, follows)
            self._next[limbs.block, table] = None if fixed is None else fixed + 1
            limits = [ones(cut.stop - cut.start)] * snippet.outputs
            for value in limbs.emit(Role.COMPUTE, snippet, tuple(inputs), *limits):
                out += words.of(value, cut.stop - cut.start)
        return out
