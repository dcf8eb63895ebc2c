"""Installs dfc from a wheel and from a git URL, and uses each in an empty folder. Then it adds the
extra `cpu` and the example plugin to the first, and compiles, runs and verifies every example on
`c` and `rv32`.

Both come from the last commit. The wheel is built from the source distribution, so a file that is
missing from either shows here.
"""

import argparse
import json
import sys
import tempfile
import time
import timeit
import venv
from pathlib import Path

from benchmarks.cpu import examples
from benchmarks.measure import ROOT, call

# FIPS 197, appendix C.1.
INPUTS = ["key=000102030405060708090a0b0c0d0e0f", "block=00112233445566778899aabbccddeeff"]
RESULT = "69c4e0d86a7b0430d8cdb78070b4c55a"
HELP_SECONDS = 0.5


def try_install(label, requirement, folder):
    start = time.perf_counter()
    venv.create(folder / "venv", with_pip=True)
    call(folder / "venv/bin/pip", "install", requirement)
    installed = time.perf_counter()
    dfc, empty = folder / "venv/bin/dfc", folder / "empty"
    empty.mkdir()
    call(dfc, "examples", cwd=empty)
    call(dfc, "compile", "aes.df", "--target", "ga144", "--effort", "quick", cwd=empty)
    if (result := call(dfc, "run", "aes.json", *INPUTS, cwd=empty).strip()) != RESULT:
        sys.exit(f"{label}: the image gives {result}, not {RESULT}")
    print(f"{label}: installed in {installed - start:.0f} s; compiled and ran AES")


def time_help(folder):
    seconds = min(timeit.repeat(lambda: call(folder / "venv/bin/dfc", "--help"), number=1))
    print(f"dfc --help: {seconds:.2f} s, the best of five")
    return [f"dfc --help takes over {HELP_SECONDS} s"] if seconds > HELP_SECONDS else []


def try_plugin(plugin, folder):
    """`folder` has a venv with dfc in it."""
    dfc, empty = folder / "venv/bin/dfc", folder / "plugin"
    empty.mkdir()
    before = set(json.loads(call(dfc, "targets", "--json")))
    call(folder / "venv/bin/pip", "install", plugin)
    if (added := set(json.loads(call(dfc, "targets", "--json"))) - before) != {"serial"}:
        sys.exit(f"the plugin adds the targets {sorted(added)}")
    call(dfc, "compile", "speck.df", "--target", "serial", cwd=empty)
    print("plugin: adds serial, and compiled Speck")


def try_cpu(wheel, folder):
    """`folder` has a venv with that wheel in it, and no extra."""
    dfc, empty = folder / "venv/bin/dfc", folder / "cpu"
    empty.mkdir()
    call(dfc, "compile", "speck.df", "--target", "c", cwd=empty)
    call(folder / "venv/bin/pip", "install", f"{wheel}[cpu]")
    for machine, name in (("esi-risc", "aes_transposed.df"), ("hwcrypt", "two_prg.df")):
        call(dfc, "compile", name, "--target", "rv32", "--machine", machine, cwd=empty)
    return examples(command=[dfc])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["wheel", "git", "plugin", "cpu"])
    part, misses = parser.parse_args().part, []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if part != "git":
            call("git", "clone", ROOT, scratch / "clone")
            call(sys.executable, "-m", "build", "--outdir", scratch / "dist", scratch / "clone")
            (wheel,) = scratch.glob("dist/*.whl")
            try_install("wheel", wheel, scratch / "wheel")
            if part in (None, "plugin"):
                try_plugin(scratch / "clone/examples/plugins/dfc-serial", scratch / "wheel")
            if part in (None, "cpu"):
                misses += try_cpu(wheel, scratch / "wheel")
            misses += time_help(scratch / "wheel")
        if part in (None, "git"):
            try_install("git URL", f"git+{ROOT.as_uri()}", scratch / "git")
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
