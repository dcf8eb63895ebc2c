"""Runs the batches of `dfc run`, and prints their results as they arrive."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from math import inf
from time import monotonic

from dfc.cli.arguments import failure_json
from dfc.compiler.errors import DfcError, PreconditionError
from dfc.compiler.target.protocol import Progress
from dfc.running.sessions import Block, Guard, OpenSession

Batches = Iterable[Sequence[Block]]

_ANNOUNCEMENTS = 10
# A machine gets as many blocks at once as it runs in about this time, so that a slow one shows
# each result soon and a fast one is seldom called. Only the moment of printing depends on it.
_SECONDS_A_CALL = 0.1
_SHORTEST_CALLS = 3  # on top of that, since a simulator may be slow only to start


def checked_count(batches: Batches, guard: Guard | None) -> int:
    """How many blocks there are, all of which are well formed and meet the preconditions."""
    done = 0
    for batch in batches:
        if guard:
            _up_to_refusal(guard, batch, done)
        done += len(batch)
    return done


def up_to(total: int, batches: Batches) -> Batches:
    """A file that grows, as it does if the results are appended to it, would never end."""
    for batch in batches:
        yield batch[:total]
        if (total := total - len(batch)) <= 0:
            return


def results_of(session: OpenSession, batches: Batches) -> Iterator[list[bytes]]:
    """An error comes after the results of all the blocks before it."""
    done, most, shortest = 0, 1, inf
    if session.replays:
        batches, most = [[*chain.from_iterable(batches)]], sys.maxsize
    results: list[bytes] = []

    def run(blocks: Sequence[Block]) -> None:
        results.extend(session.each_result(blocks))

    for batch in batches:
        at = 0
        while part := batch[at : at + most]:
            start, results = monotonic(), []
            try:
                _up_to_refusal(run, part, done)
            except DfcError:
                yield results
                raise
            shortest = min(shortest, seconds := monotonic() - start)
            is_quick = seconds < _SECONDS_A_CALL + _SHORTEST_CALLS * shortest
            most = max(most, 2 * len(part)) if is_quick else max(len(part) // 2, 1)
            at, done = at + len(part), done + len(part)
            yield results


def _up_to_refusal(
    run: Callable[[Sequence[Block]], object], batch: Sequence[Block], earlier: int
) -> None:
    """A refused batch has had no effect, so its halves can be tried, to find the block to blame."""
    try:
        run(batch)
        return
    except PreconditionError as error:
        if len(batch) == 1:
            if earlier:
                error.message = f"in block {earlier + 1:,}, {error.message}"
            raise
    half = len(batch) // 2
    _up_to_refusal(run, batch[:half], earlier)
    _up_to_refusal(run, batch[half:], earlier + half)


def counting(
    results: Iterable[list[bytes]], total: int | None, progress: Progress
) -> Iterator[list[bytes]]:
    """The stage changes only now and then, since without a terminal each change takes a line."""
    done = 0
    progress(f"0 of {total:,} blocks" if total else "running", 0)
    for some in results:
        done += len(some)
        if total:
            shown = done if done == total else done - done % -(-total // _ANNOUNCEMENTS)
            progress(f"{shown:,} of {total:,} blocks", done / total)
        yield some


def print_results(results: Iterable[list[bytes]], is_raw: bool, as_json: bool) -> None:
    if as_json:
        _print_json(filter(None, results))
        return
    for some in results:
        if is_raw:
            sys.stdout.buffer.write(b"".join(some))
        else:
            sys.stdout.write("".join(f"{result.hex()}\n" for result in some))
        sys.stdout.flush()


def _print_json(results: Iterable[list[bytes]]) -> None:
    """An object that has been begun is finished, with the error if there is one."""
    is_begun = False
    try:
        for some in results:
            items = ", ".join(f'"{result.hex()}"' for result in some)
            print(", " if is_begun else '{"results": [', items, sep="", end="", flush=True)
            is_begun = True
    except DfcError as error:
        if is_begun:
            print("], " + json.dumps(failure_json(error)).removeprefix("{"))
        raise
    print("]}")
