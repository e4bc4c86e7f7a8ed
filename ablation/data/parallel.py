"""Work on many clips at once. Decoding, hashing and FFTs release the GIL, so threads fill the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Progress = Callable[[str, int, int], None]
"""Is told what is being done, how many are done, and of how many."""

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 16


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], task: str = "", progress: Progress | None = None
) -> Iterator[Result]:
    """Results in the order of `items`. Few are in flight at a time, so Ctrl-C and errors stop the work at once."""
    threads = min(cores(), _MAX_THREADS)
    ahead = 4 * threads
    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[Result]] = deque(pool.submit(work, item) for item in items[:ahead])
        for index in range(len(items)):
            result = pending.popleft().result()
            if index + ahead < len(items):
                pending.append(pool.submit(work, items[index + ahead]))
            if progress:
                progress(task, index + 1, len(items))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)
