"""A partition's directory is used only if it is sound and its own."""

import random
import shutil

import pytest

from stream_app.core.clicks import SECOND, Clicks
from stream_app.errors import CooccurError, Damaged
from stream_app.kafka.local_copy import LocalCopy, Place
from stream_app.kafka.log import Partition
from stream_app.settings import Identity, Wanted
from stream_app.store import database
from stream_app.tables.sessions import SessionTable
from tests.faults.chaos import damage
from tests.recount import random_clicks

IDENTITY, PARTITION = Identity("1" * 16, Wanted().settle(), key=bytes(range(32))), Partition("app-clicks", 0)


def opened(path, model=IDENTITY.id, partition=PARTITION):
    local = LocalCopy(path, Place(model, partition), lambda version: SessionTable.load(version, IDENTITY))
    local.open()
    return local


def contents(local):
    return local.table.items.tolist(), [words.tobytes() for words in local.table.rows.scan()]


@pytest.fixture
def history(tmp_path, monkeypatch):
    """What each position holds. `closed` has the last, and so has `killed`, part of it only in RocksDB's log."""
    monkeypatch.setattr(database, "SMALL_RUN_WORDS", 3000)
    local = opened(tmp_path / "closed")
    history = {0: contents(local)}
    for position in range(1, 9):
        clicks = random_clicks(position, 30 if position % 3 else 1000, users=300)
        table, _ = local.table.fold([Clicks.of((u, i, t * SECOND) for u, i, t in clicks)], local.store.write_run)
        local.save(table, Place(IDENTITY.id, PARTITION, position))
        history[position] = contents(local)
    shutil.copytree(tmp_path / "closed", tmp_path / "killed")
    local.close()
    return history


@pytest.mark.parametrize("ending", ["closed", "killed"])
def test_damage_is_found_or_leaves_a_state_that_once_was(tmp_path, history, ending):
    rng, path, found = random.Random(1), tmp_path / "damaged", 0
    for file in 5 * sorted((tmp_path / ending).iterdir()):
        shutil.rmtree(path, ignore_errors=True)
        shutil.copytree(tmp_path / ending, path)
        damage(path / file.name, rng)
        local = opened(path)
        try:
            if local.damage:
                raise local.damage
            assert contents(local) == history[local.place.position], file.name
        except Damaged:
            found += 1
            local.wipe()
            assert local.store.version.notes == {}
        local.close()
    assert found > 10


@pytest.mark.parametrize("owner", [{"model": "0" * 16}, {"partition": Partition("app-clicks", 1)}])
def test_another_models_or_partitions_directory_is_refused(tmp_path, history, owner):
    with pytest.raises(CooccurError, match="belongs to another model or partition"):
        opened(tmp_path / "closed", **owner)
