"""Outside implementations that programs are checked against: the only code that names ciphers."""

from difflib import get_close_matches

from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Signature
from dfc.references.base import BuiltIn, Reference
from dfc.references.ciphers import CIPHERS
from dfc.references.hashes import HASHES, HashReference
from dfc.references.listing import ListedAes
from dfc.references.rsa import RsaReference

NAMES = sorted([*CIPHERS, *HASHES, "rsa"])


def built_in(name: str, signature: Signature) -> Reference:
    """The reference of that name, bound to a program. Raises `CompileError` if it does not fit."""
    if name in HASHES:
        return HashReference(name, signature)
    if name in ("aes", "aes-decrypt"):
        return ListedAes(name, signature, CIPHERS[name])
    if name == "rsa":
        return RsaReference(name, signature)
    if name in CIPHERS:
        return BuiltIn(name, signature, CIPHERS[name])
    near = get_close_matches(name.lower(), NAMES, n=1)
    raise CompileError(
        f'there is no reference "{name}"',
        hint=(f'did you mean "{near[0]}"? ' if near else "")
        + f"dfc has {', '.join(NAMES)}; check against your own with --reference FILE.py:FUNCTION",
    )
