"""Finds the numbers of the RSA key in a file.

pycryptodome reads the usual forms. It refuses a key with more than two primes, one marked for PSS
alone, and the public key in a certificate request or beside a locked OpenSSH key. Those are read
here, with its DER parser.
"""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from math import prod

from Crypto.PublicKey import RSA
from Crypto.Util import asn1

from dfc.compiler.text import text_of

_ARMOUR = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{1,40}-{4,5}")
_HEADER = re.compile(r"(?m)^[^:\n]*:(?:.*\\\n)*.*")
_SSH_LINE = re.compile(r"ssh-rsa (AAAA[A-Za-z0-9+/]+=*)")
_SSH_KEY_TYPE = b"\0\0\0\7ssh-rsa"
_SSH_PRIVATE = b"openssh-key-v1\0"
_SSH_UNLOCKED = _SSH_PRIVATE + b"\0\0\0\4none"
# rsaEncryption, id-RSAES-OAEP and id-RSASSA-PSS
_RSA_ALGORITHMS = [asn1.DerObjectId(f"1.2.840.113549.1.1.{n}").encode() for n in (1, 7, 10)]
_PBES2 = asn1.DerObjectId("1.2.840.113549.1.5.13").encode()
_BIT_STRING, _OCTET_STRING = b"\x03", b"\x04"
_DEEPEST = 3  # a certificate holds its key two levels down
_UNREADABLE = (ValueError, IndexError, TypeError)


@dataclass(frozen=True, slots=True, repr=False)
class StoredKey:
    n: int
    e: int
    d: int | None = None
    primes: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class KeyFile:
    key: StoredKey | None  # the first private one, else the first
    private: bool  # whether it holds a private key, even one that could not be read
    locked: bool  # whether that is under a passphrase


def read_key_file(data: bytes) -> KeyFile:
    text = text_of(data)
    keys, locked = [], False
    for armoured, binary in list(_parts(text)) or [(data, data)]:
        if key := _imported(armoured) or _in_der(binary, _DEEPEST) or _in_ssh(binary):
            keys.append(key)
        locked |= (
            b"ENCRYPTED" in armoured[:80]
            or _PBES2 in binary[:32]
            or (binary.startswith(_SSH_PRIVATE) and not binary.startswith(_SSH_UNLOCKED))
        )
    best = min(keys, key=lambda key: key.d is None, default=None)
    private = any("PRIVATE" in match[0] for match in _ARMOUR.finditer(text))
    return KeyFile(best, private or locked, locked)


def _parts(text: str) -> Iterator[tuple[bytes, bytes]]:
    """Each object as it stands, and as binary. PEM may have notes between them (RFC 7468)."""
    found = [(match[0], match[1]) for match in _SSH_LINE.finditer(text)]
    for opening, closing in pairwise(_ARMOUR.finditer(text)):
        if (opening[1], closing[1]) == ("BEGIN", "END"):
            body = _HEADER.sub("", text[opening.end() : closing.start()])
            found.append((text[opening.start() : closing.end()], body))
    for armoured, body in found:
        with suppress(ValueError):
            yield armoured.encode(), b64decode(body.encode())


def _imported(data: bytes) -> StoredKey | None:
    try:
        key = RSA.import_key(data)
    except _UNREADABLE:
        return None
    private = (key.d, (key.p, key.q)) if key.has_private() else (None, ())
    return StoredKey(key.n, key.e, *private)


def _items(der: object) -> list[object]:
    """Those of a SEQUENCE: integers as numbers, the rest as DER. Anything else has none."""
    with suppress(*_UNREADABLE):
        if isinstance(der, bytes):
            return list(asn1.DerSequence().decode(der)[:])
    return []


def _in_der(der: object, depth: int) -> StoredKey | None:
    """The key of PKCS #1, bare or after the name of its algorithm in a larger structure."""
    items = _items(der)
    if key := _of_pkcs1(items):
        return key
    for algorithm, wrapped in pairwise(items):
        if isinstance(wrapped, bytes) and next(iter(_items(algorithm)), None) in _RSA_ALGORITHMS:
            with suppress(*_UNREADABLE):
                if wrapped.startswith(_BIT_STRING):
                    key = _of_pkcs1(_items(asn1.DerBitString().decode(wrapped).value))
                elif wrapped.startswith(_OCTET_STRING):
                    key = _of_pkcs1(_items(asn1.DerOctetString().decode(wrapped).payload))
    inner = (_in_der(item, depth - 1) for item in items if depth)
    return key or next(filter(None, inner), None)


def _of_pkcs1(items: list[object]) -> StoredKey | None:
    match items:
        case [int(n), int(e)] if _is_public_key(n, e):
            return StoredKey(n, e)
        case [0 | 1, int(n), int(e), int(d), int(p), int(q), int(), int(), int(), *more]:
            others = [_items(other)[:1] for listed in more for other in _items(listed)]
            primes = (p, q, *(r for other in others for r in other if isinstance(r, int)))
            # A damaged key must not give a wrong result.
            fits = min(primes) > 2 and all((e * d - 1) % (r - 1) == 0 for r in primes)
            if fits and d > 0 and prod(primes) == n and _is_public_key(n, e):
                return StoredKey(n, e, d, primes)
    return None


def _is_public_key(n: int, e: int) -> bool:
    return 2 < e < n and n % 2 == e % 2 == 1


def _in_ssh(binary: bytes) -> StoredKey | None:
    """The public key of RFC 4253, which a locked OpenSSH key holds in the clear."""
    rest, numbers = binary.partition(_SSH_KEY_TYPE)[2], []
    for _ in range(2):
        end = 4 + int.from_bytes(rest[:4])
        if len(rest) < end:
            return None
        numbers.append(int.from_bytes(rest[4:end]))
        rest = rest[end:]
    e, n = numbers
    return StoredKey(n, e) if _is_public_key(n, e) else None
