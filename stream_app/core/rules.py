"""Association rules: the ways to split a frequent itemset into "if" and "then"."""

from typing import NamedTuple

import numpy as np

from stream_app.core.itemsets import Itemsets
from stream_app.core.jit import Array, inline, kernel


class Filters(NamedTuple):
    min_confidence: float
    min_lift: float
    prune: bool  # drop a rule if one with the same "then" and only part of its "if" is at least as confident


class Rules(NamedTuple):
    """Each rule as three nodes of the itemsets."""

    whole: Array
    given: Array
    then: Array
    min_count: int  # every rule with this count is there; above 1 only if there were too many


def find_rules(
    itemsets: Itemsets, nodes: Array, sessions: int, filters: Filters, limit: int, split_limit: int
) -> Rules:
    """The splits of `nodes`. The most frequent go first, so the one that passes a limit names the threshold."""
    nodes = nodes[np.argsort(-itemsets.counts[nodes])]
    lengths = itemsets.lengths()[nodes].astype(np.int64)
    affordable = nodes[: np.searchsorted(np.cumsum((1 << lengths) - 2), split_limit, side="right")]
    tree = itemsets.parents, itemsets.items, itemsets.counts, itemsets.child_offsets()
    rules, done = _split(*tree, affordable, int(lengths.max(initial=1)), sessions, *filters, limit)
    min_count = 1 if done == len(nodes) else int(itemsets.counts[nodes[done]]) + 1
    whole, given, then = rules[itemsets.counts[rules[:, 0]] >= min_count].T
    return Rules(whole, given, then, min_count)


def measures(itemsets: Itemsets, rules: Rules, sessions: int) -> dict[str, Array]:
    """Conviction is infinite, or NaN, for a rule that always holds."""
    both, given, then = (itemsets.counts[nodes].astype(np.int64) for nodes in rules[:3])
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "count": both,
            "support": both / sessions,
            "confidence": both / given,
            "lift": sessions * both / (given * then),
            "leverage": (sessions * both - given * then) / sessions**2,
            "conviction": given * (sessions - then) / (sessions * (given - both)),
        }


@inline
def _child(items: Array, children: Array, parent: int, item: int) -> int:
    low, high = children[parent], children[parent + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if items[middle] < item else (low, middle)
    return int(low)


@inline
def _is_matched(counts: Array, subsets: Array, given: int, then: int) -> bool:
    """Whether a part of `given` predicts `then` as well as all of it does. Both are masks into `subsets`."""
    both, held = np.int64(counts[subsets[given | then]]), np.int64(counts[subsets[given]])
    part = (given - 1) & given
    while part and counts[subsets[part | then]] * held < both * counts[subsets[part]]:
        part = (part - 1) & given
    return part != 0


@kernel
def _split(
    parents: Array,
    items: Array,
    counts: Array,
    children: Array,
    nodes: Array,
    longest: int,
    sessions: int,
    min_confidence: float,
    min_lift: float,
    prune: bool,
    limit: int,
) -> tuple[Array, int]:
    """The rules, and how many of `nodes` were finished before there were too many."""
    rules, size = np.empty((limit, 3), np.int32), 0
    path, subsets = np.empty(longest, np.int32), np.empty(1 << longest, np.int32)
    for done, whole in enumerate(nodes):
        length, node = 0, whole
        while node >= 0:
            path[length], length, node = items[node], length + 1, parents[node]
        # Bit b of a mask stands for the b-th item from the root.
        for bit in range(length):
            item = subsets[1 << bit] = path[length - 1 - bit]
            for mask in range(1, 1 << bit):
                subsets[1 << bit | mask] = _child(items, children, subsets[mask], item)

        both, everything = np.int64(counts[whole]), (1 << length) - 1
        for mask in range(1, everything):
            given, then = subsets[mask], subsets[everything - mask]
            # A single division rounds as the threshold's own digits did, so a value exactly on it passes.
            if both / counts[given] < min_confidence:
                continue
            if sessions * both / (np.int64(counts[given]) * counts[then]) < min_lift:
                continue
            if prune and _is_matched(counts, subsets, mask, everything - mask):
                continue
            if size == limit:
                return rules, done
            rules[size, 0], rules[size, 1], rules[size, 2] = whole, given, then
            size += 1
    return rules[:size], len(nodes)
