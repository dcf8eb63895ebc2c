"""Compiles and verifies seeded random programs, and sorts the failures by kind."""

import argparse
import importlib
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from multiprocessing.connection import wait
from pathlib import Path

import dfc
from tests.random_programs import program

GENERATORS = {"ga144": "dfc.backends.ga144.mapper", "lpsp": "dfc.backends.lpsp.codegen"}


def kind_of(error):
    """An error without its particulars. A crash is known by the place of its last frame."""
    lines = error.strip().splitlines()
    if error.startswith("crashed"):
        frames = re.findall(r'File ".*?([^/"]+)", line (\d+)', error)
        return (
            f"crash at {':'.join(frames[-1])}: {lines[-1].partition(':')[0]}"
            if frames
            else lines[0]
        )
    return re.sub(
        r"`[^`]*`|\d+", "_", re.sub(r"(, on| for) (random|edge|the test)[^:]*", "", lines[0])
    )


def attempt(path, target, effort, timeout):
    """Runs in a process of its own, so that a crash or a hang in C++ costs only this program."""
    signal.alarm(timeout)
    try:
        dfc.compile(path, target, effort=effort)
    except dfc.DfcError as error:
        path.with_suffix(".txt").write_text(str(error))
    except Exception:
        path.with_suffix(".txt").write_text(f"crashed\n{traceback.format_exc()}")


def attempts(seeds, folder, arguments):
    """Yields each seed as it ends, with its seconds and its error, if any."""
    # Forking after the slow imports spares each program a second or two.
    if arguments.target in GENERATORS:
        importlib.import_module(GENERATORS[arguments.target])
    dfc.check("speck.df")
    context = multiprocessing.get_context("fork")
    pending, running = list(reversed(seeds)), {}
    while pending or running:
        while pending and len(running) < arguments.jobs:
            seed = pending.pop()
            path = folder / f"random{seed}.df"
            path.write_text(program(seed))
            process = context.Process(
                target=attempt, args=(path, arguments.target, arguments.effort, arguments.timeout)
            )
            process.start()
            running[process.sentinel] = (process, seed, path.with_suffix(".txt"), time.monotonic())
        for sentinel in wait(running):
            process, seed, report, start = running.pop(sentinel)
            process.join()
            error = report.read_text() if report.exists() else None
            if process.exitcode:
                error = f"crashed or ran out of time, with status {process.exitcode}"
            yield seed, time.monotonic() - start, error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, nargs="+", help="these seeds instead")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--target", default="ga144")
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--timeout", type=int, default=180, help="seconds for one program")
    parser.add_argument("--save", type=Path, default=Path("out/random"), help="where failures go")
    arguments = parser.parse_args()
    seeds = arguments.seeds or range(arguments.first, arguments.first + arguments.count)

    failures, seconds = defaultdict(list), {}
    with tempfile.TemporaryDirectory() as folder:
        for seed, elapsed, error in attempts(seeds, Path(folder), arguments):
            seconds[seed] = elapsed
            if error:
                failures[kind_of(error)].append(seed)
                arguments.save.mkdir(parents=True, exist_ok=True)
                (arguments.save / f"random{seed}.df").write_text(program(seed))
                (arguments.save / f"random{seed}.txt").write_text(error + "\n")
                print(f"seed {seed}: {kind_of(error)}", file=sys.stderr)
            if len(seconds) % 50 == 0:
                print(f"{len(seconds)} of {len(seeds)} done", file=sys.stderr)

    failed = sum(map(len, failures.values()))
    slowest = max(seconds, key=seconds.get)
    print(f"{len(seeds) - failed} of {len(seeds)} programs compiled and verified")
    mean = sum(seconds.values()) / len(seconds)
    print(f"mean {mean:.1f} s; slowest {seconds[slowest]:.1f} s, seed {slowest}")
    for kind, members in sorted(failures.items(), key=lambda item: -len(item[1])):
        print(f"{len(members):5}  {kind}\n       seeds {' '.join(map(str, members[:20]))}")
    if failed:
        sys.exit(f"their sources and errors are in {arguments.save}")


if __name__ == "__main__":
    main()
