"""From a source to a verified image. No path through dfc gives an image that skipped a step."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, cast, get_args

from dfc.compiled import Compiled, Origin
from dfc.compiler.backend import Dump, Effort, Options, Progress
from dfc.compiler.errors import UsageError
from dfc.compiler.printing import graph_text
from dfc.compiler.verify import verify_image
from dfc.targets import load_backend
from dfc.verification import Checks, Verification, gather, simulated

if TYPE_CHECKING:
    from dfc.source import Source


def build(
    source: "Source",
    target: str,
    options: Options,
    checks: Checks,
    progress: Progress,
    dump: Dump | None = None,
) -> tuple[Compiled, Verification]:
    dump = dump or (lambda stage, text: None)
    backend = load_backend(target)
    graph = source.graph_to_compile
    dump("graph", lambda: graph_text(graph))
    cases, outcome = gather(source, checks, _share(progress, 0.0, 0.03))
    image = backend.compile(graph, options, _share(progress, 0.03, 0.95), dump)

    # What is verified is what will be written, so the image first goes through its file form.
    origin = Origin.of(source)
    image = backend.read(backend.files(image, origin.as_json())[".json"], "the new image")
    undecided = verify_image(backend, image, cases, options, graph, _share(progress, 0.95, 1.0))
    outcome = simulated(outcome, target.lower(), cases, tuple(undecided))
    return Compiled(target.lower(), backend, image, origin, source, outcome), outcome


def stages_of(target: str) -> tuple[str, ...]:
    """The names that `build` offers to `dump`."""
    return ("graph", *load_backend(target).stages)


def options_of(
    effort: str, seed: int, max_nodes: int | None, io: Iterable[int], avoid: Iterable[int]
) -> Options:
    if effort not in get_args(Effort):
        raise UsageError(f"the effort must be one of {', '.join(get_args(Effort))}")
    if not 0 <= seed < 1 << 31:
        raise UsageError(f"--seed must be between 0 and {(1 << 31) - 1}")
    if max_nodes is not None and not 0 < max_nodes < 1 << 31:
        raise UsageError("--max-nodes must be a positive number of nodes")
    io, avoid = tuple(dict.fromkeys(io)), tuple(sorted(set(avoid)))
    return Options(cast(Effort, effort), seed, max_nodes, io, avoid)


def _share(progress: Progress, start: float, end: float) -> Progress:
    return lambda stage, done: progress(stage, start + (end - start) * done)
