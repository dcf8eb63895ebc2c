"""What the pipelines of all targets share: the end of a pass, and the choice among rivals."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar, cast

from dfc.compiler.ir.graph import Graph
from dfc.compiler.ir.printing import graph_text
from dfc.compiler.ir.validate import validate
from dfc.compiler.target.protocol import Dump

_T = TypeVar("_T")
_Refusal = TypeVar("_Refusal", bound=Exception)


def passed(name: str, graph: Graph, dump: Dump) -> Graph:
    """The graph that a pass gave, once it has been offered to `--dump`. The tests have every such
    graph validated, by setting DFC_VALIDATE."""
    if os.environ.get("DFC_VALIDATE"):
        validate(graph)
    dump(name, lambda: graph_text(graph))
    return graph


def outcomes(
    rivals: Iterable[Callable[[], _T]], refusal: type[_Refusal]
) -> Iterator[_T | _Refusal]:
    """What each rival makes, or why it does not fit. They are run as they are asked for."""
    for rival in rivals:
        try:
            yield rival()
        except refusal as reason:
            yield reason


def first_that_fits(rivals: Iterable[Callable[[], _T]], refusal: type[_Refusal]) -> _T:
    """Of rivals that are ranked by what they promise. If none fits, the first says why."""
    reasons = []
    for outcome in outcomes(rivals, refusal):
        if not isinstance(outcome, refusal):
            return cast(_T, outcome)
        reasons.append(outcome)
    raise reasons[0]
