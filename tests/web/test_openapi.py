import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from tests.web.serving import READ, WRITE, bearer, clicks_of

MINING = {"min_support": 0.1, "min_count": 1, "max_length": 3, "with": "tea", "category": "food", "k": 5}
RANKING = {"k": 5, "by": "lift", "min_count": 1, "category": "food"}
FOOD = [{"item": item, "label": item.title(), "category": "food"} for item in ("tea", "milk", "cake", "jam")]

# Every parameter of every view. The catalog comes first, so that later replies have labels.
REQUESTS = {
    "/v1/catalog": {"entries": FOOD, "replace": True},
    "/v1/clicks": [*clicks_of([["tea", "jam"]] * 3, "late"), {"item": "no user"}],
    "/v1/top": {"item": "tea", **RANKING},
    "/v1/pair": {"item": "tea", "other": "unheard of"},
    "/v1/pairs": RANKING,
    "/v1/items": {"k": 5, "q": "a", "min_count": 1, "category": "food"},
    "/v1/recommend": {"item": ["milk", "soap"], "k": 5, "exclude": ["x"], "category": "food"},
    "/v1/itemsets": MINING,
    "/v1/rules": MINING | {"min_confidence": 0.1, "min_lift": 0.1, "prune": "true", "sort": "lift"},
    "/v1/status": {"pairs": "true"},
    "/v1/export": {"top": 2, "by": "llr", "min_count": 1},
    "/v1/sessions": {"user": "shopper-1"},
    "/v1/forget": {"users": ["shopper-1"]},
    "/v1/hide": {"items": ["jam"], "replace": True},
    "/v1/unhide": {"items": ["jam"]},
    "/v1/backup": {},
    "/v1/verify": {},
    "/metrics": {},
    "/healthz": {},
    "/readyz": {},
}


def call(site, document, path, token):
    """Asks, and holds both the request and the reply to the document."""

    def check(value, content):
        Draft202012Validator(content["schema"] | {"components": document["components"]}).validate(value)

    [(method, operation)], headers = document["paths"][path].items(), bearer(token) if token else {}
    if method == "get":
        assert {parameter["name"] for parameter in operation.get("parameters", [])} == REQUESTS[path].keys()
        reply = site.get(path, headers, **REQUESTS[path])
    else:
        check(REQUESTS[path], operation["requestBody"]["content"]["application/json"])
        reply = site.post(path, REQUESTS[path], headers)
    described = operation["responses"][str(reply.status)]
    if "$ref" in described:
        described = document["components"]["responses"][described["$ref"].rpartition("/")[2]]
    content = described["content"][reply.headers.get_content_type()]
    if reply.headers.get_content_type() == "application/json":
        check(reply.json, content)
    return reply


def test_the_document_is_valid_and_has_every_view(site):
    validate(document := site.get("/openapi.json").json)
    assert document["paths"].keys() == REQUESTS.keys()
    k = next(parameter for parameter in document["paths"]["/v1/top"]["get"]["parameters"] if parameter["name"] == "k")
    assert k["schema"] == {"type": "integer", "minimum": 1, "maximum": 10_000, "default": 10}


@pytest.mark.parametrize("stale", [0, 12.5])
def test_real_replies_match_it(locked, stale, monkeypatch):
    monkeypatch.setattr(locked.model, "stale_seconds", lambda: stale)
    document = locked.get("/openapi.json").json
    for path in REQUESTS:
        reply = call(locked, document, path, WRITE)
        assert reply.status == 200, path
        assert b'"results":[]' not in reply.body, path


def test_real_refusals_match_it(locked):
    document = locked.get("/openapi.json").json
    for path, operations in document["paths"].items():
        [security] = (operation["security"] for operation in operations.values())
        assert call(locked, document, path, None).status == (401 if security else 200)
        assert call(locked, document, path, READ).status == (403 if security == [{"write": []}] else 200)
    locked.model.trouble = "restoring"
    assert [path for path in REQUESTS if call(locked, document, path, WRITE).status != 503] == ["/metrics", "/healthz"]
