"""The Python API: an embedded model, for notebooks and scripts. docs/python.md shows it in use."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from stream_app.core.ids import spelled
from stream_app.engine.embedded import Embedded
from stream_app.engine.mining_results import results_of
from stream_app.engine.query import Labels
from stream_app.engine.replay import Chunker, chunk_bytes, replay
from stream_app.engine.source import Local
from stream_app.errors import CooccurError
from stream_app.inputs.frames import read_frame
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.tally import Tally
from stream_app.scores import Score
from stream_app.settings import DEFAULT_MEMORY, Wanted

Item = str | int
Options = TypeVar("Options")
Results = list[dict[str, Any]]


class Model:
    """The model in a state directory, which the first `add` creates if need be.

    Queries return the `results` of the HTTP reply, for the directory as it is at that moment. They take no lock,
    so they work beside a running server or replay. The settings are those of `cooccur replay`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        session_gap: str | None = None,
        max_session_items: int | None = None,
        keep: str | None = None,
    ) -> None:
        settings = {"session_gap": session_gap, "max_session_items": _plain(max_session_items), "keep": keep}
        self.path, self._wanted = Path(path).expanduser().absolute(), _checked(settings, Wanted)
        self._wanted.settle(Embedded.settings_at(self.path))
        self._opened: tuple[dict[str, int], Embedded] | None = None

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the files. A later query opens them again."""
        if self._opened:
            self._opened[1].close()
        self._opened = None

    def add(self, frame: Any, **reading: Any) -> Tally:
        """Count the clicks in a pandas or Polars DataFrame, and return what became of its rows.

        `reading` takes the options of `cooccur replay`, such as `user="customer"` or `where="type=view"`.
        """
        if isinstance(reading.get("where"), str):
            reading["where"] = [reading["where"]]
        options = _checked(reading, ReadOptions)
        settings = self._wanted.settle(Embedded.settings_at(self.path))
        parsed = read_frame(frame, options, settings.needs_time)
        with Embedded.open(self.path, Wanted.exactly(settings)) as model:
            return replay([parsed], Chunker(model, chunk_bytes(DEFAULT_MEMORY)))

    def top(
        self,
        item: Item | None = None,
        k: int = 10,
        *,
        by: Score | None = None,
        min_count: int | None = None,
        category: str | None = None,
    ) -> Results:
        """What goes with `item`, by probability unless told; without an item, the top pairs, by count."""
        asked = {"k": k, "by": by, "min_count": min_count, "category": category}
        return self._results("pairs", asked) if item is None else self._results("top", asked | {"item": _text(item)})

    def recommend(
        self,
        basket: Item | Iterable[Item],
        k: int = 10,
        *,
        exclude: Item | Iterable[Item] = (),
        category: str | None = None,
    ) -> Results:
        """Related items for one item, or for a basket with its oldest item first."""
        asked = {"item": _texts(basket), "k": k, "exclude": _texts(exclude), "category": category}
        return self._results("recommend", asked)

    def itemsets(
        self,
        min_support: float | None = None,
        *,
        min_count: int | None = None,
        max_length: int | None = None,
        with_item: Item | None = None,
        category: str | None = None,
        k: int | None = None,
    ) -> Results:
        """The sets of items that reach `min_support` or `min_count`, most frequent first."""
        asked = {"min_support": min_support, "min_count": min_count, "max_length": max_length, "category": category}
        return self._results("itemsets", asked | {"with": None if with_item is None else _text(with_item), "k": k})

    def rules(
        self,
        min_support: float | None = None,
        min_confidence: float | None = None,
        *,
        min_count: int | None = None,
        min_lift: float | None = None,
        max_length: int | None = None,
        with_item: Item | None = None,
        prune: bool = False,
        sort: str | None = None,
        category: str | None = None,
        k: int | None = None,
    ) -> Results:
        """Association rules, the most confident first."""
        asked = {"min_support": min_support, "min_count": min_count, "max_length": max_length, "category": category}
        asked |= {"min_confidence": min_confidence, "min_lift": min_lift, "prune": prune, "sort": sort}
        return self._results("rules", asked | {"with": None if with_item is None else _text(with_item), "k": k})

    def labels(self, items: Item | Iterable[Item]) -> dict[str, str]:
        """Of those items that have one."""
        return self._current().ask(0, Labels(_texts(items)))

    def status(self) -> dict[str, Any]:
        return Local(self._current()).query("status")

    def _results(self, query: str, asked: dict[str, Any]) -> Results:
        return results_of(Local(self._current()).query(query, **{name: _plain(asked[name]) for name in asked}))

    def _current(self) -> Embedded:
        """Every commit adds to a file of the directory, so while their sizes stand, the open view is current."""
        sizes = {}
        with suppress(FileNotFoundError):
            sizes = {entry.name: entry.stat().st_size for entry in os.scandir(self.path)}
        if not sizes or not self._opened or self._opened[0] != sizes:
            self._opened = sizes, Embedded.read(self.path)
        return self._opened[1]


def _checked(options: dict[str, Any], kind: type[Options]) -> Options:
    try:
        return msgspec.convert(options, kind)
    except msgspec.ValidationError as error:
        raise CooccurError(f"a bad option: {error}") from None


def _plain(value: Any) -> Any:
    """NumPy's scalars, which is what a DataFrame's cells are, as Python's."""
    return value.item() if hasattr(value, "item") else value


def _text(item: Item) -> str:
    return spelled(str(_plain(item)))


def _texts(items: Item | Iterable[Item]) -> list[str]:
    return (
        [_text(item) for item in items]
        if isinstance(items, Iterable) and not isinstance(items, str)
        else [_text(items)]
    )
