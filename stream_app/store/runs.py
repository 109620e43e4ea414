"""A table is a list of immutable sorted runs, oldest first. A batch adds a run, and runs merge by size."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import msgspec
import numpy as np

from stream_app.core import rows
from stream_app.core.jit import Array
from stream_app.parallel import ordered_map

Block = bytes | memoryview
Combine = Callable[[Array, Array], Array]

_SLICE_WORDS = 1 << 18
_PAST_LAST_KEY = 1 << 31
# Runs count as at least this large, so that a trickle of tiny ones merges early and queries visit few.
_SMALLEST_RUN_WORDS = 1 << 13


class RunIndex(msgspec.Struct, frozen=True, array_like=True):
    """The first key, last key and end (in words) of each block. A small run's words are here too."""

    firsts: np.ndarray  # int32
    lasts: np.ndarray  # int32
    offsets: np.ndarray  # int64, one more than there are blocks
    words: np.ndarray | None


def _reader_in_memory(index: RunIndex) -> Callable[[int], Block]:
    """Not a method of the run: that cycle would keep merged runs in memory until the rare full collection."""
    assert index.words is not None
    words, offsets = index.words.data, index.offsets.data
    return lambda number: words[offsets[number] : offsets[number + 1]]


class Run:
    def __init__(self, name: str, index: RunIndex, read_block: Callable[[int], bytes] | None = None) -> None:
        self.name, self.index, self.words = name, index, int(index.offsets[-1])
        self._firsts, self._lasts = index.firsts.data, index.lasts.data
        self.block = read_block or _reader_in_memory(index)

    def block_with(self, key: int) -> Block:
        number = bisect_left(self._lasts, key)
        return self.block(number) if number < len(self._lasts) and self._firsts[number] <= key else b""

    def blocks_with(self, keys: Array) -> Array:
        """The numbers of the blocks that may hold these keys."""
        numbers = np.minimum(np.searchsorted(self.index.lasts, keys), len(self._lasts) - 1)
        numbers = numbers[(self.index.firsts[numbers] <= keys) & (keys <= self.index.lasts[numbers])]
        return np.extract(np.diff(numbers, prepend=-1), numbers)

    def blocks_between(self, low: int, high: int) -> range:
        return range(bisect_left(self._lasts, low), bisect_left(self._firsts, high))

    def slices(self) -> Iterator[Array]:
        for low, high in rows.even_ranges(np.diff(self.index.offsets), _SLICE_WORDS):
            yield join(map(self.block, range(low, high)))


WriteRun = Callable[[Iterable[Array]], Run | None]


def join(blocks: Iterable[Block]) -> Array:
    return np.frombuffer(bytearray().join(blocks), np.int32)


@dataclass(frozen=True)
class Table:
    """`combine` makes one row of a key's rows in several runs: `rows.newest`, or a sum."""

    runs: tuple[Run, ...]
    combine: Combine

    def row(self, key: int) -> Array:
        """One key's row, or no words."""
        words, starts = rows.with_key(b"".join([run.block_with(key) for run in self.runs]), key)
        return words if len(starts) < 2 else self.combine(words, starts)

    def scan(self, keys: Array | None = None) -> Iterator[Array]:
        """Every row, or those of some ascending keys, in key order and in slices of bounded size."""
        return ordered_map(lambda read: read(), self.readers(keys))

    def find(self, keys: Array) -> Array:
        return np.concatenate([rows.NO_ROWS, *(read() for read in self.readers(keys))])

    def readers(self, keys: Array | None = None) -> Iterator[Callable[[], Array]]:
        """The slices of `scan`, still to be read, for a caller that does more on the same thread."""
        if not self.runs or (keys is not None and not len(keys)):
            return
        needed = [np.arange(len(run.index.firsts)) if keys is None else run.blocks_with(keys) for run in self.runs]
        for low, high in pairwise(self._bounds(needed, _SLICE_WORDS)):
            numbers = [
                some[slice(*np.searchsorted(some, (between.start, between.stop)))].tolist()
                for some, between in zip(needed, (run.blocks_between(low, high) for run in self.runs), strict=True)
            ]
            yield partial(self._read, numbers, low, high, keys)

    def key_ranges(self, slice_words: int) -> list[tuple[int, int]]:
        """Ranges that cover every row, each with about `slice_words` of them."""
        every_block = [np.arange(len(run.index.firsts)) for run in self.runs]
        return list(pairwise(self._bounds(every_block, slice_words))) if self.runs else []

    def between(self, low: int, high: int) -> Array:
        return self._read([run.blocks_between(low, high) for run in self.runs], low, high)

    def _read(self, numbers: Iterable[Iterable[int]], low: int, high: int, keys: Array | None = None) -> Array:
        """The rows from `low` to before `high`, in these blocks of each run."""
        words = join(block for run, some in zip(self.runs, numbers, strict=True) for block in map(run.block, some))
        starts = rows.row_starts(words)
        found = words[starts]
        wanted = (found >= low) & (found <= high - 1)
        if keys is not None:
            wanted &= keys.take(np.searchsorted(keys, found), mode="clip") == found
        return self.combine(words, rows.in_key_order(words, starts[wanted]))

    def _bounds(self, needed: Sequence[Array], slice_words: int) -> list[int]:
        """Keys that cut the needed blocks into slices."""
        indexes = [(run.index, numbers) for run, numbers in zip(self.runs, needed, strict=True)]
        firsts = np.concatenate([index.firsts[numbers] for index, numbers in indexes])
        sizes = np.concatenate([index.offsets[numbers + 1] - index.offsets[numbers] for index, numbers in indexes])
        order = np.argsort(firsts, kind="stable")
        cuts = {int(firsts[order[low]]) for low, _ in rows.even_ranges(sizes[order], slice_words)}
        return sorted({*cuts, _PAST_LAST_KEY})

    def append(self, write: WriteRun, slices: Iterable[Array]) -> Self:
        """Add rows, given in key order. A run is merged with all newer ones once they are twice its size."""
        run = write(slices)
        runs = (*self.runs, run) if run else self.runs
        sizes = [max(run.words, _SMALLEST_RUN_WORDS) for run in runs]
        for oldest, size in enumerate(sizes):
            if sum(sizes[oldest + 1 :]) >= 2 * size:
                merged = write(replace(self, runs=runs[oldest:]).scan())
                return replace(self, runs=(*runs[:oldest], merged) if merged else runs[:oldest])
        return replace(self, runs=runs)

    def emptied(self) -> Self:
        return replace(self, runs=())
