"""Finds the tests, in imported files, of the layers and ciphers that a file uses.

Use is judged by the text, whether or not that text runs, so it is the same under all params.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass

from dfc.dsl import syntax
from dfc.dsl.module import Import, Module, ParsedFile
from dfc.dsl.syntax import Lexeme

_Declared = tuple[ParsedFile, str]


def imported_tests(root: Module) -> dict[ParsedFile, list[syntax.Test]]:
    """Each test that itself calls a layer or a cipher that `root` uses, however indirectly."""
    _, *imported = _modules(root)
    used = _used(root, imported) if imported else set()
    tests: dict[ParsedFile, list[syntax.Test]] = {}
    for module in imported:
        for node in module.file.tree.declarations:
            if isinstance(node, syntax.Test) and not used.isdisjoint(_called(node, module)):
                tests.setdefault(module.file, []).append(node)
    return tests


def _modules(root: Module) -> list[Module]:
    """One for each file, `root` first."""
    modules, files = [root], {root.file}
    for module in modules:
        for symbol in module.symbols.values():
            if isinstance(symbol, Import):
                other = symbol.open(symbol.name.span)
                if other.file not in files:
                    files.add(other.file)
                    modules.append(other)
    return modules


def _used(root: Module, imported: Sequence[Module]) -> set[_Declared]:
    named = {
        (module.file, node.name.text): node
        for module in (root, *imported)
        for node in module.file.tree.declarations
        if isinstance(node, syntax.Constant | syntax.Function | syntax.Import)
    }
    used: set[_Declared] = set()
    waiting = [(n, root) for n in root.file.tree.declarations if not isinstance(n, syntax.Test)]
    while waiting:
        declaration, module = waiting.pop()
        for node in _within(declaration):
            is_call = isinstance(node, syntax.Call)
            name = node.callee if isinstance(node, syntax.Call) else node
            for owner, text in _along(name.path, module) if isinstance(name, syntax.Name) else ():
                key = (owner.file, text)
                # A name that is not called, and is a layer's, is that of a local which hides it.
                if key not in used and (is_call or not isinstance(named[key], syntax.Function)):
                    used.add(key)
                    waiting.append((named[key], owner))
    return used


def _called(test: syntax.Test, module: Module) -> Iterator[_Declared]:
    for node in _within(test):
        if isinstance(node, syntax.Call):
            for owner, text in _along(node.callee.path, module):
                if not isinstance(owner.symbols[text], Import):
                    yield owner.file, text


def _along(path: Sequence[Lexeme], module: Module) -> Iterator[tuple[Module, str]]:
    """The declarations that the parts of a name stand for; none for a local or a built-in."""
    for part in path:
        if symbol := module.symbols.get(part.text):
            yield module, part.text
        if not isinstance(symbol, Import):
            return
        module = symbol.open(part.span)


def _within(node: object) -> Iterator[object]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, tuple | list):
            waiting += node
        elif is_dataclass(node):
            yield node
            waiting += (getattr(node, each.name) for each in fields(node) if each.name != "span")
