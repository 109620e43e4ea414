"""A family of itemsets, as a tree in three arrays.

Items are ranks in a vocabulary that puts the most frequent first. A node adds one item to its parent's set, always
of a lower rank. The first nodes are the single items, so node `r` is item `r`.
"""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from stream_app.core.jit import Array

ROOT = -1


class Itemsets(msgspec.Struct, frozen=True, array_like=True):
    """Parents come before their children. After `union`, nodes are in order of parent, then item."""

    parents: np.ndarray  # int32, like the two below
    items: np.ndarray
    counts: np.ndarray

    @classmethod
    def singles(cls, counts: Array) -> Self:
        size = len(counts)
        return cls(np.full(size, ROOT, np.int32), np.arange(size, dtype=np.int32), counts.astype(np.int32))

    def __len__(self) -> int:
        return len(self.items)

    @property
    def vocabulary_size(self) -> int:
        return int(np.count_nonzero(self.parents == ROOT))

    def lengths(self) -> Array:
        lengths = np.ones(len(self), np.int32)
        nodes, above = np.arange(len(self)), self.parents
        while len(nodes := nodes[deeper := above != ROOT]):
            lengths[nodes] += 1
            above = self.parents[above[deeper]]
        return lengths

    def child_offsets(self) -> Array:
        """Of a `union`: the children of node `n` are the nodes `offsets[n]:offsets[n + 1]`."""
        return np.searchsorted(self.parents, np.arange(len(self) + 1, dtype=np.int32))

    def under(self, node: int) -> Array:
        """The node and its descendants, of a `union`."""
        offsets, levels = self.child_offsets(), [np.array([node])]
        while len(levels[-1]):
            levels.append(np.arange(offsets[levels[-1][0]], offsets[levels[-1][-1] + 1]))
        return np.concatenate(levels)

    def members(self, nodes: Array) -> Array:
        """A row of items for each node, padded on the right with -1."""
        columns = [self.items[nodes]]
        while np.any((nodes := np.where(nodes == ROOT, ROOT, self.parents[nodes])) != ROOT):
            columns.append(np.where(nodes == ROOT, -1, self.items[nodes]))
        return np.column_stack(columns)

    def with_counts(self, counts: Array) -> "Itemsets":
        return Itemsets(self.parents, self.items, counts.astype(np.int32, copy=False))

    def at_least(self, min_count: int) -> "Itemsets":
        """Single items stay whatever their count, to keep their places."""
        kept = (self.counts >= min_count) | (self.parents == ROOT)
        new_nodes = np.append(np.cumsum(kept, dtype=np.int32) - 1, np.int32(ROOT))
        return Itemsets(new_nodes[self.parents[kept]], self.items[kept], self.counts[kept])

    def without_last_item(self) -> "Itemsets":
        """From sets that all hold the vocabulary's last item, the same sets less that item. Counts are left stale."""
        last = self.vocabulary_size - 1
        is_pair = self.parents == last
        new_nodes = np.where(is_pair, self.items, np.cumsum(~is_pair, dtype=np.int32) - 1)
        new_parents = np.append(new_nodes, np.int32(ROOT))[self.parents]
        return Itemsets(new_parents[~is_pair], self.items[~is_pair], self.counts[~is_pair])


def union(families: Sequence[Itemsets]) -> Itemsets:
    """Of families over one vocabulary. A set that is in several has the count of any one of them."""
    sizes = [len(family) for family in families]
    parents, items, counts = map(np.concatenate, zip(*map(msgspec.structs.astuple, families), strict=True))
    parents = parents + np.repeat(np.cumsum(sizes) - sizes, sizes)
    lengths = np.concatenate([family.lengths() for family in families])

    size = families[0].vocabulary_size
    levels = [msgspec.structs.astuple(Itemsets.singles(counts[:size]))]
    new_nodes = items.astype(np.int64)  # right already for single items
    for length in range(2, lengths.max(initial=1) + 1):
        nodes = np.flatnonzero(lengths == length)
        keys, places = np.unique(new_nodes[parents[nodes]] << 32 | items[nodes], return_inverse=True)
        new_nodes[nodes], size = size + places, size + len(keys)
        level_counts = np.empty(len(keys), np.int32)
        level_counts[places] = counts[nodes]
        levels.append(((keys >> 32).astype(np.int32), keys.astype(np.int32), level_counts))
    return Itemsets(*map(np.concatenate, zip(*levels, strict=True)))


def least_count_within(counts: Array, limit: int) -> int:
    """The lowest threshold that at most `limit` of the counts reach."""
    return 1 if len(counts) <= limit else int(np.partition(counts, -limit - 1)[-limit - 1]) + 1
