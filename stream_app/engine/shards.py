"""How a query reaches a model: by asking its partitions questions. An embedded model is one partition."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Generic, Literal, TypeVar

import msgspec

from stream_app.core.messages import SessionMessage
from stream_app.core.texts import partition_of
from stream_app.inputs.tally import Tally
from stream_app.settings import Identity
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable

Answer = TypeVar("Answer")
TableName = Literal["counts", "sessions"]

# By class name, for a worker that is asked by another.
QUESTIONS: dict[str, type["Question[Any]"]] = {}


class Question(msgspec.Struct, Generic[Answer], frozen=True):
    """Its fields and its answer may cross the network, typed as they are annotated (see `codec`)."""

    table: ClassVar[TableName]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        assert QUESTIONS.setdefault(cls.__name__, cls) is cls, "questions are told apart by name"

    def answer(self, view: Any) -> Answer:
        raise NotImplementedError


class CountQuestion(Question[Answer], frozen=True):
    table: ClassVar[TableName] = "counts"

    def answer(self, view: CountTable) -> Answer:
        raise NotImplementedError


class SessionQuestion(Question[Answer], frozen=True):
    table: ClassVar[TableName] = "sessions"

    def answer(self, view: SessionTable) -> Answer:
        raise NotImplementedError


class Flow(msgspec.Struct, frozen=True):
    """How clicks are reaching the counts."""

    tally: Tally
    lag: int | None = 0  # Kafka records still to be counted; None when the broker does not answer
    stale_seconds: float = 0.0  # since the counts were last known to be up to date
    workers: list[str] = []
    gaps: list[str] = []  # source offsets that were dropped before they were read


class Shards(ABC):
    """Methods block, and raise `Unavailable` rather than answer in part."""

    @property
    @abstractmethod
    def identity(self) -> Identity: ...

    @abstractmethod
    def ask(self, partition: int, question: Question[Answer]) -> Answer: ...

    def ask_all(self, question: Question[Answer]) -> list[Answer]:
        return [self.ask(partition, question) for partition in range(self.partitions)]

    @abstractmethod
    def frozen(self) -> AbstractContextManager["Shards"]:
        """Shards whose partitions each answer from one moment, while counting goes on."""

    @abstractmethod
    def submit(self, messages: Sequence[SessionMessage], tally: Tally | None = None) -> None:
        """Returns once the messages are durable."""

    def settle(self) -> None:  # noqa: B027
        """Returns once what has been submitted shows in every answer."""

    @abstractmethod
    def flow(self) -> Flow: ...

    def fault(self) -> str | None:
        """Why the process should be restarted, if it should. Never blocks."""
        return None

    def awaited(self) -> str | None:
        """What the process is waiting for before it can answer, if anything. Never blocks."""
        return None

    def epoch(self) -> object:
        """A value that changes whenever a local count partition's answers may. Never blocks."""
        return object()

    def stale_seconds(self) -> float:
        """How long the broker has been silent, or 0. Never blocks."""
        return 0.0

    @property
    def partitions(self) -> int:
        return self.identity.partitions

    def owner(self, item: str) -> int:
        """The count partition that has the item's row."""
        return partition_of(item, self.partitions) if self.partitions > 1 else 0

    def is_local(self, partition: int) -> bool:
        """Whether this count partition answers without a call to another worker."""
        return True
