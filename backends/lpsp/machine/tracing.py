"""Traces for `dfc leak`: a step for each firing, and one for each delivery of its result."""

from functools import cache

from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.isa import Command, issued_commands
from dfc.backends.lpsp.machine.simulate import Simulator
from dfc.plugin import MAX_STEPS, Line, Model, Session, Site, Trace, Tracer, too_many_steps


def tracer(image: Image, model: Model, sample: Session) -> Tracer:
    simulator = Simulator(image)
    if sum(issued_commands(code, image.subroutines) for code in image.routines[:2]) > MAX_STEPS:
        raise too_many_steps()
    processor = simulator.processor
    processor.meter(model == "distance")

    def run(session: Session, seed: int) -> Trace:
        processor.restart(seed % 2**64)
        setup = simulator.session(session.once)
        result, _ = simulator.block(session.blocks[0])
        levels, times = processor.trace()
        return Trace(result, levels, memoryview(times).cast("q"), setup.time_ps)

    @cache
    def sites(address: int) -> list[Site]:
        command = simulator.words[address]
        assert isinstance(command, Command)
        lines = (Line("", command.line, command.layer),) if command.line else ()
        places = ["", *(f" to {destination}" for destination in command.destinations)]
        return [Site(command.unit.name, f"command {address}{to}", lines) for to in places]

    run(sample, 0)
    steps: list[Site] = []
    addresses = processor.step_commands()
    while len(steps) < len(addresses):
        steps += sites(addresses[len(steps)])
    return Tracer(steps, run)
