"""An open session on a simulator or a device that can only run whole sessions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from dfc.compiler.ir.values import Session
from dfc.running.sessions import Block, Started

WholeSession = Callable[[Session], Iterable[int]]


def replayed(run_whole: WholeSession, once: Block, *, is_stateless: bool) -> Started:
    """Only running the earlier blocks again can bring back a `state`."""
    earlier: list[Block] = []

    def run(blocks: Sequence[Block]) -> Iterator[int]:
        session, skipped = Session(once, (*earlier, *blocks)), len(earlier)
        if not is_stateless:
            earlier.extend(blocks)
        return islice(run_whole(session), skipped, None)

    return Started(run, replays=not is_stateless)
