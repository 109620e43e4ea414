"""A broker of this file's own, which asks for logins and goes down."""

import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from stream_app.errors import Unavailable
from tests.cluster import App, Broker, Kafka, eventually, free_port, refusal, succeeds, write_clicks
from tests.recount import counts_in, random_clicks, recount

PASSWORD = "open-sesame-7f3a"


class SecureBroker(Broker):
    """Besides its plain listener, it has one for SASL over TLS and one for client certificates."""

    def __init__(self, directory):
        self.certificate, self.key = str(directory / "certificate.pem"), str(directory / "key.pem")
        subject = "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"
        making = "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", *subject
        subprocess.run([*making, "-out", self.certificate, "-keyout", self.key], check=True, capture_output=True)
        (directory / "both.pem").write_text(Path(self.key).read_text() + Path(self.certificate).read_text())
        port, self.sasl, self.mutual = free_port(), f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        logins, modules = "listener.name.sasl_ssl", "org.apache.kafka.common.security"
        super().__init__(
            directory,
            f"listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{port + 1},"
            f"SASL_SSL://{self.sasl},SSL://{self.mutual}",
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL",
            "group.max.session.timeout.ms=60000",
            "ssl.keystore.type=PEM",
            f"ssl.keystore.location={directory / 'both.pem'}",
            "ssl.truststore.type=PEM",
            f"ssl.truststore.location={self.certificate}",
            "listener.name.ssl.ssl.client.auth=required",
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            f'{logins}.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required user_shop="{PASSWORD}";',
            *(
                f"{logins}.scram-sha-{n}.sasl.jaas.config={modules}.scram.ScramLoginModule required;"
                for n in (256, 512)
            ),
            port=port,
        )

    def login(self, mechanism="PLAIN", **more):
        settings = {"CA_FILE": self.certificate, "USERNAME": "shop", "PASSWORD": PASSWORD, "SASL_MECHANISM": mechanism}
        return {f"COOCCUR_KAFKA_{name}": value for name, value in (settings | more).items()}


@pytest.fixture(scope="module")
def broker(tmp_path_factory, compiled):
    broker = SecureBroker(tmp_path_factory.mktemp("secure")).start()
    try:
        kafka = Kafka(broker.wait_until_up().address)
        eventually(lambda: kafka.topics() is not None)
        for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
            user = UserScramCredentialUpsertion("shop", ScramCredentialInfo(mechanism, 4096), PASSWORD.encode())
            kafka.admin.alter_user_scram_credentials([user])["shop"].result()
        yield broker
    finally:
        broker.stop()


@pytest.fixture
def app(broker, tmp_path):
    with closing(App(Kafka(broker.address), tmp_path.name.replace("_", "-"), tmp_path).create_topic()) as app:
        app.where = ["--broker", broker.sasl, "--app", app.name]
        yield app


def test_workers_that_log_in_in_different_ways_share_one_app(broker, app, tmp_path):
    clicks = random_clicks(1, 2000, users=200)
    app.produce(clicks[:1000])
    workers = [app.worker(env=broker.login("PLAIN")), app.worker(env=broker.login("SCRAM-SHA-256"))]
    succeeds(
        "replay", write_clicks(tmp_path / "log.jsonl", clicks[1000:]), *app.where, env=broker.login("scram-sha-512")
    )
    app.where[1] = broker.mutual
    workers.append(app.worker(env=broker.login(USERNAME="", CERT_FILE=broker.certificate, KEY_FILE=broker.key)))

    workers[0].settled(workers=3)
    assert eventually(lambda: counts_in(workers[2].client)) == recount(clicks)
    assert not any(PASSWORD in worker.log or "Traceback" in worker.log for worker in workers)


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"PASSWORD": "not-sesame"}, "the login as shop by PLAIN failed"),
        ({"PASSWORD": "not-sesame", "SASL_MECHANISM": "SCRAM-SHA-512"}, "the login as shop by SCRAM-SHA-512 failed"),
        ({"CA_FILE": ""}, "its certificate is not trusted"),
        ({"CA_FILE": "", "USERNAME": ""}, "is COOCCUR_KAFKA_SECURITY_PROTOCOL right?"),
    ],
)
def test_a_failed_login_is_one_line_with_no_secret(broker, tmp_path, change, cause):
    where = "--broker", broker.sasl, "--app", "a", "--topic", "t", "--state", tmp_path / "state"
    line = refusal("worker", *where, "--port", 0, env=broker.login(**change))
    assert line.startswith(f"cannot use Kafka at {broker.sasl}: ") and cause in line
    assert "sesame" not in line


def test_a_group_timeout_that_the_broker_refuses(broker, app):
    worker = app.worker("--group-timeout", 61, env=broker.login())
    told = f"cannot take part in the group {app.name}: --group-timeout is outside the range that the broker allows"
    eventually(lambda: worker.health() == told and told in worker.log)


def share_of_a_core(worker, seconds):
    return psutil.Process(worker.process.pid).cpu_percent(seconds) / 100


def test_sigterm_does_not_wait_for_a_broker_that_hangs(broker, app):
    worker = app.worker(env=broker.login())
    worker.settled()
    broker.process.send_signal(signal.SIGSTOP)
    try:
        worker.process.terminate()
        assert worker.process.wait(25) == 0  # Less than any of the broker calls' deadlines.
    finally:
        broker.process.send_signal(signal.SIGCONT)


def test_workers_outlast_their_broker(broker, app):
    clicks = random_clicks(2, 2000, users=200)
    app.produce(clicks[:1000])
    staying, leaving = (app.worker(env=broker.login("SCRAM-SHA-512")) for _ in range(2))
    staying.settled(workers=2)
    leaving.settled(workers=2)
    eventually(lambda: share_of_a_core(staying, 2) < 0.15)  # Idle: a busy loop would take all that it can get.

    stopped_at, lines = time.monotonic(), len(staying.log.splitlines())
    broker.stop()
    eventually(lambda: staying.client.query("top", item="i0").get("stale_seconds", 0) > 6)  # Past the group timeout.
    assert share_of_a_core(staying, 2) < 0.3
    status = staying.status()
    assert status["lag"] is None and status["stale_seconds"] > 6
    assert counts_in(staying.client) == recount(clicks[:1000])
    assert staying.health() == ""
    assert "is waiting for Kafka" in staying.log
    assert len(staying.log.splitlines()) - lines <= 2 + (time.monotonic() - stopped_at) / 15

    assert leaving.stop(signal.SIGTERM) == 0
    with pytest.raises(Unavailable):
        staying.client.query("pairs")

    broker.start().wait_until_up()
    app.produce(clicks[1000:], **{"enable.idempotence": True})
    assert staying.settled(workers=1)["stale_seconds"] == 0
    assert counts_in(staying.client) == recount(clicks)
    assert "Kafka answers again" in staying.log
    assert not any(PASSWORD in worker.log or "Traceback" in worker.log for worker in app.workers)
