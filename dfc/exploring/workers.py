"""Tries points on this machine, each in a process of its own.

A process pool would lose all its points when one process dies, and would import the caller's main
module again. Run as a program, this module is one worker.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Lock, Thread

from dfc.exploring.points import Outcome, try_point

Jobs = Mapping[str, tuple[bytes, str, Mapping[str, object], str]]
"""The arguments of `try_point`, by the point's name."""


def run_here(jobs: Jobs, at_once: int) -> Generator[tuple[str, Outcome], None, None]:
    """Each outcome as soon as it is known. Closing the generator ends the processes."""
    crew = _Crew()
    with ThreadPoolExecutor(at_once) as threads:
        try:
            names = {threads.submit(crew.run, job): name for name, job in jobs.items()}
            for future in as_completed(names):
                yield names[future], future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            crew.dismiss()


class _Crew:
    def __init__(self) -> None:
        self._lock = Lock()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._dismissed = False

    def run(self, job: object) -> Outcome:
        with TemporaryFile() as log:
            with self._lock:
                if self._dismissed:
                    return Outcome("failed", "interrupted")
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                )
                self._processes.append(process)
            assert process.stdin and process.stdout
            answer = b""
            with suppress(BrokenPipeError), process:
                pickle.dump(job, process.stdin)
                process.stdin.flush()
                answer = process.stdout.read()
                process.wait()
            if process.returncode == 0 and answer:
                outcome: Outcome = pickle.loads(answer)
                return outcome
            log.seek(0)
            last_words = log.read().decode(errors="replace").splitlines()[-1:]
        status = process.returncode
        how = f"was killed by signal {-status}" if status < 0 else f"left with status {status}"
        return Outcome("failed", ": ".join([f"its process {how}", *last_words]))

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            for process in self._processes:
                process.kill()


def _work() -> None:
    # Whatever a back end prints must not get into the answer.
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    job = pickle.load(sys.stdin.buffer)
    Thread(target=_leave_with_parent, daemon=True).start()
    with answer:
        pickle.dump(try_point(*job), answer)


def _leave_with_parent() -> None:
    """The parent keeps its end of stdin open, so that closes only if the parent is killed."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    _work()
