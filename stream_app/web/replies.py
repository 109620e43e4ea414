"""Every reply is JSON, errors too: {"error": cause}."""

import logging
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.errors import CooccurError, Damaged, Unavailable

log = logging.getLogger(__name__)

_encode = msgspec.json.Encoder().encode


class Busy(CooccurError):
    """A limit on concurrent work is reached. HTTP answers 429 with Retry-After."""


def json_reply(reply: Any, status: int = 200) -> web.Response:
    return web.Response(body=_encode(reply), status=status, content_type="application/json")


def error_reply(cause: str, status: int) -> web.Response:
    response = json_reply({"error": cause}, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    return response


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except CooccurError as error:
        statuses = {Unavailable: 503, Busy: 429, Damaged: 500}
        return error_reply(str(error), next((code for kind, code in statuses.items() if isinstance(error, kind)), 400))
    except web.HTTPError as error:
        response = error_reply(error.text if error.status == 413 and error.text else error.reason, error.status)
        response.headers.update({name: value for name, value in error.headers.items() if name == "Allow"})
        return response
    except ConnectionError:
        return error_reply("the connection was lost", 400)
    except Exception:
        log.exception("%s failed", request.path)  # Not the query, which can name a user.
        return error_reply("an internal error; the server's log has the details", 500)
