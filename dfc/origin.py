"""What an image or a layout says of the source that it came from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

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

    @staticmethod
    def of(source: "Source") -> "Origin":
        fixed = tuple(sorted(source.fixed))
        return Origin(source.path.name, source.entry, source.params, fixed, source.reference_name)

    def as_json(self) -> dict[str, object]:
        return asdict(self)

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
        return Origin(file, entry or None, params, fixed, reference or None)

    def source_at(
        self,
        path: str | PathLike[str],
        *,
        entry: str | None,
        defines: Mapping[str, int],
        fix: Mapping[str, Given],
    ) -> "Source":
        """A source, with the entry and params recorded here unless others are given."""
        from dfc import bundled, dsl
        from dfc.source import Source

        declared = dsl.load(bundled.locate(path)).params
        recorded = {name: value for name, value in self.params.items() if name in declared}
        entry = entry or self.entry
        return Source(path, entry=entry, defines={**recorded, **defines}, fix=fix)
