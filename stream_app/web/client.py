"""Talk to a running server or worker. It follows no redirect and no proxy, so a token goes only where it was aimed."""

import http.client
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlencode, urlsplit

import msgspec

from stream_app.engine.registry import QUERIES
from stream_app.engine.source import given
from stream_app.errors import CooccurError, Unavailable
from stream_app.inputs.tally import Tally
from stream_app.web.protocol import MAX_BODY_BYTES, PACKED, Tokens

if TYPE_CHECKING:
    from stream_app.core.messages import SessionMessage

_CONNECT_SECONDS = 5


class Unreachable(CooccurError):
    pass


def _address_of(url: str) -> SplitResult:
    with suppress(ValueError):
        address = urlsplit(url if "://" in url else f"http://{url}")
        if address.scheme in ("http", "https") and address.hostname and address.port != 0 and not address.username:
            return address
    raise CooccurError("a server's URL looks like http://127.0.0.1:6066, with no login in it")


class Client:
    """`patience` is how many seconds to keep asking while the answer is 503; `on_wait` hears why."""

    def __init__(
        self, url: str, patience: float = 0, on_wait: Callable[[str], object] = lambda _: None, timeout: float = 900
    ) -> None:
        self.url, self._patience, self._on_wait, self._timeout = url, patience, on_wait, timeout
        self._address, self._local = _address_of(url), threading.local()
        tokens = Tokens.from_environment()
        self._token = tokens.write or tokens.read

    def query(self, name: str, /, **parameters: Any) -> dict[str, Any]:
        with self._reached():
            body = self._call(name, given(parameters)).read()
        try:
            return msgspec.json.decode(body, type=dict[str, Any])
        except msgspec.DecodeError:
            raise CooccurError(f"{self.url} does not answer as cooccur does") from None

    def pages(self, name: str, /, **parameters: Any) -> Iterator[Any]:
        from stream_app.codec import read_frames

        with self._reached():
            response = self._call(name, given(parameters))
            yield from read_frames(response.read, QUERIES[name].load().page, f"the reply of {self.url}")
            response.read()

    def submit(self, messages: Sequence["SessionMessage"], tally: Tally | None = None) -> None:
        """Clicks and labels only."""
        from stream_app.codec import pack
        from stream_app.core.clicks import Clicks
        from stream_app.core.messages import Describe

        for message in messages:
            if isinstance(message, Clicks):
                for piece in message.cut(MAX_BODY_BYTES // 2):
                    self.post("/v1/clicks", pack((piece, tally or Tally())))
                    tally = None
            elif isinstance(message, Describe):
                labels = zip(message.items.tolist(), message.labels.tolist(), strict=True)
                self.query("catalog", entries=[{"item": item, "label": label} for item, label in labels])

    def post(self, path: str, packed: bytes) -> bytes:
        with self._reached():
            return self._patiently("POST", path, packed, PACKED).read()

    def _call(self, name: str, parameters: dict[str, Any]) -> http.client.HTTPResponse:
        if QUERIES[name].method == "POST":
            return self._patiently("POST", f"/v1/{name}", msgspec.json.encode(parameters), "application/json")
        return self._patiently("GET", f"/v1/{name}?{urlencode(parameters, doseq=True)}")

    def _patiently(self, method: str, path: str, body: bytes | None = None, kind: str = "") -> http.client.HTTPResponse:
        headers = {"Content-Type": kind} if kind else {}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        deadline = time.monotonic() + self._patience
        while (response := self._send(method, self._address.path.rstrip("/") + path, body, headers)).status != 200:
            cause = self._cause(response)
            if response.status not in (429, 503):
                raise CooccurError(cause)
            if time.monotonic() >= deadline:
                raise Unavailable(cause)
            self._on_wait(cause)
            time.sleep(0.5)
        return response

    def _send(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> http.client.HTTPResponse:
        connection: http.client.HTTPConnection | None = getattr(self._local, "connection", None)
        was_idle = connection is not None and connection.sock is not None
        if connection is None or not was_idle:
            kind = http.client.HTTPSConnection if self._address.scheme == "https" else http.client.HTTPConnection
            connection = self._local.connection = kind(self._address.netloc, timeout=_CONNECT_SECONDS)
            connection.connect()
            connection.sock.settimeout(self._timeout)
        try:
            connection.request(method, path, body, headers)
            return connection.getresponse()
        except ConnectionError:
            connection.close()
            if not was_idle:
                raise
            return self._send(method, path, body, headers)  # The server had closed it. Any request can be repeated.

    def _cause(self, response: http.client.HTTPResponse) -> str:
        try:
            return str(msgspec.json.decode(response.read())["error"])
        except (msgspec.DecodeError, KeyError, TypeError):
            return f"{self.url} answered {response.status} {response.reason}"

    @contextmanager
    def _reached(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if connection := getattr(self._local, "connection", None):
                connection.close()
            if isinstance(error, OSError | http.client.HTTPException):
                raise Unreachable(f"no answer from {self.url}: {getattr(error, 'strerror', None) or error}") from None
            raise
