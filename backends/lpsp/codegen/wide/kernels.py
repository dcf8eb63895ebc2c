"""Wide arithmetic on fixed registers of memory words, so that one copy serves every use.

A product is a loop over the limbs of one factor. A turn fetches its limb through a counter, and
then runs a row, which is straight code along the other factor.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from dfc.backends.lpsp.codegen.dag import Cell, Dag, Node, Stage, cone
from dfc.backends.lpsp.codegen.gather import gather
from dfc.backends.lpsp.codegen.program import Flow, Segment, too_long
from dfc.backends.lpsp.codegen.straight import read_cells, write_cells
from dfc.backends.lpsp.codegen.wide import operations
from dfc.backends.lpsp.codegen.wide.products import DIGIT_BITS
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit
from dfc.compiler.arith import fields, integers
from dfc.compiler.arith.words import Accumulator, Digits, Turn
from dfc.compiler.ir.loop_tree import Repeat

_STRAIGHT_FIELD_BITS = 256  # a product in a larger field is a loop


class Spot(NamedTuple):
    """A word in memory, with `limb` bits to a cell. Each cell is 0 above its bits."""

    cells: tuple[Cell, ...]
    width: int
    limb: int = WORD_BITS

    def read(self, dag: Dag) -> Word:
        parts = zip(self.cells, constant(0, self.width).limbs(self.limb), strict=True)
        return joined(read_cells(dag, [cell], part.width, Stage.BLOCK) for cell, part in parts)

    def write(self, dag: Dag, word: Word) -> list[Node]:
        parts = zip(self.cells, word.bits(0, self.width).limbs(self.limb), strict=True)
        return [write for cell, part in parts for write in write_cells(dag, [cell], part)]


class Kernel(NamedTuple):
    operands: Sequence[Spot]  # it may leave out later ones that equal the first
    flow: Flow
    result: Spot
    shift: int = 0  # how far left the second operand is to be moved


Results = Sequence[tuple[Spot, Word]]


def limb_at(dag: Dag, cells: Sequence[Cell], index: Node, step: int) -> tuple[Word, Word]:
    """The limb `step` past `index`, and its index. The index wraps within the cells, which are
    consecutive, so the commands alone show which words the read can touch."""
    place = dag.command(Unit.ADDMOD, WORD_BITS, index, step, len(cells))
    address = dag.command(Unit.ADD, WORD_BITS, place, cells[0].address)
    limb = dag.access(Unit.READREG, WORD_BITS, address)
    return result_of(limb, WORD_BITS), result_of(place, WORD_BITS)


class Kernels:
    def __init__(self, machine: Machine, indexed: Sequence[Cell]) -> None:
        """`indexed` are consecutive cells for the register "b", which is read through a counter."""
        self.layer, self.line = "", 0
        self._machine = machine
        self._registers: dict[Hashable, list[Cell]] = defaultdict(list)
        self._registers["b"] += indexed
        self._segments: dict[Hashable, Segment] = {}
        self._commands = 0.0
        self._kernels: dict[Hashable, Kernel] = {}

    def register(self, name: Hashable, width: int, limb: int = WORD_BITS) -> Spot:
        cells, count = self._registers[name], -(-width // limb)
        cells += (Cell() for _ in range(count - len(cells)))
        return Spot(tuple(cells[:count]), width, limb)

    def segment(self, key: Hashable, compute: Callable[[Dag], Results]) -> Segment:
        """Code that stores what `compute` gives. Equal keys must mean the same code."""
        if key not in self._segments:
            dag = Dag(self._machine)
            dag.layer, dag.line = self.layer, self.line
            writes = [write for spot, word in compute(dag) for write in spot.write(dag, word)]
            self._segments[key] = Segment(cone(writes), {}, self._machine)
            self._commands += self._segments[key].commands
            if self._commands > self._machine.store_words:
                raise too_long(self._machine)
        return self._segments[key]

    def clear(self, spot: Spot) -> Segment:
        return self.segment(("clear", spot), lambda dag: [(spot, constant(0, spot.width))])

    def addmod(self, width: int) -> Kernel:
        return self._kernel(integers.addmod, [self.register(name, width) for name in "abm"], width)

    def submod(self, width: int) -> Kernel:
        return self._kernel(integers.submod, [self.register(name, width) for name in "abm"], width)

    def montmul(self, width: int) -> Kernel:
        extra = -width % WORD_BITS
        operands = list(map(self.register, "abm", (width, width + extra, width)))
        return self._kernel(_montmul, operands, width)._replace(shift=extra)

    def product(self, width: int) -> Kernel:
        factors = [self.register(name, width) for name in "ab"]
        return self._kernel(integers.long_product, factors, width, width, WORD_BITS)

    def field_product(self, width: int, poly: int, square: bool) -> Kernel:
        if width > _STRAIGHT_FIELD_BITS:
            factors = [self.register(name, width) for name in "ab"]
            return self._kernel(fields.product_by_digits, factors, poly, WORD_BITS)
        # A digit has many users, and is cheaper to fetch for each two than to copy.
        factors = [self.register(name, width, DIGIT_BITS) for name in ("xx" if square else "xy")]
        kernel = self._kernel(fields.whole_product, factors, poly)
        return kernel._replace(operands=factors[:1]) if square else kernel

    def _kernel(
        self, algorithm: Callable[..., "_Operand"], operands: Sequence[Spot], *numbers: int
    ) -> Kernel:
        key = (algorithm, *operands, *numbers)
        if key not in self._kernels:
            body = _Body(self)
            result = body.stored("t", algorithm(body, *operands, *numbers))
            self._kernels[key] = Kernel(operands, tuple(body.flow), result)
        return self._kernels[key]


class _Formula(NamedTuple):
    """A word that no segment has computed yet. Equal formulas are the same code."""

    width: int
    compute: Callable[..., Word]  # given the DAG, the width and the arguments, operands as words
    args: tuple[Hashable, ...]


_Operand = Spot | _Formula


class _Body(fields.CarrylessWords[_Operand]):
    """Cuts an algorithm into segments. Each sum, difference and selection of several limbs is one,
    since there are too few tags to hold a wide word for long.

    To spare memory, a difference overwrites the register "a", and all else "t". So an algorithm
    may keep only one of each in use, and must be done with its first operand before it subtracts.
    """

    def __init__(self, kernels: Kernels) -> None:
        self.flow: list[Segment | Repeat[Segment]] = []
        self._kernels = kernels
        self._factors: dict[Spot, _Operand] = {}  # what a turn stores before its row runs

    def constant(self, number: int, width: int) -> _Operand:
        return _Formula(width, operations.constant, (number,))

    def bits(self, word: _Operand, offset: int, width: int) -> _Operand:
        return _Formula(width, operations.bits, (word, offset))

    def xor(self, a: _Operand, b: _Operand) -> _Operand:
        return _Formula(max(a.width, b.width), operations.xor, (a, b))

    def sum(self, a: _Operand, b: _Operand, width: int) -> _Operand:
        return self._stored_if_wide("t", _Formula(width, operations.total, (a, b, 1)))

    def difference(self, a: _Operand, b: _Operand, width: int) -> _Operand:
        return self._stored_if_wide("a", _Formula(width, operations.total, (a, b, -1)))

    def product(self, a: _Operand, b: _Operand, width: int) -> _Operand:
        return _Formula(width, operations.multiply_add, (self.constant(0, width), a, b))

    def select(self, bit: _Operand, if_set: _Operand, if_clear: _Operand, width: int) -> _Operand:
        return self._stored_if_wide(
            "t", _Formula(width, operations.select, (bit, if_set, if_clear))
        )

    def carryless_product(self, a: _Operand, b: _Operand) -> _Operand:
        return _Formula(a.width + b.width, operations.carryless_product, (a, b))

    def reused(self, word: _Operand) -> _Operand:
        return _Formula(word.width, operations.reused, (word,))

    def accumulator(self, start: _Operand, width: int) -> Accumulator[_Operand]:
        return _Row(self, start, width)

    def fold(
        self, name: str, digits: Digits[_Operand], start: _Operand, width: int, turn: Turn[_Operand]
    ) -> _Operand:
        """Needs the whole limbs of the register "b"."""
        assert isinstance(digits.word, Spot) and digits.size == WORD_BITS
        cells, register = digits.word.cells, self._kernels.register
        total, counter = register("t", width), register("counter", WORD_BITS)
        before, step = (0, len(cells) - 1) if digits.highest_first else (len(cells) - 1, 1)
        limb, place = (_Formula(WORD_BITS, _fetch, (cells, counter, step, i)) for i in (0, 1))
        self._factors = {}
        row = turn(total, self.factor(limb), WORD_BITS)
        self.flow.append(self._segment({total: start, counter: self.constant(before, WORD_BITS)}))
        body = self._segment({**self._factors, counter: place}), self._segment({total: row})
        self.flow.append(Repeat(len(cells), body))
        return total

    def factor(self, limb: _Operand) -> Spot:
        """Within a turn: a register that has the limb's digits ready for the row."""
        if isinstance(limb, Spot):
            return limb
        spot = self._kernels.register(("factor", len(self._factors)), WORD_BITS, DIGIT_BITS)
        self._factors[spot] = limb
        return spot

    def stored(self, name: str, word: _Operand) -> Spot:
        """In the register of that name, unless it is in one already."""
        if isinstance(word, Spot):
            return word
        spot = self._kernels.register(name, word.width)
        self.flow.append(self._segment({spot: word}))
        return spot

    def _stored_if_wide(self, name: str, formula: _Formula) -> _Operand:
        return self.stored(name, formula) if formula.width > WORD_BITS else formula

    def _segment(self, results: Mapping[Spot, _Operand]) -> Segment:
        """Each result sees the new values of those before it."""

        def compute(dag: Dag) -> Results:
            words: dict[_Operand, Word] = {}

            def word(of: _Operand) -> Word:
                if isinstance(of, Spot):
                    return words.get(of) or of.read(dag)
                if of not in words:
                    args = (word(arg) if isinstance(arg, _Operand) else arg for arg in of.args)
                    words[of] = of.compute(dag, of.width, *args)
                return words[of]

            for spot, result in results.items():
                words[spot] = word(result).bits(0, spot.width)
            return [(spot, words[spot]) for spot in results]

        return self._kernels.segment(tuple(results.items()), compute)


class _Row(Accumulator[_Operand]):
    """Adds all its products in one pass along the long words."""

    def __init__(self, body: _Body, start: _Operand, width: int) -> None:
        super().__init__(body, start, width)
        self._body = body
        self._factors: list[_Operand] = []

    def add_product(self, long: _Operand, digit: _Operand) -> None:
        self._factors += long, self._body.factor(digit)

    def low(self, size: int) -> _Operand:
        return _Formula(size, operations.multiply_add, (self.total, *self._factors))

    def result(self, dropped: int = 0) -> _Operand:
        return self._body.bits(self.low(self.width), dropped, self.width - dropped)


def _fetch(
    dag: Dag, width: int, cells: Sequence[Cell], counter: Word, step: int, part: int
) -> Word:
    return limb_at(dag, cells, gather(dag, counter), step)[part]


def _montmul(body: _Body, a: Spot, b: Spot, modulus: Spot, width: int) -> _Operand:
    inverse = body.stored("inverse", integers.minus_inverse(body, modulus, WORD_BITS))
    limbs = Digits[_Operand](b, b.width, WORD_BITS)
    return integers.montmul(body, a, limbs, modulus, inverse, width)
