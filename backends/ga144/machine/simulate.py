"""Runs an image's encoded words on the simulated chip, and measures it.

The native core moves words and keeps time. This side cuts values into the words that the hosts
send, and puts results together from the words that they read.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.machine.chip import NODES
from dfc.backends.ga144.machine.image import Host, Image, Transfer
from dfc.backends.ga144.machine.rules import form_faults, patience, signature_of
from dfc.compiler.errors import ImageError, SimulationError, UsageError
from dfc.compiler.ir.values import Session
from dfc.compiler.target.protocol import Runner

BUDGET = 1_000_000_000
"""Instructions that the chip may run between two transfers of a host, times its `patience`."""

AWAKE_MW = 6.8
AWAKE_LOW_MW = 4.5
ASLEEP_MW = 90e-6

# Throughput is taken over as many blocks as fit in this many instructions, within these bounds.
_STREAM_INSTRUCTIONS = 20_000_000
_STREAM_BLOCKS = (2, 64)
# Blocks of more instructions than this are not streamed, but taken to run one after another.
_LONG_BLOCK = 100_000_000


class Interval(NamedTuple):
    """From the start of the first word in to the end of the last word out."""

    start_ps: int
    end_ps: int

    @property
    def duration_ps(self) -> int:
        return self.end_ps - self.start_ps


class Write(NamedTuple):
    """A word that crossed a link, at the time it arrived. `target` is `source` for io writes."""

    time_ps: int
    source: int
    target: int
    value: int
    # How long each end slept before the transfer began. At all other times a node is awake.
    source_waited_ps: int
    target_waited_ps: int


class HaltedError(SimulationError):
    """The run went wrong. `trace` is what was written until then, if a trace was asked for."""

    def __init__(self, message: str, trace: tuple[Write, ...] = ()) -> None:
        super().__init__(message)
        self.trace = trace


@dataclass(frozen=True, slots=True)
class Run:
    results: tuple[tuple[int, ...], ...]  # by session, then by block
    block_times: tuple[tuple[Interval, ...], ...]  # likewise; each spans all instances
    session_times: tuple[Interval, ...]  # each with its blocks
    instructions: int
    awake_ps: Mapping[int, int]  # by node, hosts included
    trace: tuple[Write, ...]  # in order of time; at most 2^22 writes


@dataclass(frozen=True, slots=True)
class Figures:
    cold_latency_ns: float
    latency_ns: float
    throughput_mbps: float
    energy_nj: float
    energy_low_nj: float
    nodes: int


class _Phase(NamedTuple):
    """One pass of every host through its `session` list or its `block` list."""

    is_session: bool
    waits_for_idle: bool
    values: Mapping[str, int]

    def transfers(self, host: Host) -> tuple[Transfer, ...]:
        return host.session if self.is_session else host.block


def run(
    image: Image,
    sessions: Sequence[Session],
    *,
    seed: int = 0,
    idle: bool = False,
    trace: bool = False,
    budget: int | None = None,
    in_time_order: bool = False,
) -> Run:
    """Run `sessions` one after another, with no reboot, on every instance; they must all agree.

    Hosts go on as soon as they can, unless `idle` makes them wait for the whole chip to fall
    asleep before each session and before each block but a session's first. `seed` picks the noise
    in whatever the image leaves undefined. `in_time_order` forces the slow schedule that is
    otherwise used only where it can matter, and changes no result.
    """
    phases = _phases(sessions, idle)
    outcome = _simulate(image, phases, seed, budget, trace, in_time_order)
    writes = tuple(map(Write._make, outcome.trace))
    if outcome.fault:
        raise HaltedError(outcome.fault, writes)
    try:
        values = iter(_results(image, phases, outcome))
    except SimulationError as error:
        raise HaltedError(error.message, writes) from None

    intervals = iter(_intervals(outcome.hosts))
    block_times, session_times = [], []
    for session in sessions:
        own = list(islice(intervals, 1 + len(session.blocks)))
        block_times.append(tuple(_hull([interval]) for interval in own[1:]))
        session_times.append(_hull(own))
    return Run(
        results=tuple(tuple(islice(values, len(session.blocks))) for session in sessions),
        block_times=tuple(block_times),
        session_times=tuple(session_times),
        instructions=outcome.instructions,
        awake_ps=dict(outcome.awake),
        trace=writes,
    )


def open_session(image: Image, once: Mapping[str, int], seed: int) -> Runner:
    """Start a session on a chip that stays switched on for its blocks."""
    refuse_if_malformed(image)
    chip = _simulator.OpenChip(image, seed % 2**64, BUDGET * patience(image))

    def run_phases(phases: Sequence[_Phase]) -> list[int]:
        outcome = chip.run([phase.is_session for phase in phases], _feeds(image, phases))
        if outcome.fault:
            raise HaltedError(outcome.fault)
        return _results(image, phases, outcome)

    run_phases([_Phase(True, False, once)])
    return lambda blocks: run_phases([_Phase(False, False, {**once, **each}) for each in blocks])


def measure(image: Image, session: Session, *, seed: int = 0) -> Figures:
    """The figures of `image`, using the blocks of `session` over and over as needed.

    Latencies are those of the slowest instance, and energy is the mean of the instances.
    """
    if not session.blocks:
        raise UsageError("measuring an image needs a session with at least one block")
    outcome = _complete(image, _phases([with_blocks(session, 2)], idle=True), seed)
    instances = [_intervals(records) for records in _by_instance(image, outcome)]
    cold_ps = max(_hull(intervals[:2]).duration_ps for intervals in instances)
    later_ps = max(_hull(intervals[2:]).duration_ps for intervals in instances)
    awake_ps = sum(time for _, time in outcome.awake) - outcome.awake_when_idle[-1]

    def energy_nj(awake_mw: float) -> float:
        femtojoules = awake_mw * awake_ps + ASLEEP_MW * len(NODES) * later_ps
        return femtojoules / 1e6 / len(instances)

    fewest, most = _STREAM_BLOCKS
    affordable = 2 * _STREAM_INSTRUCTIONS // max(outcome.instructions, 1)
    stream = with_blocks(session, min(max(affordable, fewest), most))
    if outcome.instructions > 2 * _LONG_BLOCK * len(instances):
        result = signature_of(image).result
        throughput = len(instances) * result.count * result.width * 1e6 / later_ps
    else:
        throughput = _throughput_mbps(image, stream, seed)
    return Figures(
        cold_latency_ns=cold_ps / 1000,
        latency_ns=later_ps / 1000,
        throughput_mbps=throughput,
        energy_nj=energy_nj(AWAKE_MW),
        energy_low_nj=energy_nj(AWAKE_LOW_MW),
        nodes=len(image.nodes) + sum(map(len, image.instances)),
    )


def profiles(
    image: Image, session: Session, windows: Sequence[Interval], *, idle: bool
) -> list[_simulator.Profile]:
    """Profile some stretches of the run that `run` makes of `session`, which tells their times."""
    return _complete(image, _phases([session], idle), 0, windows).profiles


def feeds(image: Image, session: Session) -> list[list[int]]:
    """For each host, the words of data that it sends."""
    return _feeds(image, _phases([session], idle=False))


def results(image: Image, session: Session, outcome: _simulator.Outcome) -> list[int]:
    if outcome.fault:
        raise HaltedError(outcome.fault)
    return _results(image, _phases([session], idle=False), outcome)


def refuse_if_malformed(image: Image) -> None:
    if fault := next(form_faults(image), None):
        raise ImageError(f"the image cannot run: {fault}")


def _throughput_mbps(image: Image, stream: Session, seed: int) -> float:
    """Time the second half of the stream, when the session is paid for and any pipeline full."""
    outcome = _complete(image, _phases([stream], idle=False), seed)
    result = signature_of(image).result
    timed = len(stream.blocks) // 2
    total = 0.0
    for records in _by_instance(image, outcome):
        ends = [_hull([interval]).end_ps for interval in _intervals(records)]
        if elapsed_ps := ends[-1] - ends[-1 - timed]:
            total += timed * result.count * result.width * 1e6 / elapsed_ps
    return total


def with_blocks(session: Session, count: int) -> Session:
    return Session(session.once, tuple(islice(cycle(session.blocks), count)))


def _phases(sessions: Sequence[Session], idle: bool) -> list[_Phase]:
    phases = []
    for session in sessions:
        phases.append(_Phase(True, idle, session.once))
        for index, block in enumerate(session.blocks):
            phases.append(_Phase(False, idle and index > 0, {**session.once, **block}))
    return phases


def _complete(
    image: Image, phases: Sequence[_Phase], seed: int, windows: Sequence[Interval] = ()
) -> _simulator.Outcome:
    outcome = _simulate(image, phases, seed, windows=windows)
    if outcome.fault:
        raise HaltedError(outcome.fault)
    return outcome


def _simulate(
    image: Image,
    phases: Sequence[_Phase],
    seed: int,
    budget: int | None = None,
    trace: bool = False,
    in_time_order: bool = False,
    windows: Sequence[Interval] = (),
) -> _simulator.Outcome:
    refuse_if_malformed(image)
    return _simulator.simulate(
        image,
        [(phase.is_session, phase.waits_for_idle) for phase in phases],
        _feeds(image, phases),
        seed=seed % 2**64,
        budget=budget or BUDGET * patience(image),
        trace=trace,
        in_time_order=in_time_order,
        windows=windows,
    )


def _feeds(image: Image, phases: Sequence[_Phase]) -> list[list[int]]:
    return [list(_feed(host, phases)) for hosts in image.instances for host in hosts]


def _feed(host: Host, phases: Sequence[_Phase]) -> Iterator[int]:
    for phase in phases:
        for transfer in phase.transfers(host):
            if transfer.inbound and transfer.name is not None:
                if transfer.name not in phase.values:
                    raise UsageError(f"the image needs a value for {transfer.name!r}")
                yield phase.values[transfer.name] >> transfer.bit & (1 << transfer.width) - 1


def _by_instance(image: Image, outcome: _simulator.Outcome) -> list[list[_simulator.HostRecord]]:
    records = iter(outcome.hosts)
    return [list(islice(records, len(hosts))) for hosts in image.instances]


def _results(image: Image, phases: Sequence[_Phase], outcome: _simulator.Outcome) -> list[int]:
    """The result of each block, on which all instances agree."""
    answers = []
    for hosts, records in zip(image.instances, _by_instance(image, outcome), strict=True):
        streams = [iter(record.received) for record in records]
        values = [0] * len(phases)
        for host, words in zip(hosts, streams, strict=True):
            for index, phase in enumerate(phases):
                for transfer in phase.transfers(host):
                    if not transfer.inbound:
                        values[index] |= placed(next(words), transfer, host)
        answers.append([v for v, phase in zip(values, phases, strict=True) if not phase.is_session])
        if answers[-1] != answers[0]:
            raise SimulationError(
                f"the instances at hosts {image.instances[0][0].node:03} and {hosts[0].node:03} "
                "give different results for the same inputs"
            )
    return answers[0]


def placed(word: int, transfer: Transfer, host: Host) -> int:
    """What a word that a host has read adds to the result."""
    # The word itself stays out of the messages, since a wrong image may be sending a key.
    if transfer.value is not None:
        if word != transfer.value:
            raise SimulationError(
                f"host {host.node:03} did not get the constant {transfer.value:#x} "
                f"that it expects from node {transfer.neighbour:03}"
            )
        return 0
    if word >> transfer.width:
        raise SimulationError(
            f"node {transfer.neighbour:03} sent host {host.node:03} a word with bits set above "
            f"its width of {transfer.width}, for the result from bit {transfer.bit} up"
        )
    return word << transfer.bit


def _intervals(records: Sequence[_simulator.HostRecord]) -> list[Interval | None]:
    """For each phase, the time in which any of these hosts was transferring."""
    intervals = []
    for phase in zip(*(record.phases for record in records), strict=True):
        active = [Interval(start, end) for start, end in phase if start >= 0]
        intervals.append(_hull(active) if active else None)
    return intervals


def _hull(intervals: Sequence[Interval | None]) -> Interval:
    present = [interval for interval in intervals if interval]
    return Interval(
        min((interval.start_ps for interval in present), default=0),
        max((interval.end_ps for interval in present), default=0),
    )
