"""How to reach the brokers. Secrets come from the environment, so that they are in no command line or log."""

import asyncio
import os
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from aiokafka import errors
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import collect_hosts, create_conn

from stream_app.errors import CooccurError
from stream_app.kafka import aiokafka_fixes

aiokafka_fixes.apply()

Result = TypeVar("Result")

# Every broker call has this deadline, since aiokafka retries some for ever. Computation has none.
DEADLINE_SECONDS = 30

# A broker that wakes from a pause answers for a moment with no broker listed, which aiokafka asserts cannot happen.
NO_BROKER_YET = "the cluster lists no broker yet"

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_PROBE_SECONDS = 5


def _setting(name: str) -> str | None:
    return os.environ.get(f"COOCCUR_KAFKA_{name}") or None


def _choice(name: str, choices: tuple[str, ...], default: str) -> str:
    if (value := (_setting(name) or default).upper()) not in choices:
        raise CooccurError(f"COOCCUR_KAFKA_{name} must be one of {', '.join(choices)}")
    return value


@dataclass(frozen=True)
class Connection:
    brokers: str
    protocol: str
    tls: ssl.SSLContext | None
    mechanism: str
    username: str | None
    password: str | None = field(repr=False)

    @classmethod
    def to(cls, brokers: str) -> Self:
        username, password = _setting("USERNAME"), _setting("PASSWORD")
        # A password is never sent in the clear unless that was asked for.
        implied = "SASL_SSL" if username else "SSL" if _setting("CA_FILE") or _setting("CERT_FILE") else "PLAINTEXT"
        protocol = _choice("SECURITY_PROTOCOL", _PROTOCOLS, implied)
        if protocol.startswith("SASL") and not (username and password):
            raise CooccurError(f"{protocol} needs COOCCUR_KAFKA_USERNAME and COOCCUR_KAFKA_PASSWORD")
        if "/" in brokers or "@" in brokers or not brokers.strip():
            raise CooccurError("--broker takes HOST:PORT, with no scheme or login; a login goes in COOCCUR_KAFKA_*")
        try:
            collect_hosts(brokers)
        except ValueError:
            raise CooccurError(f"--broker takes HOST:PORT; got {brokers!r}") from None
        tls = _tls_context() if protocol.endswith("SSL") else None
        return cls(brokers, protocol, tls, _choice("SASL_MECHANISM", _MECHANISMS, "PLAIN"), username, password)

    @property
    def _security(self) -> dict[str, Any]:
        return {
            "client_id": "cooccur",
            "security_protocol": self.protocol,
            "ssl_context": self.tls,
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }

    @property
    def arguments(self) -> dict[str, Any]:
        """For any of aiokafka's clients."""
        return {"bootstrap_servers": self.brokers, "request_timeout_ms": 1000 * DEADLINE_SECONDS, **self._security}

    def client(self) -> Any:
        return AIOKafkaClient(**self.arguments)

    async def check(self) -> None:
        """Say why no broker can be used. aiokafka's own start-up hides the cause."""
        causes = []
        for host, port, _ in collect_hosts(self.brokers):
            try:
                async with asyncio.timeout(_PROBE_SECONDS):
                    (await create_conn(host, port, **self._security)).close()
                return
            except (OSError, errors.KafkaError) as error:
                causes.append(f"{host}:{port}: {self._explained(error)}")
        raise CooccurError(f"cannot use Kafka at {'; '.join(sorted(causes))}")

    def failure(self, error: BaseException) -> str:
        return f"Kafka at {self.brokers} failed: {describe(error)}"

    def _explained(self, error: Exception) -> str:
        if isinstance(error, errors.SaslAuthenticationFailed | errors.UnsupportedSaslMechanismError):
            return f"the login as {self.username} by {self.mechanism} failed; check COOCCUR_KAFKA_*"
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({error.verify_message}); see COOCCUR_KAFKA_CA_FILE"
        if isinstance(error, OSError) and error.errno and not isinstance(error, ssl.SSLError | ConnectionResetError):
            return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
        return f"no answer in {self.protocol}; is it a broker, and is COOCCUR_KAFKA_SECURITY_PROTOCOL right?"


def _tls_context() -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=_setting("CA_FILE"))
        if certificate := _setting("CERT_FILE"):
            context.load_cert_chain(certificate, _setting("KEY_FILE"), _setting("KEY_PASSWORD") or "")
    except OSError as error:
        raise CooccurError(f"cannot load COOCCUR_KAFKA_CA_FILE, _CERT_FILE or _KEY_FILE: {error}") from None
    return context


async def patiently(call: Callable[[], Awaitable[Result]]) -> Result:
    """Repeat a call that is safe to repeat, while leaders are elected or a new topic reaches its broker."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while True:
        try:
            return await call()
        except errors.KafkaError as error:
            if not error.retriable or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.25)


def raise_for(code: int, subject: object) -> None:
    """Raise the error that a broker's reply holds, if any."""
    if code:
        raise errors.for_code(code)(str(subject))


def describe(error: BaseException) -> str:
    return "no answer in time" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
