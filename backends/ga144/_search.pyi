from collections.abc import Sequence
from typing import TypeAlias

_LoopTree: TypeAlias = Sequence[int | tuple[int, _LoopTree]]

MOST_RUNS: int  # of all blocks together; a `Problem` with more is a `ValueError`
WIDEST_BEND: int

def geometric(first: float, last: float, share: float, /) -> float: ...
def run_codegen(name: str, text: str, /) -> str: ...

class Problem:
    def __init__(
        self,
        snippets: Sequence[tuple[Sequence[tuple[int, int]], bool, int, int, int]],
        tables: Sequence[tuple[int, int]],
        atoms: Sequence[tuple[int, int, int, Sequence[int], Sequence[int], Sequence[int], int]],
        session: _LoopTree,
        block: _LoopTree,
        goal: int,
        /,
    ) -> None: ...
    def session_leaves(self) -> list[tuple[int, int]]: ...
    def block_leaves(self) -> list[tuple[int, int]]: ...
    def snippet_costs(self) -> list[tuple[float, float]]: ...

class Placement:
    def __init__(
        self,
        host: int,
        drain: int,
        usable: Sequence[int],
        max_nodes: int,
        cell_of_group: Sequence[int],
        banks: Sequence[tuple[int, int, int, int]],
        dedicated_tables: Sequence[int],
        places: Sequence[int],
        /,
    ) -> None: ...

class Tuning:
    def __init__(self, record: object, /) -> None: ...

class Score:
    latency: float
    nodes: int
    words: int
    overflow: int

class GlobalPlacer:
    def __init__(
        self,
        problem: Problem,
        tuning: Tuning,
        start: Placement,
        stretches: Sequence[tuple[float, float]],
        seed: int,
        /,
    ) -> None: ...
    def run(
        self,
        work: int,
        temperature: float,
        overflow_price: float,
        word_price: float,
        time_price: float,
        capacity: float,
        node_price: float,
        moves_tables: bool,
        /,
    ) -> None: ...
    def placement(self) -> Placement: ...

class Annealer:
    def run(
        self,
        work: int,
        temperature: float,
        overflow_price: float,
        word_price: float,
        blur: float,
        node_price: float,
        estimated: bool,
        /,
    ) -> None: ...
    def update_history(self, growth: float, fading: float, /) -> None: ...
    def limit_nodes(self, most: int, /) -> None: ...
    def hosts(self) -> tuple[int, int]: ...
    def goal(self) -> float: ...
    def record(self) -> tuple[list[list[int]], list[int], list[int]]: ...
    def recall_best(self) -> None: ...
    def score(self) -> Score: ...
    def fits(self) -> bool: ...
    def excess(self) -> int: ...
    def words(self) -> list[int]: ...
    def banks(self) -> list[tuple[int, int, int, int]]: ...
    def node_schedule(self, cell: int, /) -> list[tuple[int, int, int, int, int]]: ...
    def code(
        self, cell: int, /
    ) -> tuple[int, int, list[tuple[list[int], int]], dict[int, int], int, int, int]: ...

def route(
    problem: Problem, tuning: Tuning, placement: Placement, seed: int, /
) -> Annealer | None: ...
def construct(
    problem: Problem, tuning: Tuning, wish: Placement, seed: int, /
) -> Annealer | None: ...
def restore(
    problem: Problem,
    tuning: Tuning,
    placement: Placement,
    events: Sequence[Sequence[int]],
    stacked: Sequence[int],
    node_hints: Sequence[int],
    seed: int,
    /,
) -> Annealer: ...
