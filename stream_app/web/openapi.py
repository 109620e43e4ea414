"""GET /openapi.json. Paths, parameters and their limits come from the same registry and types that the views use."""

from functools import cache
from importlib.metadata import metadata
from inspect import cleandoc
from typing import Any

import msgspec
from aiohttp import web

from stream_app.engine.query import Stream
from stream_app.engine.registry import QUERIES, Entry
from stream_app.web.openapi_replies import REPLIES, Error, Ok, Receipt
from stream_app.web.protocol import MAX_BODY_BYTES, PACKED
from stream_app.web.replies import json_reply

Json = dict[str, Any]

_ERRORS = {
    400: "A bad parameter or body",
    401: "The token is missing or wrong",
    403: "It needs the write token, or, on a server without tokens, the request came from another site",
    413: f"The body is over {MAX_BODY_BYTES >> 20} MiB",
    429: "Too much of this work is under way; ask again after Retry-After",
    503: "No whole answer can be given just now; ask again after Retry-After",
}


async def view(_: web.Request) -> web.Response:
    return json_reply(document())


@cache
def document() -> Json:
    kinds = [*(entry.load() for entry in QUERIES.values()), *REPLIES.values(), Error, Ok, Receipt]
    _, schemas = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    paths = {f"/v1/{name}": {entry.method.lower(): _query(name, entry, schemas)} for name, entry in QUERIES.items()}
    about = metadata("cooccur")
    return {
        "openapi": "3.1.0",
        "info": {"title": "cooccur", "version": about["Version"], "description": about["Summary"]},
        "servers": [{"url": "."}],
        "paths": paths | _other_paths(),
        "components": {
            "schemas": schemas,
            "responses": {
                str(status): {"description": cause, "content": _json(Error)} for status, cause in _ERRORS.items()
            },
            "securitySchemes": {
                access: {"type": "http", "scheme": "bearer", "description": f"COOCCUR_{access.upper()}_TOKEN, if set"}
                for access in ("read", "write")
            },
        },
    }


def _query(name: str, entry: Entry, schemas: Json) -> Json:
    kind = entry.load()
    reply = {PACKED: {}} if issubclass(kind, Stream) else _json(REPLIES[name])
    errors = [400, 503, *[413] * (entry.method == "POST"), *[429] * entry.heavy]
    operation = _operation(name, cleandoc(str(kind.__doc__)), entry.access, reply, errors)
    if entry.method == "POST":
        return operation | {"requestBody": {"required": True, "content": _json(kind)}}
    shape = schemas.pop(kind.__name__)
    fields = shape["properties"].items()
    return operation | {"parameters": [_parameter(key, schema, key in shape["required"]) for key, schema in fields]}


def _parameter(name: str, schema: Json, required: bool) -> Json:
    schema = dict(schema.get("anyOf", [schema])[0])  # A URL cannot say null: it leaves the parameter out.
    return {
        "name": name,
        "in": "query",
        "required": required,
        "description": schema.pop("description"),
        "schema": schema,
    }


def _other_paths() -> Json:
    click = {
        "type": "object",
        "description": "The fields are those of --user, --item and --time, or else these and their usual spellings.",
        "examples": [{"user": "u1", "item": "kettle", "time": "2026-01-05T10:00:00Z"}],
    }
    bodies = {
        "application/json": {"schema": {"oneOf": [click, {"type": "array", "items": click}]}},
        "application/x-ndjson": {"schema": {"type": "string", "description": "One click a line"}},
    }
    counts = "Count clicks. The reply comes once they are durable, and sending them again changes no count."
    clicks = _operation("clicks", counts, "write", _json(Receipt), [400, 413, 429, 503])
    text: Json = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "/v1/clicks": {"post": clicks | {"requestBody": {"required": True, "content": bodies}}},
        "/metrics": {"get": _operation("metrics", "Metrics for Prometheus.", "read", text, [])},
        "/healthz": {"get": _operation("healthz", "503 if the process should be restarted.", None, _json(Ok), [503])},
        "/readyz": {"get": _operation("readyz", "503 until the process can answer.", None, _json(Ok), [503])},
    }


def _operation(name: str, summary: str, access: str | None, reply: Json, errors: list[int]) -> Json:
    tokens = {None: [], "read": ["read", "write"], "write": ["write"]}[access]
    statuses = sorted([*errors, 403, *[401] * bool(access)])
    return {
        "operationId": name,
        "summary": summary,
        "security": [{token: []} for token in tokens],
        "responses": {"200": {"description": "The answer", "content": reply}}
        | {str(status): {"$ref": f"#/components/responses/{status}"} for status in statuses},
    }


def _json(kind: type) -> Json:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}
