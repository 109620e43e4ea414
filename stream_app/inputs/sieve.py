"""From records to clicks: the one place that filters and rejects, whatever the input."""

from collections.abc import Iterable
from time import time_ns

import numpy as np

from stream_app.core import ids
from stream_app.core.clicks import DAY, EARLIEST_TIME, MAX_TEXT_BYTES, Clicks
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.core.times import AMBIGUOUS, LOCAL, MISSING, UNREADABLE, Times
from stream_app.errors import CooccurError
from stream_app.inputs.choices import pick
from stream_app.inputs.mapping import Condition, Mapping
from stream_app.inputs.options import NO_TIME, ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.records import Column, Records, is_utf8, judge
from stream_app.inputs.tally import MOST_PLACES, Tally, Verdict
from stream_app.inputs.times import DateOrder, TimeReader, read_bound


class Sieve:
    """Holds nothing between batches, so threads can share it."""

    def __init__(self, options: ReadOptions, needs_time: bool, order: DateOrder | None = None) -> None:
        self.time_reader = TimeReader(options, order)
        self._since = read_bound(options.since, "--since", options)
        self._until = read_bound(options.until, "--until", options)
        if self._since is not None and self._until is not None and self._since >= self._until:
            raise CooccurError("--since must be before --until")
        self.needs_time = needs_time or self._since is not None or self._until is not None
        if self.needs_time and options.time == NO_TIME:
            raise CooccurError(f"--time {NO_TIME} takes --session-gap none, and no --keep, --since or --until")
        self._pattern = options.item_pattern
        if self._pattern is not None:
            from stream_app.inputs.patterns import extract

            extract(Texts.of([""]), self._pattern)

    def sift(self, records: Records, mapping: Mapping, faults: Iterable[tuple[Array, Verdict]] = ()) -> Parsed:
        """`faults` are rows that the caller rejects, unless `--where` leaves them out anyway."""
        verdicts = records.verdicts
        for condition in mapping.where:
            judge(verdicts, ~_holds(condition, records.columns[condition.field]), Verdict.WHERE)
        for rows, verdict in faults:
            judge(verdicts, rows, verdict)
        users, items = pick(mapping.user, records), pick(mapping.item, records)
        times = self.times_of(records, mapping)
        if self._pattern is not None:
            items = _extracted(items.distinct(), self._pattern, verdicts)
        user_texts, user = _judge_ids(users, verdicts, Verdict.NO_USER)
        item_texts, item = _judge_ids(items, verdicts, Verdict.NO_ITEM)
        clicks = Clicks(user_texts, item_texts, user, item, self._judge_times(times, verdicts))
        tally = _tally(records)
        if tally.accepted < len(verdicts):
            clicks = clicks.take(verdicts == Verdict.ACCEPTED.value)
        return Parsed(clicks, tally, records.labels, 0)

    def times_of(self, records: Records, mapping: Mapping) -> Times:
        if records.times is not None:
            return records.times
        if mapping.time is None:
            return Times(np.zeros(len(records.verdicts), np.int64), np.full(len(records.verdicts), MISSING, np.uint8))
        return self.time_reader.read(pick(mapping.time, records, is_time=True, is_needed=self.needs_time))

    def _judge_times(self, times: Times, verdicts: Array) -> Array:
        values, kinds = self.time_reader.to_utc(times), times.kinds
        if (unknown := kinds > LOCAL).any():
            values = np.where(unknown, 0, values)
            judge(verdicts, kinds == UNREADABLE, Verdict.BAD_TIME)
            if self.needs_time:
                judge(verdicts, kinds == MISSING, Verdict.NO_TIME)
                judge(verdicts, kinds == AMBIGUOUS, Verdict.AMBIGUOUS_DATE)
        judge(verdicts, values < EARLIEST_TIME, Verdict.BAD_TIME)
        judge(verdicts, values > time_ns() + DAY, Verdict.FUTURE_TIME)
        if self._since is not None:
            judge(verdicts, values < self._since, Verdict.SINCE)
        if self._until is not None:
            judge(verdicts, values >= self._until, Verdict.UNTIL)
        return values


def _holds(condition: Condition, column: Column) -> Array:
    wanted = Dictionary.of(ids.tidy(Column.of(condition.values).texts)[0])
    return column.spread((wanted.find(ids.tidy(column.texts)[0]) >= 0) != condition.negated)


def _extracted(items: Column, pattern: str, verdicts: Array) -> Column:
    from stream_app.inputs.patterns import extract

    extracted, matched = extract(ids.tidy(items.texts)[0], pattern)
    judge(verdicts, items.spread(~is_utf8(items.texts)), Verdict.BAD_ENCODING)
    judge(verdicts, items.spread(~matched), Verdict.ITEM_PATTERN)
    return Column(extracted, items.ids)


def _judge_ids(column: Column, verdicts: Array, if_missing: Verdict) -> tuple[Texts, Array]:
    column = column.distinct()
    texts, kinds = ids.tidy(column.texts)
    for failing, verdict in (
        (kinds == ids.PLACEHOLDER, if_missing),
        (np.diff(texts.offsets) > MAX_TEXT_BYTES, Verdict.ID_TOO_LONG),
        (~is_utf8(texts), Verdict.BAD_ENCODING),
        (kinds == ids.ROUNDED, Verdict.ID_ROUNDED),
    ):
        if failing.any():
            judge(verdicts, column.spread(failing), verdict)
    return texts, column.row_ids


def _tally(records: Records) -> Tally:
    verdicts = records.verdicts
    if not verdicts.any():
        return Tally(len(verdicts), len(verdicts))
    counts = np.bincount(verdicts, minlength=len(Verdict)).tolist()
    tally = Tally(len(verdicts) - counts[Verdict.BLANK], counts[Verdict.ACCEPTED])
    for verdict in Verdict:
        if verdict > Verdict.BLANK and counts[verdict]:
            (tally.rejected if verdict.rejects else tally.filtered)[verdict.reason] = counts[verdict]
        if verdict.rejects and counts[verdict]:
            rows = np.flatnonzero(verdicts == verdict.value)[:MOST_PLACES].tolist()
            tally.places[verdict.reason] = list(dict.fromkeys(map(records.place, rows)))
    return tally
