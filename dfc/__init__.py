"""A dataflow compiler for ciphers. `__all__` is the whole public API."""

import pkgutil
from typing import TYPE_CHECKING

__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.1.0"

__all__ = [
    "Checked",
    "CompileError",
    "Compiled",
    "DfcError",
    "ImageError",
    "SimulationError",
    "Source",
    "UsageError",
    "Verification",
    "VerificationError",
    "check",
    "compile",
    "load",
]

if TYPE_CHECKING:
    from dfc.api import Checked, check, compile, load
    from dfc.compiled import Compiled
    from dfc.compiler.errors import CompileError, DfcError, ImageError, SimulationError, UsageError
    from dfc.compiler.verify import VerificationError
    from dfc.source import Source
    from dfc.verification import Verification
else:
    # Names are imported when first used, so that `dfc --help` does not wait for the compiler.
    _HOMES = {
        "api": ("Checked", "check", "compile", "load"),
        "compiled": ("Compiled",),
        "compiler.verify": ("VerificationError",),
        "source": ("Source",),
        "verification": ("Verification",),
    }

    def __getattr__(name):
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'dfc' has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names), "compiler.errors")
        return getattr(import_module(f"dfc.{home}"), name)

    def __dir__():
        return [*__all__, "__version__"]
