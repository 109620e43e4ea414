"""Calls between workers. Each is answered from what the callee holds and never forwarded, so none can loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, get_type_hints

import aiohttp
import msgspec
from aiohttp import web

from stream_app.codec import pack, unpack
from stream_app.engine.shards import QUESTIONS, Question
from stream_app.errors import CooccurError, Unavailable
from stream_app.kafka.log import Partition
from stream_app.kafka.node import Node, Report
from stream_app.kafka.task import stop
from stream_app.web.protocol import PACKED, Tokens

_PATH = "/internal/call"
_LARGEST_CALL = 256 << 20  # Mining sends its candidates.
# A call may take minutes. A peer that cannot answer a probe meanwhile is stopped or cut off.
_PROBE_AFTER_SECONDS, _PROBE_SECONDS = 1, 4


class Ask(msgspec.Struct, tag=True):
    number: int
    kind: str
    question: Any  # a `Question` of that kind
    pin: str | None

    @classmethod
    def of(cls, number: int, question: Question[Any], pin: str | None) -> "Ask":
        return cls(number, type(question).__name__, question, pin)

    @property
    def returns(self) -> Any:
        return _answer_type(self.kind)

    def run(self, node: Node) -> Any:
        return node.answer(self.number, self.question, self.pin)


class _PackedAsk(msgspec.Struct, tag="Ask"):
    number: int
    kind: str
    question: msgspec.Raw
    pin: str | None

    def run(self, node: Node) -> Any:
        return node.answer(self.number, unpack(bytes(self.question), QUESTIONS[self.kind]), self.pin)


class Pin(msgspec.Struct, tag=True):
    name: str
    partitions: list[Partition]
    returns = None

    def run(self, node: Node) -> None:
        node.pin(self.name, self.partitions)


class Unpin(msgspec.Struct, tag=True):
    name: str
    returns = None

    def run(self, node: Node) -> None:
        node.unpin(self.name)


class Tell(msgspec.Struct, tag=True):
    returns = Report

    def run(self, node: Node) -> Report:
        return node.report()


Call = Ask | Pin | Unpin | Tell


@cache
def _answer_type(kind: str) -> Any:
    return get_type_hints(QUESTIONS[kind].answer)["return"]


class Peers:
    def __init__(self, node: Node) -> None:
        self._node = node
        # Apart from the threads of users' queries, which wait for peers: else two busy workers could deadlock.
        self._threads = ThreadPoolExecutor(32, "peer")
        token = Tokens.from_environment().write
        self._session = aiohttp.ClientSession(
            headers={"Content-Type": PACKED} | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_PROBE_SECONDS),
            connector=aiohttp.TCPConnector(limit=0),
        )

    async def close(self) -> None:
        await self._session.close()

    def routes(self) -> list[web.RouteDef]:
        return [web.post(_PATH, self._serve)]

    async def _serve(self, request: web.Request) -> web.Response:
        body = await request.clone(client_max_size=_LARGEST_CALL).read()
        answer = await asyncio.get_running_loop().run_in_executor(self._threads, self._answer, body)
        return web.Response(body=answer, content_type=PACKED)

    def _answer(self, body: bytes) -> bytes:
        try:
            model, call = unpack(body, tuple[str, _PackedAsk | Pin | Unpin | Tell])
        except msgspec.DecodeError:
            raise CooccurError("this is not a call from a worker") from None
        if model != self._node.context.identity.id:
            raise Unavailable("a worker of another app answers at an advertised URL; check --advertise")
        if isinstance(call, _PackedAsk) and call.kind not in QUESTIONS:
            raise Unavailable("the workers run different versions; ask again once all are upgraded")
        return pack(call.run(self._node))

    def packed(self, call: Call) -> bytes:
        return pack((self._node.context.identity.id, call))

    async def call(self, url: str, packed: bytes) -> bytes:
        calling = asyncio.ensure_future(self._post(url, packed))
        try:
            while not (await asyncio.wait([calling], timeout=_PROBE_AFTER_SECONDS))[0]:
                async with asyncio.timeout(_PROBE_SECONDS), self._session.get(f"{url}/healthz", allow_redirects=False):
                    pass
            return calling.result()
        except (aiohttp.ClientError, TimeoutError):
            raise Unavailable(f"the worker at {url} does not answer; if it is running, check its --advertise") from None
        finally:
            await stop(calling)

    async def _post(self, url: str, packed: bytes) -> bytes:
        async with self._session.post(url + _PATH, data=packed, allow_redirects=False) as response:
            if response.status == 200:
                return await response.read()
            cause = (await response.json())["error"]
            if response.status == 400:
                raise CooccurError(cause)
            raise Unavailable(cause if response.status == 503 else f"the worker at {url} answered: {cause}")
