"""Each record's user, item and time, where a choice has several fields. No record's value depends on another's."""

import numpy as np

from stream_app.core import ids
from stream_app.core.clicks import DAY, MAX_TEXT_BYTES
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.core.times import ZONED, read_times
from stream_app.inputs.mapping import Choice, is_own_name
from stream_app.inputs.records import Column, Records, judge
from stream_app.inputs.tally import Verdict

# As epochs, durations and times of day such as 235959 fall in the 1970s.
_YEAR_1980 = 3652 * DAY


def pick(choice: Choice, records: Records, is_time: bool = False, is_needed: bool = True) -> Column:
    """The first fallback that has a value. Of guessed fields, the role's own name or else the only one with a value."""
    columns = [_joined([records.columns[name] for name in joined]) for joined in choice.fallbacks]
    if len(columns) == 1:
        return columns[0]
    filled = np.array([column.spread(ids.tidy(column.texts)[1] != ids.PLACEHOLDER) for column in columns])
    if not choice.guessed or not (several := filled.sum(axis=0, dtype=np.uint8) > 1).any():
        return _first(columns, filled)

    own = filled & np.array([[is_own_name(name)] for name in choice.fields])
    clocks = np.zeros_like(filled)
    if is_time:
        clocks = filled & np.array([_is_time_of_day(column) for column in columns])
        own &= ~clocks & ~np.array([_is_small_number(column) for column in columns])
    taken = np.where(several, own & (own.sum(axis=0) == 1), filled)
    doubtful = several & ~taken.any(axis=0)
    if (dated := doubtful & (filled.sum(axis=0) == 2) & (clocks.sum(axis=0) == 1)).any():
        columns = [*columns, _joined([_first(columns, filled & ~clocks), _first(columns, clocks)])]
        taken, doubtful = np.vstack([taken, dated]), doubtful & ~dated
    if is_needed:
        judge(records.verdicts, doubtful, Verdict.AMBIGUOUS_FIELDS)
    return _first([*columns, Column.empty(len(doubtful))], np.vstack([taken, doubtful]))


def _first(columns: list[Column], taken: Array) -> Column:
    first, rows = int(taken.any(axis=1).argmax()), taken.shape[1]
    if taken[first].all():
        return columns[first]
    return Column.concat(columns).take(taken.argmax(axis=0) * rows + np.arange(rows))


def _is_time_of_day(column: Column) -> Array:
    texts = ids.tidy(column.texts)[0]
    is_colon, starts = np.append(texts.data == ord(":"), [False] * 3), texts.offsets[:-1]
    return column.spread((is_colon[starts + 1] | is_colon[starts + 2]) & (np.diff(texts.offsets) >= len("0:00")))


def _is_small_number(column: Column) -> Array:
    values, kinds = read_times(column.texts)
    return column.spread((kinds == ZONED) & (values < _YEAR_1980))


def _joined(columns: list[Column]) -> Column:
    """The parts with spaces between them, or nothing where a part is missing or too long."""
    if len(columns) == 1:
        return columns[0]
    parts = Column.concat(columns)
    texts, kinds = ids.tidy(parts.texts)
    unusable = parts.spread((kinds == ids.PLACEHOLDER) | (np.diff(texts.offsets) > MAX_TEXT_BYTES))
    space, nothing, pieces = len(texts), len(texts) + 1, 2 * len(columns) - 1
    order = np.full((len(unusable) // len(columns), pieces), space)
    order[:, ::2] = parts.row_ids.reshape(len(columns), -1).T
    order[unusable.reshape(len(columns), -1).any(axis=0)] = nothing
    joined = Texts.concat([texts, Texts.of([" ", ""])]).take(order.ravel())
    return Column(Texts(joined.offsets[::pieces].copy(), joined.data))
