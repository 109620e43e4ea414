"""`itemsets` and `rules`."""

import re
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from stream_app.cli.options import json_option, reads_model, together
from stream_app.cli.printing import counted, named, print_json, print_table
from stream_app.engine.mining_results import results_of
from stream_app.engine.source import Source
from stream_app.errors import CooccurError

if TYPE_CHECKING:
    import polars as pl

# The columns of each query's results: lists of items, then numbers.
_COLUMNS = {
    "itemsets": (["items"], ["count", "support"]),
    "rules": (["if", "then"], ["count", "support", "confidence", "lift", "leverage", "conviction"]),
}
_PARAMETER = re.compile(r"\b(min|max)_(support|count|confidence|lift|length)\b")

_file = click.Path(dir_okay=False, path_type=Path)
_thresholds = together(
    click.option("--min-support", type=float, metavar="S", help="The least part of all sessions, such as 0.01."),
    click.option("--min-count", type=int, metavar="N", help="The least number of sessions."),
)
_choices = together(
    click.option("--max-length", type=int, metavar="K", help="The most items in one result.  [default: 4]"),
    click.option("--with", "with", metavar="ITEM", help="Only results with this item."),
    click.option("--category", help="Only items of this category in the catalog."),
    click.option("-k", type=int, help="How many results.  [default: all]"),
    click.option("--out", type=_file, help="Write a .csv, .jsonl or .parquet file instead of printing."),
    reads_model,
    json_option,
)


@click.command()
@_thresholds
@_choices
def itemsets(source: Source, out: Path | None, as_json: bool, **asked: Any) -> None:
    """Find the sets of items that many sessions hold."""
    _mine("itemsets", source, asked, out, None, as_json)


@click.command()
@_thresholds
@click.option("--min-confidence", type=float, metavar="C", help="The least part of the IF sessions that hold THEN.")
@click.option("--min-lift", type=float, metavar="L", help="The least multiple of chance.")
@click.option("--prune", is_flag=True, help="Drop a rule if part of its IF predicts its THEN as well.")
@click.option("--sort", type=click.Choice(_COLUMNS["rules"][1]), help="Highest first.  [default: confidence]")
@click.option("--plot", type=_file, help="Draw a .png, .svg or .pdf of support against confidence, coloured by lift.")
@_choices
def rules(source: Source, out: Path | None, plot: Path | None, as_json: bool, **asked: Any) -> None:
    """Find association rules: sessions that hold IF tend to hold THEN."""
    _mine("rules", source, asked, out, plot, as_json)


def _mine(
    query: str, source: Source, asked: dict[str, Any], out: Path | None, plot: Path | None, as_json: bool
) -> None:
    if plot:
        from stream_app.outputs.plot import check_plot, plot_rules

        check_plot(plot)
    if out:
        from stream_app.outputs.tables import check_format

        if out.suffix.lower() not in (".csv", ".jsonl", ".parquet"):
            raise CooccurError(f"--out takes a file ending in .csv, .jsonl or .parquet; got {out.name!r}")
        check_format(out, None)
    try:
        reply = source.query(query, **asked)
    except CooccurError as error:
        raise CooccurError(_PARAMETER.sub(r"--\1-\2", str(error))) from None

    if as_json:
        print_json(reply)
    elif not out:
        _print(query, reply)
    if out:
        _write(_table(query, reply), reply.get("labels", {}), out, query.removesuffix("s"))
    if plot:
        plot_rules(_table(query, reply), plot)
        click.echo(f"Drew {plot}.", err=True)


def _print(query: str, reply: dict[str, Any]) -> None:
    (sides, numbers), results = _COLUMNS[query], results_of(reply)
    if results:
        header = sides + numbers
        if query == "rules":
            # Published rules give lift to four decimals, and a table's cells have two.
            width = len(f"{max(row['lift'] for row in results):.4f}")
            header[header.index("lift")] = "lift".rjust(width)
            results = [row | {"lift": f"{row['lift']:{width}.4f}"} for row in results]
        rows = (
            [*(", ".join(named(item, reply) for item in row[side]) for side in sides), *map(row.get, numbers)]
            for row in results
        )
        print_table(header, rows)
    found = counted(len(results), query.removesuffix("s"))
    click.echo(f"{found} with a count of {reply['min_count']:,} or more in {counted(reply['sessions'], 'session')}.")


def _table(query: str, reply: dict[str, Any]) -> "pl.DataFrame":
    import polars as pl

    sides, (count, *measures) = _COLUMNS[query]
    schema: dict[str, Any] = dict.fromkeys(sides, pl.List(pl.String))
    schema |= {count: pl.Int64} | dict.fromkeys(measures, pl.Float64)
    return pl.read_json(BytesIO(msgspec.json.encode(reply["results"])), schema=schema)


def _write(table: "pl.DataFrame", labels: dict[str, str], out: Path, noun: str) -> None:
    import polars as pl
    import polars.selectors as cs

    from stream_app.outputs.tables import write_table

    if labels:
        table = table.with_columns(cs.list().list.eval(pl.element().replace(labels)).name.suffix("_labels"))
    click.echo(f"Wrote {counted(write_table([table], out, None, verbatim=False).rows, noun)} to {out}.", err=True)
