"""Folds the linear operations that follow lookups into the tables, and packs their results.

Sinks that draw on the same lookups are put side by side in one machine word. Each lookup then adds
to that word one entry of a new, wider table. Tables that are rotations of each other are stored
once, and lookups on neighbouring bits of one word may become one lookup. The rest of the word is
what the old operations give when those lookups are zero.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from math import prod
from operator import or_
from typing import NamedTuple

from dfc.compiler.analysis.binding import varying
from dfc.compiler.analysis.linear import Images, Trails, follow_lookups
from dfc.compiler.ir.graph import Graph, Kind, Value
from dfc.compiler.ir.rewrite import Reorderer

_BYTE = 8


class Budget(NamedTuple):
    word_bits: int
    words: int  # entries of tables that are wider than a byte
    bytes: int  # entries of the others, those of the source included


class _Piece(NamedTuple):
    sink: Value
    offset: int
    width: int


@dataclass(eq=False, slots=True)
class _Word:
    pieces: list[_Piece]  # lowest first
    images: dict[Value, Images]


class _Home(NamedTuple):
    """Where an index lies: in a packed word or in a value of the old graph."""

    holder: _Word | Value
    offset: int


_Recipe = tuple[tuple[int, Images], ...]
"""A new table: for each part of its index, lowest first, an old table's number and its images."""


class _Read(NamedTuple):
    """Lookups that become one, with a table and a rotation for each word that they reach."""

    lookups: tuple[Value, ...]
    terms: dict[_Word, tuple[_Recipe, int]]


def fuse_tables(graph: Graph, budget: Budget, index_bits: int) -> Graph:
    """Lookups are joined up to `index_bits`. The result cannot be rolled."""
    if not any(op.kind is Kind.LOOKUP for op in graph.ops):
        return graph
    trails = follow_lookups(graph)
    fusion = _Fusion(graph, trails, budget)
    reads = fusion.choose(index_bits)
    return fusion.rewrite(reads) if reads else graph


class _Fusion:
    def __init__(self, graph: Graph, trails: Trails, budget: Budget) -> None:
        self._graph = graph
        self._trails = trails
        self._budget = budget
        self._tables: dict[tuple[int, ...], int] = {}
        self._numbers: dict[Value, int] = {}
        for value, op in enumerate(graph.ops):
            if op.kind is Kind.LOOKUP and op.known is None and isinstance(op.attr, tuple):
                self._numbers[value] = self._tables.setdefault(op.attr, len(self._tables))
        self._old = list(self._tables)
        self._words = [self._word(pieces) for pieces in self._packings()]
        self._reached: dict[Value, list[_Word]] = defaultdict(list)
        self._homes: dict[Value, _Home] = {}
        for word in self._words:
            for lookup in word.images:
                self._reached[lookup].append(word)
            offset = 0
            for piece in word.pieces:
                if piece.width == graph.ops[piece.sink].width:
                    self._homes[piece.sink] = _Home(word, offset)
                offset += piece.width

    def _index_bits(self, lookup: Value) -> int:
        return self._graph.ops[self._graph.ops[lookup].args[0]].width

    def _packings(self) -> Iterable[list[_Piece]]:
        ops, size = self._graph.ops, self._budget.word_bits
        sinks, depth = self._trails.sinks, self._trails.depth
        for _, level in groupby(sorted(sinks, key=depth.__getitem__), key=depth.__getitem__):
            row: list[Value] = []
            for family in _families({sink: sinks[sink] for sink in level}):
                lookups = {lookup for sink in family for lookup in sinks[sink]}
                if len(lookups) == 1 and ops[family[0]].width <= _BYTE:
                    continue
                for sink in family:
                    if (width := ops[sink].width) > size:
                        starts = range(0, width, size)
                        yield from ([_Piece(sink, at, min(size, width - at))] for at in starts)
                family = [sink for sink in family if ops[sink].width <= size]
                # Families share a word only so that small indices may come to lie side by side.
                shares = all(2 * self._index_bits(lookup) <= _BYTE for lookup in lookups)
                if not shares or sum(ops[sink].width for sink in (*row, *family)) > size:
                    yield from self._rows(row)
                    row = []
                row += family
            yield from self._rows(row)

    def _rows(self, sinks: Sequence[Value]) -> Iterable[list[_Piece]]:
        """Words of these sinks, in their order from the top, as an array lies in its hex form."""
        pieces: list[_Piece] = []
        for sink in sorted(sinks):
            width = self._graph.ops[sink].width
            if sum(piece.width for piece in pieces) + width > self._budget.word_bits:
                yield pieces
                pieces = []
            pieces.insert(0, _Piece(sink, 0, width))
        if pieces:
            yield pieces

    def _word(self, pieces: list[_Piece]) -> _Word:
        images: dict[Value, Images] = {}
        place = 0
        for sink, offset, width in pieces:
            for lookup, flips in self._trails.sinks[sink].items():
                moved = ((flip >> offset & (1 << width) - 1) << place for flip in flips)
                old = images.get(lookup, (0,) * len(flips))
                images[lookup] = tuple(map(or_, old, moved))
            place += width
        return _Word(pieces, {lookup: flips for lookup, flips in images.items() if any(flips)})

    def _home(self, lookup: Value) -> _Home:
        ops = self._graph.ops
        index = ops[lookup].args[0]
        if index in self._homes:
            return self._homes[index]
        if ops[index].kind is Kind.SLICE and index not in self._trails.sinks:
            return _Home(ops[index].args[0], ops[ops[index].args[1]].known or 0)
        return _Home(index, 0)

    def choose(self, index_bits: int) -> list[_Read]:
        """As many lookups as the budget has tables for, joined ones first."""
        packed = {piece.sink for word in self._words for piece in word.pieces}
        barred = {
            x for sink, parts in self._trails.sinks.items() if sink not in packed for x in parts
        }
        left = dict.fromkeys(lookup for lookup in self._reached if lookup not in barred)
        room = {True: self._budget.words, False: self._budget.bytes - sum(map(len, self._old))}
        stored: set[_Recipe] = set()
        chosen: list[_Read] = []
        for bits in (index_bits, 0):
            reads = [self._read(lookups) for lookups in self._neighbours(left, bits)]
            reads = [read for read in reads if len(read.lookups) > 1 or not bits]
            needs = [tuple(sorted({recipe for recipe, _ in read.terms.values()})) for read in reads]
            counts = Counter(needs)
            for need in sorted(counts, key=lambda need: -counts[need] / len(need)):
                cost: Counter[bool] = Counter()
                for recipe in set(need) - stored:
                    cost[_reach(recipe) > _BYTE] += self._entries(recipe)
                if all(cost[wide] <= max(room[wide], 0) for wide in cost):
                    room = {wide: room[wide] - cost[wide] for wide in room}
                    stored.update(need)
            for read, need in zip(reads, needs, strict=True):
                if stored.issuperset(need):
                    chosen.append(read)
                    for lookup in read.lookups:
                        del left[lookup]
        return chosen

    def _entries(self, recipe: _Recipe) -> int:
        """How many it adds to the source's tables. Two of half a word's width share theirs."""
        reach = _reach(recipe)
        same = all(flip in (0, 1 << bit) for bit, flip in enumerate(recipe[0][1]))
        if same and len(recipe) == 1 and reach <= _BYTE:
            return 0
        entries = prod(len(self._old[number]) for number, _ in recipe)
        return entries // 2 if _BYTE < reach <= self._budget.word_bits // 2 else entries

    def _neighbours(self, lookups: Iterable[Value], most: int) -> Iterable[tuple[Value, ...]]:
        by_holder: dict[Hashable, list[tuple[int, Value]]] = defaultdict(list)
        for lookup in lookups:
            holder, offset = self._home(lookup)
            by_holder[holder].append((offset, lookup))
        for members in by_holder.values():
            group: list[Value] = []
            start = end = 0
            for offset, lookup in sorted(members):
                if group and (offset != end or end + self._index_bits(lookup) - start > most):
                    yield tuple(group)
                    group = []
                start = start if group else offset
                end = offset + self._index_bits(lookup)
                group.append(lookup)
            yield tuple(group)

    def _read(self, lookups: tuple[Value, ...]) -> _Read:
        size, terms = self._budget.word_bits, {}
        for word in dict.fromkeys(word for lookup in lookups for word in self._reached[lookup]):
            parts = [word.images.get(x, (0,) * self._graph.ops[x].width) for x in lookups]
            reach = reduce(or_, (flip for images in parts for flip in images))
            least = min(_right(reach, turn, size) for turn in range(size))
            turned, turn = min(
                ([tuple(_right(flip, turn, size) for flip in images) for images in parts], turn)
                for turn in range(size)
                if _right(reach, turn, size) == least
            )
            numbers = (self._numbers[lookup] for lookup in lookups)
            terms[word] = tuple(zip(numbers, turned, strict=True)), turn
        return _Read(lookups, terms)

    def _table(self, recipe: _Recipe) -> tuple[int, ...]:
        table = [0]
        for number, images in recipe:
            mapped = [
                reduce(int.__xor__, (f for bit, f in enumerate(images) if entry >> bit & 1), 0)
                for entry in self._old[number]
            ]
            table = [high ^ low for high in mapped for low in table]
        return tuple(table)

    def rewrite(self, reads: Sequence[_Read]) -> Graph:
        graph, depth, size = self._graph, self._trails.depth, self._budget.word_bits
        out, varies = Reorderer(graph), varying(graph)
        fused = {lookup for read in reads for lookup in read.lookups}
        tables = {
            recipe: self._table(recipe)
            for recipe in {r for x in reads for r, _ in x.terms.values()}
        }
        feeds: dict[_Word, list[_Read]] = defaultdict(list)
        for read in reads:
            for word in read.terms:
                feeds[word].append(read)
        levels: dict[int, list[_Word]] = defaultdict(list)
        for word in self._words:
            levels[depth[word.pieces[0].sink]].append(word)

        def stage(value: Value) -> int:
            return depth[value] if varies[value] else -1

        for level, values in groupby(sorted(range(len(graph.ops)), key=stage), key=stage):
            for value in values:
                out.copy(value)
                if value in fused:
                    out.new[value] = out.constant(0, graph.ops[value].width)
            parts: dict[Value, list[Value]] = defaultdict(list)
            for word in levels[level]:
                out.scope, out.span = graph.ops[word.pieces[0].sink][-2:]
                rest = out.join(out.bits(out.new[sink], *span) for sink, *span in word.pieces)
                packed = out.bits(rest, 0, size)
                for read in feeds[word]:
                    recipe, turn = read.terms[word]
                    index = out.join(out.new[graph.ops[x].args[0]] for x in read.lookups)
                    entry = out.add(Kind.LOOKUP, size, index, attr=tables[recipe])
                    packed = out.binary(Kind.XOR, packed, out.shift(Kind.ROL, entry, turn))
                place = 0
                for sink, _, width in word.pieces:
                    parts[sink].append(out.bits(packed, place, width))
                    place += width
            for sink, pieces in parts.items():
                out.new[sink] = out.join(pieces)
        return out.finish()


def _right(number: int, turn: int, size: int) -> int:
    return (number >> turn | number << size - turn) & (1 << size) - 1


def _reach(recipe: _Recipe) -> int:
    return max(flip for _, images in recipe for flip in images).bit_length()


def _families(sinks: dict[Value, dict[Value, Images]]) -> list[list[Value]]:
    """The sinks, grouped so that those with a lookup in common are together."""
    leader = {sink: sink for sink in sinks}

    def find(sink: Value) -> Value:
        while leader[sink] != sink:
            sink = leader[sink]
        return sink

    first: dict[Value, Value] = {}
    for sink, lookups in sinks.items():
        for lookup in lookups:
            a, b = sorted((find(sink), find(first.setdefault(lookup, sink))))
            leader[b] = a
    families: dict[Value, list[Value]] = defaultdict(list)
    for sink in sinks:
        families[find(sink)].append(sink)
    return list(families.values())
