"""Runs an image's encoded commands, as the host would. All times are model time."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from dfc.backends.lpsp import _simulator
from dfc.backends.lpsp.machine.explain import explain
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.isa import Unit, issued_commands
from dfc.backends.lpsp.machine.rules import form_faults
from dfc.backends.lpsp.machine.store import encode, lay_out, starts_of
from dfc.plugin import ImageError, Session, SimulationError

MAX_COMMANDS = 10**10
FIRING = struct.Struct("=qqIIII")


class Arbitration(IntEnum):
    FIXED = 0  # every priority register starts each run at its first place
    RANDOM = 1  # at a random place, as in the paper
    HOSTILE = 2  # and commands are held up at random, which exposes hazards; times mean nothing


class Firing(NamedTuple):
    start_ps: int
    end_ps: int
    unit: int  # a `Unit`
    tag: int
    address: int  # of the command, in `Simulator.words`
    value: int


@dataclass(frozen=True, slots=True)
class Run:
    """One run of the session or the block, from its first issue to its last result."""

    time_ps: int
    commands: int
    deliveries: int
    crossings: int
    firings: Mapping[Unit, int]  # of the FUs that fired at all
    busy_ps: Mapping[Unit, int]
    packed_timeline: bytes  # `FIRING` records. Their values depend on the key.

    @property
    def time_ns(self) -> float:
        return self.time_ps / 1000

    @property
    def parallelism(self) -> float:
        """The paper's average: all FUs' busy time over the run's time."""
        return sum(self.busy_ps.values()) / max(self.time_ps, 1)

    def use(self, unit: Unit) -> float:
        return self.busy_ps.get(unit, 0) / max(self.time_ps, 1)

    def timeline(self) -> Iterator[Firing]:
        """The first firings, as many as were asked for, in order of time."""
        return map(Firing._make, FIRING.iter_unpack(self.packed_timeline))


class Simulator:
    """One processor, switched on with noise in whatever the image does not preload."""

    def __init__(
        self, image: Image, seed: int = 0, arbitration: Arbitration = Arbitration.RANDOM
    ) -> None:
        if fault := next(form_faults(image), None):
            raise ImageError(f"the image cannot be loaded: {fault}")
        if (
            max(issued_commands(code, image.subroutines) for code in image.routines[:2])
            > MAX_COMMANDS
        ):
            raise SimulationError(
                f"a run issues over {MAX_COMMANDS:,} commands, too many to simulate"
            )
        self.image = image
        self.arbitration = arbitration
        self.words = lay_out(image.routines)
        self._block_start = starts_of(image.routines)[1]
        self._once = {port.name for port in image.signature.inputs if port.once}
        store = b"".join(map(encode, self.words))
        self.processor = _simulator.Processor(image.machine, store, seed % 2**64)
        for address, word in image.memory.items():
            self.processor.write(address, word)
        for address, entry in image.sbox.items():
            self.processor.write_sbox(address, entry)

    def session(self, once: Mapping[str, int], timeline: int = 0) -> Run:
        """`timeline` is how many firings to record."""
        self._write(once, once=True)
        return _summed_up(self._run("session", 0, timeline))

    def block(self, inputs: Mapping[str, int], timeline: int = 0) -> tuple[int, Run]:
        self._write(inputs, once=False)
        run = _summed_up(self._run("block", self._block_start, timeline))
        return self._result(), run

    def result_of(self, inputs: Mapping[str, int]) -> int:
        """`block` without its figures, which take longer to gather than a short block to run."""
        self._write(inputs, once=False)
        self._run("block", self._block_start, 0)
        return self._result()

    def _result(self) -> int:
        result = 0
        for field in self.image.result:
            word = self.read(field.address)
            if word >> field.width:
                raise SimulationError(
                    f"the result's word at address {field.address} has more than {field.width} bits"
                )
            result |= word << field.bit
        return result

    def read(self, address: int) -> int:
        """A word of the block memory."""
        return self.processor.read(address)

    def _write(self, values: Mapping[str, int], once: bool) -> None:
        for field in self.image.inputs:
            if (field.name in self._once) == once:
                word = values[field.name] >> field.bit & (1 << field.width) - 1
                self.processor.write(field.address, word)

    def _run(self, program: str, start: int, timeline: int) -> _simulator.Report:
        report = self.processor.run(start, self.arbitration, timeline)
        if isinstance(report, dict):
            raise SimulationError(f"in the {program}: {explain(report, self.words)}")
        return report


def _summed_up(report: _simulator.Report) -> Run:
    firings, busy = report.firings, report.busy
    used = [unit for unit in Unit if firings[unit]]
    return Run(
        report.time,
        report.commands,
        report.deliveries,
        report.crossings,
        {unit: firings[unit] for unit in used},
        {unit: busy[unit] for unit in used},
        report.timeline,
    )


def run(
    image: Image,
    sessions: Sequence[Session],
    seed: int = 0,
    arbitration: Arbitration = Arbitration.RANDOM,
) -> tuple[list[list[int]], list[int]]:
    """The results by session and block, and the time of every run in picoseconds."""
    simulator = Simulator(image, seed, arbitration)
    results: list[list[int]] = []
    times = []
    for session in sessions:
        times.append(simulator.session(session.once).time_ps)
        results.append([])
        for inputs in session.blocks:
            result, block = simulator.block(inputs)
            results[-1].append(result)
            times.append(block.time_ps)
    return results, times


def measure(image: Image, timeline: int = 0) -> tuple[Run, Run]:
    """A session and a block under fixed arbitration. No time depends on data, so inputs are 0."""
    simulator = Simulator(image, arbitration=Arbitration.FIXED)
    zeros = {port.name: 0 for port in image.signature.inputs}
    return simulator.session(zeros, timeline), simulator.block(zeros, timeline)[1]
