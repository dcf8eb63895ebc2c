"""Modular arithmetic on words that are wider than the row.

That takes many steps, so each operator has one *kernel*, with registers of its own that its
operands are copied to. It is several times slower than a row that is long enough.
"""

from collections.abc import Callable, Sequence

from dfc.backends.ga144.systolic.pieces import PiecewiseSpelling, pieces_of
from dfc.backends.ga144.systolic.steps import Do, Kernel, RowStep, live_steps
from dfc.compiler.arith import integers
from dfc.compiler.arith.words import Accumulator, Digits
from dfc.compiler.ir.graph import Kind, Op
from dfc.compiler.ir.semantics import MODULAR


class _AlternateDigits(Accumulator[RowStep]):
    """The products of every other digit do not overlap, and need no sum of their own. Those of the
    odd digits wait until the lowest digit is dropped, which leaves them in line with the pieces."""

    def __init__(self, row: PiecewiseSpelling, start: RowStep, width: int) -> None:
        super().__init__(row, start, width)
        self._row = row
        self._waiting: list[tuple[RowStep, RowStep]] = []

    def add_product(self, long: RowStep, digit: RowStep) -> None:
        self.total = self._row.sum(self.total, self._products(long, digit, 0), self.width)
        self._waiting.append((long, digit))

    def result(self, dropped: int = 0) -> RowStep:
        row, total = self._row, super().result(dropped)
        for long, digit in self._waiting:
            odd, up = self._products(long, digit, row.half), row.half - dropped
            total = row.sum(total, row.move(odd, up, odd.width + up), self.width - dropped)
        return total

    def _products(self, long: RowStep, digit: RowStep, first: int) -> RowStep:
        row = self._row
        parts = (row.bits(long, at, row.half) for at in range(first, long.width, row.room))
        return row.joined([row.product(part, digit, row.room) for part in parts])


class _Body(PiecewiseSpelling):
    """Spells one kernel. A digit is half a row, so that the product of two fills a register."""

    def __init__(self, limbs: int, origin: Op) -> None:
        super().__init__(limbs, origin, has_field_routine=False)
        self._parameters: list[RowStep] = []
        self._spent: set[RowStep] = set()  # what the loop may overwrite, and so need not copy
        self._setup: list[RowStep] = []
        self._turn: list[RowStep] = []
        self._turns = 0

    def inverse(self, width: int) -> Kernel:
        return self._kernel(integers.minus_inverse(self, self._parameter(width), width))

    def montmul(self, width: int) -> Kernel:
        a, b, modulus, inverse = map(self._parameter, (width, width, width, self.half))
        extra = -width % self.half
        digits = Digits(self.move(b, extra, width + extra), width + extra, self.half)
        self._spent.update(pieces_of(digits.word))
        return self._kernel(integers.montmul(self, a, digits, modulus, inverse, width))

    def addmod(self, width: int) -> Kernel:
        a, b, modulus = map(self._parameter, [width] * 3)
        return self._kernel(integers.addmod(self, a, b, modulus, width))

    def submod(self, width: int) -> Kernel:
        a, b, modulus = map(self._parameter, [width] * 3)
        return self._kernel(integers.submod(self, a, b, modulus, width))

    def difference_and_borrow(self, a: RowStep, b: RowStep, width: int) -> tuple[RowStep, RowStep]:
        """Bit `width` shows the sign too, and as a rule starts a limb, which spares a shift."""
        difference = self.difference(a, b, width + 1)
        return difference, self.bits(difference, width, 1)

    def accumulator(self, start: RowStep, width: int) -> Accumulator[RowStep]:
        return _AlternateDigits(self, start, width)

    def repeat(
        self,
        name: str | None,
        turns: int,
        starts: Sequence[tuple[RowStep, int]],
        turn: Callable[..., Sequence[RowStep]],
    ) -> Sequence[RowStep]:
        """Needs a turn that hands no variable's present value on to another."""
        assert not self._turns, "a kernel has one loop"
        variables = [
            start if set(pieces_of(start)) <= self._spent else self.add(Do.COPY, width, start)
            for start, width in starts
        ]
        self._setup, self.steps = self.steps, []
        for variable, following in zip(variables, turn(*variables), strict=True):
            self.add(Do.ASSIGN, variable.width, following, variable)
        self._turn, self._turns, self.steps = self.steps, turns, []
        return variables

    def _parameter(self, width: int) -> RowStep:
        word = self.add(Do.PARAMETER, width)
        self._parameters += pieces_of(word)
        return word

    def _kernel(self, result: RowStep) -> Kernel:
        self.steps.append(RowStep(Do.RETURN, 1, tuple(pieces_of(result)), 0, self.origin))
        setup, turn, finish = live_steps([self._setup, self._turn, self.steps])
        return Kernel(self._parameters, setup, turn, self._turns, finish)


_KERNELS = {Kind.MONTMUL: _Body.montmul, Kind.ADDMOD: _Body.addmod, Kind.SUBMOD: _Body.submod}


class ShortRowSpelling(PiecewiseSpelling):
    """Needs an even number of limbs, if any modular operation is wider than the row."""

    def __init__(self, limbs: int, origin: Op, *, has_field_routine: bool) -> None:
        super().__init__(limbs, origin, has_field_routine=has_field_routine)
        self._kernels: dict[object, Kernel] = {}
        self._inverses: dict[RowStep, RowStep] = {}

    def spell(self, op: Op, args: Sequence[RowStep], widths: Sequence[int]) -> RowStep:
        if op.kind not in MODULAR or op.width <= self.room:
            return super().spell(op, args, widths)
        places = range(-(-op.width // self.room))
        operands = [self._piece(arg, place) for arg in args for place in places]
        if op.kind is Kind.MONTMUL:
            operands.append(self._inverse(args[2]))
        return self._call(_KERNELS[op.kind], op.width, operands)

    def _inverse(self, modulus: RowStep) -> RowStep:
        if modulus.do is Do.CONST:
            return self.constant(pow(-(modulus.attr | 1), -1, 1 << self.half))
        if modulus not in self._inverses:
            low = self.move(modulus, 0, self.half)
            self._inverses[modulus] = self._call(_Body.inverse, self.half, [low])
        return self._inverses[modulus]

    def _call(
        self, spell: Callable[[_Body, int], Kernel], width: int, operands: Sequence[RowStep]
    ) -> RowStep:
        if (spell, width) not in self._kernels:
            self._kernels[spell, width] = spell(_Body(self.limbs, self.origin), width)
        kernel, origin = self._kernels[spell, width], self.origin
        self.steps += (
            RowStep(Do.ARGUMENT, 1, (operand,), place, origin, kernel)
            for place, operand in enumerate(operands)
        )
        results = [
            RowStep(Do.RESULT, result.width, (), place, origin, kernel)
            for place, result in enumerate(kernel.results)
        ]
        self.steps += (RowStep(Do.CALL, 1, (), 0, origin, kernel), *results)
        return self.joined(results)
