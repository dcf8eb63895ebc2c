from collections.abc import Sequence

from dfc.backends.ga144.machine.image import Image, Node

class HostRecord:
    received: list[int]
    phases: list[tuple[int, int]]

class Profile:
    bursts: dict[int, list[tuple[int, int, int, int, bool]]]  # start, end, awake, partner, write
    waits: dict[int, dict[int, int]]
    traffic: dict[tuple[int, int], int]
    grain: int
    path: list[tuple[int, int, int]]  # node, start, end
    path_running: dict[int, int]
    path_traffic: dict[tuple[int, int], int]

class Outcome:
    fault: str
    hosts: list[HostRecord]
    instructions: int
    awake: list[tuple[int, int]]
    awake_when_idle: list[int]
    trace: list[tuple[int, int, int, int, int, int]]
    profiles: list[Profile]

def simulate(
    image: Image,
    phases: Sequence[tuple[bool, bool]],
    feeds: Sequence[Sequence[int]],
    *,
    seed: int,
    budget: int,
    trace: bool,
    in_time_order: bool,
    windows: Sequence[tuple[int, int]] = (),
) -> Outcome: ...

class OpenChip:
    def __init__(self, image: Image, seed: int, budget: int, /) -> None: ...
    def run(self, sessions: Sequence[bool], feeds: Sequence[Sequence[int]], /) -> Outcome: ...

_Run = tuple[Sequence[Sequence[int]], int]  # each host's words, and the seed

class Tracer:
    def __init__(self, image: Image, distance: bool, budget: int, /) -> None: ...
    def __len__(self) -> int: ...
    def survey(self, run: _Run, most: int, /) -> Outcome | None: ...
    def steps(self) -> list[tuple[int, int, int, int]]: ...  # node, address, slot, opcode
    def times(self) -> bytes: ...
    def trace(self, runs: Sequence[_Run], /) -> list[tuple[Outcome, bytes]]: ...
    @property
    def in_lockstep(self) -> bool: ...

class Findings:
    faults: list[str]
    unproved: list[str]

def prove(image: Image, sessions: Sequence[bool], budget: int) -> Findings: ...

class Board:
    def __init__(self, baud: int, nodes: dict[int, Node], seed: int) -> None: ...
    @property
    def time(self) -> int: ...
    @property
    def is_asleep(self) -> bool: ...
    def watch(self, stepped: Sequence[int], /) -> None: ...
    def send(self, data: bytes, /) -> None: ...
    def run(self, work: int, until: int = ...) -> bool: ...
    def take_received(self) -> bytes: ...
    def take_faults(self) -> list[str]: ...
    def take_events(self) -> list[tuple[int, int, int, list[int]]]: ...
