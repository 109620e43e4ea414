"""`evaluate`."""

from typing import Any

import click
import msgspec

from stream_app.cli import options
from stream_app.cli.printing import counted, plain, print_json, print_table
from stream_app.cli.reading import file_options
from stream_app.cli.replay import progress_bar
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.tally import Tally
from stream_app.settings import Wanted


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-k", type=click.IntRange(1, 200), default=20, show_default=True, metavar="N", help="The lists' length.")
@click.option(
    "--holdout", default="20%", show_default=True, help="The end of the log: a part of its sessions, or a time like 7d."
)
@click.option(
    "--sample",
    type=click.IntRange(1),
    default=50_000,
    show_default=True,
    metavar="N",
    help="The most predictions to make.",
)
@options.session_options
@file_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def evaluate(
    files: tuple[str, ...], k: int, holdout: str, sample: int, wanted: Wanted, reading: ReadOptions, as_json: bool
) -> None:
    """Count the start of a log, and measure how well each method predicts the rest."""
    from stream_app.engine import evaluate as engine
    from stream_app.inputs.logs import Logs

    held_out, logs = engine.parse_holdout(holdout), Logs(files, reading)
    if logs.timeless and wanted.session_gap is None:
        wanted = msgspec.structs.replace(wanted, session_gap="none")
    settings, tally, batches = wanted.settle(), Tally(), []
    for line in logs.check(settings.needs_time):
        click.echo(plain(line), err=True)
    with progress_bar(logs.size, "B") as advance:
        for parsed in logs.read(settings.needs_time):
            batches.append(parsed.clicks)
            tally.add(parsed.tally)
            advance(parsed.progress)
    for line in tally.lines():
        click.echo(plain(line), err=True)

    report = engine.evaluate(batches, settings, held_out, k, sample)
    if as_json:
        print_json(report)
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    split = f"before {report['split']}" if report["split"] else "from the start of the log, which has no times"
    drawn = f" of {report['possible_predictions']:,}" if report["predictions"] < report["possible_predictions"] else ""
    click.echo(f"Counted {counted(report['train_sessions'], 'session')} {split}.")
    click.echo(
        f"Made {report['predictions']:,}{drawn} predictions in {counted(report['test_sessions'], 'later session')}."
    )
    header = ["method", *(f"{name}@{report['k']}" for name in ("hit rate", "MRR", "coverage")), "popularity bias"]
    print_table(header, (list(result.values()) for result in report["results"]))
