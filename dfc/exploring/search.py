"""An exploration, from the back end's choices to the files."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from dfc.compiler.cores import cores
from dfc.compiler.errors import UsageError
from dfc.compiler.target.protocol import Progress
from dfc.driver import task_of
from dfc.exploring.cluster import run_on_cluster
from dfc.exploring.journal import Journal
from dfc.exploring.points import Candidate, Outcome, candidates_of, packed, versions
from dfc.exploring.results import FAMILY, Exploration, Point, as_csv, as_json, costs, front_of
from dfc.exploring.workers import run_here
from dfc.request import Request, request_of
from dfc.running.cipher import Cipher
from dfc.saving import check_layout_file, guard_of, identity_of
from dfc.storage.files import write_files
from dfc.storage.outputs import FileSet, stem_of
from dfc.verification import Checks

_JSON, _CSV, _PNG = ".explore.json", ".explore.csv", ".explore.png"


@dataclass(frozen=True, slots=True)
class Output:
    folder: Path
    name: str | None
    force: bool


class _Places:
    def __init__(self, output: Output, source: Cipher, request: Request) -> None:
        self.folder = output.folder
        self.summary = FileSet(
            output.folder,
            f"{stem_of(output.name, source.path.name)}.{request.target}",
            _JSON,
            FAMILY,
            (_CSV, _PNG),
            identity_of(request.target, source),
            source.program.paths[0],
            guard_of(request, source, force=output.force),
        )
        self.points = self.summary.path(".points")

    def layout(self, candidate: Candidate) -> Path:
        return self.points / f"{candidate.name}.layout.json"

    def check_layout(self, candidate: Candidate) -> None:
        check_layout_file(self.layout(candidate), self.summary.guard, "choose another --name or -o")


def explore(
    source: Cipher,
    target: str,
    given: Mapping[str, object],
    output: Output,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Exploration:
    if jobs is not None and scheduler is not None:
        raise UsageError("--jobs does not apply with --scheduler, whose workers decide")
    if jobs is not None and not (isinstance(jobs, int) and jobs > 0):
        raise UsageError("--jobs must be at least 1")
    request = request_of(target, given)
    candidates = {
        each.name: each for each in candidates_of(request, given, source.graph_for(request.backend))
    }
    places = _Places(output, source, request)
    places.summary.check()
    for candidate in candidates.values():
        places.check_layout(candidate)
    checks = Checks(seed=request.options.seed)
    task = task_of(source, request, checks, lambda stage, _: progress(stage, 0))

    journal = Journal(places.points / ".finished", source, request.target)
    outcomes: dict[str, Outcome] = {}

    def keep(candidate: Candidate, outcome: Outcome) -> None:
        outcomes[candidate.name] = outcome
        if outcome.layout:
            places.check_layout(candidate)
            write_files({places.layout(candidate): outcome.layout})

    for candidate in candidates.values():
        if earlier := journal.recall(candidate):
            keep(candidate, earlier)
    resumed = len(outcomes)

    parcel, expected = packed(task), versions(request.target)
    if work := {
        name: (parcel, request.target, candidate.given, expected)
        for name, candidate in candidates.items()
        if name not in outcomes
    }:
        progress(f"trying {len(work)} of {len(candidates)} points", resumed / len(candidates))
        arrivals = (
            run_here(work, jobs or cores())
            if scheduler is None
            else run_on_cluster(work, scheduler, progress)
        )
        with closing(arrivals):
            for name, outcome in arrivals:
                journal.record(candidates[name], outcome)
                keep(candidates[name], outcome)
                progress(f"{name}: {outcome.status}", len(outcomes) / len(candidates))

    found = _judged(
        request, source.entry, [(c, outcomes[n]) for n, c in candidates.items()], places
    )
    return _written(replace(found, resumed=resumed, notes=task.gathered.notes), places)


def _judged(
    request: Request, entry: str, tried: Sequence[tuple[Candidate, Outcome]], places: _Places
) -> Exploration:
    figures = {c.name: outcome.figures for c, outcome in tried if outcome.status == "verified"}
    backend = request.backend
    tradeoffs = tuple(n for n in backend.tradeoffs if all(n in each for each in figures.values()))
    front = front_of(figures, tradeoffs)
    points = [
        Point(
            name=candidate.name,
            options=candidate.changes,
            status=outcome.status,
            on_front=candidate.name in front,
            figures=outcome.figures,
            layout=places.layout(candidate) if outcome.layout else None,
            reason=outcome.reason,
        )
        for candidate, outcome in tried
    ]
    verified = [point for point in points if point.name in figures]
    verified.sort(key=lambda point: (not point.on_front, costs(point.figures, tradeoffs)))
    ordered = (*verified, *(point for point in points if point.name not in figures))
    heading, ranked_by = backend.figures_heading, backend.ranked_by
    return Exploration(request.target, entry, heading, tradeoffs, ordered, ranked_by)


def _written(found: Exploration, places: _Places) -> Exploration:
    contents: dict[str, str | bytes] = {
        _JSON: json.dumps(as_json(found, places.folder), indent=2) + "\n",
        _CSV: as_csv(found, places.folder),
    }
    notes = found.notes
    if found.front and len(found.tradeoffs) > 1:
        if find_spec("matplotlib"):
            from dfc.exploring.plot import plot

            contents[_PNG] = plot(found)
        else:
            notes += ("for a plot, `pip install matplotlib` and run this again: it resumes",)
    return replace(found, files=tuple(places.summary.write(contents)), notes=notes)
