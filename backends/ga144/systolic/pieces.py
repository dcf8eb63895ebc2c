"""Values that are wider than the row, as several registers each.

That lets a row be shorter than the program's widest word, to meet a budget of nodes or because the
work is mostly on narrower ones. Field arithmetic must fit the row whole.
"""

from collections.abc import Sequence
from functools import reduce

from dfc.backends.ga144.systolic.steps import Do, RowStep, Spelling


def pieces_of(step: RowStep) -> Sequence[RowStep]:
    return step.args if step.do is Do.JOINED else (step,)


class PiecewiseSpelling(Spelling):
    def add(self, do: Do, width: int, *args: RowStep, attr: int = 0) -> RowStep:
        widest = max([width, *(arg.width for arg in args)])
        if widest <= self.room:
            return super().add(do, width, *args, attr=attr)
        reach = widest if do is Do.LESS else width
        widths = [min(self.room, reach - at) for at in range(0, reach, self.room)]
        if do in (Do.ADD, Do.SUB, Do.LESS):
            return self._chain(do, widths, *args)
        chooser = args[:1] if do in (Do.SELECT, Do.PICK) else ()
        order = range(len(widths))[:: -1 if do in (Do.RECEIVE, Do.PASS) else 1]
        pieces = {
            i: self._each(
                do, widths[i], *chooser, *(self._piece(x, i) for x in args[len(chooser) :])
            )
            for i in order
        }
        return self.joined([pieces[i] for i in sorted(pieces)])

    def move(self, x: RowStep, up: int, width: int) -> RowStep:
        room = self.room
        if x.do is Do.CONST or max(x.width, width) <= room:
            return super().move(x, up, width)
        move, count = super().move, -(-x.width // room)
        pieces = []
        for at in range(0, width, room):
            size = min(room, width - at)
            parts = [move(self._piece(x, i), up + i * room - at, size) for i in range(count)]
            pieces.append(
                reduce(lambda a, b: self._each(Do.XOR, max(a.width, b.width), a, b), parts)
            )
        return self.joined(pieces)

    def _piece(self, x: RowStep, index: int) -> RowStep:
        if x.do is Do.CONST:
            return self.constant((x.attr >> index * self.room) % (1 << self.room))
        pieces = pieces_of(x)
        return pieces[index] if index < len(pieces) else self.constant(0)

    def joined(self, pieces: Sequence[RowStep]) -> RowStep:
        while len(pieces) > 1 and pieces[-1] is self.constant(0):
            pieces = pieces[:-1]
        if len(pieces) == 1:
            return pieces[0]
        width = (len(pieces) - 1) * self.room + pieces[-1].width
        return RowStep(Do.JOINED, width, tuple(pieces), 0, self.origin)

    def _each(self, do: Do, width: int, *args: RowStep) -> RowStep:
        """One piece. Many are zero or are masked with all ones, and need no step."""
        zero = self.constant(0)
        if do is Do.XOR and zero in args:
            return args[args[0] is zero]
        if do is Do.AND and zero in args:
            return zero
        if (
            do is Do.AND
            and args[1].do is Do.CONST
            and (args[1].attr + 1) % (1 << args[0].width) == 0
        ):
            return args[0]
        return super().add(do, width, *args)

    def _chain(self, do: Do, widths: Sequence[int], x: RowStep, y: RowStep) -> RowStep:
        """A carry or a borrow ends up in the guard's lowest bit."""
        zero = carry = self.constant(0)
        add, pieces = super().add, []
        for index, width in enumerate(widths):
            total, *rest = self._piece(x, index), self._piece(y, index), carry
            rest = [term for term in rest if term is not zero]
            if do is Do.ADD and total is zero and rest:
                total, *rest = rest
            for term in rest:
                total = add(Do.ADD if do is Do.ADD else Do.SUB, self.room, total, term)
            pieces.append(self.masked(total, width) if rest else total)
            carry = self.masked(add(Do.MOVE, 1, total, attr=-self.room), 1) if rest else zero
        return carry if do is Do.LESS else self.joined(pieces)
