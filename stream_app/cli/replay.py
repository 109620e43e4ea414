"""`replay`."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click
import msgspec

from stream_app.cli import options
from stream_app.cli.printing import counted, plain
from stream_app.cli.reading import file_options
from stream_app.engine.source import Local, Source
from stream_app.inputs.options import ReadOptions
from stream_app.settings import Settings, Wanted

if TYPE_CHECKING:
    from stream_app.engine.replay import Chunker

# Given the settings of the model, if there is one, checks the files and returns the settings to count with.
Settle = Callable[[Settings | None], Settings]

SENT_CHUNK_BYTES = 16 << 20


class _Target(NamedTuple):
    settings: Settings
    chunker: "Chunker"
    source: Source | None


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.state_option
@options.url_option
@click.option("--broker", help=options.broker_help)
@click.option("--app", help="With --broker: the workers' app id.")
@options.partitions_option
@options.session_options
@file_options
@options.memory_option
def replay(
    files: tuple[str, ...],
    state: Path | None,
    url: str | None,
    broker: str | None,
    app: str | None,
    partitions: int | None,
    wanted: Wanted,
    reading: ReadOptions,
    memory: int,
) -> None:
    """Count historic logs: files, directories, globs, or - for stdin.

    Order does not matter, and clicks that the model has seen change nothing. So after any failure, run it again.
    """
    place = options.one_of(state=state, url=url, broker=broker)

    from stream_app.engine import replay as engine
    from stream_app.inputs.logs import Logs

    logs = Logs(files, reading)
    if logs.timeless and wanted.session_gap is None:
        wanted = msgspec.structs.replace(wanted, session_gap="none")

    def settle(existing: Settings | None) -> Settings:
        settings = wanted.settle(existing)
        for line in logs.check(settings.needs_time):
            click.echo(plain(line), err=True)
        return settings

    if place == "state":
        opening = _embedded(Path(str(state)), settle, memory)
    else:
        opening = _server(str(url), settle) if place == "url" else _workers(str(broker), str(app), partitions, settle)
    with opening as target:
        with progress_bar(logs.size, "B") as advance:
            tally = engine.replay(logs.read(target.settings.needs_time), target.chunker, advance)
        for line in tally.lines():
            click.echo(plain(line))
        print_totals(target.source, target.settings)


@contextmanager
def _embedded(state: Path, settle: Settle, memory: int) -> Iterator[_Target]:
    from stream_app.engine.embedded import Embedded
    from stream_app.engine.replay import Chunker, chunk_bytes

    settings = settle(Embedded.settings_at(state))
    with Embedded.open(state, Wanted.exactly(settings)) as model:
        yield _Target(settings, Chunker(model, chunk_bytes(memory)), Local(model))


@contextmanager
def _server(url: str, settle: Settle) -> Iterator[_Target]:
    from stream_app.engine.replay import Chunker

    client = options.connect(url)
    settings = settle(Wanted(**client.query("status", pairs=False)["settings"]).settle())
    yield _Target(settings, Chunker(client, SENT_CHUNK_BYTES), client)


@contextmanager
def _workers(broker: str, app: str, partitions: int | None, settle: Settle) -> Iterator[_Target]:
    from stream_app.engine.replay import Chunker
    from stream_app.kafka.feeder import Feeder

    with closing(Feeder(broker, app)) as feeder:
        existing = feeder.identity()
        settings = settle(existing.settings if existing else None)
        feeder.join(Wanted.exactly(settings), partitions)
        yield _Target(settings, Chunker(feeder, SENT_CHUNK_BYTES), None)


@contextmanager
def progress_bar(total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    if not click.get_text_stream("stderr").isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, unit_scale=True, leave=False) as bar:
        yield bar.update


def print_totals(source: Source | None, settings: Settings) -> None:
    status = source.query("status", pairs=False) if source else None
    if status is None or status["lag"] != 0:
        click.echo("The clicks are in Kafka. They are counted once `cooccur status --url WORKER` shows lag 0.")
        return
    totals = counted(status["sessions"], "session"), counted(status["items"], "item")
    click.echo(f"The model has {', '.join(totals)} and {counted(status['cooccurrences'], 'co-occurrence')}.")
    click.echo(f"Left out as too large (over {settings.max_items:,} items): {counted(status['left_out'], 'session')}.")
