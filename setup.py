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
FLAGS = ["-Wall", "-Wextra", "-ffp-contract=off"]
if os.environ.get("DFC_SANITIZE"):
    LINK_FLAGS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    # The library's assertions catch an index that is out of range but stays within its object.
    FLAGS += [*LINK_FLAGS, "-Og", "-g1", "-fno-wrapv", "-D_GLIBCXX_ASSERTIONS"]
else:
    LINK_FLAGS = []
    FLAGS += ["-O3"]


def files(folder: Path, *patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in folder.rglob(pattern))


def headers(folder: Path) -> list[str]:
    return files(folder, "*.h", "*.hpp")


def is_stale(object_file: str, source: str) -> bool:
    """Whether a source, or any header of its module, is newer than its object file."""
    built = Path(object_file).stat().st_mtime
    folder = next(folder for _, folder in MODULES.values() if folder in Path(source).parents)
    return any(Path(path).stat().st_mtime > built for path in [source, *headers(folder)])


def module(name: str) -> Pybind11Extension:
    full_name, folder = MODULES[name]
    return Pybind11Extension(
        full_name,
        files(folder, "*.cpp"),
        depends=headers(folder),
        include_dirs=[folder.as_posix()],
        cxx_std=20,
        extra_compile_args=FLAGS,
        extra_link_args=LINK_FLAGS,
    )


ParallelCompile("DFC_BUILD_JOBS", needs_recompile=is_stale).install()
names = os.environ.get("DFC_NATIVE", " ".join(MODULES)).split()
setup(ext_modules=[module(name) for name in names])
