"""What the commands print for people. Plain text throughout, so a user's names are never markup."""

import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dfc.compiler.target.options import flag_of
from dfc.compiler.target.protocol import Backend, Progress
from dfc.units import label_of, shown

if TYPE_CHECKING:
    from dfc.api import Checked
    from dfc.compiled import Compiled
    from dfc.exploring.results import Exploration, Point
    from dfc.verification.checks import Verification


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on stderr if that is a terminal, and otherwise a line for each stage."""
    if not sys.stderr.isatty():
        seen = set()

        def announce(stage: str, done: float) -> None:
            if stage not in seen:
                seen.add(stage)
                print(f"[{done:4.0%}] {stage}", file=sys.stderr, flush=True)

        yield announce
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description:24}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


def table(rows: Mapping[str, str], indent: str = "") -> str:
    width = max(map(len, rows), default=0)
    return "\n".join(f"{indent}{label:{width}}  {text}".rstrip() for label, text in rows.items())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def checked(file: str, outcome: "Checked") -> str:
    tests = f"{counted(outcome.tests, 'test')} passed" if outcome.tests else "it has no tests"
    return "\n".join([*outcome.ciphers, f"{file}: no errors; {tests}"])


def verified(outcome: "Verification") -> str:
    rows = {}
    if outcome.tests:
        rows["tests"] = f"{outcome.tests} passed"
    if outcome.other_tests:
        rows["other tests"] = f"{outcome.other_tests} passed, in the interpreter"
    if outcome.reference:
        rows["reference"] = f"{outcome.reference}, {counted(outcome.reference_blocks, 'block')}"
    if outcome.vectors:
        rows["vectors"] = f"{counted(outcome.vectors, 'record')} passed"
    if outcome.skipped:
        reasons = "; ".join(f"{count:,}: {why}" for why, count in outcome.skipped.items())
        rows["skipped"] = f"{counted(sum(outcome.skipped.values()), 'record')} ({reasons})"
    if outcome.simulated_blocks:
        blocks = counted(outcome.simulated_blocks, "block")
        timed = ", in the same time for all data" * bool(outcome.constant_time)
        rows["simulator"] = f"{blocks} right from {counted(outcome.arbitrations, 'seed')}{timed}"
    where = f"the {outcome.target} simulator" if outcome.target else "the interpreter"
    if outcome.device_blocks:
        rows["device"] = f"{counted(outcome.device_blocks, 'block')} right"
        where += " and on the device"
    notes = [f"note: {note}" for note in outcome.notes]
    return "\n".join([f"verified on {where}", table(rows, "  "), *notes])


def targets(backends: Mapping[str, Backend[Any, Any]]) -> str:
    sections = []
    for name, backend in backends.items():
        rows = {f"{flag_of(o.name)} {o.metavar}".rstrip(): o.help for o in backend.options}
        optimize = f"  --optimize {'|'.join(backend.objectives)}"
        sections.append(f"{name}  {backend.description}\n{optimize}\n{table(rows, '  ')}".rstrip())
    return "\n\n".join(sections)


def explored(found: "Exploration", file: str) -> str:
    share = f"{len(found.front)} of {counted(len(found.points), 'point')} on the front"
    lines = [f"{found.entry} on {found.target}: {share}; {found.figures_heading}"]
    if found.front:
        columns = [[label_of(n), *_column(n, found.front)] for n in found.tradeoffs]
        numbers = ["", *(str(number + 1) for number in range(len(found.front)))]
        names = ["layout", *(point.name for point in found.front)]
        lines += ["", *_aligned(list(zip(numbers, *columns, names, strict=True)))]
    if found.ranking:
        lines += ["", *_aligned(found.ranking_rows())]
    if beaten := [p for p in found.points if p.status == "verified" and not p.on_front]:
        lines += ["", f"verified, but beaten or equalled: {counted(len(beaten), 'point')}"]
    for status in ("refused", "failed"):
        reasons = {p.name: p.reason or "" for p in found.points if p.status == status}
        if reasons:
            first_lines = {name: reason.partition("\n")[0] for name, reason in reasons.items()}
            lines += ["", status, table(first_lines, "  ")]
    if found.resumed:
        lines += ["", f"kept from an earlier run: {counted(found.resumed, 'point')}"]
    lines += ["", f"wrote {', '.join(map(str, found.files))}"]
    if found.front:
        command = ["dfc", "compile", file, "--layout", str(found.front[0].layout)]
        lines.append(f"build a point: {shlex.join(command)}")
    return "\n".join(lines)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows]


def _column(name: str, points: Sequence["Point"]) -> list[str]:
    """In one unit, so that the rows can be compared at a glance."""
    least = min(point.figures[name] for point in points)
    return [shown(name, point.figures[name], like=least) for point in points]


def print_compiled(program: "Compiled", files: Sequence[str]) -> None:
    from rich.console import Console

    print(f"{program.signature} on {program.target}\n")
    if (picture := program.picture()) is not None:
        Console(markup=False, emoji=False, highlight=False).print(picture)
        print()
    figures = {label_of(name): shown(name, value) for name, value in program.figures.items()}
    print(f"{program.backend.figures_heading}\n{table(figures, '  ')}\n")
    if program.masking:
        shares = ", ".join(f"{n} = {a} ^ {b}" for n, (a, b) in program.masking.shares.items())
        rows = {"shares": shares} if shares else {}
        rows["randomness"] = f"{counted(program.random_bytes, 'byte')} a block"
        print(f"masked to the first order; `dfc run` draws these itself\n{table(rows, '  ')}\n")
    if program.verification:
        print(f"{verified(program.verification)}\n")
    print(f"wrote {', '.join(files)}")
    for note in program.notes:
        print(f"note: {note}")
    if program.fixed:
        print(f"these files hold the value of {', '.join(program.fixed)}: keep them secret")
