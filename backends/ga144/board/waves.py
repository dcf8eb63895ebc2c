"""Writes what nodes do at their ports as a value change dump, for a waveform viewer."""

from collections.abc import Collection
from enum import IntEnum
from typing import Any, TextIO

from dfc.backends.ga144.board.extras import extra
from dfc.backends.ga144.machine.chip import neighbours
from dfc.backends.ga144.machine.isa import WORD_BITS

Event = tuple[int, int, int, list[int]]
"""Time in ps, `Happening`, node and values. `native/simulator/board.hpp` explains them."""


class Happening(IntEnum):
    SLEEP = 0
    WAKE = 1
    TRANSFER = 2
    IO_WRITE = 3
    STEP = 4
    UNSETTLED = 5
    UNDEFINED = 6


class Waves:
    """A scope for each node, with its activity and its writes. An event marks each word, since
    equal words in a row would not show."""

    def __init__(self, output: TextIO, nodes: Collection[int]) -> None:
        vcd = extra("vcd", "--vcd")
        self.writer = vcd.VCDWriter(output, timescale="1 ps", date="", version="dfc")
        self.count = self.latest = 0
        self.signals: dict[tuple[int, str], Any] = {}
        links = {(node, other) for node in nodes for other in neighbours(node)}
        for node in sorted(nodes):
            self._declare(node, "awake", "wire", 1, 1)
            self._declare(node, "io", "wire", WORD_BITS)
        for node, other in sorted(links | {(other, node) for node, other in links}):
            self._declare(node, f"to_{other:03}", "wire", WORD_BITS)
            self._declare(node, f"to_{other:03}_sent", "event", 1)

    def add(self, event: Event) -> None:
        time, what, node, values = event
        if what in (Happening.SLEEP, Happening.WAKE):
            self._change(time, node, "awake", what == Happening.WAKE)
        elif what == Happening.IO_WRITE:
            self._change(time, node, "io", values[0])
        elif what == Happening.TRANSFER:
            self._change(time, node, f"to_{values[0]:03}", values[1])
            self._change(time, node, f"to_{values[0]:03}_sent", True)

    def close(self, time: int) -> None:
        self.writer.close(max(time, self.latest))

    def _declare(
        self, node: int, name: str, kind: str, size: int, first: int | None = None
    ) -> None:
        scope = ("ga144", f"node_{node:03}")
        self.signals[node, name] = self.writer.register_var(scope, name, kind, size, first)

    def _change(self, time: int, node: int, name: str, value: int) -> None:
        if signal := self.signals.get((node, name)):
            self.writer.change(signal, time, value)
            self.count += 1
            self.latest = time
