"""Compiles ISAP, the 2PRG and re-keying for both machines, and holds each image to its answers."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import dfc
from benchmarks import isap_answers
from benchmarks.measure import print_table
from dfc.driver import build
from dfc.request import request_of
from dfc.verification import Checks

TARGETS = ("ga144", "lpsp")
# The file, the entry and the params.
OTHERS = {
    "k128a-enc": ("isap.df", "enc", {}),
    "k128a-mac": ("isap.df", "mac", {}),
    "k128a-isaprk": ("isap.df", "rekey", {}),
    "2prg": ("two_prg.df", "encrypt", {}),
    "rekey-1": ("rekey.df", "rekey", {}),
    "rekey-2": ("rekey.df", "rekey", {"ORDER": 2}),
}
WHOLE = {
    f"{variant}-{entry}": (variant, entry)
    for variant in isap_answers.VARIANTS
    for entry in ("encrypt", "decrypt")
}
COLUMNS = ["program", "target", "latency µs", "size", "answers", "blocks simulated", "CPU s"]


def jobs(names, all_lengths, folder):
    """Lengths are fixed at compile time, so each of ISAP's answers needs a program of its own."""
    for name in names:
        if name in OTHERS:
            file, entry, defines = OTHERS[name]
            yield name, dfc.Source(file, entry=entry, defines=defines), ()
            continue
        variant, entry = WHOLE[name]
        for lengths in all_lengths:
            path = Path(folder, "answers.rsp")
            path.write_text(isap_answers.records(variant, lengths))
            defines = isap_answers.defines(variant, lengths)
            source = dfc.Source("isap.df", entry=entry, defines=defines)
            yield f"{name} {lengths[0]}+{lengths[1]}", source, (path,)


def measure(source, vectors, target, effort):
    """The cells after the target's. A wrong answer raises `VerificationError`."""
    start = time.process_time()
    image = build(source, request_of(target, {"effort": effort}), Checks(vectors=vectors, trials=1))
    summary, checked = image.summary, image.verification
    return [
        f"{summary['latency_ns'] / 1000:.1f}",
        f"{summary['nodes']} nodes" if "nodes" in summary else f"{summary['store_words']} commands",
        str(checked.tests + checked.vectors),
        str(checked.simulated_blocks),
        f"{time.process_time() - start:.0f}",
    ]


def lengths_of(text):
    """The pairs that `AD+MESSAGE` or `all` names."""
    known = {f"{ad}+{message}": (ad, message) for ad, message in isap_answers.TAGS}
    if text != "all" and text not in known:
        raise argparse.ArgumentTypeError(f"choose from all, {', '.join(known)}")
    return list(known.values()) if text == "all" else [known[text]]


def main():
    names = [*WHOLE, *OTHERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(names)}")
    parser.add_argument("--target", choices=TARGETS)
    parser.add_argument("--effort", default="quick")
    parser.add_argument(
        "--lengths",
        type=lengths_of,
        action="append",
        metavar="AD+MESSAGE",
        help="in bytes, for ISAP as a whole, or `all`; repeatable; the default is 16+16",
    )
    given = parser.parse_args()
    if unknown := set(given.names) - set(names):
        parser.error(f"there is no program {min(unknown)}; choose from {', '.join(names)}")
    lengths = [pair for pairs in given.lengths or [[(16, 16)]] for pair in pairs]

    rows, failed = [], False
    with tempfile.TemporaryDirectory() as folder:
        for name, source, vectors in jobs(given.names or names, lengths, folder):
            for target in [given.target] if given.target else TARGETS:
                try:
                    rows.append([name, target, *measure(source, vectors, target, given.effort)])
                except dfc.DfcError as error:
                    rows.append([name, target, "failed"])
                    failed = True
                    print(error, file=sys.stderr)
                print(*rows[-1], sep=", ", file=sys.stderr)
    print_table(f"Simulated, --effort {given.effort}", COLUMNS, rows)
    sys.exit(failed)


if __name__ == "__main__":
    main()
