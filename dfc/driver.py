"""From a source to a verified image. No path through dfc gives an image that skipped a step."""

from typing import TYPE_CHECKING

from dfc.compiled import Compiled, Origin
from dfc.compiler.backend import Dump, Progress
from dfc.compiler.printing import graph_text
from dfc.request import Request
from dfc.verification import Checks, Verification, gather, simulated

if TYPE_CHECKING:
    from dfc.source import Source


def build(
    source: "Source",
    request: Request,
    checks: Checks | None = None,
    progress: Progress | None = None,
    dump: Dump | None = None,
) -> tuple[Compiled, Verification]:
    checks = checks or Checks(seed=request.options.seed)
    progress = progress or (lambda stage, done: None)
    dump = dump or (lambda stage, text: None)
    backend, graph = request.backend, source.graph_to_compile
    dump("graph", lambda: graph_text(graph))
    cases, outcome = gather(source, checks, _share(progress, 0.0, 0.03))
    fresh = backend.compile(graph, request.settings, _share(progress, 0.03, 0.95), dump)

    # What is verified is what will be written, so the image first goes through its file form.
    origin = Origin.of(source)
    image = backend.read(backend.write(fresh, origin.as_json()), "the new image")
    compiled = Compiled(request, image, origin, source, backend.layout(fresh))
    outcome = simulated(compiled, graph, cases, outcome, checks, _share(progress, 0.95, 1.0))
    compiled.verification = outcome
    return compiled, outcome


def stages_of(request: Request) -> tuple[str, ...]:
    """The names that `build` offers to `dump`."""
    return ("graph", *request.backend.stages)


def _share(progress: Progress, start: float, end: float) -> Progress:
    return lambda stage, done: progress(stage, start + (end - start) * done)
