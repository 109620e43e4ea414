"""From records to clicks: the one place that filters and rejects, whatever the input."""

from time import time_ns

import numpy as np

from stream_app.core import ids
from stream_app.core.clicks import DAY, EARLIEST_TIME, MAX_TEXT_BYTES, Clicks
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.core.times import AMBIGUOUS, LOCAL, MISSING, UNREADABLE, Times
from stream_app.errors import CooccurError
from stream_app.inputs.mapping import Choice, Condition, Mapping
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.records import Column, Records, judge, strings_of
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
        self._pattern = options.item_pattern
        if self._pattern is not None:
            _extract(Texts.of([""]), self._pattern)

    def sift(self, records: Records, mapping: Mapping, progress: int = 0) -> Parsed:
        verdicts = records.verdicts
        for condition in mapping.where:
            judge(verdicts, ~_holds(condition, records.columns[condition.field]), Verdict.WHERE)
        users, items = pick(mapping.user, records), pick(mapping.item, records)
        times = self.times_of(records, mapping)
        if self._pattern is not None:
            items = items.distinct()
            extracted, matches = _extract(ids.tidy(items.texts)[0], self._pattern)
            judge(verdicts, items.spread(~_is_utf8(items.texts)), Verdict.BAD_ENCODING)
            judge(verdicts, items.spread(~matches), Verdict.ITEM_PATTERN)
            items = Column(extracted, items.index)
        user_texts, user = _judge_ids(users, verdicts, Verdict.NO_USER)
        item_texts, item = _judge_ids(items, verdicts, Verdict.NO_ITEM)
        clicks = Clicks(user_texts, item_texts, user, item, self._judge_times(times, verdicts))
        tally = _tally(records)
        if tally.accepted < len(verdicts):
            clicks = clicks.take(verdicts == Verdict.ACCEPTED.value)
        return Parsed(clicks, tally, records.labels, progress)

    def times_of(self, records: Records, mapping: Mapping) -> Times:
        if records.times is not None:
            return records.times
        if mapping.time is None:
            return Times(np.zeros(len(records.verdicts), np.int64), np.full(len(records.verdicts), MISSING, np.uint8))
        return self.time_reader.read(pick(mapping.time, records, must_be_plain=self.needs_time))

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


def pick(choice: Choice, records: Records, must_be_plain: bool = True) -> Column:
    """Each row's value from the first fallback that has one."""
    columns = [_joined([records.columns[name] for name in joined]) for joined in choice.fallbacks]
    if len(columns) == 1:
        return columns[0]
    rows = len(records.verdicts)
    if not columns:
        return Column(Texts.of([""]), np.zeros(rows, np.int32))
    filled = np.array([column.spread(ids.tidy(column.texts)[1] != ids.PLACEHOLDER) for column in columns])
    if choice.guessed and must_be_plain:
        # The role's own name comes first, and is never in doubt.
        judge(records.verdicts, ~filled[0] & (filled.sum(axis=0) > 1), Verdict.AMBIGUOUS_FIELDS)
    elif choice.guessed:
        filled[1:, filled.sum(axis=0) > 1] = False
    return Column(
        Texts.concat([column.flat() for column in columns]).take(filled.argmax(axis=0) * rows + np.arange(rows))
    )


def _joined(columns: list[Column]) -> Column:
    """The parts with spaces between them, or nothing where a part is missing."""
    if len(columns) == 1:
        return columns[0]
    parts, kinds = zip(*(ids.tidy(column.flat()) for column in columns), strict=True)
    rows, pieces = len(parts[0]), 2 * len(parts) - 1
    order = np.full((rows, pieces), rows * len(parts))
    order[:, ::2] = np.arange(rows * len(parts)).reshape(len(parts), rows).T
    order[(np.array(kinds) == ids.PLACEHOLDER).any(axis=0)] = rows * len(parts) + 1
    joined = Texts.concat([*parts, Texts.of([" ", ""])]).take(order.ravel())
    return Column(Texts(joined.offsets[::pieces].copy(), joined.data))


def _holds(condition: Condition, column: Column) -> Array:
    wanted = Dictionary.of(ids.tidy(Column.of(condition.values).texts)[0])
    return column.spread((wanted.find(ids.tidy(column.texts)[0]) >= 0) != condition.negated)


def _extract(items: Texts, pattern: str) -> tuple[Texts, Array]:
    """Polars' regular expressions take linear time, whatever the item."""
    import polars as pl

    strings = pl.Series(strings_of(items), dtype=pl.String)
    try:
        groups = strings.str.extract_groups(pattern).struct.unnest()
        kept = (
            groups.to_series()
            if groups.width
            else pl.select(pl.when(strings.str.contains(pattern)).then(strings)).to_series()
        )
    except pl.exceptions.PolarsError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("error: ")), str(error))
        raise CooccurError(f"--item-pattern {pattern!r} is not usable: {cause.removeprefix('error: ')}") from None
    return Column.of_series(kept).texts, kept.is_not_null().to_numpy()


def _judge_ids(column: Column, verdicts: Array, if_missing: Verdict) -> tuple[Texts, Array]:
    column = column.distinct()
    assert column.index is not None
    texts, kinds = ids.tidy(column.texts)
    for failing, verdict in (
        (kinds == ids.PLACEHOLDER, if_missing),
        (np.diff(texts.offsets) > MAX_TEXT_BYTES, Verdict.ID_TOO_LONG),
        (~_is_utf8(texts), Verdict.BAD_ENCODING),
        (kinds == ids.ROUNDED, Verdict.ID_ROUNDED),
    ):
        if failing.any():
            judge(verdicts, column.spread(failing), verdict)
    return texts, column.index


def _is_utf8(texts: Texts) -> Array:
    if texts.data.max(initial=0) < 128:
        return np.ones(len(texts), bool)
    # With a separator between them, half a character cannot be completed by the next text.
    if _decodes(np.insert(texts.data, texts.offsets[:-1], 0).tobytes()):
        return np.ones(len(texts), bool)
    data, offsets = texts.data.tobytes(), texts.offsets.tolist()
    return np.array([_decodes(data[offsets[n] : offsets[n + 1]]) for n in range(len(texts))], bool)


def _decodes(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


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
