"""Attacks AES on both simulators as the papers did, and runs the controls of the leak test."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import psutil

import dfc
from benchmarks.measure import ROOT, print_table
from dfc.compiler.verify.sampling import random_session

AES = ROOT / "examples/aes.df"
KEY = "2b7e151628aed2a6abf7158809cf4f3c"  # the GA144 paper's; the LPSP's starts alike

TRACES = 5000
PAPER_CORRELATIONS = (0.08, 0.15)
FIRST_NOISE = 30
OTHER_KEYS = 4
MOST_SECONDS, MOST_MEGABYTES = 60, 1024

LPSP_RUNS = 10_000
SHUFFLES = 16
KEY_ADDITION = "var s = block ^ w[0..16]"
FIRST_ROUND_NS = 800


def measured(*arguments):
    """The command's summary, its wall and CPU seconds, and the most MB that its processes held."""
    command = [sys.executable, "-m", "dfc", "leak", *map(str, arguments), "--json"]
    start, before, peak = time.perf_counter(), os.times(), 0
    with tempfile.TemporaryFile("w+") as out:
        process = psutil.Popen(command, stdout=out, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.1)
        out.seek(0)
        summary = json.load(out)
    if not summary["ok"]:
        sys.exit(summary["error"])
    cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])
    return summary, time.perf_counter() - start, cpu_seconds, peak / 2**20


def peaks_of(summary):
    return [abs(target["correlation"]) for target in summary["cpa"]["targets"]]


def cpa(image, folder):
    def attack(key, noise, *more, traces=TRACES):
        options = ("--cpa", "sub_bytes", "--no-tvla", "--traces", traces, "--noise", noise, "-j", 2)
        return measured(image, f"key={key}", "--source", AES, *options, *more)

    noise = FIRST_NOISE
    while (highest := max(peaks_of((first := attack(KEY, noise))[0]))) > PAPER_CORRELATIONS[1]:
        noise = math.ceil(noise * highest / PAPER_CORRELATIONS[1])
    runs = {"the paper's key": (KEY, first)}
    for seed in range(1, OTHER_KEYS + 1):
        key = Random(seed).randbytes(16).hex()
        runs[f"random key {seed}"] = key, attack(key, noise, "--seed", seed)
    runs["4 times the traces"] = KEY, attack(KEY, noise, traces=4 * TRACES)

    rows = []
    for name, (key, (summary, *cost)) in runs.items():
        found, peaks = summary["cpa"], peaks_of(summary)
        by_peak = sum(target["rank_by_peak"] == 1 for target in found["targets"])
        figures = [found["found"], found["traces_needed"], by_peak]
        spread = f"{min(peaks):.3f}-{max(peaks):.3f}"
        rows.append([name, spread, *map(str, figures), *(f"{each:.0f}" for each in cost)])
        if found["recovered"] != {"key": key}:
            yield f"{name}: only {found['found']} bytes were found"
    columns = ["peaks", "bytes", "traces needed", "bytes by peak alone", "s", "CPU s", "peak MB"]
    title = f"CPA on {TRACES:,} simulated traces of the GA144: 500 MHz, weight, noise {noise} bits"
    print_table(title, ["run", *columns], rows)

    summary, seconds, _, megabytes = first
    if min(peaks_of(summary)) < PAPER_CORRELATIONS[0]:
        yield "a peak correlation is below the paper's"
    if seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES:
        yield f"the attack took {seconds:.0f} s and {megabytes:.0f} MB"
    export = folder / "traces.npz"
    attack(KEY, noise, "--export", export)
    by_evidence, by_peak = scared_keys(np.load(export))
    print(f"scared finds {by_evidence}, or {by_peak} by the peak alone")
    if by_evidence != KEY:
        yield "scared finds another key"


def scared_keys(stored):
    """Its best guesses, when its correlations are ranked as dfc's are, and by their peaks."""
    import scared

    @scared.discriminant
    def evidence(correlations, axis):
        excess = len(traces) * correlations**2 - 16
        return np.nansum(excess.clip(min=0), axis=axis)

    traces = scared.traces.read_ths_from_ram(stored["traces"], plaintext=stored["block"])
    attack = scared.CPAAttack(
        selection_function=scared.aes.selection_functions.encrypt.FirstSubBytes(),
        model=scared.HammingWeight(),
        discriminant=evidence,
    )
    attack.run(scared.Container(traces))
    scores = attack.scores, scared.maxabs(attack.results)
    return [bytes(each.argmax(axis=0).tolist()).hex() for each in scores]


def controls(image, _):
    images = {"ga144": dfc.load(image), "lpsp": dfc.compile(AES, "lpsp", effort="quick")}
    rows = []
    for target, compiled in images.items():
        for vary in ("none", "block", "key"):
            # Without noise, fixed against fixed would pass for want of any variation.
            found = dfc.leak(compiled, vary=vary, traces=TRACES, noise=1)
            figures = f"{len(found.times_ns):,}", f"{found.tvla.leaking_samples:,}"
            rows.append([target, vary, str(found.constant_time), *figures, f"{found.max_t:.1f}"])
            if found.leaks != (vary != "none") or not found.constant_time:
                yield f"{target}, varying {vary}: the wrong verdict"
    print_table(
        f"TVLA of unprotected AES: 2 sets of {TRACES:,}, a sample a step, weight, noise 1 bit",
        ["target", "varied", "constant time", "samples", "leaking", "|t| in both sets"],
        rows,
    )


def key_addition_ns(images, line):
    """From the first XOR of the key addition to the last delivery of its results, in any run."""
    times = []
    for each in images:
        session = random_session(each.open_signature, 1, Random(0))
        tracer = each.backend.tracer(each.image, "weight", session)
        steps = [
            index
            for index, site in enumerate(tracer.steps)
            if site.part.startswith("XOR") and any(own.line == line for own in site.lines)
        ]
        for trace in (tracer.run(session, seed) for seed in range(100)):
            times += [(trace.times_ps[step] - trace.block_ps) / 1000 for step in steps]
    return min(times), max(times) + 0.001


def lpsp(*_):
    def build(**options):
        return dfc.compile(AES, "lpsp", effort="quick", **options)

    line = 1 + [text.strip() for text in AES.read_text().splitlines()].index(KEY_ADDITION)
    gals, synchronous = [build()], [build(machine="synchronous")]
    setups = {
        "GALS": (gals, False),
        "GALS, randomised": (gals, True),
        "GALS, randomised and shuffled": ([build(shuffle=n + 1) for n in range(SHUFFLES)], True),
        "synchronous": (synchronous, False),
        "synchronous, randomised": (synchronous, True),
    }
    averaged, sampled = [], []
    for name, (images, randomise) in setups.items():
        print(name, file=sys.stderr)
        usual = {"inputs": {"key": KEY}, "traces": LPSP_RUNS, "tvla": False, "randomise": randomise}
        start, until = key_addition_ns(images, line)
        for model in ("distance", "weight"):
            window = {"average": True, "start": start, "until": until}
            found = dfc.leak(images, cpa=line, model=model, **window, **usual).cpa
            byte = next(guess for guess in found.guesses if guess.name == "key[0]")
            # The paper ranks by the correlation alone, with no profile.
            by_peak = sum(guess.rank_by_peak == 1 for guess in found.guesses)
            figures = f"{byte.peaks[-1, byte.right]:.3f}", str(byte.rank_by_peak), str(by_peak)
            averaged.append([name, model, f"{start:.0f}-{until:.0f}", *figures])
        window = {"start": 0, "until": FIRST_ROUND_NS * (2 if images is synchronous else 1)}
        found = dfc.leak(images, cpa="sub_bytes", model="distance", **window, **usual).cpa
        peaks = [guess.peaks[-1, guess.right] for guess in found.guesses]
        needed = found.traces_needed() or "-"
        sampled.append([name, f"{np.median(peaks):.3f}", str(found.found), str(needed)])
    print_table(
        f"The paper's attack on the LPSP: {LPSP_RUNS:,} runs, averaged over the first key addition",
        ["machine", "model", "window ns", "byte 0: correlation", "its rank", "bytes of 16"],
        averaged,
    )
    print_table(
        f"CPA on sub_bytes: {LPSP_RUNS:,} runs, 500 MHz, distance, no noise",
        ["machine", "median peak", "bytes of 16", "traces needed"],
        sampled,
    )
    return []  # it is reported however it comes out


PARTS = {"cpa": cpa, "controls": controls, "lpsp": lpsp}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"only these of {', '.join(PARTS)}")
    parser.add_argument("--image", help="of AES for the GA144, instead of compiling it")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    parts, image = arguments.parts or list(PARTS), arguments.image
    with tempfile.TemporaryDirectory() as folder:
        if not image and parts != ["lpsp"]:
            image = dfc.compile(AES).save(folder)[0]
        misses = [miss for part in parts for miss in PARTS[part](image, Path(folder))]
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
