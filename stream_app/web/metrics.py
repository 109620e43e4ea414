"""GET /metrics. Every worker reports the same `cooccur_model_*` figures; the rest describe the process that answers."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from stream_app.engine.query import Reply
from stream_app.engine.shards import Shards
from stream_app.engine.status import Status
from stream_app.errors import CooccurError
from stream_app.inputs.tally import Verdict
from stream_app.timings import BOUNDS, COMMITS, Histogram

REQUESTS = Histogram()  # by route and status

_PATIENCE_SECONDS = 6  # Longer than status waits for a broker, and shorter than Prometheus waits for a scrape.
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_SAME = " Of the whole model: take max, not sum, over workers."

# Name, key in /v1/status, and meaning. The totals of records are gauges too: on a cluster they lose what was posted
# to a worker when it restarts, and rate() would take that dip for a reset to zero followed by a flood.
_MODEL_GAUGES = (
    ("accepted_clicks", "accepted", "Clicks accepted so far."),
    ("lag_records", "lag", "Kafka records that have not reached the counts."),
    ("stale_seconds", "stale_seconds", "Time since the counts were last known to be up to date."),
    ("newest_click_timestamp_seconds", "newest_click", "The latest event time."),
    ("sessions", "sessions", "Sessions counted."),
    ("left_out_sessions", "left_out", "Sessions with more items than --max-session-items."),
    ("items", "items", "Items that some session holds."),
    ("cooccurrences", "cooccurrences", "The sum of all pairs' counts."),
    ("state_bytes", "state_bytes", "The size of both tables."),
    ("source_gaps", "gaps", "Ranges of a source topic that were deleted before they were read."),
    ("workers", "workers", "Workers that own a partition; 0 when embedded."),
    ("partitions", "partitions", "The most workers that can share the model."),
)


class Metrics(Collector):
    def __init__(self, shards: Shards) -> None:
        self._shards, self._thread = shards, ThreadPoolExecutor(1, "metrics")
        self._asking: asyncio.Future[Reply] | None = None
        self._model: Reply = {}
        self._version, self._registry = version("cooccur"), CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    async def scrape(self, _: web.Request) -> web.Response:
        # Scrapes share one question, so a broker that does not answer ties up one thread and no more.
        if self._asking is None or self._asking.done():
            self._asking = asyncio.get_running_loop().run_in_executor(self._thread, self._ask)
        answered, _late = await asyncio.wait([self._asking], timeout=_PATIENCE_SECONDS)
        self._model = answered.pop().result() if answered else {}
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": _TEXT_FORMAT})

    def _ask(self) -> Reply:
        with suppress(CooccurError):
            return Status(pairs=False).run(self._shards)
        return {}

    def collect(self) -> Iterator[Metric]:
        build = GaugeMetricFamily("cooccur_build_info", "The version that is running.", labels=["version"])
        build.add_metric([self._version], 1)
        yield build
        is_ready = not (self._shards.fault() or self._shards.awaited())
        yield GaugeMetricFamily("cooccur_ready", "1 if this process passes /readyz.", is_ready)
        yield GaugeMetricFamily("cooccur_answering", "1 if this process could read the whole model.", bool(self._model))
        yield _histogram("cooccur_commit_seconds", "Time to fold a batch and make it durable.", ["stage"], COMMITS)
        yield _histogram("cooccur_request_seconds", "Time to answer over HTTP.", ["route", "code"], REQUESTS)
        if self._model:
            yield from _of_model(self._model)


def _of_model(status: Reply) -> Iterator[Metric]:
    newest = status["newest_click"] and datetime.fromisoformat(status["newest_click"]).timestamp()
    figures = status | {"newest_click": newest, "gaps": len(status["gaps"]), "workers": len(status["workers"])}
    for name, key, meaning in _MODEL_GAUGES:
        if figures[key] is not None:
            yield GaugeMetricFamily(f"cooccur_model_{name}", meaning + _SAME, figures[key])
    for fate, rejects in ("rejected", True), ("filtered", False):
        records = GaugeMetricFamily(
            f"cooccur_model_{fate}_records", f"Records {fate} so far.{_SAME}", labels=["reason"]
        )
        # Zeros too, or delta() would miss a reason's first records.
        for verdict in Verdict:
            if verdict > Verdict.BLANK and verdict.rejects == rejects:
                records.add_metric([verdict.reason], status[fate].get(verdict.reason, 0))
        yield records


def _histogram(name: str, meaning: str, label_names: list[str], timings: Histogram) -> Metric:
    family, bounds = HistogramMetricFamily(name, meaning, labels=label_names), list(map(floatToGoString, BOUNDS))
    for labels, counts, seconds in timings.read():
        family.add_metric(list(map(str, labels)), list(zip(bounds, counts, strict=True)), seconds)
    return family
