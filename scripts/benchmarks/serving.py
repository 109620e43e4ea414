"""Queries over HTTP: how many a second, how slow while counting, and how soon a click shows."""

import asyncio
import random
import re
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from multiprocessing import get_context
from multiprocessing.synchronize import Event
from statistics import median
from urllib.parse import urlencode

import numpy as np
import psutil
import uvloop
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from benchmarks.inputs import Inputs
from benchmarks.live import drain, load, new_app, running_kafka, until_no_lag
from benchmarks.measure import timed
from benchmarks.workload import MONTH_MS
from tests.cluster import App, Kafka, Server, as_json, eventually

QUERIES_A_SECOND, CLICKS_A_SECOND, SECONDS = 500, 5000, 30
SNAPSHOT_BYTES = 6_000_000  # so that every count partition takes a snapshot within a run

_CYCLE_PATHS = """
local paths, at = {}, 0
for path in io.lines("%s") do paths[#paths + 1] = wrk.format("GET", path, {Host = "127.0.0.1"}) end
request = function() at = at %% #paths + 1; return paths[at] end
"""


def queries(inputs: Inputs) -> None:
    if not shutil.which("wrk"):
        sys.exit("this part needs the load generator wrk on PATH")
    items = inputs.frame(inputs.large)["item"].sample(500_000, with_replacement=True, seed=1).to_list()
    paths = [f"/v1/top?{urlencode({'item': item})}" for item in items]
    _throughput(inputs, paths)
    with running_kafka(inputs) as kafka:
        with closing(new_app(kafka, inputs, kafka.create("empty", 4))) as app:
            drain(app, 1)
            empty = _restart(app.workers[0])
        with closing(new_app(kafka, inputs, load(kafka, inputs.file(inputs.large, "jsonl")))) as app:
            drain(app, 1)
            full = _restart(worker := app.workers[0])
            print(f"a worker's restart: {full:.2f} s on the large model, {empty:.2f} s empty: {full / empty:.1f}x")
            _while_counting(inputs, app, worker, paths)


def _throughput(inputs: Inputs, paths: list[str]) -> None:
    shutil.copytree(inputs.model(inputs.large), state := inputs.scratch / "served")
    kinds = {
        "/healthz": ["/healthz"],
        "/v1/top": paths[: len(paths) // 2],
        "/v1/top, next": paths[len(paths) // 2 :],  # other draws, once the server has kept some replies
        "/v1/top by llr": [f"{path}&by=llr" for path in paths],
    }
    rates: dict[str, list[float]] = {kind: [] for kind in kinds}
    server = Server("serve", state)
    for _ in range(3):
        try:
            eventually(server.start().status)  # A new server each round, so that none has seen these queries.
            for kind, some in kinds.items():
                (listing := inputs.scratch / "paths").write_text("\n".join(some))
                (script := inputs.scratch / "paths.lua").write_text(_CYCLE_PATHS % listing)
                output = timed("wrk", "-t1", "-c16", "-d5s", "-s", script, server.url).output
                assert "Non-2xx" not in output, output
                rates[kind].append(float(re.findall(r"Requests/sec:\s*([\d.]+)", output)[0]))
        finally:
            server.stop()
    for kind, some in rates.items():
        print(f"{kind:<16}{median(some):8,.0f} requests/s, {median(some) / median(rates['/healthz']):.0%}", flush=True)


def _restart(worker: Server) -> float:
    times = []
    for _ in range(3):
        time.sleep(3)
        worker.stop(signal.SIGTERM)
        started = time.perf_counter()
        times.append(until_no_lag(worker.start()) - started)
    return median(times)


def _while_counting(inputs: Inputs, app: App, worker: Server, paths: list[str]) -> None:
    time.sleep(5)
    print(f"an idle worker uses {psutil.Process(worker.process.pid).cpu_percent(10):.1f}% of a core")
    idle = uvloop.run(_ask(worker.port, paths, SECONDS // 2))
    print(f"/v1/top at {QUERIES_A_SECOND}/s, idle: {_percentiles(idle)}")
    worker.stop(signal.SIGTERM)
    worker.command += ["--snapshot-bytes", str(SNAPSHOT_BYTES)]
    until_no_lag(worker.start())
    later = [
        as_json((user, item, at + MONTH_MS)) for user, item, at in inputs.frame(inputs.large)[:400_000].iter_rows()
    ]
    time.sleep(10)  # for the snapshots that are due at once
    with _clicking(app, later):
        before, shown = _snapshot_records(app), uvloop.run(_follow_clicks(app, worker))
        between, asked = _snapshot_records(app), uvloop.run(_ask(worker.port, paths[::-1], SECONDS))
    print(f"the same during {CLICKS_A_SECOND:,} clicks/s: {_percentiles(asked)}")
    print(f"from a click to its count ({len(shown)} of them): {_percentiles(shown)}")
    print(f"  records of snapshots written meanwhile: {_snapshot_records(app) - between} and {between - before}")


def _snapshot_records(app: App) -> int:
    names = [f"{app.name}-{table}-snapshots" for table in ("clicks", "pairs")]
    latest = {TopicPartition(name, number): OffsetSpec.latest() for name in names for number in range(4)}
    return sum(end.result().offset for end in app.kafka.admin.list_offsets(latest).values())


@contextmanager
def _clicking(app: App, values: list[bytes]) -> Iterator[None]:
    context = get_context("spawn")
    started, stop = context.Event(), context.Event()
    process = context.Process(target=_produce, args=(app.kafka.address, app.topic, values, started, stop))
    process.start()
    started.wait()
    try:
        yield
    finally:
        stop.set()
        process.join()


def _produce(address: str, topic: str, values: list[bytes], started: Event, stop: Event) -> None:
    producer, sent, began = Kafka(address).producer(), 0, time.perf_counter()
    started.set()
    while not stop.wait(0.01):
        for value in values[sent : (sent := int((time.perf_counter() - began) * CLICKS_A_SECOND))]:
            producer.produce(topic, value)
        producer.poll(0)
    producer.flush()


class _Connections:
    """A bare HTTP client, which leaves the two cores to the server."""

    def __init__(self, port: int) -> None:
        self._port, self._idle = port, list[tuple[asyncio.StreamReader, asyncio.StreamWriter]]()

    async def get(self, path: str) -> bytes:
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        body = await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", head)[0]))
        self._idle.append((reader, writer))
        return body


async def _ask(port: int, paths: list[str], seconds: float) -> list[float]:
    """Each is sent on time, whether or not earlier ones have been answered."""
    connections, began, asking = _Connections(port), time.perf_counter(), []

    async def ask(path: str) -> float:
        started = time.perf_counter()
        await connections.get(path)
        return time.perf_counter() - started

    for number in range(int(seconds * QUERIES_A_SECOND)):
        await asyncio.sleep(began + number / QUERIES_A_SECOND - time.perf_counter())
        asking.append(asyncio.create_task(ask(paths[number])))
    return [await one for one in asking]


async def _follow_clicks(app: App, worker: Server) -> list[float]:
    connections, producer, end, following = _Connections(worker.port), app.kafka.producer(), time.time() + SECONDS, []

    async def follow(name: str) -> float:
        started = time.perf_counter()
        for item in name, f"{name}-other":
            producer.produce(app.topic, as_json((name, item, int(time.time()))))
        while b"-other" not in await connections.get(f"/v1/top?item={name}"):
            await asyncio.sleep(0.025)
        return time.perf_counter() - started

    for number in count():
        if time.time() > end:
            break
        following.append(asyncio.create_task(follow(f"probe-{end}-{number}")))
        await asyncio.sleep(random.expovariate(8))
    return [await one for one in following]


def _percentiles(seconds: list[float]) -> str:
    middle, tail, worst = 1000 * np.percentile(seconds, [50, 99, 100])
    return f"p50 {middle:.1f} ms, p99 {tail:.1f} ms, worst {worst:.0f} ms"
