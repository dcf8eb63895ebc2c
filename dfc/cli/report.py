"""What the commands print for people. Plain text throughout, so a user's names are never markup."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import dfc
from dfc.compiler.backend import Progress

# By the end of a figure's name: the units to show it in, largest first.
_UNITS = {
    "ns": ((1e6, "ms"), (1e3, "µs"), (1.0, "ns")),
    "nj": ((1e6, "mJ"), (1e3, "µJ"), (1.0, "nJ")),
    "mbps": ((1.0, "Mbit/s"), (1e-3, "kbit/s")),
}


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


def checked(file: str, outcome: "dfc.Checked") -> str:
    tests = f"{counted(outcome.tests, 'test')} passed" if outcome.tests else "it has no tests"
    return "\n".join([*outcome.ciphers, f"{file}: no errors; {tests}"])


def verified(outcome: "dfc.Verification") -> str:
    rows = {}
    if outcome.tests:
        rows["tests"] = f"{outcome.tests} passed"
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
    notes = [f"note: {note}" for note in outcome.notes]
    return "\n".join([f"verified on {where}", table(rows, "  "), *notes])


def _figure(name: str, value: float) -> tuple[str, str]:
    label, _, suffix = name.rpartition("_")
    if suffix not in _UNITS:
        return name.replace("_", " "), f"{value:g}"
    units = _UNITS[suffix]
    scale, unit = next((each for each in units if value >= each[0]), units[-1])
    return label.replace("_", " "), f"{value / scale:.4g} {unit}"


def print_compiled(program: "dfc.Compiled", files: Sequence[str]) -> None:
    from rich.console import Console

    print(f"{program.signature} on {program.target}\n")
    if (picture := program.picture()) is not None:
        Console(markup=False, emoji=False, highlight=False).print(picture)
        print()
    figures = dict(_figure(name, value) for name, value in program.figures.items())
    print(f"{program.backend.figures_heading}\n{table(figures, '  ')}\n")
    if program.verification:
        print(f"{verified(program.verification)}\n")
    print(f"wrote {', '.join(files)}")
    if program.fixed:
        print(f"these files hold the value of {', '.join(program.fixed)}: keep them secret")
