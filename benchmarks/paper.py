"""AES on the simulated GA144, beside the published figures for the chip.

The paper is Schneider, von Maurich, Güneysu and Oswald, "Cryptographic Algorithms on the GA144
Asynchronous Multi-Core Processor". Its figures were measured on silicon at 1.8 V (its table 1) with
a new key for every block, so they compare with cold latency.
"""

import argparse

import dfc
from benchmarks.busy_chip import instructions_per_second
from benchmarks.measure import COLUMNS, ROOT, compile_measured, figure_cells, finish, print_table

# By key size: µs, nodes and µJ. The paper gives one count of nodes for encryption.
PAPER = {128: ("45.1", "17", "0.63"), 192: ("51.4", "17", "0.65"), 256: ("64.1", "17", "0.86")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, nargs="+", choices=PAPER, default=list(PAPER))
    parser.add_argument("--tuned", metavar="IMAGE", help="also measure this image of AES")
    arguments = parser.parse_args()

    rows, results = [], {}
    for bits in arguments.bits:
        cold, nodes, energy = PAPER[bits]
        rows.append([f"AES-{bits}, paper (silicon)", cold, "", nodes, energy])
        for effort in ("normal", "quick") if bits == 128 else ("normal",):
            name = f"AES-{bits}, dfc --effort {effort}"
            options = ["-D", f"KEY_BITS={bits}", "--effort", effort]
            results[name] = compile_measured(ROOT / "examples/aes.df", *options)
            rows.append([name, *results[name].cells()])
    if arguments.tuned:
        tuned = dfc.load(arguments.tuned)
        tuned.verify(reference="aes")
        rows.append(["AES, tuned image", *figure_cells(tuned.figures)])
    print_table("AES encryption; all but the paper's rows are simulated", ["", *COLUMNS], rows)
    print(
        f"Simulator, all nodes busy: {instructions_per_second() / 1e6:.0f} million instructions/s"
    )
    finish(results)


if __name__ == "__main__":
    main()
