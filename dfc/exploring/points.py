"""What to try, and what came of trying it."""

import pickle
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dfc.compiler.errors import CompileError, DfcError, UsageError
from dfc.compiler.ir.graph import Graph
from dfc.compiler.target.options import TextFile, flag_of
from dfc.compiler.target.protocol import Choice, Figures
from dfc.driver import Task, carry_out
from dfc.request import SHARED, Request, request_of
from dfc.targets import package_of, plugin_failure
from dfc.version import __version__

Status = Literal["verified", "refused", "failed"]

OWN = "default"  # the name of the point that changes no option

_LONGEST_NAME = 100


@dataclass(frozen=True, slots=True)
class Candidate:
    name: str  # unique, and fit to be a file's
    changes: Mapping[str, str]  # to the user's options, for people
    given: Mapping[str, object]  # all options


@dataclass(frozen=True, slots=True)
class Outcome:
    """A refusal is an answer: the program does not fit. A failure is a bug or an accident."""

    status: Status
    reason: str | None = None
    figures: Figures = field(default_factory=dict)
    layout: str | None = None  # the file's text


def candidates_of(request: Request, pinned: Mapping[str, object], graph: Graph) -> list[Candidate]:
    """The user's own options, then each different set that the back end offers. No choice changes
    a shared option that is `pinned`."""
    choices: list[Choice] = list(request.backend.choices(request.options, graph))
    if not choices:
        raise UsageError(
            f"{request.target} offers no choices to explore", hint="`dfc compile` gives its figures"
        )
    kept = {name: pinned[name] for name in SHARED if pinned.get(name) is not None}
    found: dict[str, Candidate] = {}
    seen: list[Request] = []
    for choice in ({}, *choices):
        new = request_of(request.target, {**request.given, **choice, **kept})
        if any(new.options == old.options or new.settings == old.settings for old in seen):
            continue
        seen.append(new)
        given = new.given
        changed = sorted(
            n for n in {*given, *request.given} if given.get(n) != request.given.get(n)
        )
        changes = {name: _shown(given.get(name)) for name in changed}
        words = (f"{flag_of(name)[2:]}-{value}" for name, value in changes.items())
        stem = re.sub("[^a-z0-9.]+", "-", " ".join(words).lower())[:_LONGEST_NAME] or OWN
        name = f"{stem}.{len(found)}" if stem in found else stem
        found[name] = Candidate(name, changes, given)
    return list(found.values())


def _shown(value: object) -> str:
    if isinstance(value, TextFile):
        return Path(value.name).stem
    return "off" if value is None else str(value) or "on"


def versions(target: str) -> str:
    return f"dfc {__version__} with {package_of(target)}"


def packed(task: Task) -> bytes:
    """Pickled once, and not again for each point."""
    return zlib.compress(pickle.dumps(task), 1)


def try_point(task: bytes, target: str, given: Mapping[str, object], expected: str) -> Outcome:
    """Compile, verify and measure, wherever this runs. `expected` is the asker's `versions`."""
    try:
        if (installed := versions(target)) != expected:
            return Outcome("failed", f"a worker has {installed}, and not {expected}")
        compiled = carry_out(pickle.loads(zlib.decompress(task)), request_of(target, given))
        assert compiled.layout
        return Outcome("verified", None, dict(compiled.figures), compiled.layout.text())
    except CompileError as error:
        return Outcome("refused", error.message)
    except DfcError as error:
        return Outcome("failed", error.message)
    except Exception as error:  # one point's bug must not cost the others their results
        known = plugin_failure(error)
        return Outcome("failed", known.message if known else f"{type(error).__name__}: {error}")
