from typing import Literal, TypedDict

from dfc.backends.lpsp.machine.description import Machine

_Slot = tuple[int, int, int]

class Fault(TypedDict):
    """Commands are addresses in the store, and -1 is none."""

    kind: Literal["stuck", "overtook", "address"]
    command: int
    slot: _Slot
    overtaken: int
    waiting: list[int]
    held: list[tuple[int, _Slot]]
    stored: list[tuple[int, _Slot]]
    promised: list[_Slot]

class Report:
    time: int
    commands: int
    deliveries: int
    crossings: int
    firings: list[int]
    busy: list[int]
    timeline: bytes

class Processor:
    def __init__(self, machine: Machine, store: bytes, seed: int) -> None: ...
    def run(self, start: int, arbitration: int, timeline_limit: int) -> Report | Fault: ...
    def meter(self, distance: bool, /) -> None: ...
    def restart(self, seed: int, /) -> None: ...
    def trace(self) -> tuple[bytes, bytes]: ...  # levels, and times of 8 bytes
    def step_commands(self) -> list[int]: ...
    def read(self, address: int) -> int: ...
    def write(self, address: int, word: int) -> None: ...
    def write_sbox(self, address: int, entry: int) -> None: ...
