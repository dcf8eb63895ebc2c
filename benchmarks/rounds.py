"""Shows how compile time grows with the number of rounds, beside the simulated time."""

import argparse

from benchmarks.measure import COLUMNS, ROOT, compile_measured, finish, print_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", nargs="*", type=int, default=[22, 220, 2200])
    parser.add_argument("--program", default=ROOT / "benchmarks/rounds.df", help="has param ROUNDS")
    parser.add_argument("--effort", default="normal")
    arguments = parser.parse_args()

    results = {
        rounds: compile_measured(
            arguments.program, "-D", f"ROUNDS={rounds}", "--effort", arguments.effort
        )
        for rounds in arguments.rounds
    }
    first = results[arguments.rounds[0]]
    rows = []
    for rounds, result in results.items():
        growth = []
        if not first.error and not result.error:
            simulated = result.summary["cold_latency_ns"] / first.summary["cold_latency_ns"]
            growth = [f"{simulated:.1f}x", f"{result.seconds / first.seconds:.1f}x"]
        rows.append([str(rounds), *result.cells(), *growth])
    columns = ["rounds", *COLUMNS, "simulated time", "compile time"]
    print_table(f"Simulated GA144, --effort {arguments.effort}", columns, rows)
    finish(results)


if __name__ == "__main__":
    main()
