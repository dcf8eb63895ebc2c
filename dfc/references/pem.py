"""Reads an RSA key file as a program's inputs. No error here shows any part of the key."""

import re
from pathlib import Path

from dfc.compiler.errors import CompileError, UsageError
from dfc.compiler.graph import Signature
from dfc.files import read_bytes
from dfc.references.rsa import PUBLIC_EXPONENT, Form, Key, RsaReference

_MOST_BYTES = 1 << 20
_OPENING = re.compile(rb"-----BEGIN [A-Z ]{1,40}-----")


def key_inputs(path: Path, signature: Signature) -> dict[str, int]:
    """By position, as for the reference "rsa". An exponent is the private one if there is one."""
    from Crypto.PublicKey import RSA

    try:
        reference = RsaReference("rsa", signature)
    except CompileError as error:
        message = f"`{signature.name}` does not take an RSA key"
        raise UsageError(message, hint=f"for a key file, {error.hint}") from None
    try:
        key = RSA.import_key(_key_part(read_bytes(path, "an RSA key", most=_MOST_BYTES)))
    except (ValueError, IndexError, TypeError):
        raise UsageError(
            f"{path} is not an RSA key that dfc can read",
            hint="give PEM or DER with no passphrase; `openssl rsa -in OLD -out NEW` removes one",
        ) from None

    if reference.form is Form.PUBLIC and key.e != PUBLIC_EXPONENT:
        raise UsageError(
            f"the public exponent of {path} is not {PUBLIC_EXPONENT}",
            hint="choose a cipher that takes the exponent as an input, with --entry",
        )
    if key.has_private():
        parts = Key(key.p, key.q, key.d).parts(reference.form)
    elif reference.form is Form.FACTORS:
        raise UsageError(f"{path} is a public key, and `{signature.name}` needs the private one")
    else:
        parts = [key.n, key.e]
    inputs = dict(zip(reference.key, parts, strict=False))
    for port, value in inputs.items():
        if value >> port.width:
            raise UsageError(
                f"the {key.size_in_bits()}-bit key in {path} needs {value.bit_length()} bits for "
                f"`{port.name}`, which has {port.width}",
                hint="set the program's width with -D",
            )
    return {port.name: value for port, value in inputs.items()}


def _key_part(data: bytes) -> bytes:
    """PEM may have notes and certificates around its key (RFC 7468), and may have been saved as
    UTF-16, which for ASCII only adds zeros. Anything else is left as it is."""
    text = data.replace(b"\0", b"")
    openings = list(_OPENING.finditer(text))
    if not openings:
        return data
    opening = next((each for each in openings if b"PRIVATE" in each[0]), openings[0])
    body, closing, _ = text[opening.start() :].partition(opening[0].replace(b"BEGIN", b"END"))
    return body + closing
