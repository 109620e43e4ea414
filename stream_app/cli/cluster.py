"""`worker` and `reset`."""

from contextlib import closing
from typing import Any

import click

from stream_app.cli import options
from stream_app.cli.logs import start_logging
from stream_app.cli.printing import counted
from stream_app.cli.reading import click_options
from stream_app.inputs.options import ReadOptions
from stream_app.settings import Wanted

broker_option = click.option("--broker", required=True, help=options.broker_help)
app_option = click.option("--app", required=True, help="The app's id. It names the consumer group and internal topics.")


@click.command()
@broker_option
@click.option("--topic", "topics", multiple=True, required=True, help="A topic of JSON clicks; repeat it for more.")
@click.argument("more_topics", nargs=-1, metavar="")
@app_option
@click.option("--state", type=options.directory, required=True, help="This worker's own directory.")
@options.server_options
@click.option("--advertise", metavar="URL", help="How other workers reach this one.  [default: from --host and --port]")
@options.partitions_option
@options.session_options
@click_options
@options.memory_option
@click.option(
    "--group-timeout",
    type=click.IntRange(2, 300),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="How long a worker may be silent before its partitions move.",
)
@click.option(
    "--snapshot-bytes",
    type=click.IntRange(1),
    metavar="N",
    help="Take a partition's snapshot after this much log.  [default: once the log has outgrown the state]",
)
def worker(
    topics: tuple[str, ...],
    more_topics: tuple[str, ...],
    log_format: str,
    wanted: Wanted,
    reading: ReadOptions,
    **rest: Any,
) -> None:
    """Count live clicks from Kafka. Start more workers to scale out.

    TLS and SASL are set in the environment: see COOCCUR_KAFKA_* in docs/kafka.md.
    """
    from stream_app.web.server import check_address

    check_address(rest["host"], rest["port"])
    start_logging(log_format)
    from stream_app.kafka.worker import WorkerOptions, run_worker

    names = tuple(dict.fromkeys(name for given in (*topics, *more_topics) for name in given.split(",") if name))
    run_worker(WorkerOptions(topics=names, wanted=wanted, reading=reading, **rest))


@click.command()
@broker_option
@app_option
@click.option("--yes", is_flag=True, help="Really delete. Without it, only list what would go.")
def reset(broker: str, app: str, yes: bool) -> None:
    """Delete a stopped app's own topics and consumer group."""
    from stream_app.kafka.feeder import Feeder

    with closing(Feeder(broker, app)) as feeder:
        topics = feeder.reset(really=yes)
    if not yes:
        raise click.ClickException(f"this would delete the group {app} and {', '.join(topics)}. Add --yes to do it.")
    click.echo(f"Deleted {counted(len(topics), 'topic')} and the group {app}. Delete its workers' directories too.")
