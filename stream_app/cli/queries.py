"""`top` and `status`."""

from typing import Any

import click

from stream_app.cli.options import json_option, reads_model
from stream_app.cli.printing import cell, counted, named, plain, print_json, print_table
from stream_app.engine.source import Source
from stream_app.scores import SCORES


@click.command()
@click.argument("item", required=False)
@click.option("-k", type=int, default=10, show_default=True, help="How many results.")
@click.option("--by", type=click.Choice(SCORES), help="The score to rank by.  [default: probability; count for pairs]")
@click.option("--min-count", type=int, metavar="N", help="Leave out pairs that fewer sessions hold.")
@click.option("--category", help="Only items of this category in the catalog.")
@reads_model
@json_option
def top(source: Source, item: str | None, as_json: bool, **asked: Any) -> None:
    """Show what goes with ITEM; without ITEM, the top pairs."""
    reply = source.query("pairs", **asked) if item is None else source.query("top", item=item, **asked)
    if as_json:
        print_json(reply)
    else:
        print_top(reply, asked["by"])


def print_top(reply: dict[str, Any], by: str | None) -> None:
    names = ["item"] if "item" in reply else ["item", "other"]
    if "item" in reply:
        click.echo(f"{plain(named(reply['item'], reply))} is in {counted(reply['sessions'], 'session')}.")
    if reply["results"]:
        scores = list(dict.fromkeys(["count", "probability", "lift", "llr", by or "count"]))
        rows = ([*(named(row[name], reply) for name in names), *map(row.get, scores)] for row in reply["results"])
        print_table(names + scores, rows)
    elif reply.get("sessions", 1):
        click.echo("No pairs.")


@click.command()
@reads_model
@json_option
def status(source: Source, as_json: bool) -> None:
    """Show the model's totals, lag and rejects."""
    reply = source.query("status")
    if as_json:
        print_json(reply)
        return
    places, settings = reply.pop("rejected_at"), reply.pop("settings")
    reply["rejected"] = {
        reason + (f" (first at {', '.join(places[reason])})" if places.get(reason) else ""): count
        for reason, count in reply["rejected"].items()
    }
    reply["stale_seconds"] = reply["stale_seconds"] or None
    if reply["lag"] is None:
        reply["lag"] = "unknown: the broker does not answer"
    for name, value in (reply | settings).items():
        if isinstance(value, dict):
            value = [f"{count:,} {reason}" for reason, count in value.items()] or 0
        for number, line in enumerate(value if isinstance(value, list) else [] if value is None else [value]):
            click.echo(f"{'' if number else name.replace('_', ' '):<19}{cell(line)}")
