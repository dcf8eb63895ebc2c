"""Wide arithmetic on fixed registers of memory words, so that one copy serves every use.

A product is a loop over the limbs of one factor. A turn fetches its limb through a counter, and
then runs a row, which is straight code along the other factor.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from dfc.backends.lpsp.codegen import arithmetic
from dfc.backends.lpsp.codegen.dag import Cell, Dag, Node, Stage, cone
from dfc.backends.lpsp.codegen.gather import gather, settled
from dfc.backends.lpsp.codegen.program import Flow, Segment, too_long
from dfc.backends.lpsp.codegen.straight import read_cells, write_cells
from dfc.backends.lpsp.codegen.wide import products
from dfc.backends.lpsp.codegen.wide.products import DIGIT_BITS, multiply_add, word_product
from dfc.backends.lpsp.codegen.wide.suitability import limbs_of
from dfc.backends.lpsp.codegen.words import Word, constant, joined, result_of
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import WORD_BITS, Unit
from dfc.compiler.ir.loop_tree import Repeat

_STRAIGHT_FIELD_BITS = 256  # a product in a larger field is a loop
_NEWTON_STEPS = 4  # each doubles the correct bits, and an odd number is its own inverse to three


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

    def addmod(self, width: int) -> Kernel:
        a, b, modulus = (self.register(name, width) for name in "abm")
        add = self._sum(self.register("t", width + 1), a, b, 1)
        return Kernel((a, b, modulus), (add, *self._reduce_once(width)), self.register("t", width))

    def submod(self, width: int) -> Kernel:
        a, b, modulus, total = (self.register(name, width) for name in "abmt")
        subtract = self._sum(total, a, b, -1, borrow_at=width)
        flow = (subtract, self._sum(a, total, modulus, 1), self._choice(total, a, total))
        return Kernel((a, b, modulus), flow, total)

    def montmul(self, width: int) -> Kernel:
        """Whole limbs divide by too high a power of two, which the second operand makes up for."""
        limbs = limbs_of(width)
        a, modulus = (self.register(name, width) for name in "am")
        b, total = self.register("b", limbs * WORD_BITS), self.register("t", width + 1)
        factor, multiple = (self.register(name, WORD_BITS, DIGIT_BITS) for name in "yq")
        counter, minus_inverse = (self.register(name, WORD_BITS) for name in ("counter", "inverse"))

        def start(dag: Dag) -> Results:
            low = inverse = modulus.read(dag).bits(0, WORD_BITS)
            for _ in range(_NEWTON_STEPS):
                addends = [(constant(2, WORD_BITS), 1), (word_product(dag, low, inverse), -1)]
                inverse = word_product(dag, inverse, arithmetic.total(dag, addends, WORD_BITS))
            # Negating an odd number flips all its other bits.
            negated = (~inverse).flipped(1)
            return (minus_inverse, negated), (counter, constant(limbs - 1, WORD_BITS))

        def fetch(dag: Dag) -> Results:
            limb, place = limb_at(dag, b.cells, gather(dag, counter.read(dag)), 1)
            addends = arithmetic.partial_products(dag, a.read(dag).bits(0, WORD_BITS), limb)
            addends.append((total.read(dag).bits(0, WORD_BITS), 1))
            low = arithmetic.total(dag, addends, WORD_BITS)
            clearing = word_product(dag, low, minus_inverse.read(dag))
            return (counter, place), (factor, limb), (multiple, clearing)

        def row(dag: Dag) -> Results:
            pairs = [(a.read(dag), factor.read(dag)), (modulus.read(dag), multiple.read(dag))]
            whole = multiply_add(dag, total.read(dag).bits(0, total.width + WORD_BITS), pairs)
            return [(total, whole.bits(WORD_BITS, total.width))]

        first, *turn = (
            self.segment(("montmul", width, f.__name__), f) for f in (start, fetch, row)
        )
        flow = (self.clear(total), first, Repeat(limbs, tuple(turn)), *self._reduce_once(width))
        return Kernel((a, b, modulus), flow, self.register("t", width), b.width - width)

    def product(self, width: int) -> Kernel:
        def row(dag: Dag, total: Word, a: Word, limb: Word) -> Word:
            return multiply_add(dag, total.bits(-WORD_BITS, width), [(a, limb)])

        return self._horner(("product", width), self.register("a", width), row)

    def field_product(self, width: int, poly: int, square: bool) -> Kernel:
        def row(dag: Dag, total: Word, a: Word, limb: Word) -> Word:
            product = products.carryless_product(dag, a, limb)
            return products.field_remainder(
                dag, product ^ total.bits(-WORD_BITS, product.width), poly
            )

        if width > _STRAIGHT_FIELD_BITS:
            return self._horner(("field", poly), self.register("a", width), row)
        # A digit has many users, and is cheaper to fetch for each two than to copy.
        factors = [self.register(name, width, DIGIT_BITS) for name in ("x" if square else "xy")]
        total = self.register("t", width)

        def whole(dag: Dag) -> Results:
            product = products.carryless_product(dag, factors[0].read(dag), factors[-1].read(dag))
            return [(total, products.field_remainder(dag, product, poly))]

        return Kernel(factors, (self.segment(("field", poly, square), whole),), total)

    def clear(self, spot: Spot) -> Segment:
        return self.segment(("clear", spot), lambda dag: [(spot, constant(0, spot.width))])

    def _horner(
        self, key: Hashable, a: Spot, row: Callable[[Dag, Word, Word, Word], Word]
    ) -> Kernel:
        """A loop over the second factor's limbs, highest first."""
        b, total = (self.register(name, a.width) for name in "bt")
        factor = self.register("y", WORD_BITS, DIGIT_BITS)
        counter, limbs = self.register("counter", WORD_BITS), len(b.cells)

        def fetch(dag: Dag) -> Results:
            limb, place = limb_at(dag, b.cells, gather(dag, counter.read(dag)), limbs - 1)
            return (counter, place), (factor, limb)

        def step(dag: Dag) -> Results:
            return [(total, row(dag, total.read(dag), a.read(dag), factor.read(dag)))]

        turn = (self.segment(("fetch", limbs), fetch), self.segment(key, step))
        return Kernel((a, b), (self.clear(total), self.clear(counter), Repeat(limbs, turn)), total)

    def _reduce_once(self, width: int) -> Flow:
        """Brings "t", which is below twice the modulus, below the modulus."""
        less, modulus, total = (self.register(name, width) for name in "amt")
        whole = self.register("t", width + 1)
        subtract = self._sum(less, whole, modulus, -1, borrow_at=width + 1)
        return subtract, self._choice(total, whole, less)

    def _sum(self, to: Spot, a: Spot, b: Spot, sign: int, borrow_at: int = 0) -> Segment:
        def compute(dag: Dag) -> Results:
            width = max(to.width, borrow_at + 1)
            addends = [(a.read(dag).bits(0, width), 1), (b.read(dag).bits(0, width), sign)]
            total = arithmetic.total(dag, addends, width)
            borrow = [(self.register("borrow", 1), total.bits(borrow_at, 1))]
            return [(to, total), *(borrow if borrow_at else ())]

        return self.segment(("sum", to, a, b, sign, borrow_at), compute)

    def _choice(self, to: Spot, if_borrow: Spot, otherwise: Spot) -> Segment:
        def compute(dag: Dag) -> Results:
            borrow = gather(dag, self.register("borrow", 1).read(dag))
            words = (settled(dag, s.read(dag).bits(0, to.width)) for s in (if_borrow, otherwise))
            return [(to, arithmetic.choose(dag, borrow, *words))]

        return self.segment(("choice", to, if_borrow, otherwise), compute)
