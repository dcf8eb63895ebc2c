"""The inputs of a masked program, and how a session on plain values becomes one on those."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from dfc.compiler.errors import ImageError, UsageError
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.ir.values import Session, number_of

ORDER = 1


class Randomness(Protocol):
    def getrandbits(self, bits: int, /) -> int: ...


def checked_order(order: object) -> int:
    """0 is no masking."""
    if type(order) is not int or order not in (0, ORDER):
        raise UsageError(
            f"--mask must be 0 or {ORDER}", hint="dfc masks to the first order, with two shares"
        )
    return order


@dataclass(frozen=True, slots=True)
class Masking:
    shares: Mapping[str, tuple[str, str]]  # for each `once` input, the two whose XOR it is
    random: tuple[str, ...]  # the inputs that take fresh random bytes

    def as_json(self) -> dict[str, object]:
        return {"order": ORDER, "shares": dict(self.shares), "random": self.random}

    @staticmethod
    def from_json(stored: object) -> "Masking":
        match stored:
            case {"order": 1, "shares": dict(shares), "random": [*random]} if all(
                isinstance(pair, list | tuple) and len(pair) == 2 for pair in shares.values()
            ):
                names = [*shares, *random, *(name for pair in shares.values() for name in pair)]
                if all(isinstance(name, str) and name.isidentifier() for name in names):
                    return Masking({n: (a, b) for n, (a, b) in shares.items()}, tuple(random))
        raise ImageError('the file\'s "masking" is damaged, or is of a later version of dfc')

    def plain(self, masked: Signature) -> Signature:
        """The signature that users see, from that of the image."""
        ports = {port.name: port for port in masked.inputs}
        own = [*self.random, *(name for pair in self.shares.values() for name in pair)]
        if not (
            len({*own, *self.shares}) == len(own) + len(self.shares)
            and ports.keys() >= {*own}
            and ports.keys().isdisjoint(self.shares)
            and all(replace(ports[a], name=b) == ports[b] for a, b in self.shares.values())
            and all(ports[a].once for a, _ in self.shares.values())
        ):
            raise ImageError('the image\'s "masking" does not match its inputs')
        names = {first: name for name, (first, _) in self.shares.items()}
        inputs = (
            replace(port, name=names.get(port.name, port.name))
            for port in masked.inputs
            if port.name in names or port.name not in own
        )
        return replace(masked, inputs=tuple(inputs))

    def encode(self, masked: Signature, session: Session, source: Randomness | None) -> Session:
        """With no `source` every mask is zero, which gives right results and hides nothing."""
        ports = {port.name: port for port in masked.inputs}

        def draw(port: Port) -> int:
            number = source.getrandbits(port.count * port.stride) if source else 0
            if port.width == port.stride:
                return number
            return number & number_of(port, [(1 << port.width) - 1] * port.count)

        def fresh(once: bool) -> dict[str, int]:
            return {name: draw(ports[name]) for name in self.random if ports[name].once == once}

        once = fresh(True)
        for name, (first, second) in self.shares.items():
            once[second] = draw(ports[second])
            once[first] = session.once.get(name, 0) ^ once[second]
        return Session(once, tuple({**block, **fresh(False)} for block in session.blocks))
