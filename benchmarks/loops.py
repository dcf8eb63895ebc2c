"""Compiles one round as a loop of ever more turns, and pasted sixty times."""

import sys
import tempfile
from pathlib import Path

import dfc
from benchmarks.measure import compile_measured, finish, print_table

ROUND = "(a, b) = (b, ((a <<< 3) + b) ^ k)"
MOST_SECONDS, MOST_MEGABYTES = 60, 300
PASTED = 60


def written(folder, body):
    path = Path(folder, "rounds.df")
    head = "cipher f(once k: u16, x: u16[2]) -> u16[2] {\nvar (a, b) = x"
    path.write_text(f"{head}\n{body}\nreturn [a, b]\n}}\n")
    return path


def main():
    results, rows, misses = {}, [], []
    with tempfile.TemporaryDirectory() as folder:
        for turns in (4000, 40_000, 400_000):
            path = written(folder, f"for i in 0..{turns} {{ {ROUND} }}")
            size = sum(len(body.ops) for body in dfc.Source(path).program.structured().bodies())
            for target in ("ga144", "lpsp"):
                name = f"{turns:,} turns, {target}"
                results[name] = cost = compile_measured(path, "--effort", "quick", target=target)
                cold = f"{cost.summary.get('cold_latency_ns', 0) / 1e6:.2f}"
                spent = [f"{cost.cpu_seconds:.0f}", f"{cost.megabytes:.0f}"]
                rows.append([name, str(size), cold, *spent])
                if cost.cpu_seconds > MOST_SECONDS or cost.megabytes > MOST_MEGABYTES:
                    misses.append(f"{name}: over {MOST_SECONDS} CPU s or {MOST_MEGABYTES} MB")
        bodies = {"loop": f"for i in 0..{PASTED} {{ {ROUND} }}", "pasted": f"{ROUND}\n" * PASTED}
        for name, body in bodies.items():
            results[name] = compile_measured(written(folder, body), "--optimize", "nodes")
    columns = ["program", "operations in the IR", "simulated cold ms", "CPU s", "peak MB"]
    print_table("One round in a loop, --effort quick", columns, rows)
    loop, pasted = (results[name].summary.get("nodes", 0) for name in bodies)
    print(f"{PASTED} rounds, --optimize nodes: {loop} nodes as a loop, and {pasted} pasted")
    misses += ["the pasted rounds take over one node more"] * (pasted > loop + 1)
    if misses:
        sys.exit("\n".join(misses))
    finish(results)


if __name__ == "__main__":
    main()
