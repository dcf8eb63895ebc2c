"""Runs `.ga` source on the emulated chip, and tells what happens."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import itemgetter

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.board import driver, wire
from dfc.backends.ga144.board.source import assembled
from dfc.backends.ga144.board.waves import Event, Happening, Waves
from dfc.backends.ga144.machine.chip import is_node
from dfc.backends.ga144.machine.disassembler import mnemonics
from dfc.backends.ga144.machine.image import Node
from dfc.backends.ga144.machine.isa import WORD_MASK
from dfc.compiler.errors import SimulationError, UsageError
from dfc.compiler.target.options import TextFile
from dfc.compiler.target.protocol import Probe

_SLICE_INSTRUCTIONS = 50_000
_MOST_WAVE_EVENTS = 2_000_000
_HEADING = (
    f"{'ns':>12} node {'at':3}  {'word':22} " + " ".join(f"{name:5}" for name in "TSRAB").rstrip()
)
_WARNINGS = {
    Happening.UNSETTLED: "adds before its operands have settled. dfc gives the whole sum, but a "
    "chip may lose a long carry: put `.` in front of the `+` or `+*`",
    Happening.UNDEFINED: "has come to undefined RAM. dfc stops the node, but a chip would run "
    "whatever lies there: end its code with a jump or `warm`",
}
_STRAY = "It has no code of its own and ran what a neighbour wrote; dfc stops it and goes on"


def run_source(file: TextFile, probe: Probe) -> Iterator[str]:
    """All nodes start at time 0. Those that the file leaves out wait at their ports."""
    baud, traced = wire.checked_baud(probe.baud), _nodes(probe.trace)
    nodes = dict(assembled(file, baud, may_include=True))
    # As after a boot. Fresh from a reset, 705 would look for a flash, and 200 would drop a word.
    idle = dict.fromkeys((wire.FLASH_NODE, wire.ONE_WIRE_NODE), Node((), wire.WARM))
    board = _simulator.Board(baud, idle | nodes, probe.seed)
    waves = Waves(probe.waves, nodes.keys()) if probe.waves else None
    if traced or waves:
        board.watch(traced)
    board.send(probe.sent)
    if traced:
        yield _HEADING

    own = tuple(f"node {number:03} " for number in nodes)
    faults: list[str] = []
    pending: list[Event] = []
    is_busy, is_full = True, False
    while is_busy and not faults and not is_full:
        is_busy = board.run(_SLICE_INSTRUCTIONS, probe.until_ps)
        hung = board.take_faults()
        faults = [fault for fault in hung if fault.startswith(own)]
        # An event may be reported ahead of the chip's clock, and so ahead of earlier ones.
        pending = sorted(pending + board.take_events(), key=itemgetter(0))
        horizon = board.time if is_busy and not faults else probe.until_ps
        due = bisect_right(pending, horizon, key=itemgetter(0))
        for event in pending[:due]:
            if waves:
                waves.add(event)
            if line := _line(event, traced):
                yield line
        del pending[:due]
        yield from (f"warning: {fault}. {_STRAY}" for fault in hung if fault not in faults)
        is_full = waves is not None and waves.count > _MOST_WAVE_EVENTS

    end_ps = board.time if is_busy or board.is_asleep else probe.until_ps
    if waves:
        waves.close(end_ps)
    yield from _serial_output(board.take_received())
    if faults:
        raise SimulationError("\n".join(faults), hint="--trace NODE lists what leads there")
    if board.is_asleep:
        yield f"every node is waiting after {end_ps / 1000:,.1f} ns"
    else:
        why = "the waveforms are at their limit" if is_busy else "--until sets how long to go on"
        yield f"still running after {end_ps / 1000:,.1f} ns; {why}"


def _nodes(words: Sequence[str]) -> list[int]:
    for word in words:
        if not (word.isdecimal() and len(word) <= 3 and is_node(int(word))):
            raise UsageError(f"--trace: there is no node `{word}`", hint="write 708 or 708,608")
    return [int(word) for word in words]


def _line(event: Event, traced: Sequence[int]) -> str | None:
    time_ps, what, node, values = event
    if what in _WARNINGS:
        return f"warning: node {node:03} at {values[0]:#05x} {_WARNINGS[Happening(what)]}"
    if node not in traced and not (what == Happening.TRANSFER and values[0] in traced):
        return None
    start = f"{time_ps / 1000:12.2f}  {node:03}"
    if what == Happening.STEP:
        address, word, *registers = values
        state = " ".join(f"{value:05x}" for value in registers)
        return f"{start} {address:03x}  {mnemonics(word, address):22} {state}"
    if what == Happening.TRANSFER:
        return f"{start}      -> {values[0]:03}: {values[1]:05x}"
    if what == Happening.IO_WRITE:
        return f"{start}      -> io: {values[0]:05x}"
    return None


def _serial_output(data: bytes) -> Iterator[str]:
    if not data:
        return
    yield f"708 sent: {data.hex(' ')}"
    words = []
    while data[:1] == bytes([driver.END_MARK]) or (
        len(data) >= driver.ANSWER_BYTES and data[0] == driver.WORD_MARK
    ):
        size = 1 if data[0] == driver.END_MARK else driver.ANSWER_BYTES
        words += [int.from_bytes(data[1:size], "little") & WORD_MASK] * (size > 1)
        data = data[size:]
    if words and not data:
        yield f"as the listener of ga-tools reads it: {' '.join(map(str, words))}"
