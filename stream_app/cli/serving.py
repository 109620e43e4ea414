"""`serve` and `demo`."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli import options
from stream_app.cli.logs import start_logging
from stream_app.cli.queries import print_top
from stream_app.cli.reading import click_options
from stream_app.engine.source import Local
from stream_app.inputs.options import ReadOptions
from stream_app.settings import DEFAULT_MEMORY, Wanted

if TYPE_CHECKING:
    from stream_app.engine.embedded import Embedded

log = logging.getLogger(__name__)


@click.command()
@click.option("--state", type=options.directory, required=True, help="The model's directory; made if it is new.")
@options.server_options
@options.session_options
@click_options
@options.memory_option
def serve(
    state: Path, host: str, port: int, log_format: str, wanted: Wanted, reading: ReadOptions, memory: int
) -> None:
    """Serve an embedded model, and take clicks over HTTP."""
    from stream_app.engine.embedded import Embedded
    from stream_app.engine.warm_up import warm_up
    from stream_app.inputs.messages import MessageReader

    _prepare(host, port, log_format)
    if MessageReader(reading, needs_time=True).wants_timestamps:
        raise click.UsageError("--time @record is Kafka's timestamp, and clicks sent over HTTP have none.")
    with Embedded.open(state, wanted) as model:
        warm_up()
        model.load()
        _serve(model, reading, host, port, memory, lambda url: log.info("serving %s at %s", state, url))


@click.command()
@options.server_options
def demo(host: str, port: int, log_format: str) -> None:
    """Stream a made-up shop through the embedded engine, and serve it."""
    from tempfile import TemporaryDirectory

    from stream_app.engine.demo import FIRST_QUESTION, Shop
    from stream_app.engine.embedded import Embedded

    _prepare(host, port, log_format)
    click.echo("Opening a made-up shop. The first run compiles the counting code, which takes a moment.\n")
    with TemporaryDirectory(prefix="cooccur-demo-") as scratch, Embedded.open(Path(scratch), Wanted()) as model:

        def introduce(url: str) -> None:
            print_top(Local(model).query("top", item=FIRST_QUESTION, k=5), None)
            click.echo(f"\nClicks keep coming. The dashboard is at {url}, and Ctrl-C stops it. Try also:")
            click.echo(f"  cooccur top '{FIRST_QUESTION}' --by lift --url {url}")

        with Shop(model).trading():
            _serve(model, ReadOptions(), host, port, DEFAULT_MEMORY, introduce)


def _prepare(host: str, port: int, log_format: str) -> None:
    from stream_app.web.server import check_address

    check_address(host, port)
    start_logging(log_format)


def _serve(
    model: "Embedded", reading: ReadOptions, host: str, port: int, memory: int, announce: Callable[[str], object]
) -> None:
    import uvloop

    from stream_app.web import server

    async def run() -> None:
        stop = server.stop_requested()
        async with server.listening(server.make_app(model, reading, host, memory), host, port) as bound:
            announce(server.url_of(host, bound))
            await stop.wait()

    uvloop.run(run())
