"""Compiles programs for the GA144 with the search's tuning as it is, and with fields changed."""

import argparse
import time
from ast import literal_eval
from dataclasses import fields, is_dataclass, replace
from functools import partial
from statistics import geometric_mean
from unittest.mock import patch

import dfc
from benchmarks.measure import print_table
from dfc import bundled
from dfc.backends.ga144.mapper.instances import find_instances
from dfc.backends.ga144.mapper.tuning import TUNING

FIGURES = ("cold_latency_ns", "latency_ns", "nodes", "energy_nj")
COLUMNS = ["program", "tuning", "cold ns", "latency ns", "nodes", "energy nJ", "CPU s", "refused"]


def overridden(record, path, value):
    """`record` with another value in the field at a dotted path."""
    name, _, rest = path.partition(".")
    names = [field.name for field in fields(record)] if is_dataclass(record) else []
    if name not in names:
        raise ValueError(f"there is no field `{name}` among: {', '.join(names)}")
    old = getattr(record, name)
    if rest:
        return replace(record, **{name: overridden(old, rest, value)})
    if is_dataclass(old) or isinstance(old, tuple) != isinstance(value, tuple):
        raise ValueError(f"`{name}` needs a value like {old}")
    return replace(record, **{name: value})


def compile_tuned(program, tuning, **options):
    """An ordinary compile, checked and verified, but for the tuning."""
    with patch("dfc.backends.ga144.mapper.find_instances", partial(find_instances, tuning=tuning)):
        return dfc.compile(bundled.locate(program), **options)


def measure(program, tuning, seeds, **options):
    """Geometric means over the seeds, since a seed alone moves a figure by a tenth."""
    start, found = time.process_time(), []
    for seed in range(seeds):
        try:
            found.append(compile_tuned(program, tuning, seed=seed, **options).figures)
        except dfc.CompileError as error:
            print(f"{program}, seed {seed}: {error.message.splitlines()[0]}")
    means = [f"{geometric_mean(f[name] for f in found):.1f}" if found else "" for name in FIGURES]
    return [*means, f"{(time.process_time() - start) / seeds:.1f}", str(seeds - len(found))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=["speck.df", "aes.df"])
    parser.add_argument("--set", action="append", default=[], metavar="GROUP.FIELD=VALUE")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--optimize", default="latency")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be 1 or more")

    tunings = {"as it is": TUNING}
    for setting in arguments.set:
        path, _, text = setting.partition("=")
        try:
            tunings["changed"] = overridden(
                tunings.get("changed", TUNING), path, literal_eval(text)
            )
        except (SyntaxError, ValueError) as error:
            parser.error(f"--set {setting}: {error}")
    options = {"effort": arguments.effort, "optimize": arguments.optimize}
    rows = [
        [program, name, *measure(program, tuning, arguments.seeds, **options)]
        for program in arguments.programs
        for name, tuning in tunings.items()
    ]
    title = f"Simulated GA144, --effort {arguments.effort}, means of {arguments.seeds} seeds"
    print_table(title, COLUMNS, rows)


if __name__ == "__main__":
    main()
