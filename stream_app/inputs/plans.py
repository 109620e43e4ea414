"""What is decided about a file before it is counted: its fields, how it writes dates, and that it has clicks at all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np

from stream_app.core.clicks import SECOND
from stream_app.core.times import AMBIGUOUS, MISSING, ZONED, Times
from stream_app.errors import CooccurError
from stream_app.inputs.choices import pick
from stream_app.inputs.layout import Job, Layout
from stream_app.inputs.mapping import Mapping, show_fields
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.records import Records, strings_of
from stream_app.inputs.sieve import Sieve
from stream_app.inputs.tally import Tally, Verdict
from stream_app.inputs.times import DateOrder

PIECE_BYTES = 8 << 20
_SAMPLE_BYTES = 1 << 17
# Spreadsheets' day numbers, from 1990 to 2050.
_EXCEL_DAYS = 32_874, 55_000


@dataclass
class Plan:
    layout: Layout
    mapping: Mapping
    sieve: Sieve
    order: DateOrder | None = None
    unsettled: str | None = None  # a date that could be read either way, and its place

    def run(self, job: Job) -> Parsed:
        with naming(self.layout.source.name):
            return self.sieve.sift(job.run(), self.mapping)

    def jobs(self, size: int | None = None) -> Iterator[Job]:
        with naming(self.layout.source.name):
            yield from self.layout.jobs(self.mapping, size or PIECE_BYTES * self.layout.bulk)

    def __str__(self) -> str:
        encoding = "" if self.layout.encoding == "utf-8" else f" in {self.layout.encoding}"
        return f"{self.layout.description}{encoding}; {self.mapping}" + (f" ({self.order})" if self.order else "")


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Errors say which file they are about."""
    try:
        yield
    except CooccurError as error:
        raise error if str(error).startswith(name) else CooccurError(f"{name}: {error}") from None


def settle_plans(
    layouts: Sequence[Layout], options: ReadOptions, needs_time: bool, may_be_empty: bool = False
) -> list[Plan]:
    sieve = Sieve(options, needs_time)
    plans = [_draft(layout, sieve) for layout in layouts]
    # A day's file may have only one date, which the other days' files settle.
    orders = {plan.order for plan in plans if plan.order}
    for plan in plans:
        if plan.unsettled and len(orders) == 1:
            [plan.order] = orders
        elif plan.unsettled and sieve.needs_time:
            raise CooccurError(plan.unsettled)
        if plan.order:
            plan.sieve = Sieve(options, needs_time, plan.order)
    if not may_be_empty:
        _require_clicks(plans)
    return plans


def _draft(layout: Layout, sieve: Sieve) -> Plan:
    with naming(layout.source.name):
        if layout.timeless and sieve.needs_time:
            raise CooccurError(
                f"{layout.description} has no times, so it takes --session-gap none, and no --keep, --since or --until"
            )
        plan = Plan(layout, layout.choose(sieve.needs_time), sieve)
        layout.prepare()
        if plan.mapping.time is None or not (records := _sample(plan)):
            return plan
        times = _sampled_times(plan, records)
        if (records.verdicts == Verdict.AMBIGUOUS_FIELDS).any():
            raise CooccurError(
                f"several fields could be the time: {show_fields(plan.mapping.time.fields)}. "
                "Choose with --time, or join a date and a time of day as in --time date+time"
            )
        if (times.kinds == AMBIGUOUS).any():
            _settle_order(plan)
        elif sieve.needs_time and layout.options.time_format is None:
            _refuse_lookalikes(times, str(plan.mapping.time))
        return plan


def _sample(plan: Plan) -> Records | None:
    return next((job.run() for job in plan.jobs(_SAMPLE_BYTES)), None)


def _sampled_times(plan: Plan, records: Records) -> Times:
    values, kinds = plan.sieve.times_of(records, plan.mapping)
    given = (records.verdicts == 0) & (kinds != MISSING)
    return Times(values[given], kinds[given])


def _settle_order(plan: Plan) -> None:
    """Read on until some date can only be read one way."""
    from stream_app.inputs.written_times import date_parts, orders_shown

    assert plan.mapping.time is not None
    dates: set[tuple[int, int, int]] = set()
    for job in plan.jobs(PIECE_BYTES // 8):
        records = job.run()
        column = pick(plan.mapping.time, records, is_time=True).distinct()
        dates |= date_parts(column.texts)
        if len(orders := orders_shown(dates)) == 1:
            plan.order, plan.unsettled = orders.pop(), None
            return
        if orders:
            raise CooccurError(f"{plan.mapping.time} has both day-first and month-first dates; write them one way")
        if not plan.unsettled and len(rows := np.flatnonzero(plan.sieve.time_reader.read(column).kinds == AMBIGUOUS)):
            [example] = strings_of(column.texts.take(column.row_ids[rows[:1]]))
            plan.unsettled = (
                f"{records.place(int(rows[0]))}: {example.strip()!r} could be day-first or month-first, and no date in "
                "the file settles it. Add --time-format day-first or --time-format month-first"
            )


def _refuse_lookalikes(times: Times, field: str) -> None:
    """Some dates are written as plain numbers. As epochs they would all fall within minutes, decades ago."""
    if not len(values := times.values[times.kinds == ZONED]):
        return
    looks = None
    if (values >= _EXCEL_DAYS[0] * SECOND).all() and (values < _EXCEL_DAYS[1] * SECOND).all():
        looks = "a spreadsheet's day numbers", "excel"
    for scale, pattern in (SECOND, "%Y%m%d"), (10**10, "%Y%m%d%H%M"):
        year, month, day = values // scale // 10_000, values // scale // 100 % 100, values // scale % 100
        if ((year >= 1970) & (year < 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
            looks = "dates without separators", f"'{pattern}'"
    if looks:
        raise CooccurError(
            f"the times in {field} look like {looks[0]}. "
            f"If they are, add --time-format {looks[1]}; if not, --time-format epoch"
        )


def _require_clicks(plans: Sequence[Plan]) -> None:
    """Filters may leave nothing of some files, as --since does of old logs, but not of all."""
    found, wholly_filtered = False, []
    for plan in plans:
        tally = Tally()
        for job in islice(plan.jobs(_SAMPLE_BYTES), 1):
            tally = plan.run(job).tally
        if not tally.accepted and not (found and _is_sound(tally)):
            tally = Tally()
            for job in plan.jobs():
                tally.add(plan.run(job).tally)
                if tally.accepted:
                    break
        if tally.accepted:
            found = True
        elif _is_sound(tally) or (not tally.read and not plan.layout.source.named):
            wholly_filtered.append((plan, tally))
        else:
            raise _no_click(plan, tally)
    if not found:
        raise _no_click(*wholly_filtered[0])


def _is_sound(tally: Tally) -> bool:
    filtered = sum(count for reason, count in tally.filtered.items() if reason != Verdict.REPEATED_HEADER.reason)
    return filtered > sum(tally.rejected.values())


def _no_click(plan: Plan, tally: Tally) -> CooccurError:
    lines = tally.lines() if tally.read else ["it has no records"]
    found = f"Fields found: {show_fields(plan.layout.fields)}"
    return CooccurError("\n".join([f"{plan.layout.source.name} has no click. Read as {plan}:", *lines, found]))
