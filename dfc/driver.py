"""From a source to a verified image. No path through dfc gives an image that skipped a step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

from dfc.compiled import Compiled
from dfc.compiler.errors import ImageError, UsageError, VerificationError
from dfc.compiler.ir.graph import Graph
from dfc.compiler.ir.printing import graph_text
from dfc.compiler.target.protocol import Dump, Progress
from dfc.compiler.verify.simulation import Case
from dfc.request import Request, request_of
from dfc.running.cipher import Cipher, cipher_behind
from dfc.running.selection import Selection
from dfc.storage import requirements
from dfc.storage.layout import Layout
from dfc.storage.origin import Origin
from dfc.verification.checks import Checks, Verification
from dfc.verification.gather import gather
from dfc.verification.verify import simulated

_STALE = "the layout's stored decisions gave a wrong image, so the search was run again"


@dataclass(frozen=True, slots=True)
class Task:
    """A program and the answers that its image must give. It needs no file."""

    graph: Graph
    unrolled: Graph  # see `Cipher.unrolled_for`
    origin: Origin
    cases: Sequence[Case]
    checks: Checks
    gathered: Verification


def _silent(stage: str, _: object) -> None: ...


def origin_of(source: Cipher) -> Origin:
    return Origin(
        source.path.name,
        source.entry,
        source.params,
        tuple(sorted(source.fixed)),
        source.reference_name,
        source.masking,
        requirements.stored(source.guard_graph) if source.guard_graph else None,
        source.is_stateless,
    )


def task_of(source: Cipher, request: Request, checks: Checks, progress: Progress = _silent) -> Task:
    cases, outcome = gather(source, checks, progress)
    graph, origin = source.graph_for(request.backend), origin_of(source)
    return Task(graph, source.unrolled_for(request.backend), origin, cases, checks, outcome)


def build(
    source: Cipher,
    request: Request,
    checks: Checks | None = None,
    progress: Progress | None = None,
    dump: Dump = _silent,
) -> Compiled:
    progress = progress or _silent
    dump("graph", lambda: graph_text(source.graph_for(request.backend)))
    checks = checks or Checks(seed=request.options.seed)
    task = task_of(source, request, checks, _share(progress, 0.0, 0.03))
    try:
        compiled = carry_out(task, request, progress, dump)
    except (VerificationError, ImageError):
        if request.options.layout is None:
            raise
        task = replace(task, gathered=replace(task.gathered, notes=(*task.gathered.notes, _STALE)))
        compiled = carry_out(task, request_of(request.target, request.given), progress, dump)
    compiled.source = source
    return compiled


def carry_out(
    task: Task, request: Request, progress: Progress = _silent, dump: Dump = _silent
) -> Compiled:
    backend = request.backend
    reached = [0.03]

    def compiling(stage: str, done: float) -> None:
        reached.append(0.03 + 0.92 * done)
        progress(stage, reached[-1])

    fresh = backend.compile(task.graph, request.settings, compiling, dump)
    # Where code is built with no search, verifying it is most of the work.
    verifying = _share(progress, max(reached), 1.0)
    # What is verified is what will be written, so the image first goes through its file form.
    image = backend.read(backend.write(fresh, task.origin.for_image()), "the new image")
    compiled = Compiled(request, image, task.origin)
    compiled.verification = simulated(
        compiled, task.unrolled, task.cases, task.gathered, task.checks, verifying
    )
    compiled.layout = Layout(request.target, task.origin, request.given, backend.layout(fresh))
    return compiled


def source_for(layout: Layout | None, path: str | PathLike[str], selection: Selection) -> Cipher:
    if layout is None:
        return Cipher(path, selection)
    if missing := [name for name in layout.origin.fixed if name not in (selection.fix or {})]:
        raise UsageError(
            f"the layout was made with `{missing[0]}` fixed, and does not hold its value",
            hint=f"add --fix {missing[0]}=HEX",
        )
    return cipher_behind(layout.origin, path, selection)


def stages_of(request: Request) -> tuple[str, ...]:
    """The names that `build` offers to `dump`."""
    return ("graph", *request.backend.stages)


def _share(progress: Progress, start: float, end: float) -> Progress:
    return lambda stage, done: progress(stage, start + (end - start) * done)
