import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_app.web.protocol import MAX_BODY_BYTES, PACKED
from tests.web.serving import BASKETS, clicks_of

CLICKS = clicks_of(BASKETS)
LINES = "\n".join(map(json.dumps, CLICKS)).encode()
MEBIBYTE = b" " * (1 << 20)


def totals(site):
    status = site.get("/v1/status").json
    return status["sessions"], status["cooccurrences"]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (LINES, {"Content-Type": "application/x-ndjson"}),
        (LINES, {"Content-Type": "application/x-www-form-urlencoded"}),  # as curl sends it
        (b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n") + b"\r\n", {}),
        (json.dumps(CLICKS, indent=2), {"Content-Type": "application/json"}),
        (gzip.compress(LINES), {"Content-Encoding": "gzip"}),
        ((LINES[:100], LINES[100:]), {}),
    ],
    ids=["lines", "curl", "windows", "array", "gzip", "chunked"],
)
def test_each_form_of_body_counts_the_same_however_often_it_is_sent(start, body, headers):
    site = start()
    for _ in range(2):
        assert site.post("/v1/clicks", body, headers).json == {"accepted": len(CLICKS), "filtered": {}, "rejected": {}}
        assert totals(site) == (10, 11)


def test_named_fields_and_filters_apply(start):
    site = start(user="who.id", item="sku", where=("type=view",))
    clicks = [{"who": {"id": 1}, "sku": 7, "time": 1714557600, "type": kind} for kind in ("view", "ping")]
    assert site.post("/v1/clicks", clicks).json == {"accepted": 1, "filtered": {"where": 1}, "rejected": {}}
    assert site.get("/v1/top", item="7").json["sessions"] == 1


def test_bad_lines_are_reported_and_the_rest_count(start):
    site = start()
    reply = site.post("/v1/clicks", LINES + b'\n{"user": "-", "item": "tea", "time": 1714557600}\n{"user": "cut')
    assert reply.json["rejected"] == site.get("/v1/status").json["rejected"] == {"no_user": 1, "malformed": 1}
    assert reply.json["rejected_at"] == {
        "no_user": [f"line {len(CLICKS) + 1}"],
        "malformed": [f"line {len(CLICKS) + 2}"],
    }
    assert totals(site) == (10, 11)


def test_a_body_with_no_click_in_it_is_an_error(start):
    site = start()
    for body, headers, cause in [
        (b"user,item\nann,tea", {}, "no click could be read: malformed"),
        (json.dumps(CLICKS)[:-5], {}, "not one JSON array"),
        (LINES, {"Content-Type": PACKED}, "cannot be read"),
        (LINES, {"Content-Encoding": "gzip"}, "not encoded as its headers say"),
    ]:
        reply = site.post("/v1/clicks", body, headers)
        assert (reply.status, cause in reply.json["error"]) == (400, True), reply
    assert totals(site) == (0, 0)


def test_concurrent_posts_each_count_before_their_reply(start):
    site = start()

    def visit(number):
        site.fill([["common", f"own-{number}"]], prefix=f"user-{number}")
        return site.get("/v1/pair", item="common", other=f"own-{number}").json["count"]

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(visit, range(200))) == [1] * 200
    assert totals(site) == (200, 200)
    assert site.get("/v1/status").json["accepted"] == 400


def test_an_oversized_body_is_refused_however_it_comes(start):
    site, pieces = start(), (LINES, *[MEBIBYTE] * (MAX_BODY_BYTES >> 20))
    for path, body, headers in [
        ("/v1/clicks", None, {"Content-Length": str(MAX_BODY_BYTES + 1)}),  # before any of it is sent
        ("/v1/clicks", pieces, {}),
        ("/v1/clicks", gzip.compress(b"".join(pieces), 1), {"Content-Encoding": "gzip"}),
        ("/v1/catalog", pieces, {}),
    ]:
        reply = site.post(path, body, headers)
        assert (reply.status, reply.json) == (413, {"error": "the body is over 64 MiB; send it in parts"})
    assert totals(site) == (0, 0)


def test_bodies_do_not_pile_up_behind_a_slow_write(start):
    site, pieces = start(), (LINES, b"\n", *[MEBIBYTE] * 40)
    with ThreadPoolExecutor() as threads:
        with site.model.stalled():
            first = threads.submit(site.post, "/v1/clicks", pieces)
            assert site.model.held_up.acquire(timeout=60)
            refused = site.post("/v1/clicks", pieces)
        assert first.result().status == 200
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert site.post("/v1/clicks", pieces).status == 200
