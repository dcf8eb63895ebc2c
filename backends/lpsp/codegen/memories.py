"""Reads tables, and reads and writes arrays, at an index."""

from dataclasses import dataclass, field

from dfc.backends.lpsp.codegen.dag import Dag, Node, Stage, mask, size_for
from dfc.backends.lpsp.codegen.gather import gather
from dfc.backends.lpsp.codegen.storage import Storage, Table, index_bits
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.isa import SBOX_BITS, SIZES, WORD_BITS, Unit


def look_up(dag: Dag, storage: Storage, table: Table, index: Word, width: int) -> Word:
    index = index.bits(0, index_bits(len(table)))
    if index.known is not None:
        return constant(table[index.known % len(table)], width)
    parts = []
    for unit, base, offset, bits in storage.columns[table]:
        if unit is Unit.READREG:
            node = dag.command(unit, size_for(offset + bits), _address(dag, base, index))
        elif base and len({source.stage for source, _ in index.terms}) == 1 and not index.flips:
            node = dag.command(unit, SBOX_BITS, _address(dag, base, index))
        else:
            # The base rides along with the constant or the session's word that is XORed in anyway.
            node = dag.command(unit, SBOX_BITS, gather(dag, index.bits(0, WORD_BITS).flipped(base)))
        node.ones &= storage.ones[unit, base]
        parts.append(result_of(node, offset + bits).bits(offset, bits))
    return joined(parts).bits(0, width)


def _address(dag: Dag, base: int, index: Word) -> Node:
    """Its range shows in its commands alone, so it is plain which words an access cannot touch."""
    bits = index.width
    if index.known is not None:
        return dag.constant(base + index.known)
    if base and bits in Unit.COMBINE.sizes and base >> bits <= mask(bits):
        return dag.command(Unit.COMBINE, bits, base >> bits, gather(dag, index, mask(bits)))
    node = gather(dag, index)
    if node.plain_ones > mask(bits):
        node = gather(dag, index, mask(bits))
        if bits in SIZES:
            node = dag.command(Unit.SHR, bits, node, 0)
        else:
            for unit in (Unit.SHL, Unit.SHR):
                node = dag.command(unit, WORD_BITS, node, WORD_BITS - bits)
    return dag.command(Unit.OR, WORD_BITS, node, base) if base else node


@dataclass(slots=True)
class Array:
    """Words in the block memory, with a stretch for each limb."""

    width: int
    index_bits: int
    bases: list[int]


def new_array(storage: Storage, words: int, width: int) -> Array:
    bases = [storage.array(words) for _ in range(0, width, WORD_BITS)]
    return Array(width, index_bits(words), bases)


@dataclass(slots=True)
class Accesses:
    """Keeps the reads and writes of arrays in their order, where they may touch the same word."""

    dag: Dag
    writes: list[Node] = field(default_factory=list)
    _earlier: dict[int, list[tuple[Node, int | None]]] = field(default_factory=dict)

    def load(self, array: Array, index: Word, stage: Stage) -> Word:
        index = index.bits(0, array.index_bits)
        if Stage.CONSTANT < index.stage < stage:
            index = result_of(self.dag.renewed(gather(self.dag, index), stage), index.width)
        limbs = []
        for base, limb in zip(array.bases, constant(0, array.width).limbs(), strict=True):
            node = self.dag.access(Unit.READREG, WORD_BITS, _address(self.dag, base, index))
            node.stage, node.ones = max(node.stage, stage), mask(limb.width)
            self._order(node, base, index.known)
            limbs.append(result_of(node, limb.width))
        return joined(limbs)

    def store(self, array: Array, index: Word, value: Word) -> None:
        index = index.bits(0, array.index_bits)
        for base, limb in zip(array.bases, value.bits(0, array.width).limbs(), strict=True):
            operands = gather(self.dag, limb), _address(self.dag, base, index)
            self.writes.append(self.dag.access(Unit.WRITEREG, WORD_BITS, *operands))
            self._order(self.writes[-1], base, index.known)

    def _order(self, node: Node, base: int, index: int | None) -> None:
        earlier = self._earlier.setdefault(base, [])
        node.after = tuple(
            other
            for other, place in earlier
            if Unit.WRITEREG in (node.unit, other.unit)
            and (None in (index, place) or index == place)
        )
        if node.unit is Unit.WRITEREG and index is None:
            earlier.clear()
        earlier.append((node, index))
