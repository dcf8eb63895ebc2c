"""Traces for `dfc leak`: a step for each instruction that each node runs."""

from functools import cache

from dfc.backends.ga144 import _simulator, simulate
from dfc.backends.ga144.image import Image
from dfc.backends.ga144.isa import Op
from dfc.backends.ga144.rules import patience
from dfc.compiler.backend import (
    MAX_STEPS,
    Line,
    Model,
    Session,
    Site,
    Trace,
    Tracer,
    too_many_steps,
)

_IO_BIT = 0x100


def tracer(image: Image, model: Model, sample: Session) -> Tracer:
    simulate.refuse_if_malformed(image)
    native = _simulator.Tracer(image, model == "distance", simulate.BUDGET * patience(image))
    surveyed = native.survey(simulate.feeds(image, sample), MAX_STEPS)
    if surveyed is None:
        raise too_many_steps()
    simulate.results(image, sample, surveyed)

    @cache
    def site(node: int, address: int, slot: int, opcode: int) -> Site:
        where = "port" if address & _IO_BIT else f"{address:02x}"
        # A word that arrives through a port, to be run, is a step with no opcode of its own.
        place = f"{where}.{slot} {Op(opcode).mnemonic}" if opcode < len(Op) else f"{where} fetch"
        lines = (Line(work.file, work.line, work.layer) for work in image.nodes[node].lines)
        return Site(f"{node:03}", place, tuple(lines))

    def run(session: Session, seed: int) -> Trace:
        outcome, levels, times = native.trace(simulate.feeds(image, session), seed % 2**64)
        (result,) = simulate.results(image, session, outcome)
        starts = (host.phases[1][0] for host in outcome.hosts)
        block_ps = min((start for start in starts if start >= 0), default=0)
        return Trace(result, levels, memoryview(times).cast("q"), block_ps)

    return Tracer([site(*step) for step in native.steps()], run)
