"""One file under one choice of params: its top-level names, checked and ready to use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from dfc.compiler.errors import CompileError, Span
from dfc.dsl import syntax
from dfc.dsl.builder import Builder
from dfc.dsl.builtins import BUILTINS
from dfc.dsl.conversions import initialise, known_int
from dfc.dsl.diagnostics import near_miss, near_miss_or_all
from dfc.dsl.expressions import expression, type_expression
from dfc.dsl.functions import Function, refuse_recursion
from dfc.dsl.limits import Meter
from dfc.dsl.names import Names
from dfc.dsl.parse import parse
from dfc.dsl.source import read_source
from dfc.dsl.statements import assertion
from dfc.dsl.syntax import Lexeme
from dfc.dsl.values import Value

_TOKEN_STEPS = 16  # translating a token takes as long as evaluating this many

_HABITS = {
    "true": "write 1",
    "false": "write 0",
    "range": "write a range as `0..n`",
    "reversed": "write `reverse(a)`",
    "rol rotl rotate_left": "rotate left with `x <<< n`",
    "ror rotr rotate_right": "rotate right with `x >>> n`",
    "min max": "write it with `?:`, as in `a < b ? a : b`",
}


def bundled_examples() -> Path:
    """The folder of the examples that are installed with dfc."""
    return Path(str(files("dfc.examples")))


@dataclass(frozen=True, eq=False)
class ParsedFile:
    tree: syntax.File
    folder: Path | None  # where its imports are looked for first

    @property
    def params(self) -> list[str]:
        constants = (d for d in self.tree.declarations if isinstance(d, syntax.Constant))
        return [constant.name.text for constant in constants if constant.is_param]


class Loader:
    """Reads each file once, and makes each module once."""

    def __init__(self) -> None:
        self._files: dict[Path, ParsedFile] = {}
        self._modules: dict[tuple[ParsedFile, frozenset[tuple[str, int]]], Module] = {}
        self._importing: list[ParsedFile] = []

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._files)

    def read(self, path: Path) -> ParsedFile:
        """Raises OSError if the file cannot be read."""
        source = read_source(path)
        key = path.resolve()
        if key not in self._files:
            self._files[key] = ParsedFile(parse(source), path.parent)
        return self._files[key]

    def find(self, name: Lexeme, importer: ParsedFile) -> ParsedFile:
        folders = [folder for folder in (importer.folder, bundled_examples()) if folder]
        try:
            path = next((f / name.text for f in folders if (f / name.text).is_file()), None)
            if path is None:
                others = [other.name for folder in folders for other in folder.glob("*.df")]
                raise CompileError(
                    f'there is no file "{name.text}" beside this one or among the examples',
                    span=name.span,
                    hint=near_miss(name.text, others) or "`dfc examples` lists the bundled files",
                )
            file = self._files.get(path.resolve()) or self.read(path)
        except OSError as error:
            raise CompileError(
                f'cannot read "{name.text}": {error.strerror}', span=name.span
            ) from None
        if file in self._importing:
            cycle = [*self._importing[self._importing.index(file) :], file]
            raise CompileError(
                f"imports form a cycle: {' -> '.join(each.tree.span.file for each in cycle)}",
                span=name.span,
                hint="move what the files share to another; a file named like an example hides it",
            )
        return file

    def module(self, file: ParsedFile, settings: Mapping[str, int], meter: Meter) -> Module:
        key = (file, frozenset(settings.items()))
        if key not in self._modules:
            self._importing.append(file)
            try:
                module = Module(file, settings, self, meter)
            finally:
                self._importing.pop()
            self._modules[key] = self._modules[file, frozenset(module.params.items())] = module
        return self._modules[key]


class _Lazy:
    """A declaration that is worked out on first use, since declarations come in any order."""

    def __init__(self, name: Lexeme, module: Module) -> None:
        self.name = name
        self._module = module

    def _begin(self, span: Span) -> None:
        waiting = self._module.waiting
        if self.name.text in waiting:
            cycle = [*waiting[waiting.index(self.name.text) :], self.name.text]
            raise CompileError(
                f"`{self.name.text}` depends on itself: {' -> '.join(cycle)}",
                span=span,
                hint="to build a table from its own earlier entries, use a `var` in a layer",
            )
        self._module.meter.descend(span)
        waiting.append(self.name.text)

    def _end(self) -> None:
        self._module.waiting.pop()
        self._module.meter.depth -= 1


class Constant(_Lazy):
    def __init__(self, declaration: syntax.Constant, module: Module, value: int | None) -> None:
        super().__init__(declaration.name, module)
        self.declaration = declaration
        self.value: Value | None = value

    def evaluate(self, span: Span) -> Value:
        if self.value is None:
            self._begin(span)
            node, names = self.declaration, Names(self._module)
            code = expression(names, node.value)
            type_ = type_expression(names, node.type) if node.type else None
            builder = Builder(self._module.meter)
            frame = names.frame(builder)
            value = code(frame)
            if type_:
                what = f"`{self.name.text}`"
                value = initialise(builder, value, type_(frame), what, node.value.span)
            self.value = value
            self._end()
        return self.value


class Import(_Lazy):
    def __init__(self, declaration: syntax.Import, module: Module) -> None:
        super().__init__(declaration.name, module)
        self._declaration = declaration
        self._imported: Module | None = None

    def open(self, span: Span) -> Module:
        if self._imported is None:
            self._begin(span)
            node, importer = self._declaration, self._module
            file = importer.loader.find(node.file, importer.file)
            settings = importer.settings(node.settings, file, importer.meter)
            try:
                self._imported = importer.loader.module(file, settings, importer.meter)
            except CompileError as error:
                if node.settings and not error.hint:
                    error.hint = f"the file is imported, with its params, at {node.file.span}"
                raise
            self._end()
        return self._imported


Symbol = Constant | Function | Import


class Module:
    def __init__(
        self, file: ParsedFile, settings: Mapping[str, int], loader: Loader, meter: Meter
    ) -> None:
        self.file, self.loader, self.meter = file, loader, meter
        self.waiting: list[str] = []  # the constants and imports being worked out
        self.latent_errors: list[CompileError] = []  # in sides of conditions, perhaps never taken
        self.symbols: dict[str, Symbol] = {}
        self.references: dict[str, Lexeme] = {}
        meter.charge(_TOKEN_STEPS * file.tree.tokens, file.tree.span)
        for node in file.tree.declarations:
            self._declare(node, settings)
        self.functions = [s for s in self.symbols.values() if isinstance(s, Function)]
        self.ciphers = {f.name: f for f in self.functions if f.declaration.is_cipher}
        constants = [s for s in self.symbols.values() if isinstance(s, Constant)]
        for symbol in self.symbols.values():
            if isinstance(symbol, Import):
                symbol.open(symbol.name.span)
        refuse_recursion(self.functions)
        # Assertions before constants: a bad param should get its author's message, not a symptom.
        for node in file.tree.declarations:
            if isinstance(node, syntax.Assert):
                names = Names(self)
                assertion(names, node)(names.frame(Builder(meter)))
            elif isinstance(node, syntax.Reference):
                self._refer(node)
        self.params: dict[str, int] = {}
        for constant in constants:
            value = constant.evaluate(constant.name.span)
            if constant.declaration.is_param:
                self.params[constant.name.text] = known_int(value, "a param", constant.name.span)

    def _declare(self, node: syntax.Declaration, settings: Mapping[str, int]) -> None:
        symbol: Symbol
        if isinstance(node, syntax.Constant):
            symbol = Constant(node, self, settings.get(node.name.text))
        elif isinstance(node, syntax.Function):
            symbol = Function(node, self)
        elif isinstance(node, syntax.Import):
            symbol = Import(node, self)
        else:
            return
        if earlier := self.symbols.get(node.name.text):
            name = earlier.declaration.name if isinstance(earlier, Function) else earlier.name
            raise CompileError(
                f"`{name.text}` is already declared, at line {name.span.line}",
                span=node.name.span,
                hint="rename one of the two",
            )
        self.symbols[node.name.text] = symbol

    def _refer(self, node: syntax.Reference) -> None:
        name = node.cipher
        if name.text not in self.ciphers:
            raise CompileError(
                f"`{name.text}` is not a cipher of this file",
                span=name.span,
                hint=near_miss_or_all(name.text, self.ciphers, "cipher"),
            )
        if earlier := self.references.get(name.text):
            raise CompileError(
                f"`{name.text}` already has a reference, at line {earlier.span.line}",
                span=name.span,
                hint="keep one, and try another with `dfc verify --reference`",
            )
        self.references[name.text] = node.name

    def evaluate(self, node: syntax.Expression, builder: Builder) -> Value:
        """An expression that stands outside every body."""
        names = Names(self)
        return expression(names, node)(names.frame(builder))

    def settings(
        self, nodes: Sequence[syntax.Setting], file: ParsedFile, meter: Meter
    ) -> dict[str, int]:
        """The values, in this module, of a `with` that sets params of `file`."""
        settings: dict[str, int] = {}
        for node in nodes:
            name = node.name
            if name.text not in file.params:
                raise CompileError(
                    f"`{name.text}` is not a param of {file.tree.span.file}",
                    span=name.span,
                    hint=near_miss_or_all(name.text, file.params, "param"),
                )
            if name.text in settings:
                raise CompileError(f"`{name.text}` is set twice", span=name.span, hint="keep one")
            value = self.evaluate(node.value, Builder(meter))
            settings[name.text] = known_int(value, "a param", node.value.span)
        return settings

    def declares(self, name: str) -> bool:
        return name in self.symbols

    def constant(self, path: Sequence[Lexeme], locals_: Iterable[str]) -> Constant:
        name = path[-1]
        is_builtin = len(path) == 1 and name.text in BUILTINS and not self.declares(name.text)
        symbol = None if is_builtin else self._resolve(path, locals_)
        if isinstance(symbol, Constant):
            return symbol
        if isinstance(symbol, Import):
            kind, hint = "an import", f"name something in it: `{name.text}.…`"
        else:
            kind, hint = "a function", f"call it: `{name.text}(…)`"
        raise CompileError(f"`{name.text}` is {kind}, not a value", span=name.span, hint=hint)

    def function(self, path: Sequence[Lexeme]) -> Function:
        name, symbol = path[-1], self._resolve(path, BUILTINS)
        if isinstance(symbol, Function):
            return symbol
        raise CompileError(
            f"`{name.text}` is not a layer, so it cannot be called",
            span=name.span,
            hint=f"name a layer in it: `{name.text}.…`"
            if isinstance(symbol, Import)
            else f"read an element with brackets: `{name.text}[…]`",
        )

    def _resolve(self, path: Sequence[Lexeme], others: Iterable[str]) -> Symbol:
        name = path[0]
        symbol = self.symbols.get(name.text)
        if symbol is None:
            raise CompileError(
                f"unknown name `{name.text}`", span=name.span, hint=self._advice(name.text, others)
            )
        if len(path) == 1:
            return symbol
        if not isinstance(symbol, Import):
            raise CompileError(
                f"`{name.text}` is not an import",
                span=name.span,
                hint="values have no fields or methods: write `len(a)`, `a[i]` or `a |> f`",
            )
        return symbol.open(name.span)._resolve(path[1:], ())

    def _advice(self, name: str, others: Iterable[str]) -> str:
        for words, hint in _HABITS.items():
            if name.lower() in words.split():
                return hint
        if name[0] == "u" and name[1:].isdigit():
            return f"to convert a value, write `x as {name}`"
        return near_miss(name, [*self.symbols, *others]) or (
            "a local lasts from its declaration to the end of its block; "
            "an imported name is written `module.name`"
        )
