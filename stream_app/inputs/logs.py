"""Historic logs: any number of files, checked first and then streamed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import call

from stream_app.inputs.formats import open_layout
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.sieve import Sieve
from stream_app.inputs.sources import find_sources
from stream_app.parallel import ordered_map

PIECE_BYTES = 8 << 20


class Logs:
    def __init__(self, paths: Sequence[str], options: ReadOptions) -> None:
        self._options = options
        self._layouts = [layout for source in find_sources(paths) if (layout := open_layout(source, options))]
        self.timeless = all(layout.timeless for layout in self._layouts)
        self.size = sum(layout.source.size for layout in self._layouts)

    def check(self, needs_time: bool) -> list[str]:
        return [f"{layout.source.name}: {layout.description}; {layout.choose(needs_time)}" for layout in self._layouts]

    def read(self, needs_time: bool) -> Iterator[Parsed]:
        sieve = Sieve(self._options, needs_time)

        def jobs() -> Iterator[Callable[[], Parsed]]:
            for layout in self._layouts:
                mapping, done = layout.choose(needs_time), 0
                for job in layout.jobs(mapping, PIECE_BYTES):
                    yield partial(
                        lambda job, mapping, step: sieve.sift(job.run(), mapping, step),
                        job,
                        mapping,
                        job.position - done,
                    )
                    done = job.position

        return ordered_map(call, jobs())
