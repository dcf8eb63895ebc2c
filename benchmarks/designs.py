"""Compiles the examples for each published GA144 design, and shows them side by side."""

import argparse
import sys
from dataclasses import dataclass

from benchmarks.measure import ROOT, compile_measured, finish, print_table

AES = ROOT / "examples/aes.df"
KEY = "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4"

UNITS = {
    "cold_latency_ns": ("µs", 1000),
    "energy_nj": ("nJ", 1),
    "throughput_mbps": ("Mbit/s", 1),
}


@dataclass(frozen=True)
class Design:
    name: str
    options: str
    published: str
    figure: str = "cold_latency_ns"
    source: object = AES


def designs():
    for bits, published in ((128, "45.1"), (192, "51.4"), (256, "64.1")):
        yield Design(f"encrypt-{bits}", f"-D KEY_BITS={bits} --max-nodes 17", published)
    for bits, published in ((128, "74.2"), (192, "85.2"), (256, "110.6")):
        options = f"-D KEY_BITS={bits} --entry decrypt --max-nodes 21"
        yield Design(f"decrypt-{bits}", options, published)
    yield Design("any-size", "", "35.6 on 21 nodes")
    yield Design("energy", "--optimize energy", "630", "energy_nj")
    yield Design("instances", "--instances max", "16.88 from 6", "throughput_mbps")
    yield Design("instances-decrypt", "--entry decrypt --instances max", "5", "throughput_mbps")
    for bits, published in ((128, "45.35"), (192, "42.57"), (256, "39.96")):
        options = f"-D KEY_BITS={bits} --optimize throughput --fix key={KEY[: bits // 4]}"
        yield Design(f"pipeline-{bits}", options, published, "throughput_mbps")
    options = f"--entry decrypt --optimize throughput --fix key={KEY[:32]}"
    yield Design("pipeline-decrypt", options, "", "throughput_mbps")
    yield Design("md5", "", "47.9 on 15 nodes", "latency_ns", ROOT / "examples/md5.df")
    yield Design("stranger", "--max-nodes 17", "", source=ROOT / "benchmarks/stranger.df")


def cells(design, result):
    unit, scale = UNITS.get(design.figure, UNITS["cold_latency_ns"])
    cost = [f"{result.seconds:.0f}", f"{result.cpu_seconds:.0f}"]
    if result.error:
        return [design.name, "failed", design.published, "", "", *cost]
    summary = result.summary
    figure = f"{summary[design.figure] / scale:.2f} {unit}"
    counts = [str(summary["nodes"]), str(summary["instances"])]
    return [design.name, figure, design.published, *counts, *cost]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the designs with these names")
    arguments = parser.parse_args()

    results, rows = {}, []
    for design in designs():
        if not arguments.names or design.name in arguments.names:
            results[design.name] = compile_measured(design.source, *design.options.split())
            rows.append(cells(design, results[design.name]))
            print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    columns = ["design", "simulated", "published", "nodes", "instances", "compile s", "CPU s"]
    print_table("Simulated GA144 at 1.8 V, beside the published designs", columns, rows)
    finish(results)


if __name__ == "__main__":
    main()
