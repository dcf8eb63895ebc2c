"""Time and peak memory of `dfc run --blocks` on a long file, with every result checked."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random

from benchmarks.measure import call, print_table

MOST_MEGABYTES = 300
KEY = 0x9E3779B9
# With state, so that a block which is lost, repeated or run from a fresh start changes the rest.
PROGRAM = """\
cipher chain(once key: u32, block: u32) -> u32 {
    state last: u32 = 0
    last = ((block ^ last) <<< 5) + key
    return last
}
"""
FORMS = {"raw": ["--raw"], "text": [], "json": ["--raw", "--json"]}
DFC = (sys.executable, "-m", "dfc")
CHUNK = 1 << 16


def write_inputs(folder, size):
    """Gives the digest of the results in hex. Nothing large is held, since a child's peak memory
    starts at its parent's."""
    rng, last, digest = Random(0), 0, hashlib.sha256()
    with (folder / "blocks.bin").open("wb") as raw, (folder / "blocks.txt").open("w") as text:
        for done in range(0, size, CHUNK):
            data = rng.randbytes(min(CHUNK, size - done))
            raw.write(data)
            text.write(data.hex("\n", 4) + "\n")
            for at in range(0, len(data), 4):
                word = int.from_bytes(data[at : at + 4]) ^ last
                last = ((word << 5 | word >> 27) + KEY) % 2**32
                digest.update(b"%08x" % last)
    return digest.digest()


def measured(arguments, form):
    """The digest of the results in hex, the seconds, the CPU seconds and the peak megabytes."""
    start, digest = time.perf_counter(), hashlib.sha256()
    with subprocess.Popen([*DFC, "run", *arguments], stdout=subprocess.PIPE) as process:
        if form == "json":
            process.stdout.read(len(json.dumps({"results": []})) - 2)
        while data := process.stdout.read(CHUNK):
            digest.update(data.hex().encode() if form == "raw" else re.sub(rb"\W", b"", data))
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    seconds = time.perf_counter() - start
    right = None if process.returncode else digest.digest()
    return right, seconds, usage.ru_utime + usage.ru_stime, megabytes


def machine(name, source, stack):
    """The arguments that make `dfc run` use it."""
    if name == "interpreter":
        return [source]
    target, folder = "ga144" if name == "board" else name, source.with_name(name)
    call(*DFC, "compile", source, "--target", target, "--effort", "quick", "-o", folder)
    if name != "board":
        return [folder / "chain.json"]
    command = [*DFC, "board"]
    board = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(board.terminate)
    return [folder / "chain.json", "--port", board.stdout.readline().strip(), "--timeout", "60"]


def main():
    usual = ["interpreter", "ga144", "lpsp", "c", "rv32"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machines", nargs="*", default=usual, help="targets, or `board`")
    parser.add_argument("--kib", type=int, default=16 << 10, help="the length of the input")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    options = parser.parse_args()

    rows, failed = [], False
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        (source := folder / "chain.df").write_text(PROGRAM)
        expected = write_inputs(folder, options.kib << 10)
        for each in options.machines:
            arguments = [*machine(each, source, stack), f"key={KEY:08x}", "--blocks"]
            for form in options.forms:
                file = folder / ("blocks.txt" if form == "text" else "blocks.bin")
                digest, *cost = measured([*arguments, file, *FORMS[form]], form)
                failed |= digest != expected or cost[-1] >= MOST_MEGABYTES
                verdict = "right" if digest == expected else "wrong"
                rows.append([each, form, verdict, *(f"{figure:.0f}" for figure in cost)])
    columns = ["machine", "form", "results", "s", "CPU s", "peak MB"]
    print_table(f"{options.kib:,} KiB in blocks of 4 bytes", columns, rows)
    sys.exit(failed)


if __name__ == "__main__":
    main()
