"""A real server on a thread of the test's own process, and a plain HTTP client that adds nothing of its own."""

import asyncio
import http.client
import json
import threading
from concurrent.futures import Future
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode

import uvloop

from stream_app.engine.embedded import Embedded
from stream_app.errors import Unavailable
from stream_app.inputs.options import ReadOptions
from stream_app.settings import LEAST_MEMORY, Wanted
from stream_app.web import server

READ, WRITE = "token-that-reads", "token-that-writes"
TOKENS = {"COOCCUR_READ_TOKEN": READ, "COOCCUR_WRITE_TOKEN": WRITE}

# 10 sessions: tea in 7, milk in 6, cake in 4 and jam in 1; tea and milk meet in 5.
BASKETS = [["tea", "milk", "cake"]] * 2 + [["tea", "milk"]] * 3 + [["tea", "cake"], ["tea"], ["milk"]]
BASKETS += [["cake", "jam"], ["soap"]]


def clicks_of(baskets, prefix="shopper"):
    return [
        {"user": f"{prefix}-{number}", "item": item, "time": "2024-05-01T10:00:00Z"}
        for number, basket in enumerate(baskets)
        for item in basket
    ]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Site:
    def __init__(self, port, model=None):
        self.port, self.model, self.url = port, model, f"http://127.0.0.1:{port}"

    def request(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, path, headers=None, **parameters):
        return self.request("GET", f"{path}?{urlencode(parameters, doseq=True)}" if parameters else path, None, headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, json.dumps(body) if isinstance(body, list | dict) else body, headers)

    def fill(self, baskets, prefix="shopper"):
        assert self.post("/v1/clicks", clicks_of(baskets, prefix), bearer(WRITE)).status == 200
        return self


class Moody(Embedded):
    """An embedded model that can be made to wait or refuse, as a worker does while its partitions move."""

    trouble = None

    def __init__(self, *arguments, **named):
        super().__init__(*arguments, **named)
        self.open_for_work, self.held_up = threading.Event(), threading.Semaphore(0)
        self.open_for_work.set()

    @contextmanager
    def stalled(self):
        self.open_for_work.clear()
        try:
            yield
        finally:
            self.open_for_work.set()

    def _wait(self):
        if not self.open_for_work.is_set():
            self.held_up.release()
            self.open_for_work.wait()
        if self.trouble:
            raise Unavailable(self.trouble)

    def ask(self, partition, question):
        self._wait()
        return super().ask(partition, question)

    def submit(self, messages, tally=None):
        self._wait()
        super().submit(messages, tally)

    def awaited(self):
        return self.trouble


@contextmanager
def running(app, model=None):
    started = Future()

    async def run():
        async with server.listening(app, "127.0.0.1", 0) as port:
            started.set_result((port, asyncio.get_running_loop(), stop := asyncio.Event()))
            await stop.wait()

    thread = threading.Thread(target=uvloop.run, args=(run(),), daemon=True)
    thread.start()
    port, loop, stop = started.result(30)
    try:
        yield Site(port, model)
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


@contextmanager
def served(path, more=(), **reading):
    with Moody.open(path, Wanted()) as model:
        app = server.make_app(model, ReadOptions(**reading), "127.0.0.1", LEAST_MEMORY, more)
        with running(app, model) as site:
            yield site
