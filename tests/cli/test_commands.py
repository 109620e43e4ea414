"""The CLI as a user runs it, on a directory and on a server."""

import csv
import json
import signal
import sys

import pytest

from stream_app.web.client import Client
from tests.cluster import COOCCUR, Process, Server, cooccur, eventually, free_port, succeeds, write_clicks
from tests.recount import START, counts_in, random_clicks, recount

pytestmark = pytest.mark.usefixtures("compiled")

SHOP = "user,item,time\nann,tea,2024-05-01 10:00\nann,mug,2024-05-01 10:05\nbo,tea,2024-05-01\nbo,mug,2024-05-01\n"
SHOP += "cy,tea,2024-05-02\ncy,=jam,2024-05-02\n,tea,2024-05-02\n"


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.csv").write_text(SHOP)
    printed = succeeds("replay", tmp_path / "shop.csv", "--state", tmp_path / "model")
    assert "read 7 = accepted 6 + filtered 0 + rejected 1" in printed
    assert "3 sessions, 3 items and 3 co-occurrences" in printed
    return "--state", tmp_path / "model"


@pytest.fixture
def served(tmp_path):
    server = Server("serve", tmp_path / "served").start()
    try:
        server.settled()
        yield server
    finally:
        server.stop()


def refusal(*arguments, **more):
    done = cooccur(*arguments, **more)
    assert done.returncode != 0 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_replay_then_ask(shop, tmp_path):
    lines = [line.split() for line in succeeds("top", "tea", *shop).splitlines()]
    assert [line[:3] for line in lines[1:]] == [
        ["item", "count", "probability"],
        ["mug", "2", "0.6667"],
        ["=jam", "1", "0.3333"],
    ]
    assert succeeds("top", "-k", 1, *shop).splitlines()[1].split()[:3] == ["mug", "tea", "2"]
    status = json.loads(succeeds("status", "--json", env={"COOCCUR_STATE": str(shop[1])}))
    assert (status["pairs"], status["lag"], status["rejected"]) == (2, 0, {"no_user": 1})
    assert "shop.csv:8" in succeeds("status", *shop)

    assert "2 cells" in cooccur("export", "--out", tmp_path / "pairs.csv", *shop).stderr
    with (tmp_path / "pairs.csv").open() as file:
        rows = {(row["item"], row["other"], row["count"]) for row in csv.DictReader(file)}
    assert rows == {("tea", "mug", "2"), ("mug", "tea", "2"), ("tea", "'=jam", "1"), ("'=jam", "tea", "1")}
    shares = succeeds("export", "--out", "-", "--format", "shares", "--by", "lift", *shop)
    assert [line.split("\t")[1][:7] for line in shares.splitlines() if line.startswith("tea")] == ["mug=0.6"]


def test_control_commands(shop, tmp_path):
    (tmp_path / "hidden.txt").write_text("\ufeffmug\r\n\r\n")
    (tmp_path / "catalog.csv").write_text("item,title,category\n=jam,Plum \x1b[31mjam,food\n")
    succeeds("hide", "--from", tmp_path / "hidden.txt", *shop)
    succeeds("catalog", tmp_path / "catalog.csv", *shop)
    printed = succeeds("top", "tea", *shop)
    assert "mug" not in printed and "=jam (Plum \\x1b[31mjam)" in printed

    succeeds("backup", "--out", tmp_path / "backup", *shop)
    assert "mug, tea" in succeeds("sessions", "ann", *shop)
    assert "1 session" in succeeds("forget", "ann", *shop)
    assert "2 sessions" in succeeds("verify", *shop)

    assert "already holds a model" in refusal("restore", tmp_path / "backup", *shop)
    succeeds("restore", tmp_path / "backup", "--state", tmp_path / "restored")
    assert succeeds("top", "tea", "--state", tmp_path / "restored") == printed
    (tmp_path / "cut").write_bytes((tmp_path / "backup").read_bytes()[:-20])
    assert "cut short" in refusal("restore", tmp_path / "cut", "--state", tmp_path / "never")
    assert not (tmp_path / "never").exists()


def test_refusals_name_the_cause_and_change_nothing(shop, tmp_path):
    new, log = ("--state", tmp_path / "new"), tmp_path / "shop.csv"
    (tmp_path / "other.csv").write_text("colour,size\nred,4\n")
    assert "colour, size" in refusal("replay", log, tmp_path / "other.csv", *new)
    assert "holds no model" in refusal("top", *new)
    assert not (tmp_path / "new").exists()
    assert "created with --session-gap 30m" in refusal("replay", log, "--session-gap", "1h", *shop)
    assert "holds other files" in refusal("replay", log, "--state", tmp_path)
    assert "one of --state, --url" in refusal("top")
    assert "URL looks like" in refusal("top", "--url", "http://[::1")
    assert "no answer from" in refusal("top", "--url", f"127.0.0.1:{free_port()}")


def test_a_server_takes_replays_and_its_directory_can_be_read_meanwhile(served, tmp_path):
    clicks = random_clicks(4, 3000, users=200)
    log = write_clicks(tmp_path / "log.jsonl", [*clicks, ("-", "i1", START)])
    succeeds("replay", log, "--url", served.url)
    assert counts_in(served.client) == recount(clicks)
    assert served.status()["rejected"] == {"no_user": 1}
    assert succeeds("top", "i0", "--state", served.state) == succeeds("top", "i0", "--url", served.url)
    assert "use --url" in refusal("replay", log, "--state", served.state)
    assert "created with --session-gap" in refusal("replay", log, "--session-gap", "none", "--url", served.url)

    # A reply that the server has given before is never repeated once it is out of date.
    best = served.client.query("top", item="i0", k=1)["results"][0]["item"]
    succeeds("hide", best, "--url", served.url)
    assert served.client.query("top", item="i0", k=1)["results"][0]["item"] != best
    assert served.stop(signal.SIGTERM) == 0


def test_the_demo_prints_an_answer_and_keeps_counting(tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    demo = Process([*COOCCUR, "demo", "--port", port], tmp_path / "demo.log").start()
    try:
        eventually(lambda: url in demo.log, explain=lambda: demo.log)
        assert "coffee grinder" in demo.log
        before = Client(url).query("status")["sessions"]
        eventually(lambda: Client(url).query("status")["sessions"] > before)
    finally:
        assert demo.stop(signal.SIGINT) == 0


@pytest.mark.parametrize("arguments", [["--help"], ["top", "--url", "http://"]])
def test_light_commands_load_no_heavy_library(tmp_path, arguments):
    run = Process([sys.executable, "-X", "importtime", *COOCCUR[1:], *arguments], tmp_path / "imports").start()
    run.process.wait()
    loaded = {line.split("|")[-1].strip() for line in run.log.splitlines()}
    assert "click" in loaded and not loaded & {"numpy", "numba", "polars", "faust", "aiohttp"}


def test_a_server_that_cannot_listen_creates_nothing(served, tmp_path):
    assert "cannot listen" in refusal("serve", "--state", tmp_path / "new", "--port", served.port)
    assert not (tmp_path / "new").exists()


def test_settings_from_the_environment_reach_only_what_they_mean(tmp_path):
    (tmp_path / "log").write_text("user,item,time,event\nu,a,1,Page Viewed\nu,b,2,Page Viewed\nu,c,3,Other\n")
    env = {"COOCCUR_STATE": str(tmp_path / "model"), "COOCCUR_FORMAT": "csv", "COOCCUR_WHERE": "event=Page Viewed"}
    assert "accepted 2 + filtered 1" in succeeds("replay", tmp_path / "log", env=env)
    succeeds("export", "--out", tmp_path / "pairs.jsonl", env=env)
    assert len([json.loads(line) for line in (tmp_path / "pairs.jsonl").read_text().splitlines()]) == 2


def test_a_backup_is_private_and_follows_a_link(shop, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    (tmp_path / "target").write_text("old")
    succeeds("backup", "--out", tmp_path / "link", *shop)
    assert (tmp_path / "target").read_bytes().startswith(b"cooccur backup 1")
    assert (tmp_path / "target").stat().st_mode & 0o077 == 0
