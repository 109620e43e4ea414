import os
import secrets

import pytest

from stream_app.engine.warm_up import warm_up
from tests.cluster import App, Broker, Kafka, eventually


@pytest.fixture(scope="session")
def compiled():
    """Else each process that a test starts would compile the kernels for itself."""
    warm_up()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory, compiled):
    """A real broker, shared by tests that leave it running. Set TEST_BROKER to use one that is already up."""
    if address := os.environ.get("TEST_BROKER"):
        yield Kafka(address)
        return
    broker = Broker(tmp_path_factory.mktemp("kafka")).start()
    try:
        cluster = Kafka(broker.wait_until_up().address)
        eventually(lambda: cluster.topics() is not None)
        yield cluster
    finally:
        broker.stop()


@pytest.fixture
def new_app(kafka, tmp_path):
    """Makes apps, whose workers are killed after the test."""
    apps = []

    def make():
        apps.append(App(kafka, f"test-{secrets.token_hex(4)}", tmp_path))
        return apps[-1]

    yield make
    for app in apps:
        app.close()


@pytest.fixture
def app(new_app):
    return new_app().create_topic()
