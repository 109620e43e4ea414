"""How well would a model of the past have predicted what came next?"""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from stream_app.core.clicks import EARLIEST_TIME, SECOND, Clicks
from stream_app.core.holdout import Timeline, joined, prompts_of
from stream_app.core.jit import Array
from stream_app.core.ranking import ITEM, OTHER
from stream_app.core.recommend import NO_ITEM, VOTERS, Ballots, Prompts, blend, depth_for
from stream_app.core.sessions import gap_of
from stream_app.core.texts import Texts
from stream_app.engine.embedded import Embedded
from stream_app.engine.query import Reply
from stream_app.engine.recommend import Shelf
from stream_app.engine.shards import CountQuestion
from stream_app.errors import CooccurError
from stream_app.parallel import ordered_map
from stream_app.scores import SCORES, Score
from stream_app.settings import Settings, Wanted, parse_duration
from stream_app.tables.counts import CountTable
from stream_app.tables.ranked import Ranker

LONGEST_BASKET = 100  # A longer session is shown its latest items only.
_TRAINING_BATCH = 4_000_000
_SLICE_RESULTS = 400_000
_NONE = np.empty(0, np.int32)

Entries = tuple[Array, Array, Array, Array]  # item, other item, count and vote


def parse_holdout(text: str) -> float | timedelta:
    """A part of the sessions, from `0.2` or `20%`, or a length of time, from `7d`."""
    if re.fullmatch(r"\d+ ?[dhms]", text.strip()) and (seconds := parse_duration(text, "--holdout")):
        return timedelta(seconds=seconds)
    match = re.fullmatch(r"(\d*\.?\d+) ?(%?)", text.strip())
    if match and 0 < (part := float(match[1]) / (100 if match[2] else 1)) < 1:
        return part
    raise CooccurError(
        f"--holdout takes a part of the sessions, such as 0.2 or 20%, or a time such as 7d; got {text!r}"
    )


def evaluate(batches: Sequence[Clicks], settings: Settings, holdout: float | timedelta, k: int, sample: int) -> Reply:
    """Of more than `sample` predictions, that many are drawn, the same ones on every run."""
    if not any(map(len, batches)):
        raise CooccurError("there are no clicks to evaluate on")
    timeline = Timeline.of(joined(batches), gap_of(settings))
    clicks, cut = timeline.clicks, _cut(timeline, holdout)
    sizes, items = timeline.later_sessions(cut, settings.max_items)
    prompts = prompts_of(sizes, items, LONGEST_BASKET)
    if not (possible := len(prompts.ends)):
        raise CooccurError("no held-out session has two items, so there is nothing to predict; try a larger --holdout")
    drawn = np.sort(np.random.default_rng(0).permutation(possible)[:sample])
    prompts = Prompts(items, prompts.starts[drawn], prompts.ends[drawn])

    with (
        TemporaryDirectory(prefix="cooccur-") as scratch,
        Embedded.open(Path(scratch), Wanted.exactly(settings)) as model,
    ):
        for start in range(0, cut, _TRAINING_BATCH):
            model.submit([clicks.take(slice(start, min(cut, start + _TRAINING_BATCH)))])
        table = model.ask(0, _WholeTable())
        if not table.totals.sessions:
            raise CooccurError("every session before the split is over --max-session-items, so nothing was counted")
        trial = Trial(table, clicks.items, prompts, k)
        results = [{"method": method} | trial.measure(lists) for method, lists in trial.methods()]

    split = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(clicks.time[cut]) // 1000)
    return {
        "k": k,
        "split": split.isoformat() if timeline.has_times else None,
        "train_sessions": table.totals.sessions,
        "test_sessions": len(sizes),
        "predictions": len(drawn),
        "possible_predictions": possible,
        "results": results,
    }


def _cut(timeline: Timeline, holdout: float | timedelta) -> int:
    if not isinstance(holdout, timedelta):
        cut = timeline.cut_before_last(holdout)
    elif timeline.has_times:
        cut = timeline.cut_at(max(EARLIEST_TIME, int(timeline.clicks.time[-1]) - int(holdout.total_seconds()) * SECOND))
    else:
        raise CooccurError("these clicks have no times, so --holdout must be a part of the sessions, such as 20%")
    if not cut:
        raise CooccurError("no click comes before the held-out sessions; try a smaller --holdout, or a longer log")
    return cut


class _WholeTable(CountQuestion[CountTable], frozen=True):
    def answer(self, view: CountTable) -> CountTable:
        return view


class Trial:
    """Each method's list for each basket, by the ranking and blending that serve `top` and `recommend`."""

    def __init__(self, table: CountTable, items: Texts, prompts: Prompts, k: int) -> None:
        """`prompts` has ids into `items`."""
        self._table, self._k = table, k
        self._unknown = len(table.held)  # one id for every item that the model has not seen
        ids = table.names.known.find(items)[prompts.items]
        self._prompts = prompts._replace(items=np.where(ids < 0, np.int32(self._unknown), ids))
        self._names = Texts.concat([table.items, Texts.of([""])])
        self._longest = int((prompts.ends - prompts.starts).max())

    def methods(self) -> Iterator[tuple[str, Array]]:
        yield "recommend", self.recommended()
        # These divide a row's counts by one number, so they rank it alike.
        by_count = self.top("count")
        for score in SCORES:
            yield score, by_count if score in ("count", "probability", "share", "support") else self.top(score)
        popular = Ranker(self._table, "count", self._k + self._longest).best_sellers()
        yield "best sellers", self._blend(self._ballots(0, None), popular, 0)

    def recommended(self) -> Array:
        shelf, depth = Shelf(self._table), depth_for(self._k, self._longest)
        ballots = self._ballots(VOTERS, lambda words: shelf.neighbours(words, depth))
        return self._blend(ballots, shelf.popular(self._unknown), VOTERS)

    def top(self, by: Score) -> Array:
        """The last item's neighbours, less the basket."""
        ranker = Ranker(self._table, by, self._k + self._longest)

        def in_order(words: Array) -> Entries:
            ranked = ranker.rank(words)
            items, others = ranked[:, ITEM].astype(np.int32), ranked[:, OTHER].astype(np.int32)
            return items, others, np.zeros_like(items), np.arange(len(items), 0, -1.0)

        return self._blend(self._ballots(1, in_order), _NONE, 1)

    def measure(self, lists: Array) -> dict[str, Any]:
        held, truth = np.append(self._table.held, 0), self._prompts.items[self._prompts.ends]
        _, places = np.nonzero(lists == truth[:, None])
        shown = np.bincount(lists[lists != NO_ITEM], minlength=len(held))
        can_compare = shown.any() and held[truth].any()
        return {
            "hit_rate": len(places) / len(truth),
            "mrr": float((1 / (places + 1)).sum() / len(truth)),
            "coverage": float(np.count_nonzero(shown) / np.count_nonzero(held)),
            "popularity_bias": float(shown @ held / shown.sum() / held[truth].mean()) if can_compare else None,
        }

    def _ballots(self, voters: int, entries_of: Callable[[Array], Entries] | None) -> Ballots:
        items, starts, ends = self._prompts
        votes = np.zeros(self._unknown + 1, np.bool_)
        for age in range(1, voters + 1):
            votes[items[np.maximum(starts, ends - age)]] = True
        parts: list[Entries] = [(_NONE, _NONE, _NONE, np.empty(0))]
        if entries_of:
            parts += ordered_map(lambda read: entries_of(read()), self._table.rows.readers(np.flatnonzero(votes[:-1])))
        voter, *columns = map(np.concatenate, zip(*parts, strict=True))
        return Ballots(np.searchsorted(voter, np.arange(self._unknown + 2, dtype=np.int32)), *columns)

    def _blend(self, ballots: Ballots, popular: Array, voters: int) -> Array:
        (items, starts, ends), step = self._prompts, _SLICE_RESULTS // self._k

        def lists(first: int) -> Array:
            some = Prompts(items, starts[first : first + step], ends[first : first + step])
            return blend(ballots, some, popular, self._names, self._k, voters)[0]

        return np.concatenate(list(ordered_map(lists, range(0, len(ends), step))))
