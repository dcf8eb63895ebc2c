"""Places in a user's file, and the errors that point at them."""

from dataclasses import dataclass, field
from pathlib import PurePath


@dataclass(frozen=True, slots=True)
class Span:
    """`length` characters from `line` and `column`, both counted from 1."""

    file: str
    line: int
    column: int
    length: int = 1
    # The whole line travels with the span, so an error needs no second read of the file.
    text: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def printable(text: str, stand_in: str = "?") -> str:
    """A user's text on one line, with nothing that a terminal would take for a command."""
    return "".join(c if c.isprintable() else stand_in for c in text)


def short_name(file: str) -> str:
    """What output calls a source file: no folder, and nothing that cannot be printed."""
    return printable(PurePath(file).name)


class DfcError(Exception):
    """Something that the user can mend. Any other exception is a bug in dfc."""

    def __init__(self, message: str, *, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint

    def __str__(self) -> str:
        lines = [f"{self.span}: error: {self.message}" if self.span else f"error: {self.message}"]
        if self.span and self.span.text:
            gutter = f"  {self.span.line} "
            lines.append(f"{gutter}| {self.span.text}")
            carets = " " * (self.span.column - 1) + "^" * max(self.span.length, 1)
            lines.append(f"{' ' * len(gutter)}| {carets}")
        if self.hint:
            lines.append(f"hint: {self.hint}")
        return "\n".join(lines)


class CompileError(DfcError):
    """The program is wrong, or does not fit its target."""


class VerificationError(DfcError):
    """Two things that must agree do not."""


class UsageError(DfcError):
    """An option or a value given with the program is wrong."""


class ImageError(DfcError):
    """A stored image cannot be read, or breaks a rule of its machine."""


class SimulationError(DfcError):
    """Simulated code deadlocked, ran away, or did what silicon would get wrong."""


class DeviceError(DfcError):
    """A board does not answer, or not as it should."""


class PreconditionError(DfcError):
    """Inputs break a `require`, or the precondition of a built-in."""
