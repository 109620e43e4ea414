"""`serve`, `demo` and `worker` as processes: their settings, refusals and logs."""

import json
import logging
import signal
import socket
from datetime import datetime

import pytest

from stream_app.cli.logs import LineFormatter
from tests.cluster import COOCCUR, Process, cooccur, eventually, free_port
from tests.web.serving import READ, TOKENS, WRITE, Site, bearer


@pytest.fixture
def launch(tmp_path, compiled):
    started = []

    def launch(*arguments, **settings):
        site = Site(free_port())
        environment = {
            f"COOCCUR_{name.upper()}": str(value) for name, value in (settings | {"port": site.port}).items()
        }
        started.append(process := Process([*COOCCUR, *arguments], tmp_path / "log", environment).start())
        eventually(lambda: not process.is_running or site.get("/readyz").status == 200, explain=lambda: process.log)
        assert process.is_running, process.log
        return process, site

    yield launch
    for process in started:
        process.stop()


@pytest.mark.parametrize("verb", ["serve", "demo", "worker"])
def test_beyond_loopback_nothing_starts_without_tokens(verb, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as broker:
        settings = {
            "STATE": tmp_path / "state",
            "BROKER": f"127.0.0.1:{broker.getsockname()[1]}",
            "TOPIC": "t",
            "APP": "a",
        }
        environment = {f"COOCCUR_{name}": str(value) for name, value in settings.items()} | dict.fromkeys(TOKENS, "")
        refused = cooccur(verb, "--host", "0.0.0.0", env=environment)
        broker.setblocking(False)
        with pytest.raises(BlockingIOError):
            broker.accept()
    [line] = refused.stderr.splitlines()
    assert (refused.returncode, refused.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert "set COOCCUR_READ_TOKEN and COOCCUR_WRITE_TOKEN" in line


def test_settings_come_from_the_environment_and_json_logs_name_no_user(launch, tmp_path):
    settings = {"state": tmp_path / "state", "log_format": "json", "session_gap": "5m", "max_session_items": 3}
    process, site = launch(
        "serve", "--max-session-items", 9, **settings, user="who", read_token=READ, write_token=WRITE
    )
    clicks = [{"who": "secret-user", "item": "tea", "time": time} for time in (1714557600, "noon")]
    assert site.post("/v1/clicks", clicks, bearer(WRITE)).json["accepted"] == 1
    found = site.get("/v1/status", bearer(READ)).json["settings"]
    assert found == {"session_gap": "5m", "max_session_items": 9, "keep": "none"}

    site.get("/v1/sessions", user="secret-user")
    site.post("/v1/forget", {"users": ["secret-user"]}, bearer(WRITE))
    with socket.create_connection(("127.0.0.1", site.port)) as malformed:
        malformed.sendall(b"GET /v1/sessions?user=secret-user and more HTTP/1.1\r\n\r\n")
        assert b" 400 " in malformed.recv(100)

    assert process.stop(signal.SIGTERM) == 0
    [entry] = map(json.loads, process.log.splitlines())
    assert datetime.fromisoformat(entry.pop("time")).tzname() == "UTC"
    assert entry == {"level": "info", "message": f"serving {settings['state']} at {site.url}"}


def test_the_demo_keeps_trading_until_it_is_stopped(launch):
    process, site = launch("demo")
    before = site.get("/v1/status").json["sessions"]
    eventually(lambda: site.get("/v1/status").json["sessions"] > before)
    assert site.get("/v1/top", item="scale", category="baking").json["results"][0]["item"] == "bread flour"
    assert process.stop(signal.SIGINT) == 0
    assert f"The dashboard is at {site.url}" in process.log


@pytest.mark.parametrize("as_json", [True, False])
def test_a_message_cannot_forge_a_line_of_the_log(as_json):
    record = logging.makeLogRecord({"msg": "field \x1b[2J\udcff\nerror forged", "levelname": "WARNING"})
    line = LineFormatter(as_json).format(record).encode(errors="backslashreplace").decode()  # as stderr does
    assert line.isprintable()
    assert "forged" in (json.loads(line)["message"] if as_json else line)
