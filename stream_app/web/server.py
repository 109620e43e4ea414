"""Put the views together and listen."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from time import perf_counter
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from stream_app.engine.registry import QUERIES
from stream_app.engine.shards import Shards
from stream_app.errors import CooccurError
from stream_app.inputs.messages import MessageReader
from stream_app.inputs.options import ReadOptions
from stream_app.web import dashboard, openapi
from stream_app.web.guard import Access, Guard, check_exposure
from stream_app.web.intake import Intake
from stream_app.web.metrics import REQUESTS, Metrics
from stream_app.web.protocol import MAX_BODY_BYTES
from stream_app.web.replies import error_reply, explain
from stream_app.web.views import Views

_MAX_URL_BYTES = 1 << 18  # room for a basket of long URLs
_ON_EVERY_REPLY = (("X-Content-Type-Options", "nosniff"), ("Cross-Origin-Resource-Policy", "same-origin"))


def make_app(
    shards: Shards, reading: ReadOptions, host: str, memory: int, more: Iterable[web.RouteDef] = ()
) -> web.Application:
    intake = Intake(shards, cache(lambda: MessageReader(reading, shards.identity.settings.needs_time)), memory)
    app = web.Application(client_max_size=MAX_BODY_BYTES)
    doors: dict[web.AbstractRoute, _Door] = {}

    def add(access: Access, *routes: web.RouteDef) -> None:
        for route in routes:
            door = _Door("static" if access == "static" else route.path, access)
            doors.update(dict.fromkeys(route.register(app.router), door))

    for view in Views(shards).routes():
        add(_access_to(view.path), view)
    add("read", web.get("/metrics", Metrics(shards).scrape))
    add("static", web.get("/openapi.json", openapi.view), *dashboard.routes())
    add("write", web.post("/v1/clicks", intake.post), *more)
    app.middlewares.append(_gate(Guard(host), doors))
    app.on_response_prepare.append(_confine)
    return app


class _Door(NamedTuple):
    name: str  # in metrics and the log
    access: Access


def _access_to(path: str) -> Access:
    return "probe" if path in ("/healthz", "/readyz") else QUERIES[path.removeprefix("/v1/")].access


def _gate(guard: Guard, doors: dict[web.AbstractRoute, _Door]) -> Middleware:
    """Admit, answer and time a request. One middleware does all three, as each layer adds to every query."""
    unknown = _Door("unknown", "read")  # The router answers these itself, with 404 or 405.

    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        started = perf_counter()
        name, access = doors.get(request.match_info.route, unknown)
        refusal = guard.refusal(access, request.headers)
        try:
            response = error_reply(*refusal) if refusal else await handler(request)
        except Exception as error:
            response = explain(error, name)
        REQUESTS.observe((name, response.status), perf_counter() - started)
        return response

    return gate


async def _confine(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.extend(_ON_EVERY_REPLY)


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int) -> AsyncIterator[int]:
    """Gives the port, which the system chooses if `port` is 0."""
    # A query should not wait 5 ms, Python's default, each time that it needs the GIL back from a fold.
    sys.setswitchinterval(0.0005)
    # No access log: a query can name a user.
    runner = web.AppRunner(app, access_log=None, max_line_size=_MAX_URL_BYTES, shutdown_timeout=5)
    await runner.setup()
    try:
        with _binding(host, port):
            await web.TCPSite(runner, host, port, backlog=1024).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def check_address(host: str, port: int) -> None:
    """Refuse before a model is created, since that fixes its settings."""
    check_exposure(host)
    with _binding(host, port):
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()


@contextmanager
def _binding(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise CooccurError(f"cannot listen on {host}:{port} ({cause}); see --host and --port") from None


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def stop_requested() -> asyncio.Event:
    """Set by Ctrl-C or SIGTERM."""
    requested = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, requested.set)
    return requested
