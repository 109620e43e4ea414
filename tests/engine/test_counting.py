"""The counts are a function of the set of accepted clicks."""

import gc
import random
import weakref
from itertools import count

import pytest

from stream_app.core.forgotten import seed_of
from stream_app.core.texts import Texts
from stream_app.engine.backup import BackupFile, write_backup
from stream_app.engine.embedded import Embedded
from stream_app.engine.source import Local
from stream_app.settings import Identity
from tests.recount import DAY, START, counts_in, random_clicks, recount, sessions_of

SEEDS = range(6)


def in_batches(clicks, rng):
    at = 0
    while at < len(clicks):
        size = rng.choice([1, 5, 40, 200])
        yield clicks[at : at + size], clicks[: at + size]
        at += size


@pytest.mark.parametrize("seed", SEEDS)
def test_incremental_equals_brute_force(new_shop, sizes, seed):
    rng = random.Random(seed)
    gap, limit = rng.choice([600, 1800, None]), rng.choice([3, 6, 12, 500])
    shop = new_shop(session_gap=f"{gap}s" if gap else "none", max_session_items=limit)
    for batch, so_far in in_batches(random_clicks(seed, 600), rng):
        shop.add(batch)
        if rng.random() < 0.2:
            shop.reopen()
        assert counts_in(shop) == recount(so_far, max_items=limit, gap=gap)
        assert shop.query("status")["left_out"] == sum(len(items) > limit for items in sessions_of(so_far, gap))
    assert shop.query("verify")["ok"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_window_equals_a_recount_from_the_horizon(new_shop, sizes, seed):
    rng = random.Random(seed)
    gap, limit = rng.choice([20_000, DAY, None]), rng.choice([3, 5, 500])
    clicks = random_clicks(seed, 700, users=12, seconds=9 * DAY)
    clicks.sort(key=lambda click: click[2] + rng.gauss(0, DAY))
    shop = new_shop(session_gap=f"{gap}s" if gap else "none", max_session_items=limit, keep="2d")
    for batch, so_far in in_batches(clicks, rng):
        shop.add(batch)
        if rng.random() < 0.2:
            shop.reopen()
        assert counts_in(shop) == recount(so_far, max_items=limit, gap=gap, keep_days=2)


def test_state_stops_growing_in_a_window(new_shop):
    shop, state_bytes = new_shop(keep="2d"), []
    for day in range(30):
        shop.add((f"u{day}-{n // 4}", f"i{day}-{n % 50}", START + day * DAY) for n in range(400))
        state_bytes.append(shop.query("status")["state_bytes"])
    assert max(state_bytes[20:]) < 1.2 * max(state_bytes[:10])


@pytest.mark.parametrize("seed", SEEDS)
def test_forgotten_equals_never_seen(new_shop, sizes, seed):
    rng, forgotten = random.Random(seed), set()
    shop = new_shop(max_session_items=6)
    for batch, so_far in in_batches(random_clicks(seed, 500, items=150), rng):
        shop.add(batch)
        forgotten.add(user := f"u{rng.randrange(35)}")
        shop.query("forget", users=[user])
        if rng.random() < 0.3:
            shop.reopen()
        assert counts_in(shop) == recount(so_far, max_items=6, forgotten=forgotten)
        assert shop.query("sessions", user=user) == {"user": user, "forgotten": True, "sessions": []}


def test_a_forgotten_user_leaves_the_disk(new_shop, sizes):
    shop, secrets = new_shop(), [b"private-user", b"private-item"]
    theirs = [("private-user", item, START) for item in ("private-item", "i1")]

    def on_disk():
        stored = b"".join(file.read_bytes() for file in shop.path.iterdir())
        return [secret for secret in secrets if secret in stored]

    shop.add(theirs + random_clicks(1, 300)).add(random_clicks(2, 300))
    assert on_disk() == secrets
    assert shop.query("forget", users=["private-user"]) == {"users": 1, "sessions": 1}
    assert on_disk() == []
    shop.add(theirs)
    assert on_disk() == []


def test_users_whose_hashes_collide_stay_apart(new_shop):
    shop = new_shop()
    for start in count(step=300_000):
        names = [f"user-{number}" for number in range(start, start + 300_000)]
        hashes = Texts.of(names).hashes(seed_of(shop.shards.identity.key))
        order = hashes.argsort()
        if len(same := (hashes[order][1:] == hashes[order][:-1]).nonzero()[0]):
            break
    one, other = names[order[same[0]]], names[order[same[0] + 1]]
    clicks = [(one, "a", 0), (other, "b", 0), (one, "c", 1), (other, "d", 1), (one, "e", 2), (other, "f", 2)]
    shop.add(clicks[:1]).add(clicks[1:2]).add(clicks[2:4]).add(clicks[4:5]).add(clicks[5:])
    assert counts_in(shop) == recount(clicks)
    shop.query("forget", users=[one])
    assert counts_in(shop.add(clicks)) == recount(clicks, forgotten={one})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_restored_model_goes_on_as_the_original_would(new_shop, sizes, tmp_path, seed):
    rng = random.Random(seed)
    gap, keep = rng.choice([9000, None]), rng.choice([None, 1])
    shop = new_shop(session_gap=f"{gap}s" if gap else "none", max_session_items=8, keep=keep and f"{keep}d")
    clicks = random_clicks(seed, 600, users=15, seconds=3 * DAY)
    shop.add(clicks[:300]).query("forget", users=["u1"])
    write_backup(shop.pages("backup"), tmp_path / "backup")

    saved, rules = BackupFile(tmp_path / "backup"), {"gap": gap, "keep_days": keep, "forgotten": {"u1"}}
    with Embedded.restoring(tmp_path / "restored", Identity.create(saved.head.settings, 1, saved.head.key)) as model:
        model.submit(list(saved.messages()))
        restored = Local(model)
        assert counts_in(restored) == recount(clicks[:300], 8, **rules)
        assert restored.query("sessions", user="u2") == shop.query("sessions", user="u2")
        type(shop).add(restored, clicks[300:])
        assert counts_in(restored) == recount(clicks, 8, **rules)


def test_verify_finds_counts_that_the_sessions_do_not_give(new_shop, monkeypatch):
    shop = new_shop().add_sessions("ab", "bc")
    with monkeypatch.context() as patch:
        patch.setattr("stream_app.tables.counts.CountTable.fold", lambda table, *_: table)
        shop.add([("u0", "z", 0)])
    reply = shop.query("verify")
    assert (reply["ok"], sorted(reply["examples"])) == (False, ["a", "b", "z"])


def test_merged_runs_leave_memory_without_the_cycle_collector(new_shop):
    shop = new_shop().add(random_clicks(0, 100))
    first = [weakref.ref(run) for table in shop.shards.load() for run in table.rows.runs]
    gc.disable()
    try:
        for seed in range(1, 10):
            shop.add(random_clicks(seed, 100))
        assert [run() for run in first] == [None, None]
    finally:
        gc.enable()


def test_forgetting_also_erases_what_had_expired(new_shop):
    shop = new_shop(keep="2d").add([("private-user", item, START) for item in ("private-item", "i1")])
    shop.add([("other", "i1", START + 9 * DAY)]).query("forget", users=["private-user"])
    assert not any(b"private" in file.read_bytes() for file in shop.path.iterdir())
