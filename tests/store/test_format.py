"""What format 1 wrote opens in every later release. The files beside this one are never written again."""

import shutil
from pathlib import Path

import pytest

from stream_app.core.clicks import SECOND, Clicks
from stream_app.core.texts import Texts, partition_of
from stream_app.engine.backup import BackupFile
from stream_app.engine.embedded import Embedded
from stream_app.engine.source import Local
from stream_app.errors import CooccurError, Damaged
from stream_app.settings import Identity
from stream_app.store import database
from tests.recount import counts_in, random_clicks, recount

HERE = Path(__file__).parent
HASHES = [234109198, 537897102, 1465007683]
STORED = random_clicks(1, 300)  # with u1 then forgotten, and i2 labelled


def check_it_goes_on(model):
    source, more = Local(model), random_clicks(2, 200)
    assert counts_in(source) == recount(STORED, forgotten={"u1"})
    assert source.query("top", item="i2")["labels"] == {"i2": "Two"}
    model.submit([Clicks.of((user, item, time * SECOND) for user, item, time in STORED + more)])
    assert counts_in(source) == recount(STORED + more, forgotten={"u1"})


@pytest.fixture
def state(tmp_path):
    shutil.unpack_archive(HERE / "format-1.tar.gz", tmp_path / "state", filter="data")
    return tmp_path / "state"


def test_a_state_directory_of_format_1_opens(state):
    with Embedded.open(state) as model:
        check_it_goes_on(model)


def test_a_backup_of_format_1_restores(tmp_path):
    saved = BackupFile(HERE / "format-1.backup")
    with Embedded.restoring(tmp_path, Identity.create(saved.head.settings, 1, saved.head.key)) as model:
        model.submit(list(saved.messages()))
        check_it_goes_on(model)


def test_the_hash_that_places_items_and_users_is_fixed():
    texts = ["7", "exactly8", "/p/a longer item, in ελληνικά"]
    assert Texts.of(texts).hashes().tolist() == HASHES
    assert [partition_of(text, 2**31) for text in texts] == HASHES


def test_a_later_format_is_refused(state, monkeypatch):
    with monkeypatch.context() as patch, Embedded.open(state) as model:
        patch.setattr(database, "FORMAT_VERSION", 2)
        model.submit([])
    with pytest.raises(CooccurError, match="has format 2"):
        Embedded.read(state)


def test_damage_to_any_file_is_reported_or_harmless(state, tmp_path):
    expected, reported = recount(STORED, forgotten={"u1"}), 0
    for number, file in enumerate(state.iterdir()):
        for kind, data in enumerate([None, b"", bytes(byte ^ 0x55 for byte in file.read_bytes())]):
            copy = shutil.copytree(state, tmp_path / f"{number}-{kind}")
            (copy / file.name).unlink() if data is None else (copy / file.name).write_bytes(data)
            try:
                with Embedded.read(copy) as model:
                    assert counts_in(Local(model)) == expected, (file.name, kind)
            except CooccurError as error:
                reported += isinstance(error, Damaged)
    assert reported


def test_a_directory_that_cannot_be_written_is_named(state):
    (state / "rocksdict-config.json").unlink()
    (state / "rocksdict-config.json").mkdir()  # Permissions would not stop root.
    with pytest.raises(CooccurError, match=f"cannot open {state}: .* takes write access"):
        Embedded.read(state)
