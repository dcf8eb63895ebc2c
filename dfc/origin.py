"""What an image or a layout says of the source that it came from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

from dfc import requirements
from dfc.compiler.masking.ports import ORDER, Masking
from dfc.compiler.values import Given

if TYPE_CHECKING:
    from dfc.source import Source


@dataclass(frozen=True, slots=True)
class Origin:
    """Enough to find the cipher again, to verify or rebuild an image. Never a fixed value."""

    file: str = ""
    entry: str | None = None
    params: Mapping[str, int] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    reference: str | None = None
    requires: tuple[requirements.StoredRequirement, ...] = ()
    masking: Masking | None = None

    @staticmethod
    def of(source: "Source") -> "Origin":
        fixed = tuple(sorted(source.fixed))
        requires = tuple(requirements.stored(source.abridged, fixed))
        name, reference = source.path.name, source.reference_name
        return Origin(name, source.entry, source.params, fixed, reference, requires, source.masking)

    def as_json(self) -> dict[str, object]:
        members = {**asdict(self), "masking": self.masking and self.masking.as_json()}
        return {k: v for k, v in members.items() if v or k not in ("requires", "masking")}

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
        requires = tuple(requirements.from_json(member("requires", list)))
        masking = Masking.from_json(given) if (given := member("masking", dict)) else None
        return Origin(file, entry or None, params, fixed, reference or None, requires, masking)

    def source_at(
        self,
        path: str | PathLike[str],
        *,
        entry: str | None,
        defines: Mapping[str, int],
        fix: Mapping[str, Given],
        mask: int | None = None,
    ) -> "Source":
        """A source, with the entry, params and masking recorded here unless others are given."""
        from dfc import bundled, dsl
        from dfc.source import Source

        declared = dsl.load(bundled.locate(path)).params
        recorded = {name: value for name, value in self.params.items() if name in declared}
        entry = entry or self.entry
        mask = ORDER if mask is None and self.masking else mask
        return Source(path, entry=entry, defines={**recorded, **defines}, fix=fix, mask=mask)
