"""A real broker that wants a login, and allows it only what the runbook's table of ACLs says."""

import re
from contextlib import contextmanager

from confluent_kafka.admin import AclBinding, AclBindingFilter

from tests.cluster import ROOT, Broker, Kafka, eventually, free_port

LOGIN = {
    "COOCCUR_KAFKA_SECURITY_PROTOCOL": "SASL_PLAINTEXT",
    "COOCCUR_KAFKA_USERNAME": "worker",
    "COOCCUR_KAFKA_PASSWORD": "password-of-worker",
}
_USERS = 'username="admin" password="admin" user_admin="admin" user_worker="password-of-worker"'


@contextmanager
def locked_kafka(directory):
    """Gives the administrator's view."""
    port = free_port()
    broker = Broker(
        directory,
        f"listeners=SASL_PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{port + 1}",
        "listener.security.protocol.map=SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name=SASL_PLAINTEXT",
        "sasl.enabled.mechanisms=PLAIN",
        "sasl.mechanism.inter.broker.protocol=PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config="
        f"org.apache.kafka.common.security.plain.PlainLoginModule required {_USERS};",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:admin;User:ANONYMOUS",  # The second is the broker, as its controller sees it.
        port=port,
    ).start()
    try:
        login = {"sasl.mechanism": "PLAIN", "sasl.username": "admin", "sasl.password": "admin"}
        kafka = Kafka(broker.wait_until_up().address, **{"security.protocol": "SASL_PLAINTEXT"}, **login)
        eventually(lambda: kafka.topics() is not None)
        yield kafka
    finally:
        broker.stop()


def grant_runbook_acls(app):
    page = (ROOT / "docs/runbook.md").read_text()
    names = {"clicks": app.topic, "shop": app.name, "shop-": f"{app.name}-"}
    acls = [
        AclBinding(kind.replace("-", "_"), names[name], pattern, "User:worker", "*", operation, "allow")
        for kind, name, pattern, operations in re.findall(r"\| (\S+) \| `(\S+)` \| (literal|prefixed) \| (.+) \|", page)
        for operation in operations.split(", ")
    ]
    for created in app.kafka.admin.create_acls(acls).values():
        created.result()
    every = AclBindingFilter("any", None, "any", None, None, "any", "any")
    eventually(lambda: set(acls) <= set(app.kafka.admin.describe_acls(every).result()))
