"""Modular arithmetic on words that are wider than the row.

That takes many steps, so each operator has one *kernel*, with registers of its own that its
operands are copied to. It is several times slower than a row that is long enough.
"""

from collections.abc import Callable, Sequence

from dfc.backends.ga144.systolic.pieces import PiecewiseSpelling, pieces_of
from dfc.backends.ga144.systolic.steps import Do, Kernel, RowStep, live_steps
from dfc.compiler.ir.graph import Kind, Op
from dfc.compiler.ir.semantics import MODULAR


class _Body(PiecewiseSpelling):
    """Spells one kernel. A digit is half a row, so that the product of two fills a register."""

    def __init__(self, limbs: int, origin: Op) -> None:
        super().__init__(limbs, origin, has_field_routine=False)
        self._parameters: list[RowStep] = []
        self._setup: list[RowStep] = []
        self._turn: list[RowStep] = []
        self._turns = 0

    def inverse(self, width: int) -> Kernel:
        """-1/m, by Newton's iteration. An odd number is its own inverse to three bits."""
        modulus = self._parameter(width)
        x = self.masked(self.add(Do.SUB, width, self.constant(0), modulus), width)

        def turn() -> None:
            error = self._sum(self._product(modulus, x, width), self.constant(2), width)
            self.add(Do.ASSIGN, width, self._product(x, error, width), x)

        self._repeat(((width - 1) // 3).bit_length(), turn)
        return self._kernel(x)

    def montmul(self, width: int) -> Kernel:
        digit, turns = self.half, -(-width // self.half)
        a, b, modulus, inverse = map(self._parameter, (width, width, width, digit))
        # Whole digits divide by too high a power of two, which `b` makes up for.
        if extra := turns * digit - width:
            b = self.add(Do.COPY, turns * digit, self.move(b, extra, turns * digit))
        total = self.add(Do.COPY, width + 1, self.constant(0))

        def plus(x: RowStep, word: RowStep, factor: RowStep, first: int) -> RowStep:
            """The products of every other digit do not overlap, and need no sum of their own."""
            digits = (self.move(word, -at, digit) for at in range(first, width, self.room))
            products = [self._product(each, factor, self.room) for each in digits]
            return self._sum(x, self._joined(products), width + 1 + (digit - first))

        def turn() -> None:
            factor = self.move(b, 0, digit)
            self.add(Do.ASSIGN, b.width, self.move(b, -digit, b.width), b)
            low = plus(total, a, factor, 0)
            quotient = self._product(self.move(low, 0, digit), inverse, digit)
            high = self.move(plus(low, modulus, quotient, 0), -digit, width + 1)
            high = plus(plus(high, a, factor, digit), modulus, quotient, digit)
            self.add(Do.ASSIGN, total.width, high, total)

        self._repeat(turns, turn)
        return self._kernel(self._reduced(total, modulus))

    def addmod(self, width: int) -> Kernel:
        a, b, modulus = map(self._parameter, [width] * 3)
        return self._kernel(self._reduced(self._sum(a, b, width + 1), modulus))

    def submod(self, width: int) -> Kernel:
        a, b, modulus = map(self._parameter, [width] * 3)
        difference = self.add(Do.SUB, width + 1, a, b)
        negative = self.move(difference, -width, 1)
        mend = self.add(Do.SELECT, width, negative, modulus, self.constant(0))
        return self._kernel(self._sum(difference, mend, width))

    def _reduced(self, total: RowStep, modulus: RowStep) -> RowStep:
        """For a total below twice the modulus."""
        less = self.add(Do.SUB, modulus.width + 1, total, modulus)
        return self.add(Do.SELECT, modulus.width, self.move(less, -modulus.width, 1), total, less)

    def _parameter(self, width: int) -> RowStep:
        word = self.add(Do.PARAMETER, width)
        self._parameters += pieces_of(word)
        return word

    def _repeat(self, turns: int, turn: Callable[[], None]) -> None:
        self._setup, self.steps = self.steps, []
        turn()
        self._turn, self._turns, self.steps = self.steps, turns, []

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
        return self._joined(results)
