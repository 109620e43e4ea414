import pytest

from stream_app.core import counts, sessions
from stream_app.core.clicks import SECOND, Clicks
from stream_app.engine.embedded import Embedded
from stream_app.engine.source import Local
from stream_app.settings import Wanted
from stream_app.store import database, runs


class Shop(Local):
    """An embedded model that takes clicks as the recount does."""

    def __init__(self, path, **wanted):
        super().__init__(Embedded.open(path, Wanted(**wanted)))
        self.path = path

    def add(self, clicks):
        self.shards.submit([Clicks.of((user, item, time * SECOND) for user, item, time in clicks)])
        return self

    def add_sessions(self, *sessions):
        return self.add((f"u{number}", item, 0) for number, items in enumerate(sessions) for item in items)

    def reopen(self):
        self.shards.close()
        self.shards = Embedded.open(self.path)


@pytest.fixture
def new_shop(tmp_path):
    shops = []

    def make(**wanted):
        shops.append(Shop(tmp_path / f"shop-{len(shops)}", **wanted))
        return shops[-1]

    yield make
    for shop in shops:
        shop.shards.close()


@pytest.fixture(params=["usual", "tiny"])
def sizes(request, monkeypatch):
    """With tiny blocks and slices, small inputs take the paths that large ones do."""
    if request.param == "tiny":
        monkeypatch.setattr(database, "BLOCK_WORDS", 32)
        monkeypatch.setattr(database, "SMALL_RUN_WORDS", 200)
        monkeypatch.setattr(runs, "_SLICE_WORDS", 150)
        monkeypatch.setattr(runs, "_SMALLEST_RUN_WORDS", 1)
        monkeypatch.setattr(counts, "_SLICE_WORDS", 300)
        monkeypatch.setattr(sessions, "_SLICE_CLICKS", 20)
