"""Forget users, hide items and load a catalog. Each command has taken effect by the time that it returns."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from stream_app.core.clicks import MAX_TEXT_BYTES
from stream_app.core.forgotten import digests_of, seed_of
from stream_app.core.ids import spelled
from stream_app.core.messages import Describe, Forget, Hide, SessionMessage
from stream_app.core.texts import Texts
from stream_app.engine.query import Query, Reply, labelled
from stream_app.engine.shards import CountQuestion, SessionQuestion, Shards
from stream_app.engine.status import show_time
from stream_app.errors import CooccurError
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable


class UserSessions(Query, frozen=True):
    """What the model holds on one user."""

    user: Annotated[str, Meta(min_length=1, description="The user's id")]

    def run(self, shards: Shards) -> Reply:
        users = _distinct([self.user], "user")
        reply = shards.ask(int(users.hashes(seed_of(shards.identity.key))[0]) % shards.partitions, _Held(users[0]))
        return labelled(reply, (item for session in reply["sessions"] for item in session["items"]), shards)


class _Held(SessionQuestion[Reply], frozen=True):
    user: str

    def answer(self, view: SessionTable) -> Reply:
        held, timed = view.of_users(Texts.of([self.user])), view.settings.needs_time
        ends = np.cumsum(held.sizes).tolist()
        sessions = [
            {
                "first": show_time(max(first, view.horizon)) if timed else None,
                "last": show_time(last) if timed else None,
                "items": sorted(view.items.pick(held.members[end - size : end])),
                "left_out": size > view.settings.max_items,
            }
            for first, last, size, end in zip(
                held.first.tolist(), held.last.tolist(), held.sizes.tolist(), ends, strict=True
            )
        ]
        forgotten = bool(view.forgotten.among(Texts.of([self.user]))[0])
        return {"user": self.user, "forgotten": forgotten, "sessions": sessions}


class ForgetUsers(Query, frozen=True):
    """Take users' sessions back, and drop their clicks from now on."""

    users: Annotated[list[str | int], Meta(min_length=1, max_length=100_000, description="The users' ids")]

    def run(self, shards: Shards) -> Reply:
        users = _distinct(self.users, "user")
        sessions = sum(shards.ask_all(_SessionsOf(users)))
        _command(shards, Forget(digests_of(users, shards.identity.key)))
        return {"users": len(users), "sessions": sessions}


class _SessionsOf(SessionQuestion[int], frozen=True):
    users: Texts

    def answer(self, view: SessionTable) -> int:
        return len(view.of_users(self.users).sizes)


class HideItems(Query, frozen=True):
    """Keep items out of results. They are still counted."""

    items: Annotated[list[str | int], Meta(description="The items to hide")]
    replace: Annotated[bool, Meta(description="Show every other item again")] = False

    def run(self, shards: Shards) -> Reply:
        _command(shards, Hide(_distinct(self.items, "item"), "replace" if self.replace else "add"))
        return shards.ask(0, _CatalogSize())


class UnhideItems(Query, frozen=True):
    """Show hidden items again."""

    items: Annotated[list[str | int], Meta(description="The items to show")]

    def run(self, shards: Shards) -> Reply:
        _command(shards, Hide(_distinct(self.items, "item"), "remove"))
        return shards.ask(0, _CatalogSize())


class CatalogEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    item: str | int
    label: str = ""
    category: str = ""


class LoadCatalog(Query, frozen=True):
    """Give items labels and categories."""

    entries: Annotated[list[CatalogEntry], Meta(description="An empty label or category leaves the present one")]
    replace: Annotated[bool, Meta(description="Drop the present catalog first")] = False

    def run(self, shards: Shards) -> Reply:
        items = _texts([spelled(str(entry.item)) for entry in self.entries], "item")
        labels = _texts([entry.label.strip() for entry in self.entries], "label", may_be_empty=True)
        categories = _texts([entry.category.strip() for entry in self.entries], "category", may_be_empty=True)
        _command(shards, Describe(items, labels, categories, self.replace))
        return shards.ask(0, _CatalogSize())


class _CatalogSize(CountQuestion[Reply], frozen=True):
    def answer(self, view: CountTable) -> Reply:
        return {"hidden": len(view.catalog.hidden), "catalog": len(view.catalog.entries.items)}


def _command(shards: Shards, message: SessionMessage) -> None:
    shards.submit([message])
    shards.settle()


def _distinct(ids: list[str | int], what: str) -> Texts:
    return _texts(list(dict.fromkeys(spelled(str(one)) for one in ids)), what)


def _texts(strings: list[str], what: str, may_be_empty: bool = False) -> Texts:
    texts = Texts.of(strings)
    lengths = np.diff(texts.offsets)
    if len(wrong := np.flatnonzero((lengths > MAX_TEXT_BYTES) | ((lengths == 0) & (not may_be_empty)))):
        fault = f"is longer than {MAX_TEXT_BYTES} bytes" if lengths[wrong[0]] else "is empty"
        raise CooccurError(f"{what} number {wrong[0] + 1} {fault}; nothing was changed")
    return texts
