"""The options that say how to find clicks. A command that takes them gets one argument, `reading`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from stream_app.inputs.options import FORMATS, ReadOptions

Command = Callable[..., Any]

_FOR_CLICKS: list[Callable[[Command], Command]] = [
    click.option("--user", metavar="FIELD", help="The user's field: a name, a dotted path, or fallbacks such as a,b."),
    click.option("--item", metavar="FIELD", help="The item's field. events[].id reads a list of events."),
    click.option("--time", metavar="FIELD", help="The time's field. date+time joins two; @record is Kafka's; or none."),
    click.option(
        "--where", metavar="FIELD=VALUE", multiple=True, help="Keep matching records. Also != and lists: type=view,buy."
    ),
    click.option(
        "--item-pattern", metavar="REGEX", help="Keep matching items, cut to the first group if there is one."
    ),
    click.option("--since", metavar="TIME", help="Keep clicks from this time on."),
    click.option("--until", metavar="TIME", help="Keep clicks before this time."),
    click.option(
        "--time-format",
        metavar="FORMAT",
        help="A pattern such as '%d/%m/%Y %H:%M', or day-first, month-first, epoch, s, ms, us, ns or excel.",
    ),
    click.option(
        "--timezone", metavar="ZONE", help="The zone of times that name none, such as Europe/Paris. [default: UTC]"
    ),
]
_FOR_FILES: list[Callable[[Command], Command]] = [
    click.option("--format", type=click.Choice(FORMATS), help="The files' format, where it is not plain to see."),
    click.option(
        "--separator", metavar="TEXT", help="What separates CSV fields or a basket's items; also tab or space."
    ),
    click.option("--encoding", metavar="NAME", help="The files' text encoding, such as cp1252."),
    click.option("--sheet", metavar="NAME", help="The worksheet to read in an .xlsx file."),
    click.option("--all-requests", is_flag=True, help="In access logs, also count assets, failures and bots."),
]


def click_options(command: Command) -> Command:
    """Field mapping, filters and times, for commands that take clicks from anywhere."""
    return _gathered(command, _FOR_CLICKS)


def file_options(command: Command) -> Command:
    """`click_options`, and those that only files need."""
    return _gathered(command, _FOR_CLICKS + _FOR_FILES)


def _gathered(command: Command, options: list[Callable[[Command], Command]]) -> Command:
    @wraps(command)
    def with_reading(*arguments: Any, **given: Any) -> Any:
        reading = ReadOptions(**{name: given.pop(name) for name in ReadOptions.__struct_fields__ if name in given})
        return command(*arguments, reading=reading, **given)

    decorated: Command = with_reading
    for option in reversed(options):
        decorated = option(decorated)
    return decorated
