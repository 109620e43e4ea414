"""An app on Kafka as the CLI sees it, through blocking calls."""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from typing import Any, TypeVar

from stream_app.core.messages import SessionMessage
from stream_app.errors import CooccurError
from stream_app.inputs.tally import Tally
from stream_app.kafka.admin import Admin
from stream_app.kafka.aiokafka_fixes import BROKER_ERRORS
from stream_app.kafka.connection import Connection, patiently
from stream_app.kafka.publisher import Publisher
from stream_app.kafka.topics import App, Topics
from stream_app.settings import Identity, Wanted

Result = TypeVar("Result")


@contextmanager
def explained(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BROKER_ERRORS as error:
        raise CooccurError(connection.failure(error)) from None


class Feeder:
    def __init__(self, brokers: str, app: str) -> None:
        self._connection, self._topics = Connection.to(brokers), Topics(app)
        self._runner, self._opened = asyncio.Runner(), AsyncExitStack()
        self._app = self._run(self._connect())

    async def _connect(self) -> App:
        await self._connection.check()
        return App(self._connection, await self._opened.enter_async_context(Admin(self._connection)), self._topics)

    def _run(self, call: Coroutine[Any, Any, Result]) -> Result:
        with explained(self._connection):
            return self._runner.run(call)

    def close(self) -> None:
        self._run(self._opened.aclose())
        self._runner.close()

    def identity(self) -> Identity | None:
        return self._run(patiently(self._app.identity))

    def join(self, wanted: Wanted, partitions: int | None) -> None:
        self._publish_to(self._run(patiently(lambda: self._app.join(wanted, partitions))))

    def create(self, identity: Identity) -> None:
        if self._run(patiently(lambda: self._app.establish(identity))).id != identity.id:
            raise CooccurError(f"the app {self._topics.app} exists; restore into a new --app, or reset this one first")
        self._publish_to(identity)

    def _publish_to(self, identity: Identity) -> None:
        self._publisher = Publisher(self._connection, self._topics, identity)
        self._opened.push_async_callback(self._publisher.close)

    def submit(self, messages: Sequence[SessionMessage], tally: Tally | None = None) -> None:
        self._run(self._publisher.send(self._publisher.route(messages)))

    def reset(self, really: bool) -> list[str]:
        return self._run(self._app.reset(really))
