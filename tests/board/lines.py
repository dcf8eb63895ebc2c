"""Serial lines to an emulated chip in this process, which can flip a bit on the way."""

import os
import select
import threading
import tty
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.board import device, wire


class Line:
    """A serial port that never waits. `flip` is "sent" or "answered", and the place of a bit."""

    def __init__(self, flip=None, baud=wire.MAX_BAUD, seed=0, work=2_000_000):
        self.board = _simulator.Board(baud, {}, seed)
        self.flip, self.work = flip, work
        self.counts = {"sent": 0, "answered": 0}
        self.unread = b""

    def _pass(self, way, data):
        start, data = self.counts[way], bytearray(data)
        self.counts[way] += 8 * len(data)
        if self.flip and self.flip[0] == way and start <= self.flip[1] < self.counts[way]:
            data[(self.flip[1] - start) // 8] ^= 1 << self.flip[1] % 8
        return bytes(data)

    def answer(self, data):
        self.board.send(self._pass("sent", data))
        self.board.run(self.work)
        return self._pass("answered", self.board.take_received())

    def write(self, data):
        self.unread += self.answer(data)

    def read(self, size):
        data, self.unread = self.unread[:size], self.unread[size:]
        return data

    def reset_input_buffer(self):
        self.unread = b""


@contextmanager
def plugged_in(line):
    """Whatever port is named, it is this line."""
    with patch.multiple(device, open_port=lambda *_: nullcontext(line), _RESET_SECONDS=0):
        yield "line"


@contextmanager
def on_terminal(line):
    """The name of a pseudo-terminal that leads to the line."""
    master, slave = os.openpty()
    tty.setraw(slave)
    is_over = threading.Event()

    def serve():
        while not is_over.is_set():
            if select.select([master], [], [], 0.01)[0]:
                os.write(master, line.answer(os.read(master, 1 << 16)))

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield os.ttyname(slave)
    finally:
        is_over.set()
        thread.join()
        os.close(master)
        os.close(slave)
