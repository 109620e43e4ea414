"""What queries share. A query is its parameters, and is written once for the CLI, HTTP and Python."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Self

import msgspec
from msgspec import Meta

from stream_app.engine.shards import CountQuestion, Shards
from stream_app.errors import CooccurError
from stream_app.scores import SCORES, Score
from stream_app.tables.counts import CountTable

Reply = dict[str, Any]

MAX_K = 10_000

Item = Annotated[str, Meta(min_length=1, description="An item, as its clicks name it")]
K = Annotated[int, Meta(ge=1, le=MAX_K, description="How many results")]
By = Annotated[Score, Meta(description="The score to rank by")]
MinCount = Annotated[int, Meta(ge=0, le=2**62, description="Leave out what fewer sessions hold")]
Category = Annotated[str, Meta(min_length=1, description="Only items of this category in the catalog")]


class Parameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A subclass's docstring describes its view in /openapi.json."""

    @classmethod
    def parse(cls, parameters: dict[str, Any]) -> Self:
        """Check them. Numbers may come as text, as they do in a URL."""
        try:
            return msgspec.convert(parameters, cls, strict=False)
        except msgspec.ValidationError as error:
            raise CooccurError(_reworded(str(error))) from None


class Query(Parameters, frozen=True):
    def run(self, shards: Shards) -> Reply:
        raise NotImplementedError

    def is_quick(self, shards: Shards) -> bool:
        """Whether it reads one local row, which takes less time than handing it to a thread."""
        return False


class Stream(Parameters, frozen=True):
    """A query whose answer is too large to hold."""

    page: ClassVar[Any]  # the type of its pages

    def pages(self, shards: Shards) -> Iterator[Any]:
        raise NotImplementedError


def _reworded(complaint: str) -> str:
    cause, _, name = complaint.partition(" - at `$.")
    cause = cause.replace("Object missing required field", "missing parameter")
    cause = cause.replace("Object contains unknown field", "unknown parameter")
    if name == "by`":
        return f"by must be one of {', '.join(SCORES)}"
    return (f"{name[:-1]}: {cause[0].lower()}{cause[1:]}" if name else cause).replace("`", "")


class Labels(CountQuestion[dict[str, str]], frozen=True):
    items: list[str]

    def answer(self, view: CountTable) -> dict[str, str]:
        return view.catalog.labels(self.items)


def with_labels(reply: Reply, labels: dict[str, str]) -> Reply:
    return {**reply, "labels": labels} if labels else reply


def labelled(reply: Reply, items: Iterable[str], shards: Shards) -> Reply:
    """`reply`, with the labels of `items` if the model has any."""
    return with_labels(reply, shards.ask(0, Labels(list(dict.fromkeys(items)))))
