"""`rv32` beside the eSi-RISC and Fulmine papers; or every example on `c` and `rv32`."""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import dfc
from benchmarks.measure import call, print_table
from dfc import bundled

SOFTWARE_LIMIT, HARDWARE_LIMIT = 1641, 488
TOLERANCE = 0.1
SBOX_ONLY = {"table_bytes": 0}
# The file, its options, the eSi-3250's cycles and code bytes for that form, and the limit.
AES = [
    ("aes.df", {}, (), SOFTWARE_LIMIT),
    ("aes_bytes.df", {}, (), SOFTWARE_LIMIT),
    ("aes_columns.df", {}, (), SOFTWARE_LIMIT),
    ("aes_transposed.df", {}, (), SOFTWARE_LIMIT),
    ("aes_bytes.df", SBOX_ONLY, (4606, 618), None),
    ("aes_columns.df", SBOX_ONLY, (1309, 894), None),
    ("aes_transposed.df", SBOX_ONLY, (1252, 978), SOFTWARE_LIMIT),
    ("aes_transposed.df", {"unroll": 0}, (1252, 978), None),
    ("aes_transposed.df", {"machine": "esi-risc"}, (488, 546), HARDWARE_LIMIT),
    ("aes_transposed.df", {"machine": "esi-risc", "unroll": 0}, (488, 546), None),
]


def aes():
    rows, misses = [], []
    for name, options, published, limit in AES:
        figures = dfc.compile(name, "rv32", **options).figures
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
        shown = ("instructions", "session_instructions", "code_bytes", "table_bytes")
        numbers = [*(figures[n] for n in shown), *published]
        rows.append([f"{name} {flags}", *(f"{number:,}" for number in numbers)])
        if limit and figures["instructions"] > limit:
            misses.append(f"{rows[-1][0]} takes more than {limit} instructions")
    columns = ["AES-128", "instructions", "session", "code bytes", "table bytes"]
    columns += ["eSi-3250 cycles", "code bytes"]
    print_table("Emulated RV32IMC. Instructions are not cycles.", columns, rows)
    return misses


def hwcrypt():
    def cycles(name, entry=None, **defines):
        compiled = dfc.compile(name, "rv32", entry=entry, defines=defines, machine="hwcrypt")
        return compiled.figures["hardware_cycles"]

    def per_byte(entry):
        """The paper's rates leave out re-keying, so they are what 32 more bytes cost."""
        chip = {"S_E": 12, "S_H": 20, "RATE": 16}
        short, long = (cycles("isap.df", entry, **chip, MESSAGE_BYTES=n) for n in (16, 48))
        return (long - short) / 32

    results = [
        ("2PRG, cycles a byte", cycles("two_prg.df") / 16, 0.38),
        ("ISAP encryption, cycles a byte", per_byte("enc"), 0.38),
        ("re-keying, cycles", cycles("rekey.df"), 56),
        ("ISAPRK on 144 bits, cycles", cycles("isap.df", "rekey", A=0, REKEY_BYTES=18), 739),
        # 2.95 Gbit/s at 356 MHz. Nothing was fitted to this, so it tests what was.
        ("ISAP encryption and hashing, cycles a byte", per_byte("encrypt"), 0.965),
    ]
    rows = [
        [name, f"{ours:.3g}", f"{paper:g}", f"{ours / paper - 1:+.1%}"]
        for name, ours, paper in results
    ]
    title = "HWCRYPT's own cycles. Its overheads are fitted to ISAP encryption and to ISAPRK."
    print_table(title, ["", "model", "paper", "difference"], rows)
    return [
        f"{n} is too far off" for n, ours, paper in results if abs(ours / paper - 1) > TOLERANCE
    ]


def examples(names=(), command=(sys.executable, "-m", "dfc")):
    """Each cipher is compiled, run and verified by that command, in an empty folder."""
    rows, misses = [], []
    for name in names or bundled.paths():
        path = bundled.locate(name).resolve() if names else name
        for signature in dfc.check(path).ciphers:
            entry = signature.partition("(")[0]
            inputs, wanted = sample(dfc.Source(path, entry=entry))
            row = [f"{Path(name).name} {entry}"]
            for target in ("c", "rv32"):
                with tempfile.TemporaryDirectory() as folder:
                    use = partial(call, *command, cwd=folder)
                    start = sum(os.times()[2:4])
                    options = ("--target", target, "--entry", entry, "--json")
                    summary = json.loads(use("compile", path, *options))
                    row.append(f"{sum(os.times()[2:4]) - start:.1f}")
                    if use("run", summary["files"][0], *inputs).strip() != wanted:
                        misses.append(f"{row[0]} gives a wrong result on {target}")
                    use("verify", summary["files"][0], "--source", path)
            shown = ("instructions", "session_instructions", "code_bytes", "table_bytes")
            rows.append([*row, *(f"{summary[n]:,}" for n in shown)])
            print(*rows[-1], file=sys.stderr)
    columns = ["cipher", "c CPU s", "rv32 CPU s", "instructions", "session", "code", "tables"]
    print_table("Compile times, and the figures of rv32. Sizes are in bytes.", columns, rows)
    return misses


def sample(source):
    """The arguments for one block, from a known answer if there is one, and the result."""
    ports = source.open_signature.inputs
    values = {port.name: 1 for port in ports}
    for case in source.tests()[:1]:
        values = {**case.session.once, **case.session.blocks[0]}
    inputs = [f"{p.name}={values[p.name].to_bytes(p.count * p.stride // 8).hex()}" for p in ports]
    return inputs, source.run(**values).hex()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["aes", "hwcrypt", "examples"])
    parser.add_argument("files", nargs="*", help="for `examples`, only these")
    arguments = parser.parse_args()
    if arguments.part == "examples":
        misses = examples(arguments.files)
    else:
        parts = [part for part in (aes, hwcrypt) if arguments.part in (None, part.__name__)]
        misses = [miss for part in parts for miss in part()]
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
