"""`export`."""

from itertools import chain
from pathlib import Path
from typing import Any

import click

from stream_app.cli.options import reads_model
from stream_app.cli.printing import counted
from stream_app.engine.source import Source
from stream_app.scores import SCORES


@click.command()
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A file, or - for stdout.")
@click.option(
    "--format",
    "kind",
    envvar="COOCCUR_EXPORT_FORMAT",
    type=click.Choice(["csv", "jsonl", "parquet", "shares", "neighbours"]),
    help="[default: from the file's name]",
)
@click.option("--top", type=int, metavar="K", help="Only each item's best K.")
@click.option("--by", type=click.Choice(SCORES), help="The score to rank by.  [default: probability]")
@click.option("--min-count", type=int, metavar="N", help="Leave out pairs that fewer sessions hold.")
@click.option("--verbatim", is_flag=True, help="Escape nothing, not even what a spreadsheet would run as a formula.")
@reads_model
def export(source: Source, out: Path, kind: str | None, verbatim: bool, **asked: Any) -> None:
    """Write both directions of every pair, with every score."""
    import polars as pl

    from stream_app.engine.export import Page
    from stream_app.outputs.tables import check_format, write_table

    kind = check_format(out, kind)
    if kind == "neighbours" and asked["top"] is not None:
        raise click.UsageError("--format neighbours lists each pair once, under one member, so --top does not apply.")
    frames = (page.frame() for page in chain([Page.empty()], source.pages("export", **asked)))
    if kind == "shares" and asked["by"]:
        largest_first = pl.col("item").rle_id(), -pl.col("count"), "other"
        frames = (frame.sort(largest_first) for frame in frames)
    written = write_table(frames, out, kind, verbatim)
    click.echo(f"Wrote {counted(written.rows, 'row')}{'' if str(out) == '-' else f' to {out}'}.", err=True)
    if written.cells_changed:
        cells = counted(written.cells_changed, "cell")
        change = (
            f"Put ' before {cells} that a spreadsheet would run as a formula"
            if kind == "csv"
            else f"Escaped separators with a backslash in {cells}"
        )
        click.echo(f"{change}; --verbatim leaves them as they are.", err=True)
