"""The functions of the public API. docs/api.md describes them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dfc.compiler.ir.values import Given, signature_text
from dfc.compiler.target.options import Effort, Objective
from dfc.compiler.target.protocol import Progress
from dfc.running.selection import Selection

if TYPE_CHECKING:
    from dfc.compiled import Compiled
    from dfc.exploring.results import Exploration

PathText = str | PathLike[str]

DEFAULT_TARGET = "ga144"


@dataclass(frozen=True, slots=True)
class Checked:
    ciphers: tuple[str, ...]  # their signatures
    tests: int  # all of which passed


def check(
    path: PathText, *, entry: str | None = None, defines: Mapping[str, int] | None = None
) -> Checked:
    """Type-check a program and run its tests, each under its own params, in the interpreter."""
    from dfc import bundled, dsl
    from dfc.running.cipher import Cipher
    from dfc.verification.gather import named_in_file
    from dfc.verification.known_answers import known_answer, run_imported_tests

    program = dsl.load(bundled.locate(path), defines or {})
    entries = program.entries if entry is None else (program.signature(entry).name,)
    passed = program.check() + run_imported_tests(program, lambda *_: None)
    for name in entries:
        named_in_file(program.reference(name), program.signature(name))

    variants = dict.fromkeys((t.entry, tuple(t.params.items())) for t in program.tests())
    for name, params in variants:
        if name in entries:
            source = Cipher(path, Selection(name, dict(params)))
            reference = named_in_file(source.program.reference(name), source.unrolled.signature)
            for case in source.tests():
                known_answer(source, case, reference)
                passed += 1
    return Checked(tuple(signature_text(program.signature(name)) for name in entries), passed)


def compile(
    path: PathText,
    target: str | None = None,
    *,
    entry: str | None = None,
    defines: Mapping[str, int] | None = None,
    fix: Mapping[str, Given] | None = None,
    mask: int | None = None,
    effort: Effort | None = None,
    seed: int | None = None,
    optimize: Objective | None = None,
    layout: PathText | None = None,
    progress: Progress | None = None,
    **options: object,
) -> "Compiled":
    """Compile one cipher of a program and verify the image. Nothing is written."""
    from dfc.driver import build, source_for
    from dfc.request import request_of
    from dfc.storage.layout import load_layout

    given = {"effort": effort, "seed": seed, "optimize": optimize, **options}
    stored = None if layout is None else load_layout(Path(layout))
    if stored:
        request = stored.request(target, given)
    else:
        request = request_of(DEFAULT_TARGET if target is None else target, given)
    source = source_for(stored, path, Selection(entry, defines, fix, mask))
    built = build(source, request, progress=progress)
    if layout is not None:
        built.inputs.append(Path(layout).absolute())
    return built


def explore(
    path: PathText,
    target: str = DEFAULT_TARGET,
    *,
    folder: PathText = ".",
    name: str | None = None,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> "Exploration":
    """Compile and verify each choice that the target offers, and write the front to `folder`.

    `options` are the keywords of `compile`, except `layout`.
    """
    from dfc.exploring import search
    from dfc.running.cipher import Cipher

    selecting = options.keys() & {field.name for field in fields(Selection)}
    source = Cipher(path, Selection(**{key: options.pop(key) for key in selecting}))
    progress = progress or (lambda stage, done: None)
    output = search.Output(Path(folder), name, force)
    return search.explore(source, target, options, output, jobs, scheduler, progress)


def load(path: PathText) -> "Compiled":
    """Read an image of any installed target. It is not verified until `.verify()` is called."""
    from dfc.compiled import load_image

    return load_image(Path(path))
