"""Finds where a program leaves AES, by the round-by-round listing that FIPS 197 prints.

pycryptodome gives only the final block, so the steps between are computed here. They explain a
mismatch and never decide one. Nothing is assumed of the program's layers but that some of them
take or give a whole state, by columns or by rows.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from dfc.compiler.ir.values import Session
from dfc.compiler.verify.calls import Call, flatten
from dfc.references.base import BuiltIn, xor

Listing = list[tuple[str, bytes]]


def _double(byte: int) -> int:
    return byte << 1 ^ 0x11B * (byte >> 7)


@cache
def _sbox() -> bytes:
    powers = [1]
    while len(powers) < 255:
        powers.append(powers[-1] ^ _double(powers[-1]))
    inverse = {0: 0} | {power: powers[-log] for log, power in enumerate(powers)}
    spread = (b ^ b << 1 ^ b << 2 ^ b << 3 ^ b << 4 for b in map(inverse.__getitem__, range(256)))
    return bytes((wide ^ wide >> 8 ^ 0x63) & 0xFF for wide in spread)


def _round_keys(key: bytes) -> list[bytes]:
    expanded, constant = key, 1
    while len(expanded) < 4 * len(key) + 112:
        word = expanded[-4:]
        if len(expanded) % len(key) == 0:
            word = xor((word[1:] + word[:1]).translate(_sbox()), bytes([constant, 0, 0, 0]))
            constant = _double(constant)
        elif len(key) == 32 and len(expanded) % 32 == 16:
            word = word.translate(_sbox())
        expanded += xor(expanded[-len(key) :][:4], word)
    return [expanded[at : at + 16] for at in range(0, len(expanded), 16)]


def _mix_columns(state: bytes) -> bytes:
    def mixed(i: int) -> int:
        a, b, c, d = (state[i - i % 4 + (i + step) % 4] for step in range(4))
        return _double(a ^ b) ^ b ^ c ^ d

    return bytes(map(mixed, range(16)))


def encryption(key: bytes, state: bytes) -> Listing:
    """Each state of an encryption, after the name of the step that gives it."""
    keys = _round_keys(key)
    listing = [("the input", state), ("AddRoundKey in round 0", state := xor(state, keys[0]))]
    for number, round_key in enumerate(keys[1:], 1):
        listing.append((f"SubBytes in round {number}", state := state.translate(_sbox())))
        state = bytes(state[5 * i % 16] for i in range(16))
        listing.append((f"ShiftRows in round {number}", state))
        if number < len(keys) - 1:
            listing.append((f"MixColumns in round {number}", state := _mix_columns(state)))
        listing.append((f"AddRoundKey in round {number}", state := xor(state, round_key)))
    return listing


def _flat(value: object) -> bytes:
    """A state's bytes, whether it is held as bytes, as four columns or as one word."""
    words = flatten(value)
    size = 16 // len(words) if len(words) in (1, 4, 16) else 0
    fits = size and all(0 <= word < 256**size for word in words)
    # Small words are single bytes or columns of them, not a state with leading zeros.
    if not fits or (size > 1 and max(words) < 256 ** (size // 4)):
        return b""
    return b"".join(word.to_bytes(size) for word in words)


def _states(*values: object) -> Iterator[bytes]:
    return (flat for flat in map(_flat, values) if flat)


def _by_rows(state: bytes) -> bytes:
    return b"".join(state[row::4] for row in range(4))


class ListedAes(BuiltIn):
    def listing(self, session: Session) -> Listing:
        key, block = self.rows(session)[-1]
        if self.name == "aes":
            return encryption(key, block)
        (plaintext,) = self.cipher.run([[key, block]])
        steps, states = zip(*reversed(encryption(key, plaintext or b"")), strict=True)
        return list(
            zip(["the input", *(f"undoing {step}" for step in steps)], states, strict=False)
        )

    def first_wrong_layer(self, session: Session, calls: Sequence[Call]) -> str | None:
        listing = self.listing(session)
        step_of = {form(s): i for i, (_, s) in enumerate(listing) for form in (bytes, _by_rows)}
        keys = {
            form(k) for k in _round_keys(self.rows(session)[-1][0]) for form in (bytes, _by_rows)
        }
        calls = [call for call in calls if any(_states(call.result))]
        # One wrong byte spreads to every later state, so the last state that is right marks it.
        seen = (step_of.get(s, -1) for c in calls for s in _states(c.result, *c.arguments))
        step = max(seen, default=-1)
        if not 0 <= step < len(listing) - 1:
            return None
        wrong = [call for call in calls if _flat(call.result) not in step_of.keys() | keys]
        for call in wrong:
            arguments = list(_states(*call.arguments))
            if any(step_of.get(argument) == step for argument in arguments):
                # Given a wrong round key, the fault lies with the layer that made it.
                makers = (earlier for earlier in wrong if _flat(earlier.result) in arguments)
                culprit = next(makers, call)
                name, state = listing[step + 1]
                return (
                    f"the first layer that differs is `{culprit.layer}`, at {culprit.span}:\n"
                    f"  {culprit}\n"
                    f"the program agrees with FIPS 197 up to {listing[step][0]}; "
                    f"next, {name} gives {state.hex()}"
                )
        return None
