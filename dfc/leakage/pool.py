"""Shares a campaign's traces among this machine's cores, or the workers of a Dask cluster."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from itertools import pairwise
from threading import Lock, Thread
from time import sleep
from typing import Any, TypeVar

from dfc.compiler.cores import cores
from dfc.compiler.errors import DfcError
from dfc.compiler.target.protocol import Progress
from dfc.leakage.bench import Bench, Campaign, bench_of

Answer = TypeVar("Answer")
Job = Callable[[Bench, range], Answer]

# Work that takes less than this is done before processes could start.
_WORTH_PROCESSES_SECONDS = 3
MOST_TRACES_IN_JOB = 1024

# A bench is used by one thread at a time, and a Dask worker may have several.
_BENCH_LOCK = Lock()


class Pool(ExitStack):
    def __init__(self, jobs: int | None, scheduler: str | None, progress: Progress) -> None:
        super().__init__()
        self.progress = progress
        self._scheduler = scheduler
        self._workers = jobs or cores()
        self._executor: Any = None

    def map(
        self,
        stage: str,
        job: Job[Answer],
        campaign: Campaign,
        ends: Sequence[int],
        size: int = MOST_TRACES_IN_JOB,
    ) -> Iterator[tuple[range, Answer]]:
        """Do a job on traces 0 to `ends[-1]`, in order, in ranges that stop at each of the `ends`
        and hold at most `size`. Few answers wait at a time, so memory does not grow."""
        bench, total = campaign.bench, ends[-1]
        if self._scheduler or (
            self._workers > 1 and bench.seconds * total > _WORTH_PROCESSES_SECONDS
        ):
            self._executor = self._executor or self._start()
        ranges = (
            range(first, min(first + size, end))
            for start, end in pairwise([0, *ends])
            for first in range(start, end, size)
        )
        self.progress(stage, 0)
        answers = (
            self._elsewhere(job, campaign, ranges)
            if self._executor
            else ((numbers, job(bench, numbers)) for numbers in ranges)
        )
        for numbers, answer in answers:
            self.progress(stage, numbers.stop / total)
            yield numbers, answer

    def _elsewhere(
        self, job: Job[Answer], campaign: Campaign, ranges: Iterator[range]
    ) -> Iterator[tuple[range, Answer]]:
        waiting: deque[tuple[range, Future[Answer]]] = deque()
        try:
            for numbers in ranges:
                waiting.append((numbers, self._executor.submit(_do, job, campaign.packed, numbers)))
                if len(waiting) > 2 * self._workers:
                    yield waiting[0][0], waiting.popleft()[1].result()
            for numbers, future in waiting:
                yield numbers, future.result()
        except DfcError:
            raise
        except Exception as error:  # a worker was killed, or the scheduler is lost
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise DfcError(f"a worker failed: {reason}", hint="-j 1 needs no workers") from error

    def _start(self) -> Any:
        if self._scheduler:
            from dfc.exploring.cluster import connected

            _, client = self.enter_context(connected(self._scheduler, self.progress))
            self._workers = max(self._workers, sum(client.nthreads().values()))
            return client.get_executor(pure=False)
        # The standard library's pool would import the caller's main module again.
        from loky import ProcessPoolExecutor

        executor = ProcessPoolExecutor(
            self._workers, initializer=_prepare_worker, env={"OPENBLAS_NUM_THREADS": "1"}
        )
        self.callback(executor.shutdown, kill_workers=True)
        return executor


def _do(job: Job[Answer], packed: bytes, numbers: range) -> Answer:
    with _BENCH_LOCK:
        return job(bench_of(packed), numbers)


def _prepare_worker() -> None:
    """Leave an interruption to the parent, and leave with the parent if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            sleep(1)
        os._exit(1)

    Thread(target=watch, args=(os.getppid(),), daemon=True).start()
