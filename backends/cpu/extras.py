"""The packages that only `rv32` needs."""

from importlib.util import find_spec
from pathlib import Path

from dfc.plugin import UsageError

REMEDY = "install dfc with its extra `cpu`: pip install '.[cpu]' in a clone"


def require(package: str) -> Path:
    """The folder that it is installed in."""
    found = find_spec(package)
    if found is None or found.origin is None:
        raise UsageError(f"the target rv32 needs the package {package}", hint=REMEDY)
    return Path(found.origin).parent


def require_all() -> None:
    """A compile needs both, and should not get as far as verifying before it says so."""
    require("ziglang")
    require("unicorn")
