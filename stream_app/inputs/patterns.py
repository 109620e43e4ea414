"""Regular expressions over many texts. Polars' take linear time, whatever the text."""

import numpy as np
import polars as pl

from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.errors import CooccurError
from stream_app.inputs.records import Column, strings_of


def series_of(texts: Texts) -> pl.Series:
    return pl.Series(strings_of(texts), dtype=pl.String)


def matches(column: Column, pattern: str) -> Array:
    """For each row."""
    column = column.distinct()
    return column.spread(series_of(column.texts).str.contains(pattern).to_numpy())


def extract(texts: Texts, pattern: str) -> tuple[Texts, Array]:
    """The first group of each text, or all of it if the pattern has no group; and which texts have that."""
    strings = series_of(texts)
    try:
        has_group = pl.Series([""]).str.extract_groups(pattern).struct.fields
        kept = strings.str.extract(pattern) if has_group else strings.set(~strings.str.contains(pattern), None)
    except pl.exceptions.PolarsError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("error: ")), str(error))
        raise CooccurError(f"the pattern {pattern!r} is not usable: {cause.removeprefix('error: ')}") from None
    return Column.of_series(kept).texts, np.asarray(kept.is_not_null())
