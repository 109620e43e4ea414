"""Compile or load the kernels ahead of need. Numba holds the GIL meanwhile, which would stall a running server."""

import gc
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stream_app.core.clicks import Clicks
from stream_app.core.texts import partition_of
from stream_app.engine.embedded import Embedded
from stream_app.engine.source import Local
from stream_app.inputs.messages import MessageReader
from stream_app.inputs.options import ReadOptions
from stream_app.settings import Wanted
from stream_app.timings import COMMITS

_QUERIES: list[tuple[str, dict[str, Any]]] = [
    ("top", {"item": "a"}),
    ("pair", {"item": "a", "other": "b0"}),
    ("status", {}),
    ("recommend", {"item": ["a"]}),
]


def warm_up() -> None:
    with TemporaryDirectory(prefix="cooccur-") as scratch:
        for time in range(3):
            with Embedded.open(Path(scratch), Wanted()) as model:
                model.submit([Clicks.of([("user", "a", time), ("user", f"b{time}", time)]).take(slice(None))])
                for name, parameters in _QUERIES:
                    Local(model).query(name, **parameters)
    partition_of("a", 2)
    MessageReader(ReadOptions(), needs_time=True).warm_up()
    COMMITS.clear()
    gc.freeze()  # Else every full collection walks all that the libraries have loaded, and stalls queries.
