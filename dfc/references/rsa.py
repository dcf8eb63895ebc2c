"""RSA without padding: Python's `pow` gives the answers, and pycryptodome the primes for keys."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from math import lcm
from random import Random
from typing import NamedTuple

from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Signature
from dfc.compiler.ir.values import Session, hex_digits, signature_text
from dfc.references.base import Reference

PUBLIC_EXPONENT = 65537
_FEWEST_BITS = 32


class Form(IntEnum):
    """How a program takes its key. The value is the number of inputs."""

    PUBLIC = 1
    EXPONENT = 2
    FACTORS = 5


class Key(NamedTuple):
    p: int
    q: int
    d: int

    def parts(self, form: Form) -> list[int]:
        p, q, d = self
        if form is Form.FACTORS:
            return [p, q, d % (p - 1), d % (q - 1), pow(q, -1, p)]
        return [p * q, d][:form]


def draw_key(bits: int, rng: Random) -> Key:
    from Crypto.Util.number import getPrime

    while True:
        p, q = getPrime(bits // 2, rng.randbytes), getPrime(bits // 2, rng.randbytes)
        order = lcm(p - 1, q - 1)
        if p != q and order % PUBLIC_EXPONENT:
            return Key(p, q, pow(PUBLIC_EXPONENT, -1, order))


class RsaReference(Reference):
    def __init__(self, name: str, signature: Signature) -> None:
        super().__init__(name, signature)
        *self.key, self.block = self.ports
        self.bits = signature.result.width
        part_bits = self.bits // 2 if len(self.key) == Form.FACTORS else self.bits
        if (
            len(self.key) not in list(Form)
            or any(port.count != 1 for port in (*self.ports, signature.result))
            or any(port.width != part_bits for port in self.key)
            or self.block.width != self.bits
            or self.bits < _FEWEST_BITS
        ):
            raise CompileError(
                f'the reference "{name}" does not fit {signature_text(signature)}',
                hint=f"it takes words of N >= {_FEWEST_BITS} bits: (modulus, exponent, block), or "
                f"(modulus, block) for exponent {PUBLIC_EXPONENT}, "
                "or (p, q, dp, dq, qinv) of N/2 bits and then the block",
            )
        self.form = Form(len(self.key))

    def admit(self, session: Session) -> Session:
        """Replace the key by a real one, which the session's own values choose."""
        rng = Random(b"".join(self.rows(session)[0]))
        key = draw_key(self.bits, rng)
        parts = dict(zip((port.name for port in self.key), key.parts(self.form), strict=True))
        rows = [
            parts | {self.block.name: block[self.block.name] % (key.p * key.q)}
            for block in session.blocks
        ]
        return Session(
            {name: parts[name] for name in session.once},
            tuple({name: row[name] for name in session.blocks[0]} for row in rows),
        )

    def field_names(self, record: Mapping[str, str]) -> Mapping[str, str] | None:
        if not record.keys() >= {"N", "M", "C"}:
            return None
        fields = {
            Form.PUBLIC: "N M C",
            Form.EXPONENT: "N D C M" if "D" in record else "N E M C",
            Form.FACTORS: "P Q DP DQ QINV C M",
        }[self.form].split()
        exponent = (hex_digits(record.get("E", "")) or "").lstrip("0")
        is_other_exponent = self.form is Form.PUBLIC and exponent != f"{PUBLIC_EXPONENT:x}"
        if is_other_exponent or not record.keys() >= set(fields):
            return {}
        names = [*(port.name.upper() for port in self.ports), "RESULT"]
        return dict(zip(names, fields, strict=True))

    def answers(self, session: Session) -> Sequence[int | None]:
        return [_answer([int.from_bytes(part) for part in row]) for row in self.rows(session)]


def _answer(inputs: Sequence[int]) -> int | None:
    *key, block = inputs
    if len(key) != Form.FACTORS:
        exponent = key[1] if len(key) == Form.EXPONENT else PUBLIC_EXPONENT
        return pow(block, exponent, key[0]) if key[0] else None
    p, q, dp, dq, qinv = key
    if min(p, q) < 2 or q * qinv % p != 1:
        return None
    # The symmetric form of the theorem, so that it shares no steps with Garner's.
    return (pow(block, dp, p) * q * qinv + pow(block, dq, q) * p * pow(p, -1, q)) % (p * q)
