"""Historic logs: any number of files, checked first and then streamed."""

from collections.abc import Iterator, Sequence

from stream_app.errors import CooccurError
from stream_app.inputs.formats import open_layout
from stream_app.inputs.layout import Job, Layout
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.plans import Plan, naming, settle_plans
from stream_app.inputs.sources import find_sources
from stream_app.parallel import ordered_map


class Logs:
    def __init__(self, paths: Sequence[str], options: ReadOptions) -> None:
        self._options = options
        self._plans: dict[bool, list[Plan]] = {}
        self.layouts: list[Layout] = []
        for source in find_sources(paths):
            with naming(source.name):
                if layout := open_layout(source, options):
                    self.layouts.append(layout)
                elif source.named:
                    raise CooccurError(f"{source.name} is empty")
        if not self.layouts:
            raise CooccurError("every file is empty")
        self.timeless = all(layout.timeless for layout in self.layouts)
        self.size = sum(layout.source.size for layout in self.layouts)

    def check(self, needs_time: bool) -> list[str]:
        """Raises CooccurError unless every file can be counted. Says how they are read, a line for each way."""
        names: dict[str, list[str]] = {}
        for plan in self._settled(needs_time):
            names.setdefault(str(plan), []).append(plan.layout.source.name)
        return [f"{name}{f' and {len(more):,} more' if more else ''}: {way}" for way, (name, *more) in names.items()]

    def read(self, needs_time: bool) -> Iterator[Parsed]:
        def jobs() -> Iterator[tuple[Plan, Job, int]]:
            for plan in self._settled(needs_time):
                done = 0
                for job in plan.jobs():
                    yield plan, job, job.position - done
                    done = job.position

        def run(step: tuple[Plan, Job, int]) -> Parsed:
            plan, job, progress = step
            return plan.run(job)._replace(progress=progress)

        return ordered_map(run, jobs())

    def _settled(self, needs_time: bool) -> list[Plan]:
        if needs_time not in self._plans:
            self._plans[needs_time] = settle_plans(self.layouts, self._options, needs_time)
        return self._plans[needs_time]
