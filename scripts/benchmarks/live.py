"""Workers on a real broker, with clicks waiting on a topic, beside Flink."""

import json
import secrets
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.inputs import Inputs
from benchmarks.measure import Run, check_rows, check_totals, compare, peak_memory, recount, short, timed
from stream_app.errors import CooccurError
from tests.cluster import App, Broker, Kafka, Server


class Drained(NamedTuple):
    from_launch: Run
    from_first_click: Run


@contextmanager
def running_kafka(inputs: Inputs) -> Iterator[Kafka]:
    broker = Broker(inputs.scratch / f"kafka-{secrets.token_hex(4)}").start()
    try:
        yield Kafka(broker.wait_until_up().address)
    finally:
        broker.stop()
        shutil.rmtree(broker.log_path.parent)


def load(kafka: Kafka, clicks: Path) -> str:
    """A new topic of four partitions, keyed by user as Flink needs."""
    topic, producer = kafka.create(f"clicks-{secrets.token_hex(4)}", 4), kafka.producer(**{"linger.ms": 20})
    with clicks.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            producer.produce(topic, line.rstrip(), line.split(b'"', 4)[3])
            if number % 50_000 == 0:
                producer.flush()
    producer.flush()
    return topic


def new_app(kafka: Kafka, inputs: Inputs, topic: str) -> App:
    app = App(kafka, f"bench-{secrets.token_hex(4)}", inputs.scratch)
    app.topic = topic
    return app


def until_no_lag(worker: Server) -> float:
    while True:
        assert worker.is_running, worker.log
        with suppress(CooccurError):
            if worker.client.query("status", pairs=False)["lag"] == 0:
                return time.perf_counter()
        time.sleep(0.1)


def drain(app: App, workers: int, *flags: object) -> Drained:
    launched = time.perf_counter()
    started = [app.worker(*flags) for _ in range(workers)]
    # A worker logs its partitions before it fetches from any.
    while not any("this worker has" in worker.log for worker in started):
        assert all(worker.is_running for worker in started), started[0].log
        time.sleep(0.01)
    assigned, ended = time.perf_counter(), until_no_lag(started[0])
    peak = sum(peak_memory(worker.process.pid) for worker in started)
    return Drained(Run(ended - launched, peak), Run(ended - assigned, peak))


def backlog(inputs: Inputs, flink: str | None) -> None:
    with running_kafka(inputs) as kafka:
        with closing(new_app(kafka, inputs, load(kafka, inputs.file(inputs.small, "jsonl")))) as app:
            drain(app, 1)  # A broker's first transactions and groups are slow, whoever comes first.
        for clicks, counts in (inputs.small, [2]), (inputs.large, [1, 2]):
            file = inputs.file(clicks, "jsonl")
            topic, recounted = load(kafka, file), recount(file)
            peer = _flink(flink, kafka, topic, recounted) if flink else None
            for workers in counts:
                with closing(new_app(kafka, inputs, topic)) as app:
                    drained = drain(app, workers)
                    check_totals(app.workers[0].status(), recounted)
                    clock = "first click" if clicks == inputs.small else "launch"
                    ours = drained.from_first_click if clicks == inputs.small else drained.from_launch
                    what = f"{short(clicks)} clicks, {workers} worker(s), from {clock}"
                    compare(what, ours, "Flink", peer) if peer else print(f"{what:<42} {ours}", flush=True)
                    if clicks == inputs.small:
                        check_rows(file, inputs.scratch, "--url", app.workers[0].url)


def _flink(command: str, kafka: Kafka, topic: str, recounted: Run) -> Run:
    """By its own clock, which starts at its first click."""
    run = timed(*shlex.split(command), kafka.address, topic, json.loads(recounted.output)["cooccurrences"])
    return Run(float(run.output.strip().removesuffix(" s").split()[-1]), run.peak)


def partitions(inputs: Inputs) -> None:
    with running_kafka(inputs) as kafka:
        file = inputs.file(inputs.large, "jsonl")
        topic, recounted = load(kafka, file), recount(file)
        for workers, count, memory in (2, 4, "2GB"), (2, 16, "2GB"), (1, 4, "1GB"), (1, 4, "500MB"):
            with closing(new_app(kafka, inputs, topic)) as app:
                drained = drain(app, workers, "--partitions", count, "--memory", memory)
                check_totals(status := app.workers[0].status(), recounted)
                what = f"{short(inputs.large)} clicks, {workers} worker(s), {count:>2} partitions, --memory {memory}"
                print(f"{what}: {drained.from_launch}, {status['state_bytes'] / 1e6:,.0f} MB of state", flush=True)
