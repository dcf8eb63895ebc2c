"""What `--mask 1` costs, and whether masked AES-128 leaks on the simulated GA144.

python -m benchmarks.masking [aes] [others] [--image FILE] [--traces N]
"""

import argparse
import sys

import dfc
from benchmarks.measure import ROOT, print_table

AES = ROOT / "examples/aes.df"
OTHERS = {
    "ga144": ("speck.df", "present.df", "keccak.df"),
    "lpsp": ("speck.df", "aes.df", "keccak.df"),
}
FEW_TRACES = 1000  # enough where a leak is expected
OTHER_TRACES = 1000


def cost_cells(plain, masked):
    before, after = (program.figures["cold_latency_ns"] / 1000 for program in (plain, masked))
    nodes = [str(program.figures.get("nodes", "")) for program in (plain, masked)]
    return [
        f"{before:.1f}",
        f"{after:.1f}",
        f"{after / before:.1f}",
        *nodes,
        f"{masked.random_bytes}",
    ]


COST = ["plain µs", "masked µs", "times", "plain nodes", "masked nodes", "random bytes"]


def aes(arguments):
    """The tests that went otherwise than they must."""
    if arguments.image:
        masked = dfc.load(arguments.image)
        masked.verify(AES)
    else:
        masked = dfc.compile(AES, mask=1)
        print_table("AES-128 on the GA144, simulated", COST, [cost_cells(dfc.compile(AES), masked)])
    tests = [
        ("weight", False, arguments.traces, False),
        ("weight", True, FEW_TRACES, True),
        ("distance", False, min(arguments.traces, 5000), None),
    ]
    rows, failures = [], []
    for model, zero, traces, must_leak in tests:
        for vary in ("block", "key"):
            found = dfc.leak(
                masked, vary=vary, model=model, zero_masks=zero, traces=traces, jobs=arguments.jobs
            )
            tvla, name = found.tvla, [model, found.masks, vary]
            counts = (traces, len(found.times_ns), tvla.leaking_samples, len(tvla.nodes))
            rows.append([*name, *(f"{count:,}" for count in counts), f"{tvla.max_t:.1f}"])
            print(*rows[-1], file=sys.stderr)
            if not found.constant_time or must_leak not in (None, found.leaks):
                failures.append(", ".join(name))
    columns = ["model", "masks", "random", "traces a set", "samples", "leaking", "on nodes", "|t|"]
    print_table("TVLA of masked AES-128, with no noise and a sample for each step", columns, rows)
    return failures


def others(arguments):
    rows, failures = [], []
    for target, names in OTHERS.items():
        for name in names:
            plain, masked = (
                dfc.compile(ROOT / "examples" / name, target, mask=order, effort="quick")
                for order in (0, 1)
            )
            vary = [port.name for port in masked.open_signature.inputs]
            found = dfc.leak(masked, vary=vary, traces=OTHER_TRACES, jobs=arguments.jobs)
            rows.append([name, target, *cost_cells(plain, masked), f"{found.max_t:.1f}"])
            print(*rows[-1], file=sys.stderr)
            if found.leaks or not found.constant_time:
                failures.append(f"{name} on {target}")
    title = f"At quick effort, with |t| for all inputs random in two sets of {OTHER_TRACES:,}"
    print_table(title, ["program", "target", *COST, "|t|"], rows)
    return failures


def main():
    parts = {"aes": aes, "others": others}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(parts)}")
    parser.add_argument("--image", help="a masked image of AES, to test without compiling")
    parser.add_argument("--traces", type=int, default=50_000, help="in each set, for AES")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part `{min(unknown)}`")
    failures = [failure for name in arguments.parts or parts for failure in parts[name](arguments)]
    sys.exit(f"failed: {'; '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
