"""`recommend`."""

from typing import Any

import click

from stream_app.cli.options import json_option, reads_model
from stream_app.cli.printing import counted, named, print_json, print_table
from stream_app.engine.source import Source

_REASONS_SHOWN = 3


@click.command()
@click.argument("item", nargs=-1, required=True, metavar="ITEM...")
@click.option("-k", type=int, default=10, show_default=True, help="How many results.")
@click.option("--exclude", multiple=True, metavar="ITEM", help="An item not to return; may be repeated.")
@click.option("--category", help="Only items of this category in the catalog.")
@reads_model
@json_option
def recommend(source: Source, as_json: bool, **asked: Any) -> None:
    """Show related items for one item, or for a basket with its oldest item first."""
    reply = source.query("recommend", **asked)
    if as_json:
        print_json(reply)
    elif reply["results"]:
        rows = ([named(row["item"], reply), row["score"], _why(row, reply)] for row in reply["results"])
        print_table(["item", "score", "because"], rows)
    else:
        click.echo("Nothing to recommend.")


def _why(result: dict[str, Any], reply: dict[str, Any]) -> str:
    if result["source"] == "popular":
        return f"popular: in {counted(result['sessions'], 'session')}"
    reasons = [
        f"{reason['count']:,} of {reason['sessions']:,} with {named(reason['item'], reply)}"
        for reason in result["because"]
    ]
    more = len(reasons) - _REASONS_SHOWN
    return "; ".join(reasons[:_REASONS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
