"""Block ciphers, their modes, a stream cipher and an AEAD, all from pycryptodome."""

from collections.abc import Callable, Iterator
from functools import partial

from Crypto.Cipher import AES, DES, Ascon, ChaCha20

from dfc.references.base import ANY_SIZE, Cipher, Input, xor

Rows = list[list[bytes]]
Permutation = Callable[[bytes, bytes, bool], bytes]
"""Takes a key, a block and whether to decrypt."""


def _aes(key: bytes, block: bytes, decrypt: bool) -> bytes:
    cipher = AES.new(key, AES.MODE_ECB)
    return cipher.decrypt(block) if decrypt else cipher.encrypt(block)


def _des(key: bytes, block: bytes, decrypt: bool) -> bytes:
    cipher = DES.new(key, DES.MODE_ECB)
    return cipher.decrypt(block) if decrypt else cipher.encrypt(block)


def _des3(key: bytes, block: bytes, decrypt: bool) -> bytes:
    # pycryptodome's DES3 refuses keys with equal parts, and the all-zero edge value is one.
    parts = [key[:8], key[8:16], key[16:] or key[:8]]
    for index, part in enumerate(reversed(parts) if decrypt else parts):
        block = _des(part, block, decrypt != (index == 1))
    return block


def _ecb(permute: Permutation, decrypt: bool, rows: Rows) -> Iterator[bytes]:
    return (permute(key, block, decrypt) for key, block in rows)


def _cbc(permute: Permutation, decrypt: bool, rows: Rows) -> Iterator[bytes]:
    chain = rows[0][1]
    for key, _, block in rows:
        if decrypt:
            yield xor(permute(key, block, True), chain)
            chain = block
        else:
            chain = permute(key, xor(block, chain), False)
            yield chain


def _ctr(permute: Permutation, rows: Rows) -> Iterator[bytes]:
    for index, (key, first, block) in enumerate(rows):
        counter = (int.from_bytes(first) + index) % 256 ** len(first)
        yield xor(block, permute(key, counter.to_bytes(len(first)), False))


def _modes(name: str, permute: Permutation, keys: tuple[int, ...], size: int) -> dict[str, Cipher]:
    key = f"key ({' or '.join(map(str, keys))})"
    block = f"block ({size}) -> block ({size})"
    plain = (Input(keys), Input([size]))
    chained = (Input(keys, once=True), Input([size], once=True), Input([size]))
    cbc, ctr = (f"once {key}, once {first} ({size}), {block}" for first in ("iv", "counter"))
    modes = {
        "": (f"{key}, {block}", plain, partial(_ecb, permute, False)),
        "-decrypt": (f"{key}, {block}", plain, partial(_ecb, permute, True)),
        "-cbc": (cbc, chained, partial(_cbc, permute, False)),
        "-cbc-decrypt": (cbc, chained, partial(_cbc, permute, True)),
        "-ctr": (ctr, chained, partial(_ctr, permute)),
    }
    return {
        name + mode: Cipher(usage, inputs, lambda _: size, run)
        for mode, (usage, inputs, run) in modes.items()
    }


def _chacha20(rows: Rows) -> Iterator[bytes | None]:
    for key, nonce, counter in rows:
        # pycryptodome refuses the last value of a 32-bit counter. Its 64-bit counter covers the
        # same state words: the counter, then the nonce's first four bytes.
        position = int.from_bytes(counter) | int.from_bytes(nonce[:4], "little") << 32
        if position == (1 << 64) - 1:
            yield None
            continue
        cipher = ChaCha20.new(key=key, nonce=nonce[4:])
        cipher.seek(64 * position)
        yield cipher.encrypt(bytes(64))


def _ascon(rows: Rows) -> Iterator[bytes]:
    for key, nonce, associated, plaintext in rows:
        cipher = Ascon.new(key, nonce=nonce)
        cipher.update(associated)
        yield b"".join(cipher.encrypt_and_digest(plaintext))


CIPHERS = {
    **_modes("aes", _aes, (16, 24, 32), 16),
    **_modes("des", _des, (8,), 8),
    **_modes("des3", _des3, (16, 24), 8),
    "chacha20": Cipher(
        "key (32), nonce (12), counter (4, a number) -> keystream (64)",
        (Input([32]), Input([12]), Input([4])),
        lambda _: 64,
        _chacha20,
    ),
    "ascon-aead128": Cipher(
        "key (16), nonce (16), associated data (any), plaintext (n) -> ciphertext and tag (n + 16)",
        (Input([16]), Input([16]), Input(ANY_SIZE), Input(ANY_SIZE)),
        lambda sizes: sizes[3] + 16,
        _ascon,
    ),
}
