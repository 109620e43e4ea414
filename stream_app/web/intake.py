"""POST /v1/clicks."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web

from stream_app.codec import unpack
from stream_app.core.clicks import DAY, Clicks
from stream_app.engine.replay import chunk_bytes
from stream_app.engine.shards import Shards
from stream_app.errors import CooccurError
from stream_app.inputs.messages import MessageReader
from stream_app.inputs.tally import Tally
from stream_app.web.protocol import MAX_BODY_BYTES, PACKED
from stream_app.web.replies import Busy, json_reply


class Intake:
    """Requests that arrive during one write share the next, and so its sync."""

    def __init__(self, shards: Shards, reader: Callable[[], MessageReader], memory: int) -> None:
        self._most_waiting_bytes = max(MAX_BODY_BYTES, chunk_bytes(memory) // 2)
        self._shards, self._reader = shards, reader
        self._waiting: list[tuple[Clicks, Tally, asyncio.Future[None]]] = []
        self._waiting_bytes, self._writer = 0, asyncio.Lock()
        self._parsing, self._writing = ThreadPoolExecutor(2, "parse"), ThreadPoolExecutor(1, "write")

    async def post(self, request: web.Request) -> web.Response:
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
        size, pieces = 0, []
        try:
            async for piece in request.content.iter_any():  # A chunked or compressed body does not say its size.
                pieces.append(piece)
                size, self._waiting_bytes = size + len(piece), self._waiting_bytes + len(piece)
                if size > MAX_BODY_BYTES:
                    raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size)
                if self._waiting_bytes > self._most_waiting_bytes:
                    raise Busy("more clicks are waiting than can be held; send these again shortly")
            body, read = b"".join(pieces), _unpacked if request.content_type == PACKED else self._parsed
            pieces.clear()
            clicks, tally = await asyncio.get_running_loop().run_in_executor(self._parsing, read, body)
            await asyncio.shield(self._write(clicks, tally))
        finally:
            self._waiting_bytes -= size
        reply = {"accepted": tally.accepted, "filtered": tally.filtered, "rejected": tally.rejected}
        if tally.rejected:
            reply["rejected_at"] = tally.places
        if tally.rejected and not tally.accepted and not tally.filtered and request.content_type != PACKED:
            return json_reply({"error": f"no click could be read: {', '.join(tally.rejected)}", **reply}, 400)
        return json_reply(reply)

    def _parsed(self, body: bytes) -> tuple[Clicks, Tally]:
        parsed = self._reader().read_body(body)
        return parsed.clicks, parsed.tally

    async def _write(self, clicks: Clicks, tally: Tally) -> None:
        loop = asyncio.get_running_loop()
        self._waiting.append((clicks, tally, written := loop.create_future()))
        async with self._writer:
            if not written.done():
                group, self._waiting = self._waiting, []
                total = Tally.total(part for _, part, _ in group)
                writing = loop.run_in_executor(self._writing, self._shards.submit, [part[0] for part in group], total)
                await asyncio.wait([writing])
                for _, _, waiter in group:
                    waiter.set_exception(error) if (error := writing.exception()) else waiter.set_result(None)
        await written


def _unpacked(body: bytes) -> tuple[Clicks, Tally]:
    """What `cooccur replay --url` sends."""
    try:
        clicks, tally = unpack(body, tuple[Clicks, Tally])
    except (msgspec.DecodeError, ValueError, IndexError, TypeError):
        raise CooccurError("these packed clicks cannot be read; use the same version of cooccur at both ends") from None
    if not clicks.is_sound(time.time_ns() + DAY):
        raise CooccurError("these packed clicks are not valid; check that this server's clock and the sender's agree")
    return clicks, tally
