"""Put the views together and listen."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache

from aiohttp import web

from stream_app.engine.shards import Shards
from stream_app.errors import CooccurError
from stream_app.inputs.messages import MessageReader
from stream_app.inputs.options import ReadOptions
from stream_app.web.intake import Intake
from stream_app.web.protocol import MAX_BODY_BYTES
from stream_app.web.replies import explain_errors
from stream_app.web.views import Views

_MAX_URL_BYTES = 1 << 18  # room for a basket of long URLs


def make_app(
    shards: Shards, reading: ReadOptions, host: str, memory: int, more: Iterable[web.RouteDef] = ()
) -> web.Application:
    intake = Intake(shards, cache(lambda: MessageReader(reading, shards.identity.settings.needs_time)), memory)
    app = web.Application(middlewares=[explain_errors], client_max_size=MAX_BODY_BYTES)
    app.add_routes([*Views(shards).routes(), web.post("/v1/clicks", intake.post), *more])
    return app


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int) -> AsyncIterator[int]:
    """Gives the port, which the system chooses if `port` is 0."""
    # A query should not wait 5 ms, Python's default, each time that it needs the GIL back from a fold.
    sys.setswitchinterval(0.0005)
    # No access log: a query can name a user.
    runner = web.AppRunner(app, access_log=None, max_line_size=_MAX_URL_BYTES, shutdown_timeout=5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise CooccurError(f"cannot listen on {host}:{port} ({error.strerror}); see --host and --port") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def stop_requested() -> asyncio.Event:
    """Set by Ctrl-C or SIGTERM."""
    requested = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, requested.set)
    return requested
