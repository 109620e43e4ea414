"""Options that several commands share."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from stream_app import settings
from stream_app.engine.source import Local, Source
from stream_app.settings import Wanted

Command = Callable[..., Any]

DEFAULT_PORT = 6066
_PATIENCE_SECONDS = 300
_UNITS = {"m": 10**6, "g": 10**9, "t": 10**12, "mi": 2**20, "gi": 2**30, "ti": 2**40}

directory = click.Path(file_okay=False, path_type=Path)
state_option = click.option("--state", type=directory, help="An embedded model's directory.")
url_option = click.option("--url", help="A running server, or any worker.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the HTTP reply.")
broker_help = "Kafka's HOST:PORT; several, separated by commas."


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def one_of(**places: object) -> str:
    """The name of the one option that says where the model is. A flag wins over the environment.

    A broker says so only together with --app.
    """
    named = [name for name, value in places.items() if value is not None]
    context = click.get_current_context()
    chosen = [name for name in named if context.get_parameter_source(name) is ParameterSource.COMMANDLINE] or named
    if len(chosen) != 1:
        raise click.UsageError(f"Say where the model is, with one of {', '.join(f'--{name}' for name in places)}.")
    if chosen == ["broker"] and not context.params["app"]:
        raise click.UsageError("--broker needs --app.")
    return chosen[0]


def connect(url: str) -> Any:
    from stream_app.web.client import Client

    return Client(url, _PATIENCE_SECONDS, cache(lambda cause: click.echo(f"Waiting: {cause}", err=True)))


@contextmanager
def _opened(state: Path | None, url: str | None, writes: bool) -> Iterator[Source]:
    if one_of(state=state, url=url) == "url":
        yield connect(str(url))
        return
    from stream_app.engine.embedded import Embedded

    assert state is not None
    with Embedded.open(state) if writes else Embedded.read(state) as model:
        yield Local(model)


def _with_source(command: Command, writes: bool) -> Command:
    @wraps(command)
    def run(state: Path | None, url: str | None, **arguments: Any) -> None:
        with _opened(state, url, writes) as source:
            command(source=source, **arguments)

    return together(state_option, url_option)(run)


def reads_model(command: Command) -> Command:
    """Adds --state and --url, and hands the command a `source`."""
    return _with_source(command, writes=False)


def changes_model(command: Command) -> Command:
    return _with_source(command, writes=True)


def session_options(command: Command) -> Command:
    """Hands the command `wanted`."""

    @wraps(command)
    def run(session_gap: str | None, max_session_items: int | None, keep: str | None, **arguments: Any) -> None:
        wanted = Wanted(session_gap, max_session_items, keep)
        wanted.check()
        command(wanted=wanted, **arguments)

    return together(
        click.option(
            "--session-gap",
            metavar="TIME",
            help=f"The pause that ends a session, or none.  [default: the model's, or {settings.DEFAULT_GAP}]",
        ),
        click.option(
            "--max-session-items",
            type=int,
            metavar="N",
            help=f"Leave out sessions with more items.  [default: the model's, or {settings.DEFAULT_MAX_ITEMS}; "
            f"{settings.DEFAULT_MAX_ITEMS_WITHOUT_GAP} with no gap]",
        ),
        click.option(
            "--keep", metavar="DAYS", help="Count a sliding window, such as 90d.  [default: the model's, or all]"
        ),
    )(run)


def _parse_memory(_context: click.Context, _option: click.Parameter, text: str) -> int:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([mgt]i?)b?", text.strip().lower())
    if not match:
        raise click.BadParameter(f"give a size such as 800MB or 2GB, not {text!r}")
    if (size := int(float(match[1]) * _UNITS[match[2]])) < settings.LEAST_MEMORY:
        raise click.BadParameter(f"cooccur needs at least {settings.LEAST_MEMORY // 10**6}MB")
    return size


memory_option = click.option(
    "--memory",
    default=f"{settings.DEFAULT_MEMORY // 10**9}GB",
    show_default=True,
    metavar="SIZE",
    callback=_parse_memory,
    help="The memory budget. State beyond it stays on disk.",
)

server_options = together(
    click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, tokens are needed."),
    click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, metavar="N"),
    click.option("--log-format", type=click.Choice(["text", "json"]), default="text", show_default=True),
)

partitions_option = click.option(
    "--partitions",
    type=click.IntRange(1, 256),
    metavar="N",
    help=f"The most workers that can share the app; fixed for its life.  [default: {settings.DEFAULT_PARTITIONS}]",
)
