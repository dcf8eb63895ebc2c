"""A user's own Python function as the reference: `--reference FILE.py:function`.

The function takes the cipher's inputs in order and returns the result. For a cipher with `state` it
takes the `once` inputs alone, and returns a function that is called with each block's inputs.
"""

import inspect
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from copy import deepcopy
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dfc.compiler.errors import DfcError, Span, UsageError
from dfc.compiler.ir.graph import Port, Signature
from dfc.compiler.ir.values import (
    Session,
    number_of,
    read_value,
    signature_text,
    to_bytes,
    type_of,
    words_of,
)
from dfc.compiler.verify.calls import Call, flatten, shown
from dfc.references.base import Reference

Function = Callable[..., Any]


def load_function(spec: str) -> tuple[Function, Mapping[str, object]]:
    """Run the file of `FILE.py:function`; give the function and everything else it defines."""
    file, colon, name = spec.rpartition(":")
    if not colon or not name.isidentifier():
        raise UsageError(f"`{spec}` names no function", hint="write it as FILE.py:FUNCTION")
    path = Path(file).expanduser()
    if not path.is_file():
        raise UsageError(f"cannot find the reference file {file}")
    # As under `python FILE.py`, the file may import its neighbours.
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        names = _guarded(file, runpy.run_path, str(path))
    finally:
        sys.path.remove(folder)
    if not callable(names.get(name)):
        functions = [n for n, value in names.items() if inspect.isfunction(value)]
        near = get_close_matches(name, functions, n=1)
        raise UsageError(
            f"{file} has no function `{name}`",
            hint=f"did you mean `{near[0]}`?"
            if near
            else f"it has: {', '.join(functions) or 'none'}",
        )
    return names[name], names


def _guarded(name: str, function: Function, *arguments: object) -> Any:
    """Call a user's code. What it prints goes to stderr, and what it raises is theirs to mend."""
    try:
        with redirect_stdout(sys.stderr):
            return function(*arguments)
    except (Exception, SystemExit) as error:
        span = None
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            text = (error.text or "").rstrip()
            span = Span(error.filename, error.lineno, error.offset or 1, text=text)
        elif frames := traceback.extract_tb(error.__traceback__)[1:]:
            last = frames[-1]
            line = last.line or ""
            span = Span(last.filename, last.lineno or 1, 1, len(line), line)
        message = f"the reference {name} raised {type(error).__name__}: {error}"
        raise DfcError(message, span=span) from error


def natural(width: int, shape: Sequence[int], words: Sequence[int]) -> object:
    """A word as an int, an array of bytes as `bytes`, and any other array as a list."""
    if not shape:
        return words[0]
    if len(shape) == 1:
        return bytes(words) if width == 8 else list(words)
    step = len(words) // max(shape[0], 1)
    return [natural(width, shape[1:], words[i * step : (i + 1) * step]) for i in range(shape[0])]


def _parameters(function: Function) -> list[inspect.Parameter] | None:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None


def _takes(function: Function, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # it has no signature to inspect, so the call itself will tell
        pass
    return True


def _arguments(
    function: Function, ports: Sequence[Port], values: Mapping[str, int]
) -> list[object]:
    """Each input in the form that its parameter's annotation asks for, else its natural form."""
    annotations = [parameter.annotation for parameter in _parameters(function) or []]
    arguments: list[object] = []
    for port, annotation in zip(ports, annotations + [None] * len(ports), strict=False):
        value = values[port.name]
        form = natural(port.width, port.shape, words_of(port, value))
        if annotation in (bytes, "bytes"):
            form = to_bytes(port, value)
        elif annotation in (int, "int"):
            form = value
        elif isinstance(form, bytes) and "list" in str(annotation).lower():
            form = list(form)
        arguments.append(form)
    return arguments


def _with_bytes(value: object) -> object:
    if not isinstance(value, list):
        return value
    if all(isinstance(part, int) and 0 <= part < 256 for part in value):
        return bytes(value)
    return [_with_bytes(part) for part in value]


class PythonReference(Reference):
    def __init__(
        self, name: str, signature: Signature, function: Function, module: Mapping[str, object]
    ) -> None:
        super().__init__(name, signature)
        self.function = function
        self.module = module
        self.once = [port for port in signature.inputs if port.once]
        self.each = [port for port in signature.inputs if not port.once]
        self.stateless = _takes(function, len(signature.inputs))
        if not self.stateless and not _takes(function, len(self.once)):
            raise UsageError(
                f"the reference {name} does not fit {signature_text(signature)}",
                hint="it must take all of the inputs, or take the `once` inputs and return a "
                "function of the others",
            )

    def answers(self, session: Session) -> Sequence[int | None]:
        function, ports = self.function, list(self.signature.inputs)
        if not self.stateless:
            function = _guarded(self.name, function, *_arguments(function, self.once, session.once))
            ports = self.each
            if not callable(function):
                raise DfcError(
                    f"the reference {self.name} takes only the `once` inputs, "
                    "so it must return a function of the others"
                )
        rows = (_arguments(function, ports, {**session.once, **block}) for block in session.blocks)
        return [self._number(_guarded(self.name, function, *row)) for row in rows]

    def _number(self, result: Any) -> int:
        port = self.signature.result
        try:
            if isinstance(result, bytes | bytearray | str | int):
                return read_value(port, result)
            words = flatten(result)
            if len(words) == port.count and all(0 <= word < 1 << port.width for word in words):
                return number_of(port, words)
            fault = "a word out of range" if len(words) == port.count else f"{len(words)} words"
            reason = f"it has {fault}"
        except UsageError as error:
            reason = error.message
        except TypeError:
            reason = f"it is {type(result).__name__}"
        raise DfcError(
            f"the result of the reference {self.name} is not a {type_of(port)}: {reason}",
            hint="return bytes, hex text, an int, or a list of words",
        )

    def first_wrong_layer(self, session: Session, calls: Sequence[Call]) -> str | None:
        """Give each function named like a layer the layer's own arguments. Calls are listed as they
        end, so the first to differ is the innermost."""
        for call in calls:
            function = self.module.get(call.layer)
            if not callable(function) or function is self.function:
                continue
            expected = self._replay(function, call)
            if expected is not None and expected != flatten(call.result):
                theirs = expected if isinstance(call.result, list | tuple) else expected[0]
                return (
                    f"the first layer that differs is `{call.layer}`, at {call.span}:\n"
                    f"  {call}\n"
                    f"  the function `{call.layer}` gives {shown(theirs)}"
                )
        return None

    def _replay(self, function: Function, call: Call) -> list[int] | None:
        """The function's words for a call, or None if the two only share a name."""
        for form in (deepcopy, _with_bytes):
            arguments = [form(argument) for argument in call.arguments]
            try:
                result = _guarded(self.name, function, *arguments)
                # A function that returns nothing changes its first argument in place.
                words = flatten(arguments[0] if result is None and arguments else result)
            except (DfcError, TypeError):
                continue
            if len(words) == len(flatten(call.result)):
                return words
        return None
