"""Raw records in columns: what every format is cut into before any value is judged."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from stream_app.core.cells import Cells
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.core.times import Times

if TYPE_CHECKING:
    import polars as pl

MAX_RECORD_BYTES = 16 << 20


class Column(NamedTuple):
    """Row `n` holds `texts[index[n]]`, or `texts[n]` if there is no index. A missing value is empty."""

    texts: Texts  # not yet known to be UTF-8
    index: Array | None = None  # type: ignore[assignment]

    @classmethod
    def of(cls, strings: Sequence[str]) -> Self:
        """Raises TypeError if a value is not a string. Lone surrogates stand for bytes that were not text."""
        joined = ("\n".join(strings) + "\n").encode(errors="surrogatepass")
        texts = Cells.cut(joined, ord("\n")).all()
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

        lengths = strings.str.len_bytes().fill_null(0).to_numpy()
        joined = strings.str.join("").cast(pl.Binary).item()
        return cls(Texts.from_lengths(lengths, np.frombuffer(bytearray(joined), np.uint8)))

    def spread(self, per_text: Array) -> Array:
        """A value for each row, from one for each text."""
        return per_text if self.index is None else per_text.take(self.index)

    def flat(self) -> Texts:
        return self.texts if self.index is None else self.texts.take(self.index)

    def distinct(self) -> "Column":
        """The same rows over fewer texts, so that each value is judged about once."""
        if self.index is not None:
            return self
        dictionary = Dictionary()
        index = dictionary.intern(self.texts)
        return Column(dictionary.texts, index)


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
    data, offsets = texts.data.tobytes(), texts.offsets.tolist()
    return [data[offsets[n] : offsets[n + 1]].decode(errors="replace") for n in range(len(texts))]
