"""Keeps two bytes in one word wherever both go through the same steps.

That halves the variables, memories, transfers and bitwise operations of a program on bytes, at
the price of a shift wherever it needs one byte alone. Pairs start as neighbours in an input, and
spread forwards: through variables and memories, and through operations that keep the lanes apart.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import networkx as nx

from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.routine import Access, Instruction, Routine, without_dead_code

LANE_BITS = 8
_LANE_WISE = (Kind.XOR, Kind.AND, Kind.OR, Kind.NOT, Kind.SELECT)
_MEMORY = (Access.LOAD, Access.STORE)

Pair = tuple[int, int]
"""The low lane, then the high one."""


class _Pairs(dict[Hashable, Pair]):
    """The pair of each thing that has one."""

    def join(self, low: int, high: int) -> bool:
        free = low != high and low not in self and high not in self
        if free:
            self[low] = self[high] = (low, high)
        return free

    def each(self) -> list[Pair]:
        return list(dict.fromkeys(self.values()))


class _Block:
    """A block's instructions, with the order that they must keep as pairs of them merge."""

    def __init__(self, code: Sequence[Instruction]) -> None:
        self.code = code
        self.pairs = _Pairs()
        self.users: dict[int, list[int]] = defaultdict(list)
        self.accesses: dict[Hashable, list[int]] = defaultdict(list)  # by memory
        self.reads = {i.attr: index for index, i in enumerate(code) if i.kind is Access.READ}
        self.order: nx.DiGraph[int] = nx.DiGraph()
        self.order.add_nodes_from(range(len(code)))
        for index, instruction in enumerate(code):
            earlier = list(instruction.args)
            for arg in instruction.args:
                self.users[arg].append(index)
            if instruction.kind in _MEMORY:
                earlier += self.accesses[instruction.attr][-1:]
                self.accesses[instruction.attr].append(index)
            self.order.add_edges_from((other, index) for other in earlier)

    def can_merge(self, low: int, high: int) -> bool:
        if low == high or low in self.pairs or high in self.pairs:
            return False
        return not (nx.has_path(self.order, low, high) or nx.has_path(self.order, high, low))

    def merge(self, low: int, high: int) -> bool:
        if not self.can_merge(low, high):
            return False
        nx.contracted_nodes(self.order, low, high, copy=False)
        return self.pairs.join(low, high)

    def neighbours(self) -> Iterator[Pair]:
        """Bytes that lie side by side in an input, or in a wider word."""
        places: dict[tuple[Hashable, float], int] = {}  # by home and lane
        for index, (kind, width, args, attr, *_) in enumerate(self.code):
            if width == LANE_BITS and kind is Access.RECEIVE and isinstance(attr, tuple):
                words = [place for place in attr if isinstance(place, tuple)]
                if len({word % 2 for _, word in words}) == 1:
                    row = tuple((port, word // 2) for port, word in words)
                    places[row, 1 - words[0][1] % 2] = index
            elif width == LANE_BITS and kind is Kind.SLICE:
                offset = self.code[args[1]]
                if offset.kind is Kind.CONST and isinstance(offset.attr, int):
                    word, bit = divmod(offset.attr, 2 * LANE_BITS)
                    places[(args[0], word), bit / LANE_BITS] = index
        for (home, lane), index in places.items():
            if lane == 0 and (home, 1) in places:
                yield index, places[home, 1]


def pair_bytes(routine: Routine) -> Routine | None:
    """None if no variable or memory would hold a pair."""
    if routine.masked:  # the two shares of a byte go through the same steps
        return None
    blocks = [_Block(code) for code in routine.blocks]
    variables, memories = _Pairs(), _Pairs()
    pending = [(b, pair) for b in blocks for pair in b.neighbours() if b.merge(*pair)]
    for block, (low, high) in pending:  # the list grows
        for first, second in product(block.users[low], block.users[high]):
            a, b = block.code[first], block.code[second]
            if a.kind is not b.kind or not a.width == b.width == LANE_BITS:
                continue
            if a.kind in _LANE_WISE:
                alike = a.span == b.span and a.args.index(low) == b.args.index(high)
                if alike and _same_choice(a, b) and block.merge(first, second):
                    pending.append((block, (first, second)))
            elif a.kind is Kind.CONCAT and block.merge(first, second):
                pending.append((block, (first, second)))
            elif isinstance(a.attr, int) and isinstance(b.attr, int):
                if a.kind is Access.WRITE and variables.join(a.attr, b.attr):
                    pending += _pair_reads(blocks, (a.attr, b.attr))
                elif a.kind is Access.STORE and a.args[1] == low and b.args[1] == high:
                    pending += _pair_accesses(routine, blocks, memories, (a.attr, b.attr))
    if not variables and not memories:
        return None
    code = tuple(_Writer(block, variables, memories).write() for block in blocks)
    return replace(routine, blocks=code)


def _same_choice(a: Instruction, b: Instruction) -> bool:
    return a.kind is not Kind.SELECT or a.args[0] == b.args[0]


def _pair_reads(blocks: Sequence[_Block], variables: Pair) -> Iterator[tuple[_Block, Pair]]:
    for block in blocks:
        low, high = (block.reads.get(variable) for variable in variables)
        if low is not None and high is not None and block.merge(low, high):
            yield block, (low, high)


def _pair_accesses(
    routine: Routine, blocks: Sequence[_Block], memories: _Pairs, pair: Pair
) -> list[tuple[_Block, Pair]]:
    """Two memories become one if they are always accessed together, at the same address."""
    low, high = pair
    if low in memories or high in memories or routine.memories[low] != routine.memories[high]:
        return []
    twins = []
    for block in blocks:
        if len(block.accesses[low]) != len(block.accesses[high]):
            return []
        order = block.order.copy()
        for first, second in zip(block.accesses[low], block.accesses[high], strict=True):
            a, b = block.code[first], block.code[second]
            if a.kind is not b.kind or a.args[0] != b.args[0] or a.width != b.width:
                return []
            if first != second:
                nx.contracted_nodes(order, first, second, copy=False)
            twins.append((block, (first, second)))
        if not nx.is_directed_acyclic_graph(order):
            return []
    if not memories.join(low, high):
        return []
    return [(block, twin) for block, twin in twins if block.merge(*twin)]


class _Writer:
    """Spells a block anew. A byte of a pair is a slice of it, and two bytes make a pair by a join;
    whichever of these nothing needs is dead code."""

    def __init__(self, block: _Block, variables: _Pairs, memories: _Pairs) -> None:
        self._block, self._variables, self._memories = block, variables, memories
        self._out: list[Instruction] = []
        self._new: dict[int, int] = {}
        self._words: dict[Pair, int] = {}  # by the new values of its lanes
        self._reads: dict[Pair, Pair] = {}

    def _add(self, like: Instruction, **changes: object) -> int:
        self._out.append(like._replace(**changes))  # type: ignore[arg-type]
        return len(self._out) - 1

    def _split(self, word: int) -> Pair:
        like = self._out[word]._replace(width=LANE_BITS)
        low, high = (
            self._add(like, kind=Kind.SLICE, args=(word, offset), attr=None)
            for offset in [
                self._add(like, kind=Kind.CONST, args=(), attr=n) for n in (0, LANE_BITS)
            ]
        )
        self._words[low, high] = word
        return low, high

    def _join(self, lanes: Pair, like: Instruction) -> int:
        if lanes not in self._words:
            self._words[lanes] = self._add(
                like, kind=Kind.CONCAT, width=2 * LANE_BITS, args=lanes, attr=None
            )
        return self._words[lanes]

    def _read(self, pair: Pair, like: Instruction) -> Pair:
        if pair not in self._reads:
            word = self._add(like, kind=Access.READ, width=2 * LANE_BITS, args=(), attr=pair[0])
            self._reads[pair] = self._split(word)
        return self._reads[pair]

    def _single(self, index: int) -> None:
        instruction = self._block.code[index]
        args = tuple(self._new[arg] for arg in instruction.args)
        if instruction.kind is Access.READ and (pair := self._variables.get(instruction.attr)):
            self._new[index] = self._read(pair, instruction)[instruction.attr == pair[1]]
        elif instruction.kind is Kind.CONCAT and len(args) == 1:
            self._new[index] = args[0]
        elif instruction.kind is not Access.WRITE:
            self._new[index] = self._add(instruction, args=args)

    def _double(self, pair: Pair) -> None:
        a, b = (self._block.code[index] for index in pair)
        shared = int(a.kind in (Kind.SELECT, *_MEMORY))  # a condition or an address
        lanes = zip(a.args[shared:], b.args[shared:], strict=True)
        args = [self._new[arg] for arg in a.args[:shared]]
        args += [self._join((self._new[x], self._new[y]), a) for x, y in lanes]
        word = self._add(a, width=2 * LANE_BITS, args=tuple(args))
        if a.kind is not Access.STORE:
            self._new.update(zip(pair, self._split(word), strict=True))

    def write(self) -> tuple[Instruction, ...]:
        code, pairs = self._block.code, self._block.pairs
        for index in nx.lexicographical_topological_sort(self._block.order):
            if index in pairs and code[index].kind in (*_LANE_WISE, *_MEMORY):
                self._double(pairs[index])
            else:
                for member in pairs.get(index, (index,)):
                    self._single(member)
        writes = {i.attr: i for i in code if i.kind is Access.WRITE}
        values = {variable: self._new[write.args[0]] for variable, write in writes.items()}
        finals: dict[int, Instruction] = {}
        for variable, write in writes.items():
            if pair := self._variables.get(variable):
                # A lane that this block does not write keeps its value.
                low, high = (
                    values[v] if v in values else self._read(pair, write)[lane]
                    for lane, v in enumerate(pair)
                )
                word = self._join((low, high), write)
                finals[pair[0]] = write._replace(width=2 * LANE_BITS, args=(word,), attr=pair[0])
            elif isinstance(variable, int):
                finals[variable] = write._replace(args=(values[variable],))
        return without_dead_code([*self._out, *finals.values()])
