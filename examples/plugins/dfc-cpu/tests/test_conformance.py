import ast
import re
from pathlib import Path

import dfc
from dfc import backends, compiler
from dfc.conformance import Conformance

import dfc_cpu


class TestC(Conformance):
    target = "c"


class TestRV32(Conformance):
    target = "rv32"


def test_it_imports_only_the_plugin_api():
    imported = set()
    for path in Path(dfc_cpu.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.update(f"{node.module}.{alias.name}" for alias in node.names)
    packages = {tuple(name.split(".")[:2]) for name in imported}
    assert {each for each in packages if each[0] == "dfc"} == {("dfc", "plugin")}


def test_dfc_has_no_line_about_it():
    folders = [
        Path(dfc.__file__).parent,
        *(Path(each.__path__[0]) for each in (backends, compiler)),
    ]
    sources = [path for folder in folders for path in folder.rglob("*.py")]
    assert len(sources) > 100
    assert not [path for path in sources if re.search("rv32|dfc.cpu", path.read_text(), re.I)]
