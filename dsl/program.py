"""A loaded `.df` file, as the rest of dfc sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from dfc.compiler.errors import CompileError, Span, UsageError
from dfc.compiler.ir.graph import Graph, Signature
from dfc.compiler.ir.limits import room_to_work
from dfc.compiler.ir.values import Session
from dfc.compiler.passes.fix import fix_inputs
from dfc.compiler.passes.long_loops import BUDGET
from dfc.compiler.passes.unroll import unroll
from dfc.dsl import answers, syntax
from dfc.dsl.answers import KnownAnswer
from dfc.dsl.builder import LayerCall
from dfc.dsl.diagnostics import near_miss, near_miss_or_all
from dfc.dsl.elaborate import elaborate, signature_of, trace, try_layer
from dfc.dsl.functions import Function
from dfc.dsl.imported import imported_tests
from dfc.dsl.limits import MAX_INT_BITS, Meter
from dfc.dsl.module import Loader, Module, ParsedFile
from dfc.dsl.parse import parse
from dfc.dsl.source import Source

_NONE: Mapping[str, int] = MappingProxyType({})


@room_to_work()
def load(path: Path, defines: Mapping[str, int] = _NONE) -> Program:
    """Read a file, set its params, check its assertions and work out its constants."""
    loader = Loader()
    try:
        file = loader.read(Path(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    return Program(loader, file, defines)


@room_to_work()
def load_text(text: str, name: str = "<text>", defines: Mapping[str, int] = _NONE) -> Program:
    """`load` for text. Imports are the examples, and files beside `name` if it has a folder."""
    folder = Path(name).parent if Path(name).name != name else None
    return Program(Loader(), ParsedFile(parse(Source(text, name)), folder), defines)


class Program:
    """A file under one choice of params. An `entry` of None means its first cipher."""

    def __init__(self, loader: Loader, file: ParsedFile, defines: Mapping[str, int]) -> None:
        for name, value in defines.items():
            if name not in file.params:
                raise UsageError(
                    f"`{name}` is not a param of {file.tree.span.file}",
                    hint=near_miss_or_all(name, file.params, "param"),
                )
            if not isinstance(value, int) or value.bit_length() > MAX_INT_BITS:
                raise UsageError(f"`{name}` must be an integer of at most {MAX_INT_BITS:,} bits")
        self._defines = {name: int(value) for name, value in defines.items()}
        self._module = loader.module(file, self._defines, Meter())
        self._graphs: dict[str, Graph] = {}
        self._tested: Sequence[syntax.Declaration] = file.tree.declarations

    @property
    def entries(self) -> tuple[str, ...]:
        return tuple(self._module.ciphers)

    @property
    def paths(self) -> tuple[Path, ...]:
        """Its own file and then all that it imports, with links resolved."""
        return self._module.loader.paths

    @property
    def params(self) -> Mapping[str, int]:
        return dict(self._module.params)

    @room_to_work()
    def with_params(self, params: Mapping[str, int]) -> Program:
        """The same file with these params set, on top of those that were set before."""
        program = Program(self._module.loader, self._module.file, {**self._defines, **params})
        if program._module is self._module:
            program._graphs = self._graphs
        return program

    @room_to_work()
    def signature(self, entry: str | None = None) -> Signature:
        return signature_of(self._cipher(entry))

    def reference(self, entry: str | None = None) -> tuple[str, Span] | None:
        name = self._module.references.get(self._cipher(entry).name)
        return (name.text, name.span) if name else None

    @room_to_work()
    def structured(self, entry: str | None = None, fixed: Mapping[str, int] = _NONE) -> Graph:
        """A cipher with its loops, calls and arrays. `fixed` gives `once` inputs a value and takes
        them off the signature."""
        cipher = self._cipher(entry)
        if cipher.name not in self._graphs:
            self._graphs[cipher.name] = elaborate(cipher)
        graph = self._graphs[cipher.name]
        _check_fixed(graph.signature, fixed)
        return fix_inputs(graph, fixed) if fixed else graph

    def graph(
        self, entry: str | None = None, fixed: Mapping[str, int] = _NONE, budget: int | None = None
    ) -> Graph:
        """The same unrolled: flat, or with the loops that pass `budget`."""
        return unroll(self.structured(entry, fixed), budget)

    @room_to_work()
    def trace(self, entry: str | None, session: Session) -> list[LayerCall]:
        """Every call of a layer in a session, in the order in which the calls finish."""
        return trace(self._cipher(entry), session)

    @room_to_work()
    def tests(self) -> tuple[KnownAnswer, ...]:
        """The tests of the file's ciphers. They do not depend on this program's params."""
        return tuple(
            answers.known_answer(test, module)
            for test, module in self._tests()
            if answers.is_session(test, module)
        )

    @room_to_work()
    def check(self) -> int:
        """Check all that can be checked, and run the tests of layers. Gives how many of those ran.

        Beyond what `graph` finds, this reports mistakes that no params could mend, such as unknown
        names, in code that does not run, and tries the layers that nothing calls.
        """
        for entry in self.entries:
            self.graph(entry, budget=BUDGET)
        self.tests()
        layer_tests = self.run_layer_tests()
        if self._module.latent_errors:
            raise self._module.latent_errors[0]
        tested = {call.callee.text for test in layer_tests for call, _ in test.answers}
        for layer in self._module.functions:
            is_idle = not (layer.declaration.is_cipher or layer.is_called or layer.name in tested)
            if is_idle and layer.takes_only_words:
                try_layer(layer)
        return len(layer_tests)

    @room_to_work()
    def run_layer_tests(self) -> list[syntax.Test]:
        """Gives the tests of layers, all of which passed."""
        layer_tests = [pair for pair in self._tests() if not answers.is_session(*pair)]
        for test, module in layer_tests:
            answers.run_layer_test(test, module)
        return [test for test, _ in layer_tests]

    @room_to_work()
    def imported(self) -> list[Program]:
        """The imported files that test what this one uses, each with only those tests."""
        programs = []
        for file, tests in imported_tests(self._module).items():
            programs.append(Program(self._module.loader, file, {}))
            programs[-1]._tested = tests
        return programs

    def _tests(self) -> Iterator[tuple[syntax.Test, Module]]:
        file, loader = self._module.file, self._module.loader
        for node in self._tested:
            if isinstance(node, syntax.Test):
                yield node, answers.module_for(node, loader.module(file, {}, Meter()))

    def _cipher(self, entry: str | None) -> Function:
        ciphers, start = self._module.ciphers, self._module.file.tree.span
        if entry is None:
            if not ciphers:
                raise CompileError(
                    "the file declares no `cipher`",
                    span=start,
                    hint="add an entry point: `cipher f(once key: u8, block: u8) -> u8 = …`",
                )
            return next(iter(ciphers.values()))
        if entry not in ciphers:
            raise UsageError(
                f"`{entry}` is not a cipher of {start.file}",
                hint=near_miss_or_all(entry, ciphers, "cipher"),
            )
        return ciphers[entry]


def _check_fixed(signature: Signature, fixed: Mapping[str, int]) -> None:
    once = [port.name for port in signature.inputs if port.once]
    for name in fixed:
        if name not in once:
            listed = ", ".join(f"`{each}`" for each in once) or "none"
            raise UsageError(
                f"cannot fix `{name}`: it is not a `once` input of `{signature.name}`",
                hint=near_miss(name, once) or f"its `once` inputs: {listed}",
            )
