"""Wording that many of the front end's errors share."""

from collections.abc import Iterable
from difflib import get_close_matches

from dfc.compiler.errors import CompileError, Span


class DataError(CompileError):
    """Data stands where a value known at compile time would have been right."""


class TurnNeededError(CompileError):
    """The body of a loop cannot be built without knowing the turn. Users never see this."""

    def __init__(self, span: Span) -> None:
        super().__init__("this must be known, but changes with the turn", span=span)


def near_miss(name: str, choices: Iterable[str]) -> str | None:
    """A hint naming the choices that `name` may be a slip for."""
    by_folded = {choice.lower(): choice for choice in sorted(choices, reverse=True)}
    if name.lower() in by_folded:
        return f"did you mean `{by_folded[name.lower()]}`?"
    matches = get_close_matches(name.lower()[:80], by_folded, n=2)
    if not matches:
        return None
    return f"did you mean {' or '.join(f'`{by_folded[match]}`' for match in matches)}?"


def near_miss_or_all(name: str, choices: Iterable[str], noun: str) -> str:
    choices = list(choices)
    if not choices:
        return f"the file declares no {noun}"
    return near_miss(name, choices) or f"the file declares {', '.join(f'`{c}`' for c in choices)}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def number_text(number: int) -> str:
    """A number short enough for a message, however large it is."""
    if number.bit_length() <= 32:
        return str(number)
    if number.bit_length() <= 256:
        return f"{number:#x}"
    return f"a {'negative ' * (number < 0)}number of {number.bit_length()} bits"
