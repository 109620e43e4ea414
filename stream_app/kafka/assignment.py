"""Who gets which partition."""

from collections.abc import Mapping


def spread(held: Mapping[str, set[int]], partitions: int) -> dict[str, set[int]]:
    """Shares that differ by at most one, with as few moves as that allows. A move costs a download."""
    unclaimed, shares = set(range(partitions)), dict[str, set[int]]()
    members = sorted(held, key=lambda member: -len(held[member]))
    sizes = [partitions // len(members) + (rank < partitions % len(members)) for rank in range(len(members))]
    for member, size in zip(members, sizes, strict=True):
        # Two can name one partition: a worker that was cut off does not know what it has lost.
        shares[member] = set(sorted(held[member] & unclaimed)[:size])
        unclaimed -= shares[member]
    for member, size in zip(members, sizes, strict=True):
        while len(shares[member]) < size:
            shares[member].add(unclaimed.pop())
    return shares
