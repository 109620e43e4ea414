import pytest
from aiohttp import web

from stream_app.errors import CooccurError
from stream_app.web.client import Client
from stream_app.web.guard import check_exposure
from tests.web.serving import BASKETS, READ, TOKENS, WRITE, bearer, clicks_of

# Spelled out, so that a slip in the registry cannot open one.
OPEN = ["/", "/dashboard/main.js", "/openapi.json", "/healthz", "/readyz"]
READS = ["top", "pair", "pairs", "items", "recommend", "itemsets", "rules", "status", "export", "verify"]
READS = [("GET", f"/v1/{name}") for name in READS] + [("GET", "/metrics"), ("HEAD", "/metrics")]
WRITES = [("POST", f"/v1/{name}") for name in ("clicks", "forget", "hide", "unhide", "catalog")]
WRITES += [("GET", "/v1/sessions"), ("GET", "/v1/backup"), ("POST", "/internal/echo")]


async def echo(request):
    return web.Response(body=await request.read())


PEERS = [web.post("/internal/echo", echo)]


def set_tokens(monkeypatch, read, write):
    for name, token in zip(TOKENS, (read, write), strict=True):
        monkeypatch.setenv(name, token)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.9.10", "::1", "localhost"])
def test_loopback_needs_no_tokens(host, monkeypatch):
    set_tokens(monkeypatch, "", "")
    assert check_exposure(host) == (None, None)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0"])
def test_any_other_host_needs_them(host, monkeypatch):
    set_tokens(monkeypatch, " ", "")
    with pytest.raises(CooccurError, match="set COOCCUR_READ_TOKEN and COOCCUR_WRITE_TOKEN"):
        check_exposure(host)
    set_tokens(monkeypatch, READ, f"{WRITE}\n")
    assert check_exposure(host) == (READ, WRITE)


@pytest.mark.parametrize(
    ("read", "write", "cause"),
    [(READ, "", "write token is not"), ("", WRITE, "read token is not"), (READ, READ, "differ"), (READ, "é", "ASCII")],
)
def test_tokens_that_would_mislead_are_refused(read, write, cause, monkeypatch):
    set_tokens(monkeypatch, read, write)
    with pytest.raises(CooccurError, match=cause) as refusal:
        check_exposure("127.0.0.1")
    assert READ not in str(refusal.value)


def test_each_view_needs_its_token(start):
    site = start(tokens=True, more=PEERS)

    def statuses(routes, headers):
        """A bad parameter was let in too."""
        return {site.request(method, path, None, headers).status for method, path in routes} - {400}

    wrong = [{}, bearer(""), bearer("other"), bearer(WRITE[:-1]), bearer(WRITE + "x"), bearer("é")]
    for headers in *wrong, {"Authorization": WRITE}, {"Authorization": f"Basic {WRITE}"}:
        assert all(site.request(*route, None, headers).status == 401 for route in READS + WRITES), headers
    assert all(site.request(*route, None, bearer(READ)).status == 403 for route in WRITES)
    assert statuses(READS, bearer(READ)) == statuses(READS + WRITES, {"Authorization": f"bearer {WRITE}"}) == {200}
    assert {site.get(path).status for path in OPEN} == {200}
    assert site.get("/v1/status").headers["WWW-Authenticate"] == "Bearer"


def test_no_view_is_missing_from_these_lists(site):
    assert set(site.get("/openapi.json").json["paths"]) <= {path for _, path in READS + WRITES} | set(OPEN)


def test_with_tokens_any_name_will_do(locked):
    assert locked.get("/v1/status", bearer(READ) | {"Host": "related.shop.test"}).status == 200


def test_the_client_sends_the_token_of_its_environment(locked, monkeypatch):
    assert Client(locked.url).query("hide", items=["jam"])["hidden"] == 1
    set_tokens(monkeypatch, READ, "")
    assert Client(locked.url).query("status")["hidden"] == 1
    with pytest.raises(CooccurError, match="COOCCUR_WRITE_TOKEN"):
        Client(locked.url).query("unhide", items=["jam"])


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},  # another port of localhost
        {"Host": "other.test:6066", "Origin": "http://other.test:6066", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.other.test"},
        {"Host": "127.0.0.1.other.test"},
        {"Host": "0.0.0.0:6066"},
    ],
    ids=str,
)
def test_without_tokens_another_site_can_neither_read_nor_write(start, headers):
    site = start(more=PEERS)
    assert {site.request(*route, None, headers).status for route in READS + WRITES} == {403}
    assert site.post("/v1/clicks", clicks_of(BASKETS), headers).status == 403
    assert site.get("/v1/status").json["accepted"] == 0


def test_without_tokens_programs_and_the_dashboard_get_in(site):
    for headers in (
        {},
        {"Host": "LocalHost:8080"},  # through a forwarded port
        {"Host": "[::1]:6066"},
        {"Origin": site.url},
        {"Sec-Fetch-Site": "none"},
        {"Sec-Fetch-Site": "same-origin", "Origin": "https://proxy.test"},
    ):
        assert site.post("/v1/hide", {"items": []}, headers).status == 200, headers
    assert site.get("/", {"Sec-Fetch-Site": "cross-site"}).status == 200


def test_no_reply_can_be_sniffed_or_embedded(site):
    for path in "/", "/v1/status", "/v1/export", "/v1/top", "/metrics", "/nothing":
        headers = site.get(path).headers
        assert (headers["X-Content-Type-Options"], headers["Cross-Origin-Resource-Policy"]) == (
            "nosniff",
            "same-origin",
        )
        assert "Access-Control-Allow-Origin" not in headers
    policy = site.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
