"""Builds the C++ modules. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

# By the name that DFC_NATIVE and the Makefile use: the module, and the folder of its sources.
MODULES = {
    "simulator": ("dfc.backends.ga144._simulator", Path("backends/ga144/native/simulator")),
    "search": ("dfc.backends.ga144._search", Path("backends/ga144/native/search")),
    "lpsp": ("dfc.backends.lpsp._simulator", Path("backends/lpsp/native")),
}

# Fused multiply-adds round differently, and the search must decide alike on every machine.
FLAGS = ["-O3", "-Wall", "-Wextra", "-ffp-contract=off"]


def files(folder: Path, *patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in folder.glob(pattern))


def headers(folder: Path) -> list[str]:
    return files(folder, "*.h", "*.hpp") + files(folder.parent, "*.h", "*.hpp")


def is_stale(object_file: str, source: str) -> bool:
    """Whether a source, or any header that it could include, is newer than its object file."""
    built = Path(object_file).stat().st_mtime
    inputs = [source, *headers(Path(source).parent)]
    return any(Path(path).stat().st_mtime > built for path in inputs)


def module(name: str) -> Pybind11Extension:
    full_name, folder = MODULES[name]
    return Pybind11Extension(
        full_name,
        files(folder, "*.cpp"),
        depends=headers(folder),
        cxx_std=20,
        extra_compile_args=FLAGS,
    )


ParallelCompile("DFC_BUILD_JOBS", needs_recompile=is_stale).install()
names = os.environ.get("DFC_NATIVE", " ".join(MODULES)).split()
setup(ext_modules=[module(name) for name in names])
