"""`sessions`, `forget`, `hide`, `unhide` and `catalog`."""

from pathlib import Path

import click

from stream_app.cli.options import changes_model, json_option, reads_model
from stream_app.cli.printing import counted, named, print_json, print_table
from stream_app.engine.source import Source

_file = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("user")
@reads_model
@json_option
def sessions(source: Source, user: str, as_json: bool) -> None:
    """Show what the model holds on USER."""
    reply = source.query("sessions", user=user)
    if as_json:
        print_json(reply)
    elif not reply["sessions"]:
        click.echo("This user is forgotten." if reply["forgotten"] else "The model holds nothing on this user.")
    else:
        rows = (
            [
                held["first"],
                held["last"],
                "no" if held["left_out"] else "yes",
                ", ".join(named(item, reply) for item in held["items"]),
            ]
            for held in reply["sessions"]
        )
        print_table(["first", "last", "counted", "items"], rows)


@click.command()
@click.argument("users", nargs=-1, required=True, metavar="USER...")
@changes_model
def forget(source: Source, users: tuple[str, ...]) -> None:
    """Take users' sessions back, and drop their clicks from now on.

    It cannot be undone. It does not reach your own topics and logs, broker segments not yet deleted, or older backups.
    """
    reply = source.query("forget", users=users)
    click.echo(f"Forgot {counted(reply['users'], 'user')}, and took back {counted(reply['sessions'], 'session')}.")


@click.command()
@click.argument("items", nargs=-1, metavar="[ITEM]...")
@click.option("--from", "listing", type=_file, help="Hide exactly the items in this file, one a line, and no others.")
@click.option("--encoding", help="Of the file.  [default: found from it]")
@changes_model
def hide(source: Source, items: tuple[str, ...], listing: Path | None, encoding: str | None) -> None:
    """Keep items out of results. They are still counted."""
    if bool(items) == bool(listing):
        raise click.UsageError("Give either items or --from FILE.")
    if listing:
        from stream_app.inputs.catalogs import read_item_list

        items = tuple(read_item_list(listing, encoding))
    click.echo(f"Hidden now: {counted(source.query('hide', items=items, replace=bool(listing))['hidden'], 'item')}.")


@click.command()
@click.argument("items", nargs=-1, required=True, metavar="ITEM...")
@changes_model
def unhide(source: Source, items: tuple[str, ...]) -> None:
    """Show hidden items again."""
    click.echo(f"Hidden now: {counted(source.query('unhide', items=items)['hidden'], 'item')}.")


@click.command()
@click.argument("file", type=_file)
@click.option("--item", metavar="FIELD", envvar="COOCCUR_CATALOG_ITEM", help="[default: item, or a usual spelling]")
@click.option("--label", metavar="FIELD", envvar="COOCCUR_CATALOG_LABEL", help="[default: label, title or name]")
@click.option("--category", metavar="FIELD", envvar="COOCCUR_CATALOG_CATEGORY", help="[default: category]")
@click.option("--encoding", help="[default: found from the file]")
@click.option("--replace", is_flag=True, help="Drop the present catalog first.")
@changes_model
def catalog(source: Source, file: Path, replace: bool, **fields: str | None) -> None:
    """Load items' labels and categories from a table."""
    from stream_app.inputs.catalogs import read_catalog

    entries = read_catalog(file, **fields)
    reply = source.query("catalog", entries=entries, replace=replace)
    click.echo(f"Loaded {counted(len(entries), 'row')}. The catalog has {counted(reply['catalog'], 'item')}.")
