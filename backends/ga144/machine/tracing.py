"""Traces for `dfc leak`: a step for each instruction that each node may run."""

from collections.abc import Sequence
from functools import cache
from random import Random

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.machine import simulate
from dfc.backends.ga144.machine.image import Image
from dfc.backends.ga144.machine.isa import IO_BIT, Op
from dfc.backends.ga144.machine.rules import patience, signature_of
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import MAX_STEPS, Line, Model, Site, Trace, Tracer, too_many_steps
from dfc.compiler.verify.sampling import random_session

# A survey ends once so many runs in a row show no new step, or at either limit. The second is a
# multiple of one run's steps, and is reached only if timing depends on data.
_QUIET_RUNS = 12
_MOST_SURVEYED = 20_000_000
_MOST_GROWTH = 4


def tracer(image: Image, model: Model, sample: Session) -> Tracer:
    simulate.refuse_if_malformed(image)
    native = _simulator.Tracer(image, model == "distance", simulate.BUDGET * patience(image))
    _survey(native, image, sample)
    times_ps = memoryview(native.times()).cast("q")

    @cache
    def site(node: int, address: int, slot: int, opcode: int) -> Site:
        where = "port" if address & IO_BIT else f"{address:02x}"
        # A word that arrives through a port, to be run, is a step with no opcode of its own.
        place = f"{where}.{slot} {Op(opcode).mnemonic}" if opcode < len(Op) else f"{where} fetch"
        lines = (Line(work.file, work.line, work.layer) for work in image.nodes[node].lines)
        return Site(f"{node:03}", place, tuple(lines))

    def trace(session: Session, outcome: _simulator.Outcome, levels: bytes) -> Trace:
        (result,) = simulate.results(image, session, outcome)
        starts = (host.phases[1][0] for host in outcome.hosts)
        block_ps = min((start for start in starts if start >= 0), default=0)
        return Trace(result, levels, times_ps, block_ps)

    def run_many(runs: Sequence[tuple[Session, int]]) -> list[Trace]:
        made = native.trace([(simulate.feeds(image, each), seed % 2**64) for each, seed in runs])
        return [trace(session, *own) for (session, _), own in zip(runs, made, strict=True)]

    steps = [site(*step) for step in native.steps()]
    return Tracer(steps, lambda session, seed: run_many([(session, seed)])[0], run_many)


def _survey(native: _simulator.Tracer, image: Image, sample: Session) -> None:
    first = native.survey((simulate.feeds(image, sample), 0), MAX_STEPS)
    if first is None:
        raise too_many_steps()
    simulate.results(image, sample, first)
    most = min(_MOST_GROWTH * len(native) + 1000, MAX_STEPS)
    rng, quiet = Random(0), 0
    for seed in range(_MOST_SURVEYED // (len(native) + 100_000)):
        known, session = len(native), random_session(signature_of(image), 1, rng)
        native.survey((simulate.feeds(image, session), seed), most)
        quiet = quiet + 1 if len(native) == known else 0
        if quiet == _QUIET_RUNS:
            break
