"""Which cipher some files were made from, so that another does not take their place unnoticed.

An edit of the source, or other options of the search, leave a cipher the same.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from dfc.compiler.errors import printable
from dfc.compiler.target.documents import member
from dfc.storage.origin import Origin


@dataclass(frozen=True, slots=True)
class Identity:
    target: str
    file: str
    entry: str
    masked: bool
    params: Mapping[str, int]
    defined: tuple[str, ...]  # the params that may not have the source's own value
    fixed: tuple[str, ...]
    # A hash of the fixed values. Guesses can be tested against it, so only an image gets one.
    fixed_hash: str = ""

    @staticmethod
    def of_origin(target: str, origin: Origin, fixed_hash: str = "") -> "Identity":
        entry, masked, params = origin.entry or "", origin.masking is not None, origin.params
        defined = tuple(sorted(params))
        return Identity(
            target, origin.file, entry, masked, params, defined, origin.fixed, fixed_hash
        )

    @staticmethod
    def from_json(stored: object) -> "Identity":
        """Raises ValueError."""
        target, file, entry = (member(stored, key, str) for key in ("target", "file", "entry"))
        defined, fixed = (tuple(map(str, member(stored, k, list))) for k in ("defined", "fixed"))
        masked, params = member(stored, "masked", bool), member(stored, "params", dict)
        fixed_hash = member(stored, "fixed_hash", str)
        return Identity(target, file, entry, masked, params, defined, fixed, fixed_hash)

    def unlike(self, new: "Identity") -> str | None:
        """What sets this cipher apart from `new`, to follow "the file is"."""
        params = [
            name
            for name in (*new.defined, *self.defined)
            if name in self.params and name in new.params and self.params[name] != new.params[name]
        ]
        fixed = ", ".join(f"`{name}`" for name in self.fixed) or "no input"
        differences = (
            (self.target != new.target, f"for {self.target}, not for {new.target}"),
            (self.file != new.file, f"from {self.file}, not from {new.file}"),
            (self.entry != new.entry, f"for the cipher `{self.entry}`, not for `{new.entry}`"),
            (self.masked != new.masked, f"for the {'un' * new.masked}masked cipher"),
            (bool(params), f"for another value of {', '.join(dict.fromkeys(params))}"),
            (self.fixed != new.fixed, f"for the cipher with {fixed} fixed"),
            (self.fixed_hash != new.fixed_hash, f"for another fixed value of {fixed}"),
        )
        return next((printable(words) for differs, words in differences if differs), None)
