"""Reads an RSA key file as a program's inputs. No error here shows any part of the key."""

from pathlib import Path

from dfc.compiler.errors import CompileError, UsageError
from dfc.compiler.ir.graph import Signature
from dfc.references.key_file import KeyFile, read_key_file
from dfc.references.rsa import PUBLIC_EXPONENT, Form, Key, RsaReference
from dfc.storage.files import read_bytes

_MOST_BYTES = 1 << 20


def key_inputs(path: Path, signature: Signature) -> dict[str, int]:
    """By position, as for the reference "rsa". An exponent is the private one if there is one."""
    try:
        reference = RsaReference("rsa", signature)
    except CompileError as error:
        message = f"`{signature.name}` does not take an RSA key"
        raise UsageError(message, hint=f"for a key file, {error.hint}") from None
    file = read_key_file(read_bytes(path, "an RSA key", most=_MOST_BYTES))
    key = file.key
    # A certificate beside a locked key must not turn the private operation into the public one.
    if key is None or (key.d is None and file.private and reference.form is not Form.PUBLIC):
        raise _unreadable(path, file)
    if reference.form is Form.PUBLIC and key.e != PUBLIC_EXPONENT:
        raise UsageError(
            f"the public exponent of {path} is not {PUBLIC_EXPONENT}",
            hint="choose a cipher that takes the exponent as an input, with --entry",
        )
    if reference.form is not Form.FACTORS:
        parts = [key.n, key.d or key.e]
    elif key.d is None:
        raise UsageError(f"{path} is a public key, and `{signature.name}` needs the private one")
    elif len(key.primes) > 2:
        raise UsageError(
            f"the key in {path} has {len(key.primes)} primes, and `{signature.name}` takes two",
            hint="choose a cipher that takes the modulus and the exponent, with --entry",
        )
    else:
        parts = Key(key.primes[0], key.primes[1], key.d).parts(reference.form)
    inputs = dict(zip(reference.key, parts, strict=False))
    for port, value in inputs.items():
        if value >> port.width:
            raise UsageError(
                f"the {key.n.bit_length()}-bit key in {path} needs {value.bit_length()} bits for "
                f"`{port.name}`, which has {port.width}",
                hint="set the program's width with -D",
            )
    return {port.name: value for port, value in inputs.items()}


def _unreadable(path: Path, file: KeyFile) -> UsageError:
    if file.locked:
        return UsageError(
            f"the private key in {path} is encrypted",
            hint="give a key with no passphrase; `openssl rsa -in OLD -out NEW` removes one, "
            "and so does `ssh-keygen -p`",
        )
    return UsageError(
        f"{path} is not an RSA key that dfc can read",
        hint="give an undamaged RSA key, certificate or request, as PEM, DER or OpenSSH",
    )
