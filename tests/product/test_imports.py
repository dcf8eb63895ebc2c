"""The circles that import-linter does not see: those through a package's own `__init__`."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def modules():
    """By installed name."""
    found = {}
    for folder in ("dfc", "backends", "compiler", "dsl"):
        for path in (ROOT / folder).rglob("*.py"):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
            found[name if folder == "dfc" else f"dfc.{name}"] = path
    return found


def imported_by(path, known):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in known else node.module for name in names)


def test_no_module_imports_its_package_if_that_imports_from_dfc():
    known = modules()
    imports = {name: known.keys() & imported_by(path, known) for name, path in known.items()}
    assert "dfc.dsl.program" in imports["dfc.dsl"]
    upward = [
        (name, package)
        for name, others in imports.items()
        for package in others
        if name.startswith(f"{package}.") and imports[package]
    ]
    assert not upward
