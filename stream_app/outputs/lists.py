"""The two formats with one line for each item: shares and neighbours."""

import polars as pl

_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def escapes_of(format: str) -> dict[str, str]:
    """A share follows the last `=`, so that sign needs no escape."""
    return _ESCAPES | {",": "\\,"} if format == "neighbours" else _ESCAPES


def as_lines(pairs: pl.DataFrame, format: str) -> bytes:
    """An item's pairs are adjacent, and all in this frame. They are written end to end, each with its own signs."""
    item, shares = pl.col("item"), format == "shares"
    is_first, is_last = item.ne_missing(item.shift(1)), item.ne_missing(item.shift(-1))
    pieces = pl.concat_str(
        pl.when(is_first).then(item + "\t").otherwise(pl.lit("\t" if shares else ",")),
        "other",
        *([pl.lit("="), pl.col("share")] if shares else []),
        pl.when(is_last).then(pl.lit("\n")).otherwise(pl.lit("")),
    )
    return bytes(pairs.select(pieces.str.join("").cast(pl.Binary)).item())
