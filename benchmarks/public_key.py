"""Compiles the public-key examples at full size, and holds them to their targets."""

import argparse
import sys
from typing import NamedTuple

from benchmarks.measure import ROOT, compile_measured, finish, print_table


class Job(NamedTuple):
    name: str
    file: str
    entry: str
    options: tuple = ()
    paper: str = ""
    most_ms: float | None = None
    slow: bool = False


LOOPS = [
    Job(
        f"loop of {turns:,}",
        "../benchmarks/squarings.df",
        "square",
        ("-D", f"TURNS={turns}"),
        slow=True,
    )
    for turns in (1000, 100_000)
]
PAPER_CLOCK = ("--machine", "50mhz")
JOBS = {
    "ga144": [
        Job("RSA-1024 modexp", "rsa.df", "modexp", (), "598.1 ms, 22.3 mJ, 107 nodes", 120),
        Job("RSA-1024 crt", "rsa.df", "crt"),
        Job("RSA-1024 encrypt", "rsa.df", "encrypt"),
        Job("RSA-512 modexp", "rsa.df", "modexp", ("-D", "BITS=512")),
        Job("RSA-256 modexp", "rsa.df", "modexp", ("-D", "BITS=256")),
        Job("K-163", "ecc163.df", "k163"),
        Job("B-163", "ecc163.df", "b163"),
        Job("RSA-2048 modexp", "rsa.df", "modexp", ("-D", "BITS=2048"), slow=True),
        *LOOPS,
    ],
    # The paper's times are taken to be at 50 MHz, as its time for AES is. Its ECC figure is for
    # two scalar multiplications, so each gets half of 100 ms.
    "lpsp": [
        Job("RSA-1024 crt", "rsa.df", "crt"),
        Job("RSA-1024 crt, 50 MHz", "rsa.df", "crt", PAPER_CLOCK, "774 ms", 774),
        Job("RSA-1024 modexp", "rsa.df", "modexp"),
        Job("RSA-512 crt", "rsa.df", "crt", ("-D", "BITS=512")),
        Job("RSA-256 crt", "rsa.df", "crt", ("-D", "BITS=256")),
        Job("RSA-2048 encrypt", "rsa.df", "encrypt", ("-D", "BITS=2048"), slow=True),
        Job("K-163", "ecc163.df", "k163"),
        Job("K-163, 50 MHz", "ecc163.df", "k163", PAPER_CLOCK, "413.56 ms for two", 50),
        Job("B-163", "ecc163.df", "b163"),
        Job("B-163, 50 MHz", "ecc163.df", "b163", PAPER_CLOCK, "413.56 ms for two", 50),
        *LOOPS,
    ],
}
COLUMNS = ["job", "cold ms", "later ms", "nodes", "mJ", "compile s", "CPU s", "peak MB", "paper"]


def cells(result):
    summary = result.summary
    figures = ["failed", "", "", ""]
    if not result.error:
        figures = [f"{summary[name] / 1e6:.2f}" for name in ("cold_latency_ns", "latency_ns")]
        figures.append(str(summary.get("nodes", "")))
        figures.append(f"{summary['energy_nj'] / 1e6:.2f}" if "energy_nj" in summary else "")
    costs = result.seconds, result.cpu_seconds, result.megabytes
    return [*figures, *(f"{cost:.0f}" for cost in costs)]


def misses(job, result):
    if not result.error and job.most_ms and result.summary["cold_latency_ns"] > job.most_ms * 1e6:
        yield f"{job.name} takes more than {job.most_ms} ms"


def ga144_misses(results):
    """Against the paper's energy and size, and for the gain from the Chinese remainder theorem."""
    plain, crt = (results.get(f"ga144, RSA-1024 {entry}") for entry in ("modexp", "crt"))
    if plain and not plain.error:
        if plain.summary["energy_nj"] > 22.3e6 or plain.summary["nodes"] > 107:
            yield "RSA-1024 modexp takes more energy or nodes than the paper's"
        cold = "cold_latency_ns"
        if crt and not crt.error and 2 * crt.summary[cold] > plain.summary[cold]:
            yield "RSA-1024 crt is not twice as fast as modexp"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only jobs whose name holds one of these")
    parser.add_argument("--target", choices=JOBS, action="append")
    arguments = parser.parse_args()

    results, missed = {}, []
    for target in arguments.target or JOBS:
        rows = []
        for job in JOBS[target]:
            named = any(name in job.name for name in arguments.names)
            if named or not (arguments.names or job.slow):
                options = ("--entry", job.entry, *job.options)
                path = ROOT / "examples" / job.file
                result = compile_measured(path, *options, timeout=3600, target=target)
                results[f"{target}, {job.name}"] = result
                rows.append([job.name, *cells(result), job.paper])
                missed += misses(job, result)
                print(*rows[-1], file=sys.stderr)
        print_table(f"Simulated {target.upper()}", COLUMNS, rows)
    if missed := [*missed, *ga144_misses(results)]:
        sys.exit("\n".join(missed))
    finish(results)


if __name__ == "__main__":
    main()
