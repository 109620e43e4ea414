"""The definitions, by brute force, and clicks that exercise them."""

import random
from collections import Counter, defaultdict
from itertools import permutations
from typing import NamedTuple

START = 1_700_000_000  # Times here are epoch seconds.
DAY = 86_400


class Counts(NamedTuple):
    sessions: int
    held: dict  # item -> n(x)
    pairs: dict  # (item, other) -> c, in both directions


def sessions_of(clicks, gap=1800, keep_days=None, forgotten=()):
    clicks, by_user, sessions = list(clicks), defaultdict(list), []
    horizon = (max(time for _, _, time in clicks) // DAY - keep_days) * DAY if clicks and keep_days is not None else 0
    for user, item, time in clicks:
        if time >= horizon and user not in forgotten:
            by_user[user].append((time, item))
    for visits in by_user.values():
        last = None
        for time, item in sorted(visits):
            if last is None or (gap is not None and time - last > gap):
                sessions.append(set())
            sessions[-1].add(item)
            last = time
    return sessions


def recount(clicks, max_items=500, **rules):
    counted = [items for items in sessions_of(clicks, **rules) if len(items) <= max_items]
    held = Counter(item for items in counted for item in items)
    return Counts(len(counted), dict(held), dict(Counter(pair for items in counted for pair in permutations(items, 2))))


def counts_in(source):
    """The same, as a model gives them. `source` is a `Local` or a `Client`."""
    status, pairs = source.query("status"), {}
    for page in source.pages("export"):
        for item, other, count in page.frame().select("item", "other", "count").iter_rows():
            assert (item, other) not in pairs
            pairs[item, other] = count
    held = {row["item"]: row["sessions"] for row in source.query("items", k=10_000)["results"]}
    totals = status["items"], 2 * status["pairs"], 2 * status["cooccurrences"]
    assert totals == (len(held), len(pairs), sum(pairs.values()))
    return Counts(status["sessions"], held, pairs)


def random_clicks(seed, count, users=30, items=40, seconds=20_000):
    """Shuffled, with repeats. Times fall on whole minutes, so some pauses are exactly one gap."""
    rng = random.Random(seed)
    clicks = [
        (f"u{rng.randrange(users)}", f"i{int(items * rng.random() ** 2)}", START + rng.randrange(0, seconds, 60))
        for _ in range(count)
    ]
    clicks += rng.choices(clicks, k=count // 10)
    rng.shuffle(clicks)
    return clicks
