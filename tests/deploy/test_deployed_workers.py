"""The manifests' own command lines, on a real broker. Only addresses, directories and the app's name are replaced."""

import json
import re
import shlex
import shutil
import signal
import socket
import sys
from contextlib import closing, suppress
from functools import partial

import pytest
from confluent_kafka import Consumer, TopicPartition

from stream_app.engine.demo import Visitors
from tests.cluster import COOCCUR, App, Process, eventually, free_port
from tests.deploy.locked_kafka import LOGIN, grant_runbook_acls, locked_kafka
from tests.deploy.manifests import DEPLOY, compose_services, kubernetes_objects, passes, run
from tests.programs import program
from tests.web.serving import READ, TOKENS, WRITE, Site, bearer


class Containers:
    def __init__(self, app):
        self.app, self.started = app, []

    def start(self, name, program, arguments, environment=None):
        port, app = free_port(), self.app
        here = {
            "kafka:9092": app.kafka.address,
            "clicks": app.topic,
            "shop": app.name,
            "cooccur": app.name,
            "/data": app.directory / name,
            "6066": port,
            f"http://{name}:6066": f"http://127.0.0.1:{port}",
        }
        words = shlex.split(arguments) if isinstance(arguments, str) else arguments
        environment = {key: here.get(value, value) for key, value in (environment or {}).items()}
        process = Process(
            [*program, *(here.get(word, word) for word in words)], app.directory / f"{name}.log", environment
        )
        self.started.append(process.start())
        return Site(port)

    def until(self, check):
        def guarded():
            assert all(process.is_running for process in self.started), self.logs()
            with suppress(KeyError):  # an error in place of the reply
                return check()

        return eventually(guarded, explain=self.logs)

    def close(self):
        for process in self.started:
            process.stop()

    def logs(self):
        return "\n".join(process.log for process in self.started)


@pytest.fixture
def containers(app):
    with closing(Containers(app)) as containers:
        yield containers


@pytest.fixture
def restricted(tmp_path, compiled):
    """Containers whose login has only the runbook's ACLs."""
    with locked_kafka(tmp_path / "kafka") as kafka, closing(Containers(App(kafka, "app", tmp_path))) as containers:
        grant_runbook_acls(containers.app.create_topic())
        yield containers


def status(worker):
    return worker.get("/v1/status", bearer(READ)).json


def start_prometheus(containers, workers):
    directory = containers.app.directory
    config = (DEPLOY / "prometheus.yml").read_text().replace("15s", "1s")
    for published, worker in zip((6066, 6067), workers, strict=True):
        config = config.replace(f':{published}"', f':{worker.port}"')
    (directory / "prometheus.yml").write_text(config)
    (directory / "read-token").write_text(f"{READ}\n")
    shutil.copy(DEPLOY / "alerts.yml", directory)
    passes(program("promtool"), "check", "config", directory / "prometheus.yml")
    port = free_port()
    flags = [f"--config.file={directory}/prometheus.yml", f"--storage.tsdb.path={directory}/tsdb"]
    containers.start("prometheus", [program("prometheus")], [*flags, f"--web.listen-address=127.0.0.1:{port}"])
    site = Site(port)

    def values(query):
        reply = site.get("/api/v1/query", query=query)
        return reply.status == 200 and [float(series["value"][1]) for series in reply.json["data"]["result"]]

    return values


def test_compose_counts_its_shop_and_prometheus_scrapes_it(containers):
    services = compose_services()
    workers = [
        containers.start(name, COOCCUR, services[name]["command"], services[name]["environment"])
        for name in ("worker-1", "worker-2")
    ]
    values = start_prometheus(containers, workers)
    containers.start("shop", [sys.executable, DEPLOY / "shop.py"], services["shop"]["command"])
    containers.until(lambda: all(len(status(worker)["workers"]) == 2 for worker in workers))
    past = len(Visitors().of_the_past_week())
    containers.until(lambda: status(workers[0])["accepted"] > past)
    containers.started.pop().stop()
    settled = containers.until(lambda: (found := status(workers[1]))["lag"] == 0 and found)
    assert settled["rejected"] == {}

    for worker in workers:
        best = worker.get("/v1/top", bearer(READ), item="espresso machine", k=1).json["results"]
        assert [result["item"] for result in best] == ["coffee grinder"]
        assert worker.get("/v1/status").status == worker.post("/internal/call", b"").status == 401
        assert worker.post("/internal/call", b"", bearer(READ)).status == 403
    probe = [word.replace("6066", str(workers[0].port)) for word in services["worker-1"]["healthcheck"]["test"]]
    passes(sys.executable, *probe[2:])

    containers.until(lambda: values("cooccur_model_sessions") == [status(workers[0])["sessions"]] * 2)
    containers.until(lambda: values("job:cooccur_accepted_clicks:max") == [status(workers[0])["accepted"]])
    # A scrape that takes longer than its short interval hides every series until the next one.
    containers.until(lambda: values('count(sum by (stage) (cooccur_commit_seconds_count{stage!="embedded"}))') == [3])
    # Every metric that an alert reads is one that workers report.
    for metric in set(re.findall(r"(?<![:\w])cooccur_\w+(?![:\w*])", (DEPLOY / "alerts.yml").read_text())):
        eventually(partial(values, metric), explain=partial(str, metric))
    passes(program("promtool"), "check", "metrics", stdin=workers[0].get("/metrics", bearer(READ)).body.decode())


def test_the_statefulset_runs_with_the_runbooks_acls_and_stops_cleanly(restricted):
    containers, app, objects = restricted, restricted.app, kubernetes_objects()
    environment = objects["ConfigMap", "cooccur"]["data"] | TOKENS | LOGIN
    spec = objects["StatefulSet", "cooccur"]["spec"]
    [container], workers = spec["template"]["spec"]["containers"], []
    for pod in (f"cooccur-{number}" for number in range(spec["replicas"])):
        name, arguments = (
            f"{pod}.{spec['serviceName']}",
            [word.replace("$(POD_NAME)", pod) for word in container["args"]],
        )
        (app.directory / name / "lost+found").mkdir(parents=True)  # as on a new volume
        workers.append(containers.start(name, COOCCUR, arguments, environment))
    app.produce([("secret-user", item, 1714557600) for item in ("tea", "milk")] + [("secret-user", "jam", "noon")])

    probes = [container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")]
    containers.until(lambda: all(worker.get(path).status == 200 for worker in workers for path in probes))
    wanted = {"cooccurrences": 1, "lag": 0, "partitions": 4, "workers": sorted(worker.url for worker in workers)}
    containers.until(lambda: all(status(worker).items() >= wanted.items() for worker in workers))
    containers.until(lambda: workers[0].get("/v1/sessions", bearer(WRITE), user="secret-user").json["sessions"])
    with closing(Consumer(app.kafka.settings | {"group.id": "watcher"})) as watcher:
        trimmed = [TopicPartition(f"{app.name}-pairs", number) for number in range(4)]
        containers.until(lambda: all(watcher.get_watermark_offsets(partition)[0] > 0 for partition in trimmed))

    assert [process.stop(signal.SIGTERM) for process in containers.started] == [0, 0]
    assert all(json.loads(line)["message"] for line in containers.logs().splitlines() if line)
    assert not any(secret in containers.logs() for secret in ("secret-user", READ, WRITE, "password-of"))


def test_the_shop_makes_its_topic_and_ends_quietly(new_app, tmp_path):
    app = new_app()
    shop = Process([sys.executable, DEPLOY / "shop.py", app.kafka.address, app.topic], tmp_path / "log").start()
    try:
        eventually(lambda: shop.log)
        assert app.topic in app.kafka.topics(), shop.log
        assert (shop.stop(signal.SIGINT), len(shop.log.splitlines())) == (0, 1), shop.log
    finally:
        shop.stop()


def test_the_shop_says_when_there_is_no_broker():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        failed = run(sys.executable, DEPLOY / "shop.py", address, "clicks")
    [line] = failed.stderr.splitlines()
    assert (failed.returncode, line.startswith(f"Error: cannot use Kafka at {address}")) == (1, True)
