"""Runs the `dfc` command as a user would, and notes what it cost."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

ROOT = Path(__file__).resolve().parent.parent
# These take minutes at full size, so they have a benchmark and tests of their own.
PUBLIC_KEY = ("rsa.df", "ecc163.df")
APART = (*PUBLIC_KEY, "isap.df")


@dataclass(frozen=True)
class Measured:
    summary: dict
    error: str | None
    seconds: float
    megabytes: float  # peak resident memory
    cpu_seconds: float  # on all cores; unlike wall time, other load hardly changes it

    def cells(self):
        """The cells under `COLUMNS`."""
        cost = [f"{self.seconds:.1f}", f"{self.cpu_seconds:.0f}", f"{self.megabytes:.0f}"]
        if self.error:
            return ["failed", "", "", "", *cost]
        return figure_cells(self.summary) + cost


COLUMNS = ["cold µs", "latency µs", "nodes", "energy µJ", "compile s", "CPU s", "peak MB"]


def figure_cells(figures):
    return [
        f"{figures['cold_latency_ns'] / 1000:.2f}",
        f"{figures['latency_ns'] / 1000:.2f}",
        str(figures["nodes"]),
        f"{figures['energy_nj'] / 1000:.3f}",
    ]


def compile_measured(source, *options, timeout=600, target="ga144"):
    """Compile in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "dfc", "compile", str(source), "--target", target]
        out, err = Path(folder, "stdout"), Path(folder, "stderr")
        start = time.perf_counter()
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                [*command, "--json", "-o", folder, *options], stdout=stdout, stderr=stderr
            )
        watchdog = threading.Timer(timeout, process.kill)
        watchdog.daemon = True
        watchdog.start()
        # Only wait4 gives the peak memory of this one child.
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        watchdog.cancel()
        seconds = time.perf_counter() - start
        megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        summary = json.loads(out.read_text() or "{}")
        if process.returncode == 0:
            error = None
        elif seconds >= timeout:
            error = f"timed out after {timeout} s"
        else:
            error = (
                summary.get("error") or f"crashed, status {process.returncode}\n{err.read_text()}"
            )
    return Measured(summary, error, seconds, megabytes, usage.ru_utime + usage.ru_stime)


def call(*command, cwd=None):
    """What the command prints. If it fails, so does the benchmark."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def print_table(title, columns, rows):
    table = Table(box=box.MARKDOWN)
    for index, column in enumerate(columns):
        table.add_column(column, justify="right" if index else "left")
    for row in rows:
        table.add_row(*row)
    print(title)
    print(f"Host: {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    Console(markup=False, highlight=False, width=140).print(table)


def finish(results):
    """Print why each failed compile failed, and exit with status 1 if any did."""
    failures = {name: result.error for name, result in results.items() if result.error}
    for name, error in failures.items():
        print(f"{name}: {error}", file=sys.stderr)
    sys.exit(bool(failures))
