"""The inputs of each trace: some held fixed, the others random, and all within any `require`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from random import Random

from dfc.compiler.errors import UsageError
from dfc.compiler.ir.graph import Graph, Signature
from dfc.compiler.ir.values import Session, number_of, size_of
from dfc.compiler.verify.sampling import Mender

Values = Mapping[str, int]
Pinned = Mapping[str, tuple[int, int]]
"""For some random inputs, a value and a mask of the only bits that may differ from it."""

_MENDING_DRAWS = 20


@dataclass(frozen=True, slots=True)
class Inputs:
    signature: Signature  # as the program's user sees it
    held: Values  # each input's value where it is not random
    fixed: Values  # the inputs that were made constants, if the source is at hand
    guarded: Graph | None  # the source's graph, if it has requirements
    pinned: Pinned = field(default_factory=dict)


class InputDrawer:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._ports = {port.name: port for port in inputs.signature.inputs}
        self._bits = {
            name: (8 * size_of(port), number_of(port, [(1 << port.width) - 1] * port.count))
            for name, port in self._ports.items()
        }
        self._mender = inputs.guarded and Mender(inputs.guarded, Random())

    def draw(self, vary: Collection[str], rng: Random) -> Values:
        """Every input's value: random for those in `vary`."""
        held = {name: value for name, value in self.inputs.held.items() if name not in vary}
        for _ in range(_MENDING_DRAWS):
            values = {
                name: held[name] if name in held else rng.getrandbits(length) & used
                for name, (length, used) in self._bits.items()
            }
            for name, (value, free) in self.inputs.pinned.items():
                values[name] = values[name] & free | value & ~free
            if not self._mender:
                return values
            self._mender.rng = rng
            if mended := self._mender.mend(self.session([values]), {**held, **self.inputs.fixed}):
                return {name: {**mended.blocks[0], **mended.once}[name] for name in values}
        assert self._mender and self._mender.unmet
        raise UsageError(
            f"cannot find inputs that meet a requirement: {self._mender.unmet.message}",
            span=self._mender.unmet.span,
            hint="give values that meet it as NAME=HEX, and --vary only inputs that it leaves free",
        )

    def session(self, blocks: list[Values]) -> Session:
        def part(values: Values, once: bool) -> Values:
            return {name: values[name] for name, port in self._ports.items() if port.once == once}

        return Session(part(blocks[0], True), tuple(part(values, False) for values in blocks))
