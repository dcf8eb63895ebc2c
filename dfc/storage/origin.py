"""What an image or a layout says of the source that it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dfc.compiler.masking.ports import Masking
from dfc.storage import requirements


@dataclass(frozen=True, slots=True)
class Origin:
    """Enough to find the cipher again, to verify or rebuild an image."""

    file: str = ""
    entry: str | None = None
    params: Mapping[str, int] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    reference: str | None = None
    masking: Masking | None = None
    # What running an image needs. A guard may hold fixed values, as the image's code does.
    requires: requirements.Stored | None = field(default=None, repr=False)
    stateless: bool = False  # False if it is not known

    def as_json(self) -> dict[str, object]:
        """Never with a fixed value, and so fit for a layout."""
        names = ("file", "entry", "params", "fixed", "reference")
        masking = {"masking": self.masking.as_json()} if self.masking else {}
        return {name: getattr(self, name) for name in names} | masking

    def for_image(self) -> dict[str, object]:
        more = {"stateless": self.stateless, "requires": self.requires}
        return self.as_json() | {name: value for name, value in more.items() if value}

    @staticmethod
    def from_json(stored: object) -> "Origin":
        """The key is optional, and other tools may have put anything under it."""

        def member(key: str, kind: type) -> Any:
            value = stored.get(key) if isinstance(stored, dict) else None
            return value if isinstance(value, kind) else kind()

        def text(value: object) -> bool:
            return isinstance(value, str) and value.isprintable()

        file, entry, reference = (
            value if text(value := member(key, str)) else ""
            for key in ("file", "entry", "reference")
        )
        params = {k: v for k, v in member("params", dict).items() if text(k) and type(v) is int}
        fixed = tuple(filter(text, member("fixed", list)))
        requires = requirements.from_json(member("requires", dict) or member("requires", list))
        masking = Masking.from_json(given) if (given := member("masking", dict)) else None
        stateless = member("stateless", bool)
        return Origin(
            file, entry or None, params, fixed, reference or None, masking, requires, stateless
        )
