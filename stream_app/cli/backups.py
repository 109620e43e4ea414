"""`backup`, `restore` and `verify`."""

from contextlib import ExitStack, closing
from pathlib import Path

import click

from stream_app.cli import options
from stream_app.cli.printing import counted, print_json
from stream_app.cli.replay import SENT_CHUNK_BYTES, print_totals
from stream_app.engine.source import Local, Source
from stream_app.errors import Damaged
from stream_app.settings import DEFAULT_PARTITIONS, Identity


@click.command()
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A file, or - for stdout.")
@options.reads_model
def backup(source: Source, out: Path) -> None:
    """Save sessions, settings and catalog, while counting goes on."""
    from stream_app.engine.backup import write_backup

    click.echo(f"Saved {counted(write_backup(source.pages('backup'), out), 'session')}.", err=True)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.state_option
@click.option("--broker", help=options.broker_help)
@click.option("--app", help="With --broker: the id of a new app. Start its workers afterwards.")
@options.partitions_option
@options.memory_option
def restore(
    file: Path, state: Path | None, broker: str | None, app: str | None, partitions: int | None, memory: int
) -> None:
    """Recount a backup into an empty directory or a new app."""
    place = options.one_of(state=state, broker=broker)

    from stream_app.engine.backup import BackupFile
    from stream_app.engine.embedded import Embedded
    from stream_app.engine.replay import Chunker, chunk_bytes

    saved, source = BackupFile(file), None
    settings, key = saved.head.settings, saved.head.key
    with ExitStack() as stack:
        if place == "state":
            model = stack.enter_context(Embedded.restoring(Path(str(state)), Identity.create(settings, 1, key)))
            chunker, source = Chunker(model, chunk_bytes(memory)), Local(model)
        else:
            from stream_app.kafka.feeder import Feeder

            feeder = stack.enter_context(closing(Feeder(str(broker), str(app))))
            feeder.create(Identity.create(settings, partitions or DEFAULT_PARTITIONS, key))
            chunker = Chunker(feeder, SENT_CHUNK_BYTES)
        for message in saved.messages():
            chunker.add(message)
        chunker.flush()
        click.echo(f"Restored {counted(saved.sessions, 'session')}.")
        print_totals(source, settings)


@click.command()
@options.reads_model
@options.json_option
def verify(source: Source, as_json: bool) -> None:
    """Recount an idle model from its sessions, and compare."""
    reply = source.query("verify")
    if as_json:
        print_json(reply)
    if not reply["ok"]:
        raise Damaged(
            f"the counts differ from the sessions, in the totals or for {counted(reply['differing_items'], 'item')} "
            f"such as {reply['examples']}. To recount them, run backup and then restore."
        )
    if not as_json:
        totals = counted(reply["sessions"], "session"), counted(reply["cooccurrences"], "co-occurrence")
        click.echo(f"The counts match the sessions: {', '.join(totals)}.")
