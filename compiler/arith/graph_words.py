"""The words of a graph that is being rewritten."""

from collections.abc import Callable, Sequence

from dfc.compiler.arith.words import Words
from dfc.compiler.ir.graph import Construct, Kind, Value
from dfc.compiler.ir.rewrite import Rewriter


class GraphWords(Words[Value]):
    def __init__(self, out: Rewriter) -> None:
        self._out = out

    def constant(self, number: int, width: int) -> Value:
        return self._out.constant(number, width)

    def bits(self, word: Value, offset: int, width: int) -> Value:
        out = self._out
        if offset < 0:
            return out.shift(Kind.SHL, self._resized(word, width), -offset)
        if offset and width == out.width(word):
            return out.shift(Kind.SHR, word, offset)
        return out.bits(word, offset, width)

    def xor(self, a: Value, b: Value) -> Value:
        width = max(map(self._out.width, (a, b)))
        return self._binary(Kind.XOR, a, b, width)

    def complement(self, word: Value, width: int) -> Value:
        return self._out.add(Kind.NOT, width, self._resized(word, width))

    def sum(self, a: Value, b: Value, width: int) -> Value:
        return self._binary(Kind.ADD, a, b, width)

    def difference(self, a: Value, b: Value, width: int) -> Value:
        return self._binary(Kind.SUB, a, b, width)

    def product(self, a: Value, b: Value, width: int) -> Value:
        return self._binary(Kind.MUL, a, b, width)

    def select(self, bit: Value, if_set: Value, if_clear: Value, width: int) -> Value:
        return self._out.select(bit, self._resized(if_set, width), self._resized(if_clear, width))

    def gate(self, bit: Value, word: Value, width: int) -> Value:
        return (
            self._binary(Kind.AND, bit, word, 1) if width == 1 else super().gate(bit, word, width)
        )

    def repeat(
        self,
        name: str | None,
        turns: int,
        starts: Sequence[tuple[Value, int]],
        turn: Callable[..., Sequence[Value]],
    ) -> Sequence[Value]:
        """Each turn gets a scope, like one in the source, so a back end can keep a single copy of
        the body and share that between all its uses."""
        out = self._out
        home, span = out.scope, out.span
        variables: Sequence[Value] = [self._resized(start, width) for start, width in starts]
        for number in range(turns):
            if name:
                out.enter(home, Construct.LOOP, name, number)
            variables = turn(*variables)
        out.scope, out.span = home, span
        return variables

    def _binary(self, kind: Kind, a: Value, b: Value, width: int) -> Value:
        return self._out.binary(kind, self._resized(a, width), self._resized(b, width))

    def _resized(self, word: Value, width: int) -> Value:
        return word if width == self._out.width(word) else self._out.bits(word, 0, width)
