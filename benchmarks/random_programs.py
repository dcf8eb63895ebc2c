"""Compiles and verifies seeded random programs, and sorts the failures by kind."""

import argparse
import os
import re
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import compile_measured
from tests.random_programs import program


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, nargs="+", help="these seeds instead")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--timeout", type=int, default=180, help="seconds for one program")
    parser.add_argument("--save", type=Path, default=Path("out/random"), help="where failures go")
    arguments = parser.parse_args()
    seeds = arguments.seeds or range(arguments.first, arguments.first + arguments.count)

    # A process for each program, so that a crash or a hang in C++ costs only that one.
    def attempt(seed):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"random{seed}.df")
            path.write_text(program(seed))
            return compile_measured(path, "--effort", arguments.effort, timeout=arguments.timeout)

    failures, seconds = defaultdict(list), {}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for seed, result in zip(seeds, pool.map(attempt, seeds), strict=True):
            seconds[seed] = result.seconds
            if result.error:
                failures[kind_of(result.error)].append(seed)
                arguments.save.mkdir(parents=True, exist_ok=True)
                (arguments.save / f"random{seed}.df").write_text(program(seed))
                (arguments.save / f"random{seed}.txt").write_text(result.error + "\n")
                print(f"seed {seed}: {kind_of(result.error)}", file=sys.stderr)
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
