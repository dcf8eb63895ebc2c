"""Compiles every cipher for the LPSP, and sets its commands beside the published cycles."""

import argparse
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import dfc
from benchmarks.measure import APART, ROOT, Measured, compile_measured, print_table
from dfc.backends.lpsp.machine import simulate
from dfc.backends.lpsp.machine.image_file import from_json
from dfc.compiler.interpreter.sessions import interpret
from dfc.verification.drawing import Drawer

FOLDERS = ("examples", "tests/programs", "benchmarks/unseen")
ARBITRATIONS = 1000
SMALL_MACHINE = 'format = "dfc-lpsp-machine/1"\n[buffers]\nentries = 4\n'

# The paper's 12.64 µs for AES are 632 cycles at this clock. Its other times are taken to be so too.
PAPER_MHZ = 50
# The paper's µs and parallelism, then the most commands that dfc may take.
PUBLISHED = {
    "examples/aes.df encrypt": ("AES-128", 12.64, 1.68, 800),
    "examples/rc6.df encrypt": ("RC6", 3.01, 1.75, 800),
    "examples/twofish.df encrypt": ("Twofish", 14.66, 1.91, 2000),
}
MOST_OVER_BOUND = 1.5
MOST_SECONDS = 30


@dataclass(frozen=True)
class Trial:
    default: Measured
    small: Measured  # for a machine with 4 buffer entries
    agreeing: int  # of the random arbitrations, those that gave the interpreter's result
    commands_a_second: float

    @property
    def microseconds(self):
        return self.default.summary["latency_ns"] / 1000

    @property
    def over_bound(self):
        return self.default.summary["latency_ns"] / self.default.summary["lower_bound_ns"]


def try_cipher(path, entry, effort):
    with tempfile.TemporaryDirectory() as folder:
        machine = Path(folder, "small.toml")
        machine.write_text(SMALL_MACHINE)
        options = ("--entry", entry, "--effort", effort)
        small = compile_measured(path, *options, "--machine", machine, target="lpsp")
        default = compile_measured(path, *options, "-o", folder, target="lpsp")
        if default.error:
            return Trial(default, small, 0, 0)
        file = next(Path(folder).glob("*.json"))
        image = from_json(file.read_text(), file.name)
    graph = dfc.Source(path, entry=entry).graph
    session = list(Drawer(graph, {}, None, 0).cases(1))[-1].session
    wanted = [interpret(graph, session)]
    agreeing = sum(
        simulate.run(image, [session], seed)[0] == wanted for seed in range(ARBITRATIONS)
    )
    return Trial(default, small, agreeing, simulator_speed(image, session))


def simulator_speed(image, session):
    simulator = simulate.Simulator(image)
    simulator.session(session.once)
    start = time.process_time()
    commands = sum(simulator.block(session.blocks[0])[1].commands for _ in range(200))
    return commands / (time.process_time() - start)


def misses(name, trial):
    for result in (trial.default, trial.small):
        if result.error:
            yield result.error
            return
    if trial.agreeing < ARBITRATIONS:
        yield f"{ARBITRATIONS - trial.agreeing} arbitrations gave a wrong result"
    if name in PUBLISHED:
        limits = (
            ("commands", trial.default.summary["commands"], PUBLISHED[name][-1]),
            ("times the bound", trial.over_bound, MOST_OVER_BOUND),
            ("s to compile", trial.default.seconds, MOST_SECONDS),
        )
        yield from (f"{got:.2f} {unit}, over {most}" for unit, got, most in limits if got > most)


def cells(trial):
    summary = trial.default.summary
    return [
        f"{trial.microseconds:.2f}",
        f"{trial.over_bound:.2f}",
        f"{summary['cold_latency_ns'] / 1000:.2f}",
        f"{summary['commands']:,}",
        "failed" if trial.small.error else f"{trial.small.summary['latency_ns'] / 1000:.2f}",
        str(trial.agreeing),
        f"{trial.default.seconds:.1f}",
    ]


def published_cells(program, effort):
    name, microseconds, parallelism, _ = PUBLISHED[program]
    path, entry = program.split()
    options = ("--entry", entry, "--effort", effort, "--machine", f"{PAPER_MHZ}mhz")
    result = compile_measured(ROOT / path, *options, target="lpsp")
    if result.error:
        sys.exit(f"{program}: {result.error}")
    summary, cycles = result.summary, microseconds * PAPER_MHZ
    ours = summary["latency_ns"] / 1000
    counts = (summary["commands"], ours * PAPER_MHZ, cycles)
    figures = (ours, microseconds, ours / microseconds, summary["parallelism"], parallelism)
    return [name, *(f"{each:,.0f}" for each in counts), *(f"{each:.2f}" for each in figures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only files whose name holds one of these")
    parser.add_argument("--effort", default="normal")
    arguments = parser.parse_args()

    trials = {}
    for path in (path for folder in FOLDERS for path in sorted(ROOT.glob(f"{folder}/*.df"))):
        if path.name in APART:
            continue
        if not arguments.names or any(name in path.name for name in arguments.names):
            for signature in dfc.check(path).ciphers:
                entry = signature.partition("(")[0]
                name = f"{path.relative_to(ROOT)} {entry}"
                print(name, file=sys.stderr)
                trials[name] = try_cipher(path, entry, arguments.effort)

    built = {name: trial for name, trial in trials.items() if not trial.default.error}
    columns = ["cipher", "commands", "cycles", "paper's", "model µs", "paper's", "ratio"]
    print_table(
        f"LPSP with every clock at {PAPER_MHZ} MHz, beside the paper's figures from a Virtex-5",
        [*columns, "parallelism", "paper's"],
        [published_cells(name, arguments.effort) for name in PUBLISHED if name in built],
    )
    columns = ["program", "µs", "÷ bound", "cold µs", "commands", "µs, 4 entries"]
    print_table(
        f"LPSP in model time, --effort {arguments.effort}",
        [*columns, f"right of {ARBITRATIONS:,}", "compile s"],
        [[name, *cells(trial)] for name, trial in built.items()],
    )
    for name in filter(built.__contains__, PUBLISHED):
        speed = built[name].commands_a_second / 1e6
        print(f"Simulator on {PUBLISHED[name][0]}: {speed:.1f} million commands a second")
    failures = [f"{name}: {miss}" for name, t in trials.items() for miss in misses(name, t)]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
