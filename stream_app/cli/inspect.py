"""`inspect`."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import click
import msgspec

from stream_app.cli import options
from stream_app.cli.printing import counted, plain, print_table
from stream_app.cli.reading import file_options
from stream_app.errors import CooccurError
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.tally import Tally
from stream_app.settings import Settings, Wanted, show_duration

if TYPE_CHECKING:
    from stream_app.core.clicks import Clicks
    from stream_app.inputs.parsed import Parsed

_FROM_FILES, _FROM_TOPICS = 10_000_000, 200_000
_SHOWN = 5


class _Sample(NamedTuple):
    batches: list["Clicks"]
    tally: Tally
    part: float  # of the whole input
    settings: Settings


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--broker", help=options.broker_help)
@click.option("--topic", "topics", multiple=True, help="With --broker: a topic of clicks. Repeat it for more.")
@click.option(
    "--sample",
    type=click.IntRange(1),
    metavar="N",
    help=f"Stop after about N records.  [default: {_FROM_FILES:,} from files, {_FROM_TOPICS:,} from topics]",
)
@options.session_options
@file_options
def inspect(
    files: tuple[str, ...],
    broker: str | None,
    topics: tuple[str, ...],
    sample: int | None,
    wanted: Wanted,
    reading: ReadOptions,
) -> None:
    """Show how files or topics would be read, and how large the model would be. Changes nothing."""
    if files:
        found = _from_files(files, sample or _FROM_FILES, wanted, reading)
    elif broker and topics:
        found = _from_topics(broker, topics, sample or _FROM_TOPICS, wanted.settle(), reading)
    else:
        raise click.UsageError("Name some files, or give --broker and --topic.")
    _say(*found.tally.lines())
    if found.part < 1:
        _say(f"That is about {100 * found.part:.2g}% of the input; --sample reads more.")
    _show_clicks(found.batches)
    _show_model(found)


def _from_files(files: Sequence[str], most: int, wanted: Wanted, reading: ReadOptions) -> _Sample:
    from stream_app.inputs.logs import Logs
    from stream_app.inputs.mapping import show_fields

    logs = Logs(files, reading)
    if logs.timeless and wanted.session_gap is None:
        wanted = msgspec.structs.replace(wanted, session_gap="none")
    settings = wanted.settle()
    # These come first, since they are what the user needs if the check fails.
    _say(*dict.fromkeys(f"Fields of {layout.description}: {show_fields(layout.fields)}" for layout in logs.layouts))
    _say(*logs.check(settings.needs_time))
    batches, tally, done = _gather(logs.read(settings.needs_time), most)
    return _Sample(batches, tally, 1 if done is None else done / logs.size, settings)


def _gather(batches: Iterable["Parsed"], most: int) -> tuple[list["Clicks"], Tally, int | None]:
    """Also the bytes that were read, unless that was all."""
    clicks: list[Clicks] = []
    tally, done = Tally(), 0
    for parsed in batches:
        if tally.read >= most and tally.accepted:
            return clicks, tally, max(1, done)
        clicks.append(parsed.clicks)
        tally.add(parsed.tally)
        done += parsed.progress
    return clicks, tally, None


def _from_topics(broker: str, topics: Sequence[str], most: int, settings: Settings, reading: ReadOptions) -> _Sample:
    from stream_app.inputs.events import fields_found
    from stream_app.inputs.mapping import show_fields
    from stream_app.inputs.messages import MessageReader
    from stream_app.kafka.sample import sample_topic

    reader = MessageReader(reading, settings.needs_time)
    values, timestamps, total = sample_topic(broker, topics, most)
    if not values:
        raise CooccurError(f"there are no records in {', '.join(topics)}")
    _say(f"Fields of json: {show_fields(fields_found(values))}", f"{', '.join(topics)}: {reader.describe(values)}")
    parsed = reader.read(values, lambda index: f"record {index + 1} of the sample", timestamps)
    if not parsed.tally.accepted:
        raise CooccurError("\n".join(["no record is a click:", *parsed.tally.lines(), reader.explain(values)]))
    # Offsets also count transaction markers and compacted records, so a short sample is the whole topic.
    return _Sample([parsed.clicks], parsed.tally, 1 if len(values) < most else len(values) / total, settings)


def _show_clicks(batches: Sequence["Clicks"]) -> None:
    first = (row for batch in batches for row in batch.take(slice(_SHOWN)).rows())
    click.echo()
    print_table(("user", "item", "time (UTC)"), [(*ids, _moment(time)) for *ids, time in islice(first, _SHOWN)])
    if times := [timed for batch in batches if len(timed := batch.time[batch.time != 0])]:
        earliest, latest = min(int(some.min()) for some in times), max(int(some.max()) for some in times)
        _say("", f"Times: {_moment(earliest)} to {_moment(latest)} UTC")
    else:
        _say("", "Times: none")


def _show_model(found: _Sample) -> None:
    import numpy as np

    from stream_app.inputs import survey as sizing

    settings, survey = found.settings, sizing.survey(found.batches, found.settings)
    heaviest = ", ".join(f"{user} ({clicks:,})" for user, clicks in survey.heaviest)
    _say(
        f"Users: {survey.users:,}. With the most clicks: {heaviest}",
        f"Sessions: {len(survey.sizes):,}, with --session-gap {show_duration(settings.gap_seconds)}",
    )
    if len(survey.sizes):
        median, high, highest = np.percentile(survey.sizes, [50, 90, 99], method="inverted_cdf")
        _say(
            f"Items in a session: median {median:,}, 90th percentile {high:,}, 99th {highest:,}, "
            f"largest {survey.sizes.max():,}; {np.mean(survey.sizes == 1):.0%} of sessions have one"
        )
    pairs = f"{survey.pairs:,}" if survey.pairs_are_exact else f"about {_rounded(survey.pairs)}"
    _say(
        f"Left out as too large (over {settings.max_items:,} items): {counted(survey.left_out, 'session')}",
        f"Items: {survey.items:,}",
        f"Pairs: {pairs}, in {counted(survey.cooccurrences, 'co-occurrence')}",
    )
    # Pairs repeat more as a log grows, so scaling them up errs on the high side.
    clicks, all_pairs = found.tally.accepted / found.part, survey.pairs / found.part
    disk = sizing.DISK_BYTES_A_CLICK * clicks + sizing.DISK_BYTES_A_PAIR * all_pairs
    memory = sizing.FIXED_MEMORY_BYTES + sizing.MEMORY_BYTES_A_CLICK * clicks
    if found.part < 1:
        _say(f"The whole input: about {_rounded(clicks)} clicks, and roughly {_rounded(all_pairs)} pairs")
    _say(f"Expect about {_size(disk)} of disk, and {_size(memory)} of memory or the --memory budget if that is less.")


def _say(*lines: str) -> None:
    for line in lines:
        click.echo(plain(line))


def _moment(nanoseconds: int) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=nanoseconds // 1000)
    return f"{moment:%Y-%m-%d %H:%M:%S}" if nanoseconds else "-"


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"


def _size(size: float) -> str:
    unit, scale = next(entry for entry in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 0)) if size >= entry[1])
    return f"{float(f'{size / (scale or 1e3):.2g}'):g} {unit}"
