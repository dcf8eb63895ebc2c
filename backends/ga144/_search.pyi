from collections.abc import Sequence

def geometric(first: float, last: float, share: float, /) -> float: ...

class Problem:
    def __init__(
        self,
        snippets: Sequence[tuple[Sequence[tuple[int, int]], bool, int, int, int]],
        tables: Sequence[tuple[int, int]],
        atoms: Sequence[tuple[int, int, int, Sequence[int], Sequence[int], Sequence[int], int]],
        session: Sequence[int],
        block: Sequence[int],
        /,
    ) -> None: ...
    def snippet_costs(self) -> list[tuple[float, float]]: ...

class Placement:
    def __init__(
        self,
        host: int,
        usable: Sequence[int],
        max_nodes: int,
        cell_of_group: Sequence[int],
        banks: Sequence[tuple[int, int, int, int]],
        /,
    ) -> None: ...

class Score:
    latency: float
    nodes: int
    words: int
    overflow: int

class Sketch:
    def __init__(self, problem: Problem, start: Placement, seed: int, /) -> None: ...
    def run(
        self,
        work: int,
        temperature: float,
        overflow_price: float,
        word_price: float,
        time_price: float,
        capacity: float,
        node_price: float,
        /,
    ) -> None: ...
    def placement(self) -> Placement: ...

class Annealer:
    def __init__(self, problem: Problem, placement: Placement, seed: int, /) -> None: ...
    def run(
        self,
        work: int,
        temperature: float,
        overflow_price: float,
        word_price: float,
        blur: float,
        node_price: float,
        /,
    ) -> None: ...
    def recall_best(self) -> None: ...
    def score(self) -> Score: ...
    def fits(self) -> bool: ...
    def excess(self) -> int: ...
    def words(self) -> list[int]: ...
    def banks(self) -> list[tuple[int, int, int, int]]: ...
    def agenda(self, cell: int, /) -> list[tuple[int, int, int, int, int]]: ...
    def code(
        self, cell: int, /
    ) -> tuple[int, int, list[tuple[list[int], int]], dict[int, int], int, int, int]: ...
