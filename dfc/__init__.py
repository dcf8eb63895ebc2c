"""A dataflow compiler for ciphers. `__all__` is the whole public API."""

import pkgutil
from typing import TYPE_CHECKING

from dfc.version import __version__ as __version__

__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = [
    "Assessment",
    "Checked",
    "CompileError",
    "Compiled",
    "DeviceError",
    "DfcError",
    "Exploration",
    "ImageError",
    "Point",
    "SimulationError",
    "Source",
    "UsageError",
    "Verification",
    "VerificationError",
    "check",
    "compile",
    "explore",
    "leak",
    "load",
]

if TYPE_CHECKING:
    from dfc.api import Checked, check, compile, explore, load
    from dfc.compiled import Compiled
    from dfc.compiler.errors import (
        CompileError,
        DeviceError,
        DfcError,
        ImageError,
        SimulationError,
        UsageError,
        VerificationError,
    )
    from dfc.exploring.results import Exploration, Point
    from dfc.leakage.assess import leak
    from dfc.leakage.assessment import Assessment
    from dfc.source import Source
    from dfc.verification.checks import Verification
else:
    # Names are imported when first used, so that `dfc --help` does not wait for the compiler.
    _HOMES = {
        "api": ("Checked", "check", "compile", "explore", "load"),
        "compiled": ("Compiled",),
        "exploring.results": ("Exploration", "Point"),
        "leakage.assess": ("leak",),
        "leakage.assessment": ("Assessment",),
        "source": ("Source",),
        "verification.checks": ("Verification",),
    }

    def __getattr__(name):
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'dfc' has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names), "compiler.errors")
        return getattr(import_module(f"dfc.{home}"), name)

    def __dir__():
        return [*__all__, "__version__"]
