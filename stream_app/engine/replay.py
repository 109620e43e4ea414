"""Feed logs or a backup to a model in chunks that fit a memory budget."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from stream_app.core.clicks import Clicks
from stream_app.core.messages import Describe, SessionMessage
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.tally import Tally

# Measured: a fold peaks at this many times the size of its clicks, on top of the interpreter, readers and slices.
_FOLD_GROWTH = 5
_FIXED_MEMORY = 450 * 10**6
_SMALLEST_CHUNK = 4 * 10**6


class Destination(Protocol):
    def submit(self, messages: Sequence[SessionMessage], tally: Tally | None = None) -> None: ...


def chunk_bytes(memory: int) -> int:
    """How much to fold at once. Larger chunks are faster, since a pair's increments add up before they are written."""
    return max(_SMALLEST_CHUNK, (memory - _FIXED_MEMORY) // _FOLD_GROWTH)


class Chunker:
    def __init__(self, destination: Destination, most_bytes: int) -> None:
        self._destination, self._most_bytes = destination, most_bytes
        self._messages, self._tally, self._size = list[SessionMessage](), Tally(), 0

    def add(self, message: SessionMessage, tally: Tally | None = None) -> None:
        size = message.nbytes if isinstance(message, Clicks) else 0
        if self._size + size > self._most_bytes:
            self.flush()
        self._messages.append(message)
        self._tally.add(tally or Tally())
        self._size += size

    def flush(self) -> None:
        if self._messages:
            self._destination.submit(self._messages, self._tally)
        self._messages, self._tally, self._size = [], Tally(), 0


def replay(batches: Iterable[Parsed], chunker: Chunker, advance: Callable[[int], object] = lambda _: None) -> Tally:
    """Returns once every click is durable. `advance` is told the bytes that each batch was read from."""
    total = Tally()
    for parsed in batches:
        chunker.add(parsed.clicks, parsed.tally)
        if parsed.labels:
            chunker.add(Describe.labelled(parsed.labels))
        total.add(parsed.tally)
        advance(parsed.progress)
    chunker.flush()
    return total
