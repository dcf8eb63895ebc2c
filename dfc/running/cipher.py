"""One cipher of a `.df` file, with its params set and any inputs fixed, in the interpreter."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from dfc import bundled, dsl
from dfc.compiler.analysis.nesting import every_op
from dfc.compiler.errors import CompileError, Span, UsageError
from dfc.compiler.interpreter.sessions import Interpreter
from dfc.compiler.ir.graph import Construct, Graph, Scope, Signature
from dfc.compiler.ir.values import Given, Session, input_named, read_value
from dfc.compiler.masking.ports import ORDER, Masking, checked_order
from dfc.compiler.passes.long_loops import BUDGET
from dfc.compiler.passes.preconditions import guard_of, has_preconditions
from dfc.compiler.target.protocol import Backend
from dfc.compiler.verify.calls import Call
from dfc.compiler.verify.simulation import Case
from dfc.dsl.source import read_source
from dfc.running.selection import Selection
from dfc.running.sessions import Block, Guard, Runnable, Started
from dfc.storage.origin import Origin

PathText = str | PathLike[str]


class Cipher(Runnable):
    """What verifying and compiling work on. `dfc.Source` is its public form."""

    fixed: Mapping[str, int]

    def __init__(self, path: PathText, selection: Selection) -> None:
        entry, fix = selection.entry, selection.fix or {}
        self.mask = checked_order(0 if selection.mask is None else selection.mask)
        self.path = bundled.locate(path)
        self.program = dsl.load(self.path, selection.defines or {})
        # With every input open, fixed or not: that makes it a check on the fixing, too.
        self.unrolled = self.program.graph(entry, budget=BUDGET)
        self.entry = self.unrolled.signature.name
        self.params = self.program.params
        self.fixed = {name: self._fixed_value(name, value) for name, value in fix.items()}
        self.fixed_bytes = tuple(value for value in fix.values() if isinstance(value, bytes))
        declared = self.program.reference(entry)
        self.reference_name = declared[0] if declared else None

    def _fixed_value(self, name: str, value: Given) -> int:
        port = input_named(self.unrolled.signature, name)
        if not port.once:
            raise UsageError(
                f"cannot fix `{name}`: it is not a `once` input",
                hint="only what stays the same for a whole session can be made a constant",
            )
        return read_value(port, value)

    @property
    def open_signature(self) -> Signature:
        inputs = (port for port in self.unrolled.signature.inputs if port.name not in self.fixed)
        return replace(self.unrolled.signature, inputs=tuple(inputs))

    @cached_property
    def graph(self) -> Graph:
        """Flat: with every turn of every loop."""
        return self.program.graph(self.entry) if self.unrolled.regions else self.unrolled

    def graph_for(self, backend: Backend[Any, Any]) -> Graph:
        """What to compile."""
        if backend.takes_structure and not self.mask:
            return self.program.structured(self.entry, self.fixed)
        return self._prepared[0]

    def unrolled_for(self, backend: Backend[Any, Any]) -> Graph:
        """What stands for that once it is compiled: in reports, and to judge its size."""
        return self.unrolled if backend.takes_structure and not self.mask else self._prepared[0]

    @property
    def masking(self) -> Masking | None:
        return self._prepared[1] if self.mask else None

    @cached_property
    def _prepared(self) -> tuple[Graph, Masking | None]:
        graph = self.program.graph(self.entry, self.fixed) if self.fixed else self.graph
        if not self.mask:
            return graph, None
        from dfc.compiler.masking.share import mask

        return mask(graph)

    @cached_property
    def texts(self) -> dict[str, str]:
        """The text of each file that the cipher draws on and that is still there, by span name."""
        texts = {}
        spans = [self.unrolled.span, *(op.span for op in every_op(self.unrolled))]
        for name in dict.fromkeys(span.file for span in spans):
            with suppress(OSError, CompileError):
                if Path(name).is_file():
                    texts[name] = read_source(Path(name)).text
        return texts

    @cached_property
    def interpreter(self) -> Interpreter:
        return Interpreter(self.unrolled)

    def _start(self, once: Block) -> AbstractContextManager[Started]:
        return nullcontext(Started(self.interpreter.start({**once, **self.fixed})))

    def _with_fixed(self, session: Session) -> Session:
        return Session({**session.once, **self.fixed}, session.blocks)

    @cached_property
    def guard_graph(self) -> Graph | None:
        """What decides which inputs are refused; None if none are."""
        if not has_preconditions(self.unrolled):
            return None
        guard = guard_of(self.unrolled, self.fixed)
        return guard if guard.requirements else None

    def guard(self, once: Block) -> Guard | None:
        return self._guard.start(once) if self._guard else None

    @cached_property
    def _guard(self) -> Interpreter | None:
        return Interpreter(self.guard_graph) if self.guard_graph else None

    @property
    def is_stateless(self) -> bool:
        return not self.unrolled.states

    def tests(self) -> list[Case]:
        """The file's tests of this cipher under these params."""
        return [
            Case(
                f"the test at {test.span.file}:{test.span.line}",
                test.session,
                test.expected,
                span=test.span,
            )
            for test in self.program.tests()
            if test.entry == self.entry and test.params == self.params
        ]

    def calls(self, session: Session) -> list[Call]:
        """Every call of a layer, in the order in which the calls end."""
        return [
            Call(call.name, call.span, self._depths.get(call.span, 0), call.args, call.result)
            for call in self.program.trace(self.entry, self._with_fixed(session))
        ]

    @cached_property
    def _depths(self) -> dict[Span, int]:
        """For each place that calls a layer, how many calls of layers it is inside."""
        depths: dict[Span, int] = {}
        for innermost in dict.fromkeys(op.scope for op in every_op(self.unrolled)):
            scope: Scope | None = innermost
            origins = []
            while scope:
                if scope.parent and scope.construct in (Construct.LAYER, Construct.CIPHER):
                    origins.append(scope.origin)
                scope = scope.parent
            for depth, origin in enumerate(reversed(origins)):
                depths.setdefault(origin, depth)
        return depths

    def trace(self, session: Session) -> str:
        return "\n".join("  " * call.depth + str(call) for call in self.calls(session))


def cipher_behind(origin: Origin, path: PathText, given: Selection) -> Cipher:
    """With the entry, params and masking that the origin records, unless others are given."""
    declared = dsl.load(bundled.locate(path)).params
    recorded = {name: value for name, value in origin.params.items() if name in declared}
    defines = {**recorded, **(given.defines or {})}
    mask = ORDER if given.mask is None and origin.masking else given.mask
    return Cipher(path, Selection(given.entry or origin.entry, defines, given.fix, mask))
