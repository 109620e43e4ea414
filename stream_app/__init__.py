"""Exact item-to-item co-occurrence counts from live Kafka clicks and historic logs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_app.model import Model

__all__ = ["Model"]


def __getattr__(name: str) -> "type[Model]":
    # Imported on first use: it loads Numba and Polars, which `cooccur --help` does without.
    if name != "Model":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from stream_app.model import Model

    return Model
