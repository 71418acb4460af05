"""Share numbered jobs among processes, once they have proved slow enough to be worth it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

WORTH_SHARING = 0.3  # seconds of work left
SECONDS_A_TASK = 0.05
FORKS = sys.platform == "linux"  # a forked worker needs no pickling, and does not run the user's script again

_job: Callable[[int], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_order(job: Callable[[int], Any], jobs: int, workers: int | None) -> Iterator[Any]:
    """Yield job(0), job(1) and so on. None means every core where processes can fork, and else this process alone."""
    if workers is None:
        workers = cores() if FORKS and not multiprocessing.current_process().daemon else 1
    done, spent = 0, 0.0
    while done < jobs:
        each = spent / max(done - 1, 1)
        if workers > 1 and spent > SECONDS_A_TASK / 2 and each * (jobs - done) > WORTH_SHARING:
            context = multiprocessing.get_context("fork" if FORKS else "spawn")
            pool = ProcessPoolExecutor(min(workers, jobs - done), context, initializer=_adopt, initargs=(job,))
            try:
                yield from pool.map(_call, range(done, jobs), chunksize=int(SECONDS_A_TASK / each) + 1)
            finally:
                pool.shutdown(cancel_futures=True)
            return
        started = time.perf_counter()
        result = job(done)
        spent += time.perf_counter() - started if done else 0.0  # the first job pays for imports
        done += 1
        yield result


def _adopt(job: Callable[[int], Any]) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever once their parent is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(number: int) -> Any:
    return _job(number)
