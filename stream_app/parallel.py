"""Spread work that releases the GIL (Numba kernels, Polars) over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each thread holds a slice of work in memory, so the count is capped.
THREADS = min(os.cpu_count() or 1, 8)


def ordered_map(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Like `map`, on threads, running only a few jobs ahead of the consumer."""
    rest = iter(jobs)
    first = list(islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    with ThreadPoolExecutor(THREADS) as pool:
        running: deque[Future[Result]] = deque()
        for job in chain((first.pop(0) for _ in range(2)), rest):
            running.append(pool.submit(work, job))
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
