"""What the two tables fold. Commands travel with the clicks, so they survive whatever the clicks survive."""

from typing import Literal

import msgspec

from stream_app.core.changes import Changes
from stream_app.core.clicks import Clicks
from stream_app.core.texts import Texts


class Forget(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """Take these users' sessions back, and drop their clicks from now on."""

    digests: list[bytes]


class Advance(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """A click this late has been seen, perhaps by another partition. It moves the window."""

    newest: int


class Hide(msgspec.Struct, frozen=True, array_like=True, tag=True):
    items: Texts
    mode: Literal["add", "remove", "replace"]


class Describe(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """A label and a category for each item. An empty one leaves what the catalog has."""

    items: Texts
    labels: Texts
    categories: Texts
    replace: bool = False

    @classmethod
    def labelled(cls, labels: dict[str, str]) -> "Describe":
        return cls(Texts.of(labels), Texts.of(labels.values()), Texts.of([""] * len(labels)))


SessionMessage = Clicks | Forget | Advance | Hide | Describe
CountMessage = Changes | Hide | Describe
