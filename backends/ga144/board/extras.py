"""The libraries that only work with a board needs."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from dfc.compiler.errors import UsageError

_PACKAGES = {"serial": "pyserial", "vcd": "pyvcd", "ga_tools": "ga-tools"}


def require(module: str, needed_by: str) -> None:
    if find_spec(module) is None:
        raise UsageError(
            f"{needed_by} needs the package {_PACKAGES[module]}",
            hint="install dfc with its extra `board`: pip install '.[board]' in a clone",
        )


def extra(module: str, needed_by: str) -> ModuleType:
    require(module, needed_by)
    return import_module(module)
