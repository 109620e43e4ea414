"""Frequent itemsets from sessions that are already in memory, beside pyfim (Borgelt's C) if it is installed.

cooccur is timed from its arrays of sessions to the sorted table of item texts and counts, on every core. pyfim is
timed from lists of integers, its quickest input, to its list of itemsets; it has one thread.
"""

import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.workload import make_clicks
from stream_app import Model
from stream_app.core.baskets import Baskets
from stream_app.core.texts import Texts
from stream_app.engine.embedded import Embedded
from stream_app.engine.mining import FrequentItemsets
from stream_app.engine.mining_passes import AllBaskets, Goal, count_for, frequent_in_baskets

CLICKS = 10_000_000
SUPPORT = 0.0002
MAX_LENGTH = 4
ALGORITHMS = ("eclat", "fpgrowth", "apriori", "relim", "sam")
RUNS = 3
_HOPELESS = 2  # An algorithm whose first run takes this many times the best is not run again.


def run(scratch: Path, baskets: Path | None) -> None:
    if baskets:
        _compare(baskets.name, _read_fimi(baskets))
    model = Model(scratch / "mining")
    model.add(make_clicks(CLICKS))
    with Embedded.read(model.path) as shards:
        _compare(f"{CLICKS:,} clicks", shards.ask(0, AllBaskets()))


def _read_fimi(path: Path) -> Baskets:
    ids: dict[str, int] = {}
    lines = [line for line in map(str.split, path.read_text().splitlines()) if line]
    sessions = [{ids.setdefault(item, len(ids)) for item in line} for line in lines]
    members = np.array([item for session in sessions for item in session], np.int32)
    return Baskets(Texts.of(ids), np.cumsum([0, *map(len, sessions)]), members)


def _compare(name: str, baskets: Baskets) -> None:
    min_count = count_for(SUPPORT, len(baskets))
    goal = Goal(SUPPORT, min_count, MAX_LENGTH, None, Texts.of([]), None)

    def mine() -> Any:
        return FrequentItemsets().tabulate(frequent_in_baskets(baskets, goal))[0]

    table = mine()  # also loads the kernels
    ours, our_cpu, _ = min((_timed(mine) for _ in range(RUNS)), key=lambda timing: timing[0])
    print(f"{name}: {len(table):,} itemsets of up to {MAX_LENGTH} items in {min_count} of {len(baskets):,} sessions")
    print(f"  {'cooccur':<16}{ours:8.3f} s  ({our_cpu:.3f} s of CPU)")
    if not find_spec("fim"):
        print("  pyfim is not installed, so there is nothing to compare with: pip install pyfim")
        return

    members, names = baskets.members.tolist(), baskets.items.tolist()
    sessions = [members[start:end] for start, end in pairwise(baskets.offsets.tolist())]
    expected = {frozenset(items): count for items, count in table.select("items", "count").iter_rows()}
    best = float("inf")
    for algorithm in ALGORITHMS:

        def peer(algorithm: str = algorithm) -> Any:
            return getattr(import_module("fim"), algorithm)(sessions, supp=-min_count, zmax=MAX_LENGTH)

        seconds, _, found = _timed(peer)
        if {frozenset(names[item] for item in items): count for items, count in found} != expected:
            raise SystemExit(f"pyfim's {algorithm} and cooccur disagree on {name}")
        if seconds < _HOPELESS * best:
            seconds = min(seconds, *(_timed(peer)[0] for _ in range(RUNS - 1)))
        best = min(best, seconds)
        print(f"  {'pyfim ' + algorithm:<16}{seconds:8.3f} s  (the same itemsets)")
    print(f"  cooccur is {best / ours:.1f} times as fast as pyfim's best")


def _timed(work: Callable[[], Any]) -> tuple[float, float, Any]:
    """Seconds on the clock, seconds of CPU, and the result."""
    clock, cpu = time.perf_counter(), time.process_time()
    result = work()
    return time.perf_counter() - clock, time.process_time() - cpu, result
