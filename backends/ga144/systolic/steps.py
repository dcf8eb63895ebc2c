"""What a row can do, and every operation of the graph in those terms.

Each value fills a register, however narrow it is, with zeros above its width. So widening costs
nothing, and whatever might set a higher bit is followed by a mask.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial, reduce

from dfc.backends.ga144.systolic.cells import LIMB_BITS, limbs_of
from dfc.compiler.arith.fields import inverse_by_products, product_by_bits
from dfc.compiler.arith.words import Words
from dfc.compiler.ir.graph import Kind, Op


class Do(Enum):
    CONST = auto()  # attr: the value
    JOINED = auto()  # args: the pieces of a value that is wider than the row; never run
    RECEIVE = auto()
    SEND = auto()  # to the host
    PASS = auto()  # to the other row
    COPY = auto()
    ASSIGN = auto()  # args: a value, and the one whose register takes it
    XOR = auto()
    AND = auto()
    MOVE = auto()  # attr: how many bits up, or down if negative
    ADD = auto()
    SUB = auto()
    LESS = auto()  # all ones or all zeros
    SELECT = auto()
    PICK = auto()
    ADDMOD = auto()
    SUBMOD = auto()
    MONTMUL = auto()  # attr of these three: how many limbs of the second factor to take
    PRODUCT = auto()  # without its lowest `attr` limbs
    GFMUL = auto()  # args: b, the polynomial, a; all at the top of the row
    SPILL = auto()  # attr of these two: the place in the spill nodes
    RELOAD = auto()
    ARGUMENT = auto()  # attr of these two: which of the kernel's parameters or results
    RESULT = auto()
    CALL = auto()
    PARAMETER = auto()  # these two begin and end a kernel, and are never run
    RETURN = auto()
    LOOP = auto()  # attr: how many times the steps up to its END run
    END = auto()


_EFFECTS = (
    Do.RECEIVE,
    Do.SEND,
    Do.PASS,
    Do.ASSIGN,
    Do.ARGUMENT,
    Do.CALL,
    Do.RETURN,
    Do.LOOP,
    Do.END,
)


@dataclass(frozen=True, slots=True, eq=False)
class RowStep:
    do: Do
    width: int  # how many low bits matter, which may be fewer than the source's type has
    args: tuple["RowStep", ...]
    attr: int
    origin: Op
    kernel: "Kernel | None" = None

    def with_args(self, args: Iterable["RowStep"]) -> "RowStep":
        return RowStep(self.do, self.width, tuple(args), self.attr, self.origin, self.kernel)


@dataclass(frozen=True, slots=True, eq=False)
class Kernel:
    """Steps that all their callers share, with one loop in the middle."""

    parameters: Sequence[RowStep]
    setup: Sequence[RowStep]
    turn: Sequence[RowStep]
    turns: int
    finish: Sequence[RowStep]

    @property
    def results(self) -> Sequence[RowStep]:
        return self.finish[-1].args

    @property
    def trace(self) -> Sequence[RowStep]:
        return [*self.setup, *[*self.turn] * self.turns, *self.finish]


def live_steps(parts: Sequence[Sequence[RowStep]]) -> list[list[RowStep]]:
    live: set[RowStep] = set()
    for step in reversed([step for part in parts for step in part]):
        if step in live or step.do in _EFFECTS:
            live.update((step, *step.args))
    return [[step for step in part if step in live] for part in parts]


def times_run(steps: Iterable[RowStep]) -> Iterator[tuple[RowStep, int]]:
    times = [1]
    for step in steps:
        if step.do is Do.LOOP:
            times.append(times[-1] * step.attr)
        elif step.do is Do.END:
            times.pop()
        else:
            yield step, times[-1]


def held_by_loops(steps: Sequence[RowStep]) -> dict[RowStep, int]:
    """The values that every turn of a loop takes from before it, each with the place of its END."""
    places = {step: index for index, step in enumerate(steps)}
    held: dict[RowStep, int] = {}
    starts = []
    for index, step in enumerate(steps):
        if step.do is Do.LOOP:
            starts.append(index)
        elif step.do is Do.END:
            start = starts.pop()
            used = (arg for inner in steps[start:index] for arg in inner.args)
            held.update((arg, index) for arg in used if places.get(arg, start) < start)
    return held


class Spelling(Words[RowStep]):
    """Collects the steps for a row of `limbs` cells and a guard."""

    def __init__(self, limbs: int, origin: Op, *, has_field_routine: bool) -> None:
        self.limbs = limbs
        self.room = limbs * LIMB_BITS
        self.half = limbs // 2 * LIMB_BITS
        self._has_field_routine = has_field_routine
        self.origin = origin
        self.steps: list[RowStep] = []
        self._constants: dict[int, RowStep] = {}

    def add(self, do: Do, width: int, *args: RowStep, attr: int = 0) -> RowStep:
        self.steps.append(RowStep(do, width, args, attr, self.origin))
        return self.steps[-1]

    def constant(self, value: int, width: int = 0) -> RowStep:
        """It is as wide as its value needs, whatever its type."""
        if value not in self._constants:
            step = RowStep(Do.CONST, max(value.bit_length(), 1), (), value, self.origin)
            self._constants[value] = step
        return self._constants[value]

    def masked(self, x: RowStep, width: int) -> RowStep:
        return self.add(Do.AND, width, x, self.constant((1 << width) - 1))

    def xor(self, x: RowStep, y: RowStep) -> RowStep:
        return self.add(Do.XOR, max(x.width, y.width), x, y)

    def move(self, x: RowStep, up: int, width: int) -> RowStep:
        """The low `width` bits of x * 2^up."""
        if x.do is Do.CONST:
            value = x.attr << min(up, width) if up > 0 else x.attr >> -up
            return self.constant(value % (1 << width))
        if not -x.width < up < width:
            return self.constant(0)
        reach = x.width + up
        moved = self.add(Do.MOVE, min(reach, width), x, attr=up) if up else x
        return self.masked(moved, width) if reach > width else moved

    def bits(self, x: RowStep, offset: int, width: int) -> RowStep:
        return self.move(x, -offset, width)

    def select(self, bit: RowStep, if_set: RowStep, if_clear: RowStep, width: int) -> RowStep:
        return self.add(Do.SELECT, width, bit, if_set, if_clear)

    def sum(self, x: RowStep, y: RowStep, width: int) -> RowStep:
        total = self.add(Do.ADD, max(x.width, y.width) + 1, x, y)
        return self.move(total, 0, width)

    def difference(self, x: RowStep, y: RowStep, width: int) -> RowStep:
        return self.masked(self.add(Do.SUB, width, x, y), width)

    def product(self, x: RowStep, y: RowStep, width: int) -> RowStep:
        """The row keeps only the top of a product, so pieces are raised by what it drops."""
        size = self.half
        total = None
        for i in range(0, min(x.width, width), size):
            for j in range(0, min(y.width, width - i), size):
                a, b = self.move(x, -i, size), self.move(y, -j, size)
                digits = limbs_of(b.width)
                raised = self.move(a, digits * LIMB_BITS, 2 * size)
                exact = self.add(Do.PRODUCT, a.width + b.width, raised, b, attr=digits)
                term = self.move(exact, i + j, width)
                total = self.sum(term, total, width) if total else term
        assert total
        return total

    def spell(self, op: Op, args: Sequence[RowStep], widths: Sequence[int]) -> RowStep:
        """`widths` are those of the operands' types."""
        width = op.width
        match op.kind:
            case Kind.XOR:
                return self.xor(*args)
            case Kind.AND:
                return self.add(Do.AND, width, *args)
            case Kind.OR:
                return self.xor(self.add(Do.AND, width, *args), self.xor(*args))
            case Kind.NOT:
                return self.complement(args[0], width)
            case Kind.ADD:
                return self.sum(args[0], args[1], width)
            case Kind.SUB:
                return self.difference(args[0], args[1], width)
            case Kind.MUL:
                return self.product(args[0], args[1], width)
            case Kind.LT:
                return self.masked(self.add(Do.LESS, 1, *args), 1)
            case Kind.EQ:
                return self.masked(self.add(Do.LESS, 1, self.xor(*args), self.constant(1)), 1)
            case Kind.SLICE | Kind.SHL | Kind.SHR | Kind.ROL | Kind.ROR:
                return self._shift(op.kind, args[0], args[1], width)
            case Kind.CONCAT:
                parts = (self.move(x, sum(widths[:i]), width) for i, x in enumerate(args))
                return reduce(self.xor, parts)
            case Kind.LOOKUP:
                assert isinstance(op.attr, tuple)
                return self.add(Do.PICK, width, args[0], *map(self.constant, op.attr))
            case Kind.MONTMUL:
                digits = limbs_of(width)
                b = self.move(args[1], -width % LIMB_BITS, digits * LIMB_BITS)
                return self.add(Do.MONTMUL, width, args[0], b, args[2], attr=digits)
            case Kind.GFMUL:
                return self._field_product(op, *args)
            case Kind.GFINV:
                return inverse_by_products(args[0], width, partial(self._field_product, op))
        return self.add(Do[op.kind.name], width, *args)

    def choose(self, index: RowStep, entries: Sequence[RowStep], width: int) -> RowStep:
        """Like PICK, but by a tree of selections, so the entries need not be held all at once."""
        bits = [self.move(index, -bit, 1) for bit in range(len(entries).bit_length() - 1)]

        def among(part: Sequence[RowStep]) -> RowStep:
            if not (half := len(part) // 2):
                return part[0]
            low, high = among(part[:half]), among(part[half:])
            return self.select(bits[half.bit_length() - 1], high, low, width)

        return among(entries)

    def _shift(self, kind: Kind, x: RowStep, amount: RowStep, width: int) -> RowStep:
        if amount.do is Do.CONST:
            return self._fixed_shift(kind, x, amount.attr, width)
        rotates = kind in (Kind.ROL, Kind.ROR)
        stages = amount.width
        if not rotates or width.bit_count() == 1:
            stages = min(stages, (width - 1).bit_length())
        for bit in range(stages):
            moved = self._fixed_shift(kind, x, 1 << bit, width)
            x = self.select(self.move(amount, -bit, 1), moved, x, width)
        if not rotates and stages < amount.width:
            within = self.masked(self.add(Do.LESS, 1, amount, self.constant(1 << stages)), 1)
            x = self.gate(within, x, width)
        return x

    def _fixed_shift(self, kind: Kind, x: RowStep, amount: int, width: int) -> RowStep:
        if kind not in (Kind.ROL, Kind.ROR):
            return self.move(x, amount if kind is Kind.SHL else -amount, width)
        up = (amount if kind is Kind.ROL else -amount) % width
        return self.xor(self.move(x, up, width), self.move(x, up - width, width))

    def _field_product(self, op: Op, a: RowStep, b: RowStep) -> RowStep:
        assert isinstance(op.attr, int)
        if b.width > a.width:
            a, b = b, a
        if not self._has_field_routine:
            return product_by_bits(self, a, b, b.width, op.attr)
        room, digits = self.room, limbs_of(b.width)
        up = room - op.width
        b = self.move(b, room - digits * LIMB_BITS, room)
        poly, a = self.move(self.constant(op.attr), up, room), self.move(a, up, room)
        return self.move(self.add(Do.GFMUL, room, b, poly, a, attr=digits), -up, op.width)
