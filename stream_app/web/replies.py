"""Every reply is JSON, errors too: {"error": cause}."""

import logging
from io import BytesIO
from typing import Any

import msgspec
from aiohttp import web

from stream_app.errors import CooccurError, Damaged, Unavailable
from stream_app.web.protocol import MAX_BODY_BYTES

log = logging.getLogger(__name__)

_encode = msgspec.json.Encoder().encode
_LARGE_BYTES = 1 << 20  # Such a reply goes as a file, in pieces, so that other queries are answered in between.


class Busy(CooccurError):
    """A limit on concurrent work is reached. HTTP answers 429 with Retry-After."""


def json_reply(reply: Any, status: int = 200) -> web.Response:
    encoded = _encode(reply)
    body = encoded if len(encoded) < _LARGE_BYTES else BytesIO(encoded)
    return web.Response(body=body, status=status, content_type="application/json")


def error_reply(cause: str, status: int) -> web.Response:
    response = json_reply({"error": cause}, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    elif status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def explain(error: Exception, path: str) -> web.Response:
    if isinstance(error, Damaged):
        log.error("%s failed: %s", path, error)
    if isinstance(error, CooccurError):
        statuses = {Unavailable: 503, Busy: 429, Damaged: 500}
        return error_reply(str(error), next((code for kind, code in statuses.items() if isinstance(error, kind)), 400))
    if isinstance(error, web.HTTPNotFound):
        return error_reply("there is no such view; /openapi.json lists them", 404)
    if isinstance(error, web.HTTPMethodNotAllowed):
        response = error_reply(f"this view takes {' or '.join(sorted(error.allowed_methods))}", 405)
        response.headers["Allow"] = error.headers["Allow"]
        return response
    if isinstance(error, web.HTTPRequestEntityTooLarge):
        return error_reply(f"the body is over {MAX_BODY_BYTES >> 20} MiB; send it in parts", 413)
    if isinstance(error, web.HTTPError):
        return error_reply(error.reason, error.status)
    if isinstance(error, web.RequestPayloadError):
        return error_reply("the body is cut short, or not encoded as its headers say", 400)
    if isinstance(error, ConnectionError):
        return error_reply("the connection was lost", 400)
    log.error("%s failed", path, exc_info=error)  # Not the query, which can name a user.
    return error_reply("an internal error; the server's log has the details", 500)
