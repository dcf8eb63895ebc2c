"""Installs dfc from a wheel and from a git URL, and uses each in an empty folder. Then it adds the
plugin dfc-cpu to the first.

Both come from the last commit. The wheel is built from the source distribution, so a file that is
missing from either shows here.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from benchmarks.measure import ROOT

# FIPS 197, appendix C.1.
INPUTS = ["key=000102030405060708090a0b0c0d0e0f", "block=00112233445566778899aabbccddeeff"]
RESULT = "69c4e0d86a7b0430d8cdb78070b4c55a"


def call(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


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


def try_plugin(plugin, folder):
    """`folder` has a venv with dfc in it."""
    dfc, empty = folder / "venv/bin/dfc", folder / "plugin"
    empty.mkdir()
    before = set(json.loads(call(dfc, "targets", "--json")))
    call(folder / "venv/bin/pip", "install", plugin)
    if (added := set(json.loads(call(dfc, "targets", "--json"))) - before) != {"c", "rv32"}:
        sys.exit(f"the plugin adds the targets {sorted(added)}")
    for options in (["c"], ["rv32"], ["rv32", "--machine", "esi-risc"]):
        call(dfc, "compile", "aes_transposed.df", "--target", *options, "-o", options[0], cwd=empty)
        image = empty / options[0] / "aes_transposed.json"
        if (result := call(dfc, "run", image, *INPUTS).strip()) != RESULT:
            sys.exit(f"{' '.join(options)}: the image gives {result}, not {RESULT}")
        call(dfc, "verify", image)
    print("plugin: adds c and rv32; compiled, ran and verified AES on both")


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        call("git", "clone", ROOT, scratch / "clone")
        call(sys.executable, "-m", "build", "--outdir", scratch / "dist", scratch / "clone")
        (wheel,) = scratch.glob("dist/*.whl")
        try_install("wheel", wheel, scratch / "wheel")
        try_plugin(scratch / "clone/examples/plugins/dfc-cpu", scratch / "wheel")
        try_install("git URL", f"git+{ROOT.as_uri()}", scratch / "git")


if __name__ == "__main__":
    main()
