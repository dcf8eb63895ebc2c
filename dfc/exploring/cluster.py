"""Tries points on a Dask cluster. Its workers need dfc and the back end, but none of the files."""

import logging
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

from dfc.compiler.errors import UsageError
from dfc.compiler.target.protocol import Progress
from dfc.exploring.points import Outcome, try_point
from dfc.exploring.workers import Jobs

CONNECT_SECONDS = 10


@contextmanager
def connected(address: str, progress: Progress) -> Iterator[tuple[Any, Any]]:
    """The module `distributed`, and a client of the scheduler."""
    try:
        import distributed
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask", hint="install it with `pip install distributed`"
        ) from None
    dask: Any = distributed  # whose functions have no annotations
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot reach a Dask scheduler at {address}: {error}",
            hint="give the address that `dask scheduler` prints, like tcp://HOST:8786",
        ) from None
    with _without_tracebacks(), client:
        if not client.nthreads():
            progress("waiting for a Dask worker", 0)
        yield dask, client


def run_on_cluster(
    jobs: Jobs, address: str, progress: Progress
) -> Generator[tuple[str, Outcome], None, None]:
    """Each outcome as soon as it is known. Dask gives a lost worker's points to the others."""
    with connected(address, progress) as (dask, client):
        names = {client.submit(try_point, *job, pure=False): name for name, job in jobs.items()}
        for future in dask.as_completed(names, loop=client.loop):
            try:
                outcome = future.result()
            except dask.KilledWorker:
                outcome = Outcome("failed", "every worker that tried it died")
            except Exception as error:  # the scheduler is lost, or a worker has no dfc
                outcome = Outcome(
                    "failed", f"Dask gave up: {getattr(error, 'reason', None) or error}"
                )
            yield names[future], outcome


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """The client logs pages of them when it loses its scheduler, which the outcomes report."""

    def is_brief(record: logging.LogRecord) -> bool:
        return not record.exc_info

    log = logging.getLogger("distributed.client")
    log.addFilter(is_brief)
    try:
        yield
    finally:
        log.removeFilter(is_brief)
