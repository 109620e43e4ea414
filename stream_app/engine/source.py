"""Run queries by name, whether the model is in this process or behind a URL (`web.client.Client`)."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from stream_app.engine.registry import QUERIES

if TYPE_CHECKING:
    from stream_app.engine.shards import Shards


class Source(Protocol):
    """A parameter that is None takes its default."""

    def query(self, name: str, /, **parameters: Any) -> dict[str, Any]: ...

    def pages(self, name: str, /, **parameters: Any) -> Iterator[Any]: ...


def given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


class Local:
    def __init__(self, shards: "Shards") -> None:
        self.shards = shards

    def query(self, name: str, /, **parameters: Any) -> dict[str, Any]:
        reply: dict[str, Any] = QUERIES[name].load().parse(given(parameters)).run(self.shards)
        return reply

    def pages(self, name: str, /, **parameters: Any) -> Iterator[Any]:
        yield from QUERIES[name].load().parse(given(parameters)).pages(self.shards)
