"""How long this process takes over things, for /metrics. Kept apart from it so that any layer can import it quickly."""

import threading
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from time import perf_counter

BOUNDS = (0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, float("inf"))

Labels = tuple[str | int, ...]


class Histogram:
    """Each distinct label is kept for good, so labels must come from a small fixed set."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._series: dict[Labels, list[float]] = {}  # a count for each bound, then the sum of the seconds

    def observe(self, labels: Labels, seconds: float) -> None:
        with self._lock:
            if (series := self._series.get(labels)) is None:
                series = self._series[labels] = [0] * (len(BOUNDS) + 1)
            series[bisect_left(BOUNDS, seconds)] += 1
            series[-1] += seconds

    @contextmanager
    def time(self, *labels: str) -> Iterator[None]:
        """A block that raises is not counted."""
        started = perf_counter()
        yield
        self.observe(labels, perf_counter() - started)

    def clear(self) -> None:
        with self._lock:
            self._series.clear()

    def read(self) -> list[tuple[Labels, list[float], float]]:
        """For each series: its labels, how many took no longer than each bound, and their total seconds."""
        with self._lock:
            return [(labels, list(accumulate(series[:-1])), series[-1]) for labels, series in self._series.items()]


COMMITS = Histogram()  # by stage: from the start of a batch's fold until it is durable
