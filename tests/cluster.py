"""Real brokers and workers, as processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from stream_app.errors import CooccurError
from stream_app.web.client import Client

ROOT = Path(__file__).parent.parent
COOCCUR = [sys.executable, "-m", "stream_app"]

# Below the range that the system gives to outgoing connections, which could take a port while its server restarts.
_ports = iter(range(10_000 + os.getpid() % 40 * 500, 32_000, 2))
_twins = []

# So that a broker is light, and compacts and notices a lost node or an abandoned transaction within seconds.
_PROMPT = (
    "num.io.threads=3",
    "num.network.threads=1",
    "log.cleaner.backoff.ms=300",
    "log.cleaner.dedupe.buffer.size=4000000",
    "broker.heartbeat.interval.ms=500",
    "broker.session.timeout.ms=4000",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms=1000",
)
COMPACT_AT_ONCE = {"segment.ms": "1000", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "100"}


def free_port():
    """The next port is free too. Holding its UDP twin keeps other test runs off it, even while its server is down."""
    for port in _ports:
        twin = socket.socket(type=socket.SOCK_DGRAM)
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", port)),
            socket.create_server(("127.0.0.1", port + 1)),
        ):
            twin.bind(("127.0.0.1", port))
            _twins.append(twin)
            return port
        twin.close()
    raise AssertionError("no port is free")


def eventually(check, seconds=90, explain=lambda: ""):
    """The first true result of `check`. A server that is not up or not ready counts as false."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := check():
                return last
        except (CooccurError, KafkaException, OSError) as error:
            last = error
        time.sleep(0.1)
    raise AssertionError(f"still {last!r} after {seconds} s\n{explain()}")


def cooccur(*arguments, env=None, stdin=None):
    command = [*COOCCUR, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), input=stdin)


def succeeds(*arguments, **more):
    done = cooccur(*arguments, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*arguments, **more):
    """The one line that the command fails with."""
    done = cooccur(*arguments, **more)
    assert done.returncode == 1 and done.stderr.startswith("Error: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr.removeprefix("Error: ").strip()


def as_json(click):
    return json.dumps(dict(zip(("user", "item", "time"), click, strict=True))).encode()


def write_clicks(path, clicks):
    path.write_bytes(b"".join(as_json(click) + b"\n" for click in clicks))
    return path


class Process:
    def __init__(self, command, log, env=None):
        self.command, self.log_path, self.env, self.process = list(map(str, command)), log, env or {}, None

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=os.environ | self.env, cwd=ROOT)
        return self

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        return self.log_path.read_text()

    def stop(self, how=signal.SIGKILL):
        if self.is_running:
            self.process.send_signal(how)
        return self.process.wait(60) if self.process else None


class Kafka:
    """A client's view of a running cluster."""

    def __init__(self, address, **settings):
        self.address, self.settings = address, {"bootstrap.servers": address, "log_level": 0, **settings}
        self.admin = AdminClient(self.settings)

    def topics(self):
        return self.admin.list_topics(timeout=5).topics

    def create(self, topic, partitions=3, **config):
        """Returns once its leaders answer: a producer that has to retry can change the order of its records."""

        def is_created():
            error = self.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].exception()
            # A broker that wakes from a pause counts as absent for a moment.
            assert not error or error.args[0].code() == KafkaError.INVALID_REPLICATION_FACTOR, error
            return not error

        eventually(is_created)
        eventually(lambda: topic in self.topics() and [self.bounds(topic, number) for number in range(partitions)])
        return topic

    def config(self, topic):
        [described] = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in described.result().items()}

    def configure(self, topic, config):
        entries = [ConfigEntry(*entry, incremental_operation=AlterConfigOpType.SET) for entry in config.items()]
        change = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([change])[change].result()

    def bounds(self, topic, partition=0):
        with closing(Consumer(self.settings | {"group.id": "tests"})) as consumer:
            return consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=10)

    def records(self, topic, partition=0):
        """Every committed record that the partition still holds."""
        with closing(Consumer(self.settings | {"group.id": "tests", "enable.partition.eof": True})) as consumer:
            consumer.assign([TopicPartition(topic, partition, -2)])
            records = []
            while not (record := eventually(lambda: consumer.consume(1, 1))[0]).error():
                records.append(record)
            return records

    def trim(self, topic, partition, before):
        [trimming] = self.admin.delete_records([TopicPartition(topic, partition, before)]).values()
        trimming.result()

    def producer(self, **settings):
        return Producer(self.settings | {"sticky.partitioning.linger.ms": 0, **settings})

    def produce(self, topic, values, **settings):
        """Unkeyed. A value is a (user, item, time) click, or bytes or None as it is."""
        producer, failures = self.producer(**settings), []
        for value in values:
            value = as_json(value) if isinstance(value, tuple) else value
            producer.produce(topic, value, on_delivery=lambda error, _: error and failures.append(error))
        assert producer.flush(60) == 0 and not failures, failures


class Broker(Process):
    """`settings` are lines of server.properties."""

    def __init__(self, directory, *settings, port=None):
        directory.mkdir(parents=True, exist_ok=True)
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        command = [ROOT / "scripts/kafka", directory, self.port, *_PROMPT, *settings]
        # A broker that lives for a minute spends more on optimising its code than on running it.
        super().__init__(command, directory / "broker.log", {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"})

    def wait_until_up(self):
        def is_up():
            assert self.is_running, self.log
            return socket.create_connection(("127.0.0.1", self.port)).close() is None

        eventually(is_up, explain=lambda: self.log)
        return self


def replicated_brokers(directory, size):
    """The nodes of one cluster, not yet started, in which every topic has a replica on each."""
    ports = [free_port() for _ in range(size)]
    voters = ",".join(f"{node}@127.0.0.1:{port + 1}" for node, port in enumerate(ports))
    factors = "default", "offsets.topic", "transaction.state.log"
    shared = [
        f"controller.quorum.voters={voters}",
        *(f"{kind}.replication.factor={size}" for kind in factors),
        f"transaction.state.log.min.isr={min(2, size)}",
    ]
    return [Broker(directory / f"broker-{n}", f"node.id={n}", *shared, port=port) for n, port in enumerate(ports)]


class Server(Process):
    """`cooccur serve` or `cooccur worker`."""

    def __init__(self, verb, state, *flags, env=None, program=COOCCUR):
        self.state, self.port = state, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = Client(self.url, timeout=60)
        command = [*program, verb, "--state", state, "--port", self.port, *flags]
        super().__init__(command, state.with_name(f"{state.name}.log"), env)

    def status(self):
        return self.client.query("status")

    def health(self):
        """Why /healthz fails, or "" if it does not."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", "/healthz")
            return json.load(connection.getresponse()).get("error", "")

    def settled(self, workers=None):
        """The status, once there is no lag."""

        def check():
            assert self.is_running, self.log
            status = self.status()
            return status["lag"] == 0 and workers in (None, len(status["workers"])) and status

        return eventually(check, explain=lambda: self.log)


class App:
    """A source topic, and workers that count it."""

    def __init__(self, kafka, name, directory):
        self.kafka, self.name, self.topic, self.directory, self.workers = kafka, name, f"{name}.in", directory, []
        self.where = ["--broker", kafka.address, "--app", name]
        self._numbers = count()

    def create_topic(self, partitions=3, **config):
        self.kafka.create(self.topic, partitions, **config)
        return self

    def produce(self, values, **settings):
        self.kafka.produce(self.topic, values, **settings)

    def worker(self, *flags, **more):
        """Started, and not yet ready."""
        state = self.directory / f"{self.name}-worker-{next(self._numbers)}"
        flags = *self.where, "--topic", self.topic, "--group-timeout", 4, *flags
        self.workers.append(Server("worker", state, *flags, **more).start())
        return self.workers[-1]

    def close(self):
        for worker in self.workers:
            worker.stop()
