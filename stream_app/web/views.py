"""A view for each entry of the query registry, and the two probes."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec
from aiohttp import web

from stream_app.codec import END_OF_FRAMES, frame
from stream_app.engine.query import Parameters, Query, Stream
from stream_app.engine.registry import QUERIES, Entry
from stream_app.engine.shards import Shards
from stream_app.errors import CooccurError
from stream_app.web.protocol import PACKED
from stream_app.web.replies import Busy, error_reply, json_reply

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MOST_HEAVY_QUERIES = 2
_RECENT_BYTES, _ENTRY_BYTES = 64 << 20, 200
_QUERY_THREADS = 32  # On a cluster they mostly wait for other workers.


class _RecentReplies:
    """Quick replies, kept until the counts change. Queries crowd on the best sellers, whose rows are the longest."""

    def __init__(self) -> None:
        self._bodies, self._size, self._epoch = OrderedDict[str, bytes](), 0, object()  # the last used comes last

    def get(self, url: str, epoch: object) -> bytes | None:
        if epoch != self._epoch:
            self._bodies, self._size, self._epoch = OrderedDict(), 0, epoch
        if (body := self._bodies.get(url)) is not None:
            self._bodies.move_to_end(url)
        return body

    def keep(self, url: str, response: web.Response) -> web.Response:
        """Call it after `get` has missed, with no await between."""
        if isinstance(body := response.body, bytes):
            self._bodies[url] = body
            self._size += _weight(url, body)
            while self._size > _RECENT_BYTES:
                self._size -= _weight(*self._bodies.popitem(last=False))
        return response


def _weight(url: str, body: bytes) -> int:
    return len(url) + len(body) + _ENTRY_BYTES


class Views:
    def __init__(self, shards: Shards) -> None:
        self._shards, self._threads, self._heavy = shards, ThreadPoolExecutor(_QUERY_THREADS, "query"), 0
        self._recent = _RecentReplies()

    def routes(self) -> list[web.RouteDef]:
        queries = [web.route(entry.method, f"/v1/{name}", self._view(entry)) for name, entry in QUERIES.items()]
        return [*queries, web.get("/healthz", self._healthy), web.get("/readyz", self._ready)]

    async def _healthy(self, _: web.Request) -> web.Response:
        return error_reply(fault, 503) if (fault := self._shards.fault()) else json_reply({"ok": True})

    async def _ready(self, _: web.Request) -> web.Response:
        cause = self._shards.fault() or self._shards.awaited()
        return error_reply(cause, 503) if cause else json_reply({"ok": True})

    def _view(self, entry: Entry) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        kind: type[Parameters] = entry.load()
        lists = list_parameters(kind)

        async def view(request: web.Request) -> web.StreamResponse:
            if entry.method == "GET":
                if (body := self._recent.get(request.raw_path, self._shards.epoch())) is not None:
                    return web.Response(body=body, content_type="application/json")
                query = kind.parse(_from_url(request, lists))
            else:
                query = await self._in_thread(_from_body, kind, await request.read())
            if isinstance(query, Query) and query.is_quick(self._shards):
                return self._recent.keep(request.raw_path, self._answer(query))
            with self._admitted(entry.heavy):
                if isinstance(query, Stream):
                    return await self._stream(request, query.pages(self._shards))
                return await self._in_thread(self._answer, query)

        return view

    def _answer(self, query: Query) -> web.Response:
        reply, stale = query.run(self._shards), self._shards.stale_seconds()
        return json_reply({"stale_seconds": round(stale, 3), **reply} if stale else reply)

    async def _in_thread(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    @contextmanager
    def _admitted(self, heavy: bool) -> Iterator[None]:
        if heavy and self._heavy >= MOST_HEAVY_QUERIES:
            raise Busy(f"{MOST_HEAVY_QUERIES} heavy queries (mining, exports, backups) are running; ask again shortly")
        self._heavy += heavy
        try:
            yield
        finally:
            self._heavy -= heavy

    async def _stream(self, request: web.Request, pages: Iterator[Any]) -> web.StreamResponse:
        frames = (frame(page) for page in pages)
        response = web.StreamResponse(headers={"Content-Type": PACKED})
        try:
            data = await self._in_thread(next, frames, None)  # Before the status is sent, so that it can be an error.
            await response.prepare(request)
            try:
                while data:
                    await response.write(data)
                    data = await self._in_thread(next, frames, None)
                await response.write(END_OF_FRAMES)
            except CooccurError as error:
                log.warning("%s was cut short: %s", request.path, error)  # The client sees that the end is missing.
        finally:
            self._threads.submit(frames.close)
        return response


def list_parameters(kind: type[Parameters]) -> set[str]:
    """Those that a URL may repeat."""
    shape = msgspec.inspect.type_info(kind)
    assert isinstance(shape, msgspec.inspect.StructType)
    plain = {field.encode_name: getattr(field.type, "type", field.type) for field in shape.fields}
    return {name for name, type_ in plain.items() if isinstance(type_, msgspec.inspect.CollectionType)}


def _from_url(request: web.Request, lists: set[str]) -> dict[str, Any]:
    pairs = request.query.items()
    # It may be an item's own, or stand for bytes that are not UTF-8.
    if "\N{REPLACEMENT CHARACTER}" in "".join(chain.from_iterable(pairs)):
        _check_encoding(request.raw_path)
    parameters: dict[str, Any] = {}
    for name, value in pairs:
        if name in lists:
            parameters.setdefault(name, []).append(value)
        elif parameters.setdefault(name, value) != value:
            raise CooccurError(f"{name} is given twice, and takes one value")
    return parameters


def _check_encoding(url: str) -> None:
    try:
        unquote(url, errors="strict")
    except UnicodeDecodeError:
        raise CooccurError("the query is not percent-encoded UTF-8") from None


def _from_body(kind: type[Parameters], body: bytes) -> Parameters:
    try:
        return kind.parse(msgspec.json.decode(body, type=dict[str, Any]))
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise CooccurError(f"the body must be a JSON object: {error}") from None
