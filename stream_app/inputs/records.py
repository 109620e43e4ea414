"""Raw records in columns: what every format is cut into before any value is judged."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from stream_app.core.cells import NEWLINE, split
from stream_app.core.dictionary import Dictionary, renumber
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.core.times import Times

if TYPE_CHECKING:
    import polars as pl

MAX_RECORD_BYTES = 16 << 20


class Column(NamedTuple):
    """Row `n` holds `texts[ids[n]]`, or `texts[n]` if there are no ids. A missing value is empty."""

    texts: Texts  # not yet known to be UTF-8
    ids: Array | None = None  # int32
    is_distinct: bool = False  # every text is used, and none is listed twice

    @classmethod
    def of(cls, strings: Sequence[str]) -> Self:
        """Raises TypeError if a value is not a string. Lone surrogates stand for bytes that were not text."""
        texts = split("\n".join(strings).encode(errors="surrogatepass"), NEWLINE)
        if len(texts) == len(strings):
            return cls(texts)
        return cls.of_bytes(string.encode(errors="surrogatepass") for string in strings)

    @classmethod
    def of_bytes(cls, values: Iterable[bytes]) -> Self:
        listed = list(values)
        lengths = np.fromiter(map(len, listed), np.int64, len(listed))
        return cls(Texts.from_lengths(lengths, np.frombuffer(bytearray().join(listed), np.uint8)))

    @classmethod
    def of_series(cls, strings: "pl.Series") -> Self:
        import polars as pl

        lengths = strings.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
        joined = strings.str.join("").cast(pl.Binary).item()
        return cls(Texts.from_lengths(lengths, np.frombuffer(bytearray(joined), np.uint8)))

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls(Texts(np.zeros(2, np.int64), np.empty(0, np.uint8)), np.zeros(rows, np.int32))

    @classmethod
    def concat(cls, parts: Sequence["Column"]) -> "Column":
        if len(parts) == 1:
            return parts[0]
        texts = Texts.concat([part.texts for part in parts])
        if all(part.ids is None for part in parts):
            return cls(texts)
        starts = accumulate((len(part.texts) for part in parts), initial=0)
        return cls(texts, np.concatenate([part.row_ids + start for part, start in zip(parts, starts, strict=False)]))

    @property
    def row_ids(self) -> Array:
        return np.arange(len(self.texts), dtype=np.int32) if self.ids is None else self.ids

    def spread(self, per_text: Array) -> Array:
        """A value for each row, from one for each text."""
        return per_text if self.ids is None else per_text.take(self.ids)

    def take(self, rows: Array) -> "Column":
        """No text is copied, so a long one can stand in any number of rows."""
        return Column(self.texts, self.row_ids[rows])

    def distinct(self) -> "Column":
        """The same rows over fewer texts, so that each value is judged once."""
        if self.is_distinct:
            return self
        dictionary = Dictionary()
        if self.ids is None:
            ids = dictionary.intern(self.texts)
        else:
            renumbered, used = renumber(self.ids, len(self.texts))
            ids = dictionary.intern(self.texts.take(used)).take(renumbered)
        return Column(dictionary.texts, ids, is_distinct=True)

    def equals(self, text: str) -> Array:
        """For each row."""
        sought, (offsets, data) = text.encode(), (self.texts.offsets, self.texts.data)
        alike = np.flatnonzero(np.diff(offsets) == len(sought))
        for step, byte in enumerate(sought):
            alike = alike[data[offsets[alike] + step] == byte]
        if not len(alike):
            return np.zeros(len(self.texts if self.ids is None else self.ids), bool)
        equal = np.zeros(len(self.texts), bool)
        equal[alike] = True
        return self.spread(equal)


@dataclass
class Records:
    """One row for each would-be click. A row that could not be cut up already has its verdict."""

    columns: dict[str, Column]
    verdicts: Array  # uint8
    place: Callable[[int], str]
    times: Times | None = None  # where the input has typed times, in place of a column
    labels: dict[str, str] = field(default_factory=dict)


def judge(verdicts: Array, failing: Array, verdict: int) -> None:
    """Give `verdict` to the failing rows that have none yet."""
    if failing.any():
        verdicts[failing & (verdicts == 0)] = verdict


def strings_of(texts: Texts) -> list[str]:
    """Like `Texts.tolist`, for bytes that may not be UTF-8."""
    strings = _separated(texts).decode(errors="replace").split("\n")[1:]
    return strings if len(strings) == len(texts) else [text.decode(errors="replace") for text in _each(texts)]


def is_utf8(texts: Texts) -> Array:
    if texts.data.max(initial=0) < 128 or decodes(_separated(texts)):
        return np.ones(len(texts), bool)
    return np.fromiter(map(decodes, _each(texts)), bool, len(texts))


def decodes(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _separated(texts: Texts) -> bytes:
    """A newline before each text, so that half a character cannot be completed by the next."""
    is_text = np.ones(len(texts.data) + len(texts), bool)
    is_text[texts.offsets[:-1] + np.arange(len(texts))] = False
    separated = np.full(len(is_text), NEWLINE, np.uint8)
    separated[is_text] = texts.data
    return separated.tobytes()


def _each(texts: Texts) -> Iterable[bytes]:
    data = texts.data.tobytes()
    return (data[start:end] for start, end in pairwise(texts.offsets.tolist()))
