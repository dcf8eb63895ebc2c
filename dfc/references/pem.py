"""Reads an RSA key file as a program's inputs. No error here shows any part of the key."""

from pathlib import Path

from dfc.compiler.errors import CompileError, UsageError
from dfc.compiler.graph import Signature
from dfc.files import read_bytes
from dfc.references.rsa import PUBLIC_EXPONENT, Form, Key, RsaReference

_MOST_BYTES = 1 << 20


def key_inputs(path: Path, signature: Signature) -> dict[str, int]:
    """By position, as for the reference "rsa". An exponent is the private one if there is one."""
    from Crypto.PublicKey import RSA

    try:
        reference = RsaReference("rsa", signature)
    except CompileError as error:
        message = f"`{signature.name}` does not take an RSA key"
        raise UsageError(message, hint=f"for a key file, {error.hint}") from None
    try:
        key = RSA.import_key(read_bytes(path, "an RSA key", most=_MOST_BYTES))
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
    if any(value >> port.width for port, value in inputs.items()):
        raise UsageError(
            f"the {key.size_in_bits()}-bit key in {path} does not fit words of "
            f"{reference.key[0].width} bits",
            hint="set the program's width with -D",
        )
    return {port.name: value for port, value in inputs.items()}
