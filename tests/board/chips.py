"""Shared by the tests of booting."""

import json
import subprocess
import sys

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.board.wire import DEFAULT_BAUD

# A test must not fail because the machine is busy.
PATIENT = 120

_STREAM = """
import json, sys, ga_tools
ga_tools.set_baud(460800)
chip, = ga_tools.compile_file(sys.argv[1]).values()
print(json.dumps(ga_tools.chip_json(chip, "708")["bootstream"]["stream"]))
"""


def ga_tools_stream(path):
    return bytes(json.loads(subprocess.check_output([sys.executable, "-c", _STREAM, path])))


def settle(board, data):
    """Send bytes to an emulated chip, run it until it sleeps, and give what it answers."""
    board.send(data)
    assert not board.run(200_000_000)
    assert board.take_faults() == []
    return board.take_received()


def booted(stream, baud=DEFAULT_BAUD, stepped=None):
    board = _simulator.Board(baud, {}, seed=1)
    if stepped is not None:
        board.watch(stepped)
    settle(board, stream)
    return board
