"""Compiles the symmetric ciphers of the examples and tests/programs, with time and memory."""

import argparse
import sys

import dfc
from benchmarks.measure import APART, COLUMNS, ROOT, compile_measured, finish, print_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only files whose name holds one of these")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--unseen", action="store_true", help="benchmarks/unseen instead")
    arguments = parser.parse_args()

    results = {}
    folders = ["benchmarks/unseen"] if arguments.unseen else ["examples", "tests/programs"]
    for path in (path for folder in folders for path in sorted(ROOT.glob(f"{folder}/*.df"))):
        if path.name in APART:
            continue
        if arguments.names and not any(name in path.name for name in arguments.names):
            continue
        for signature in dfc.check(path).ciphers:
            entry = signature.partition("(")[0]
            name = f"{path.relative_to(ROOT)} {entry}"
            results[name] = compile_measured(path, "--entry", entry, "--effort", arguments.effort)
            print(name, *results[name].cells(), file=sys.stderr)
    rows = [[name, *result.cells()] for name, result in results.items()]
    print_table(f"Simulated GA144, --effort {arguments.effort}", ["program", *COLUMNS], rows)
    finish(results)


if __name__ == "__main__":
    main()
